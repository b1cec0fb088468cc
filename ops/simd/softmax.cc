#include "tracefn/ops/simd/softmax.h"

#include <algorithm>

#include "tracefn/ops/simd/dispatch.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/softmax.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/math-inl.h"
#include "tracefn/ops/simd/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace {

// The maximum may skip NaN, since a NaN reaches every result through the sum.
using Largest = FoldMaxSkippingNaN;

// A row is a long chain of dependent steps. Each step is done for this many rows before the next,
// so that the processor has other work while it waits.
constexpr int64_t kRowsAtOnce = 8;

// For rows of at most one vector.
template <bool kLog>
void ShortRows(const float* in, int64_t rows, int64_t length, float* out) {
  const hn::ScalableTag<float> d;
  const auto in_row = hn::FirstN(d, length);
  hn::Vec<decltype(d)> shifted[kRowsAtOnce];
  hn::Vec<decltype(d)> exps[kRowsAtOnce];
  for (; rows > 0; rows -= kRowsAtOnce) {
    const int64_t count = std::min(rows, kRowsAtOnce);
    for (int64_t r = 0; r < count; ++r, in += length) {
      const auto x =
          hn::IfThenElse(in_row, LoadPartial(d, in, length), hn::Set(d, Largest::kStart));
      shifted[r] = hn::Sub(x, FoldLanes<Largest>(d, x));
    }
    for (int64_t r = 0; r < count; ++r) exps[r] = ExpOfNonPositive(d, shifted[r]);
    for (int64_t r = 0; r < count; ++r, out += length) {
      const auto sum = FoldLanes<FoldSum>(d, exps[r]);
      StorePartial(kLog ? hn::Sub(shifted[r], Log(d, sum)) : hn::Div(exps[r], sum), d, out, length);
    }
  }
}

// Writes map(x) for each element of a row of at least one vector, perhaps in place.
template <class D, class Map>
HWY_INLINE void MapRow(D d, const float* in, int64_t length, float* out, Map map) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  // The last vector overlaps the one before, so it is read before anything is written.
  const auto last = hn::LoadU(d, in + length - lanes);
  for (int64_t i = 0; i + lanes < length; i += lanes) {
    hn::StoreU(map(hn::LoadU(d, in + i)), d, out + i);
  }
  hn::StoreU(map(last), d, out + length - lanes);
}

// The lanes' sums of exp(x - largest). Under kStore the terms are also written, as MapRow does.
template <bool kStore, class D>
HWY_INLINE hn::Vec<D> SumExps(D d, const float* in, int64_t length, hn::Vec<D> largest,
                              float* out) {
  constexpr int64_t kVectorsPerSum = 128;  // short partial sums keep a long row accurate
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const int64_t last_at = length - lanes;
  const auto last = ExpOfNonPositive(d, hn::Sub(hn::LoadU(d, in + last_at), largest));
  auto total = hn::Zero(d);
  int64_t i = 0;
  while (i < last_at) {
    auto sum = hn::Zero(d);
    for (const int64_t end = std::min(last_at, i + kVectorsPerSum * lanes); i < end; i += lanes) {
      const auto term = ExpOfNonPositive(d, hn::Sub(hn::LoadU(d, in + i), largest));
      if constexpr (kStore) hn::StoreU(term, d, out + i);
      sum = hn::Add(sum, term);
    }
    total = hn::Add(total, sum);
  }
  if constexpr (kStore) hn::StoreU(last, d, out + last_at);
  return hn::Add(total, hn::IfThenZeroElse(hn::FirstN(d, i - last_at), last));
}

// For rows of at least one vector.
template <bool kLog>
void LongRows(const float* in, int64_t rows, int64_t length, float* out) {
  constexpr int64_t kFloatsInCache = 2048;
  const hn::ScalableTag<float> d;
  const int64_t at_once = std::clamp<int64_t>(kFloatsInCache / length, 1, kRowsAtOnce);
  hn::Vec<decltype(d)> largest[kRowsAtOnce];
  hn::Vec<decltype(d)> sums[kRowsAtOnce];
  for (int64_t first = 0; first < rows; first += at_once) {
    const int64_t count = std::min(rows - first, at_once);
    const auto at = [&](int64_t r) { return (first + r) * length; };
    for (int64_t r = 0; r < count; ++r) largest[r] = FoldRow<Largest>(d, in + at(r), length);
    for (int64_t r = 0; r < count; ++r) {
      sums[r] = SumExps<!kLog>(d, in + at(r), length, largest[r], out + at(r));
    }
    for (int64_t r = 0; r < count; ++r) {
      const auto sum = FoldLanes<FoldSum>(d, sums[r]);
      if constexpr (kLog) {
        MapRow(d, in + at(r), length, out + at(r),
               [shift = largest[r], log = Log(d, sum)](auto x)
                   HWY_ATTR { return hn::Sub(hn::Sub(x, shift), log); });
      } else {
        MapRow(d, out + at(r), length, out + at(r),
               [scale = hn::Div(hn::Set(d, 1.F), sum)](auto x)
                   HWY_ATTR { return hn::Mul(x, scale); });
      }
    }
  }
}

SoftmaxRows Choose(bool log, int64_t length) {
  if (length <= static_cast<int64_t>(hn::Lanes(hn::ScalableTag<float>()))) {
    return log ? ShortRows<true> : ShortRows<false>;
  }
  return log ? LongRows<true> : LongRows<false>;
}

}  // namespace
}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

SoftmaxRows ChooseSoftmax(int64_t length) { return TRACEFN_DISPATCH(Choose)(false, length); }
SoftmaxRows ChooseLogSoftmax(int64_t length) { return TRACEFN_DISPATCH(Choose)(true, length); }

}  // namespace tracefn::internal
#endif
