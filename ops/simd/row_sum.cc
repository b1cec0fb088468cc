#include "tracefn/ops/simd/row_sum.h"

#include "tracefn/ops/simd/dispatch.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/row_sum.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/vector-inl.h"
#include "tracefn/runtime/core/interrupt.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

HWY_INLINE const float* RowAt(const RowSum& sum, int64_t i, int64_t column) {
  return static_cast<const float*>(sum.matrix) + sum.rows[i] * sum.width + column;
}

template <bool kWeighted>
HWY_INLINE Vector Take(const RowSum& sum, int64_t i, Vector x, Vector total) {
  if constexpr (kWeighted) {
    return hn::MulAdd(x, hn::Set(Floats(), static_cast<const float*>(sum.weights)[i]), total);
  }
  return hn::Add(total, x);
}

HWY_INLINE Vector Finish(const RowSum& sum, Vector total) {
  if (sum.divisor == 1) return total;
  return hn::Div(total, hn::Set(Floats(), static_cast<float>(sum.divisor)));
}

// The totals stay in registers while all rows pass.
template <bool kWeighted, int kVectors>
HWY_INLINE void SumVectors(const RowSum& sum, int64_t column, float* out) {
  const Floats d;
  if (sum.is_long()) CheckInterrupt();
  Vector totals[kVectors];
  for (Vector& total : totals) total = hn::Zero(d);
  for (int64_t i = 0; i < sum.count; ++i) {
    const float* const row = RowAt(sum, i, column);
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      totals[v] = Take<kWeighted>(sum, i, hn::LoadU(d, row + v * hn::Lanes(d)), totals[v]);
    }
  }
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) {
    hn::StoreU(Finish(sum, totals[v]), d, out + column + v * hn::Lanes(d));
  }
}

template <bool kWeighted>
HWY_INLINE void SumColumns(const RowSum& sum, float* out) {
  const Floats d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t c = 0;
  for (; c + 4 * lanes <= sum.width; c += 4 * lanes) SumVectors<kWeighted, 4>(sum, c, out);
  for (; c + 2 * lanes <= sum.width; c += 2 * lanes) SumVectors<kWeighted, 2>(sum, c, out);
  for (; c + lanes <= sum.width; c += lanes) SumVectors<kWeighted, 1>(sum, c, out);
  if (const size_t rest = sum.width - c; rest > 0) {
    Vector total = hn::Zero(d);
    for (int64_t i = 0; i < sum.count; ++i) {
      total = Take<kWeighted>(sum, i, LoadPartial(d, RowAt(sum, i, c), rest), total);
    }
    StorePartial(Finish(sum, total), d, out + c, rest);
  }
}

void SumRows(const RowSum& sum, void* out) {
  if (sum.weights != nullptr) return SumColumns<true>(sum, static_cast<float*>(out));
  SumColumns<false>(sum, static_cast<float*>(out));
}

}  // namespace
}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

RowSumLoop FloatRowSumLoop() { return TRACEFN_DISPATCH(SumRows); }

}  // namespace tracefn::internal
#endif
