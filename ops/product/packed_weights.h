// Constant right operands in the order in which the kernels read them.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "tracefn/ops/product/gemm.h"
#include "tracefn/runtime/core/array.h"

namespace tracefn::internal {

struct PackedWeights {
  const float* elements = nullptr;
  bool all_finite = false;
};

// All that decides a packed copy, beside the weights.
struct PackingRecipe {
  std::string_view method;  // a literal
  std::vector<int64_t> numbers;
  Array scale = {};  // a second constant that goes into the copy, compared by address
};

// `size` floats as `pack` fills them. It returns whether they are known to be finite. All who ask
// for the same share one copy, which lives as long as any of them holds it. Safe to call from
// several threads. `weights` must not be borrowed. May throw std::bad_alloc.
std::shared_ptr<const PackedWeights> SharePackedWeights(const Array& weights, PackingRecipe recipe,
                                                        int64_t size,
                                                        absl::FunctionRef<bool(float*)> pack);

// The same for the matrices that start at these offsets in `weights`, one behind the other.
std::shared_ptr<const PackedWeights> SharePackedWeights(const Array& weights,
                                                        const PackedLayout& layout,
                                                        const std::vector<int64_t>& offsets);

}  // namespace tracefn::internal
