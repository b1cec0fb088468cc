// The kernel that every product op is lowered to: matrix products along strided batch axes.
#pragma once

#include <absl/container/inlined_vector.h>

#include <array>
#include <cstdint>

#include "tracefn/ops/product/gemm.h"
#include "tracefn/ops/product/generic_gemm.h"
#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {

// A distance in elements for each array of a product.
struct ProductOffsets {
  int64_t a = 0;
  int64_t b = 0;
  int64_t c = 0;
  std::array<int64_t, kMaxEpilogueSteps> epilogue = {};

  bool operator==(const ProductOffsets&) const = default;
};

struct BatchAxis {
  int64_t size = 1;
  ProductOffsets strides;  // 0 for an array that is broadcast
};

using BatchAxes = absl::InlinedVector<BatchAxis, 2>;

struct BatchedProduct {
  GemmProblem matrix;    // only a float32 product may have an epilogue
  BatchAxes batch = {};  // outermost first; none is empty
  ProductTypes types = {};
};

// The kernel's inputs are A, B, and the operands of those epilogue steps that take one. If B is
// given as a constant it may be packed now.
KernelPtr MakeProductKernel(BatchedProduct product, const Array& constant_b, int threads);

}  // namespace tracefn::internal
