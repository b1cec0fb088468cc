#include "tracefn/ops/simd/resample.h"

#include "tracefn/ops/simd/dispatch.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/resample.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace resample {
namespace {

using Floats = hn::CappedTag<float, kLerpOverhang>;
using Vector = hn::Vec<Floats>;
constexpr int64_t kLanes = hn::MaxLanes(Floats());

HWY_INLINE Vector Between(Vector lower, Vector upper, float fraction) {
  return hn::MulAdd(hn::Sub(upper, lower), hn::Set(Floats(), fraction), lower);
}

// Writes compute(load) to `size` floats, where load(p) reads the corresponding ones from p.
template <class Compute>
HWY_INLINE void Fill(int64_t size, float* out, Compute compute) {
  const Floats d;
  if (size < kLanes) {
    const auto count = static_cast<size_t>(size);
    StorePartial(compute([&](const float* from) HWY_ATTR { return LoadPartial(d, from, count); }),
                 d, out, count);
    return;
  }
  for (int64_t next = 0; next < size; next += kLanes) {
    const int64_t at = HWY_MIN(next, size - kLanes);  // the last may overlap the one before
    hn::StoreU(compute([&](const float* from) HWY_ATTR { return hn::LoadU(d, from + at); }), d,
               out + at);
  }
}

HWY_INLINE void LerpRows(const float* lower, const float* upper, float fraction, int64_t size,
                         float* out) {
  Fill(size, out, [&](auto load) HWY_ATTR { return Between(load(lower), load(upper), fraction); });
}

void LerpPixels(const float* row, std::span<const Lerp> columns, int64_t channels, float* out) {
  const Floats d;
  for (const Lerp x : columns) {
    const float* const lower = row + x.lower * channels;
    const float* const upper = row + x.upper * channels;
    if (channels < kLanes) {
      // A whole store is much faster than a masked one, and the next pixel covers the excess.
      const auto count = static_cast<size_t>(channels);
      hn::StoreU(Between(LoadPartial(d, lower, count), LoadPartial(d, upper, count), x.fraction), d,
                 out);
    } else {
      LerpRows(lower, upper, x.fraction, channels, out);
    }
    out += channels;
  }
}

void WeighRuns(const float* in, std::span<const WeightedTap> taps, int64_t terms, int64_t size,
               float* out) {
  const Floats d;
  for (; !taps.empty(); taps = taps.subspan(terms), out += size) {
    Fill(size, out, [&](auto load) HWY_ATTR {
      Vector sum = hn::Zero(d);
      for (const auto [index, weight] : taps.first(terms)) {
        if (weight != 0) sum = hn::MulAdd(load(in + index * size), hn::Set(d, weight), sum);
      }
      return sum;
    });
  }
}

}  // namespace
}  // namespace resample

const ResampleKernels& ResampleTable() {
  static constexpr ResampleKernels kTable = {resample::LerpPixels, resample::LerpRows,
                                             resample::WeighRuns};
  return kTable;
}

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

const ResampleKernels& ActiveResampleKernels() { return TRACEFN_DISPATCH(ResampleTable)(); }

}  // namespace tracefn::internal
#endif
