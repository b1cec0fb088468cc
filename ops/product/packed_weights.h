// Constant right operands in the order in which the kernels read them.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tracefn/ops/product/gemm.h"
#include "tracefn/runtime/core/array.h"

namespace tracefn::internal {

struct PackedWeights {
  const float* elements = nullptr;
  bool all_finite = false;
};

// The matrices that start at these offsets in `weights`, packed one behind the other. All who ask
// for the same share one copy, which lives as long as any of them holds it. Safe to call from
// several threads. `weights` must not be borrowed. May throw std::bad_alloc.
std::shared_ptr<const PackedWeights> SharePackedWeights(const Array& weights,
                                                        const PackedLayout& layout,
                                                        std::vector<int64_t> offsets);

}  // namespace tracefn::internal
