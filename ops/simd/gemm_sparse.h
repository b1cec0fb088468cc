// Products whose A is half zeros or more, as it is after a Relu. A row of A meets only the rows of
// B for which it has no zero. That takes a load for each multiplication, so B is worked through in
// pieces that stay in the first-level cache.
#pragma once

#include <cstdint>

#include "tracefn/ops/simd/gemm_kernels.h"

namespace tracefn::internal {

inline constexpr int64_t kSparseGemmMaxRows = 64;

struct SparseGemmKernels {
  int64_t strip_columns;  // a whole number of panels

  // Whether a sample of A's rows, which are contiguous, has enough zeros.
  bool (*pays)(const float* a, int64_t row_stride, int64_t rows, int64_t depth);

  // Sums in the order of GemmKernels::multiply. The block has at most kSparseGemmMaxRows contiguous
  // rows of A, and whole strips of a B that is packed and finite. `sums` has room for one strip of
  // the output.
  void (*multiply)(const GemmBlock& block, float* sums);
};

// Null where loads are too slow for this, or the first-level cache is too small.
const SparseGemmKernels* ActiveSparseGemmKernels();

}  // namespace tracefn::internal
