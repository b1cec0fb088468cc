#include "tracefn/ops/simd/gemm_doubles.h"

#include <algorithm>

#include "tracefn/ops/simd/dispatch.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/gemm_doubles.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace doubles {
namespace {

constexpr hn::ScalableTag<double> d;
constexpr int64_t kLanes = hn::MaxLanes(d);
constexpr int kTileRows = 4;
constexpr int kTileVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;

// The tile at (i, j). Rows past the last repeat it. A tile of one vector may be a partial one.
template <int kVectors>
void MultiplyTile(const DoubleProduct& p, int64_t i, int64_t j) {
  const auto lanes = static_cast<size_t>(std::min(kLanes, p.columns - j));
  const double* a[kTileRows];
  hn::Vec<decltype(d)> sums[kTileRows][kVectors];
#pragma GCC unroll 4
  for (int r = 0; r < kTileRows; ++r) {
    a[r] = p.a + std::min(i + r, p.rows - 1) * p.a_row_stride;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::Zero(d);
  }
  for (int64_t k = 0; k < p.depth; ++k) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const double* const at = p.b + k * p.b_row_stride + j + v * kLanes;
      const auto b = kVectors > 1 ? hn::LoadU(d, at) : LoadPartial(d, at, lanes);
#pragma GCC unroll 4
      for (int r = 0; r < kTileRows; ++r) {
        sums[r][v] = hn::MulAdd(hn::Set(d, a[r][k * p.a_column_stride]), b, sums[r][v]);
      }
    }
  }
#pragma GCC unroll 4
  for (int r = 0; r < kTileRows; ++r) {
    if (i + r >= p.rows) break;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      StorePartial(sums[r][v], d, p.c + (i + r) * p.c_row_stride + j + v * kLanes, lanes);
    }
  }
}

void Multiply(const DoubleProduct& p) {
  for (int64_t j = 0; j < p.columns;) {
    const bool is_whole = j + kTileVectors * kLanes <= p.columns;
    const auto multiply = is_whole ? MultiplyTile<kTileVectors> : MultiplyTile<1>;
    for (int64_t i = 0; i < p.rows; i += kTileRows) multiply(p, i, j);
    j += is_whole ? kTileVectors * kLanes : kLanes;
  }
}

}  // namespace
}  // namespace doubles

MultiplyDoubles DoubleKernel() { return doubles::Multiply; }

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

MultiplyDoubles ActiveMultiplyDoubles() { return TRACEFN_DISPATCH(DoubleKernel)(); }

}  // namespace tracefn::internal
#endif
