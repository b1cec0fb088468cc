#include "tracefn/ops/simd/pool.h"

#include <limits>

#include "tracefn/ops/simd/dispatch.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/pool.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/math-inl.h"
#include "tracefn/ops/simd/vector-inl.h"
#include "tracefn/runtime/core/interrupt.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace pool {
namespace {

using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;
constexpr int64_t kLanes = hn::MaxLanes(Floats());

// kVectors vectors of channels of one window, which has `columns` columns and starts at `in`.
template <bool kMax, int kVectors, bool kFewChannels = false>
HWY_INLINE void PoolWindow(const PoolRow& row, const float* in, int64_t columns, float* out) {
  const Floats d;
  const int64_t channels = row.channels;
  Vector totals[kVectors];
  for (Vector& total : totals) total = hn::Set(d, kMax ? std::numeric_limits<float>::lowest() : 0);
  for (int64_t z = 0; z < row.planes; ++z) {
    for (int64_t y = 0; y < row.rows; ++y) {
      const float* const line = in + z * row.plane_size + y * row.width.input * channels;
      for (int64_t at = 0; at < columns * channels; at += channels) {
        _Pragma("GCC unroll 8") for (int v = 0; v < kVectors; ++v) {
          const Vector x = kFewChannels ? LoadPartial(d, line + at, static_cast<size_t>(channels))
                                        : hn::LoadU(d, line + at + v * kLanes);
          totals[v] = kMax ? AtLeast(totals[v], x) : hn::Add(totals[v], x);
        }
      }
    }
  }
  const Vector count = hn::Set(d, static_cast<float>(row.planes * row.rows * columns));
  _Pragma("GCC unroll 8") for (int v = 0; v < kVectors; ++v) {
    const Vector result = kMax ? totals[v] : hn::Div(totals[v], count);
    if constexpr (kFewChannels) {
      StorePartial(result, d, out, static_cast<size_t>(channels));
    } else {
      hn::StoreU(result, d, out + v * kLanes);
    }
  }
}

template <bool kMax>
void Pool(const PoolRow& given) {
  const PoolRow row = given;  // a copy, which no store can change
  const int64_t channels = row.channels;
  for (int64_t x = 0; x < row.width.output; ++x) {
    const Taps taps = Taps::Of(row.width, x);
    const float* const in = static_cast<const float*>(row.input) + taps.first * channels;
    float* const out = static_cast<float*>(row.output) + x * channels;
    if (channels < kLanes) {
      PoolWindow<kMax, 1, true>(row, in, taps.count, out);
      continue;
    }
    int64_t c = 0;
    for (; c + 4 * kLanes <= channels; c += 4 * kLanes) {
      PoolWindow<kMax, 4>(row, in + c, taps.count, out + c);
    }
    if (c + 2 * kLanes <= channels) {
      PoolWindow<kMax, 2>(row, in + c, taps.count, out + c);
      c += 2 * kLanes;
    }
    for (; c < channels; c += kLanes) {
      const int64_t at = HWY_MIN(c, channels - kLanes);  // the last may overlap the one before
      PoolWindow<kMax, 1>(row, in + at, taps.count, out + at);
    }
  }
}

// x / base ^ beta
HWY_INLINE Vector OverPower(Vector x, Vector base, float beta) {
  const Floats d;
  if (beta == 1) return hn::Div(x, base);
  if (beta == 0.5F) return hn::Div(x, hn::Sqrt(base));
  if (beta == 0.75F) {
    const Vector root = hn::Sqrt(base);
    return hn::Div(x, hn::Mul(root, hn::Sqrt(root)));
  }
  return hn::Mul(x, Exp(d, hn::Mul(Log(d, base), hn::Set(d, -beta))));
}

void Normalize(const LocalResponse& given, const float* in, int64_t pixels, float* squares,
               float* out) {
  const Floats d;
  constexpr int64_t kRadiusWorthACheck = 256;
  const auto [channels, radius, bias, alpha, beta] = given;
  std::fill_n(squares, given.scratch_size(), 0.0F);
  for (int64_t pixel = 0; pixel < pixels; ++pixel, in += channels, out += channels) {
    for (int64_t c = 0; c < channels; c += kLanes) {
      const Vector x = LoadPartial(d, in + c, static_cast<size_t>(HWY_MIN(kLanes, channels - c)));
      hn::StoreU(hn::Mul(x, x), d, squares + radius + c);
    }
    for (int64_t c = 0; c < channels; c += kLanes) {
      if (radius > kRadiusWorthACheck) CheckInterrupt();
      Vector sum = hn::LoadU(d, squares + c);
      for (int64_t i = 1; i <= 2 * radius; ++i) sum = hn::Add(sum, hn::LoadU(d, squares + c + i));
      const auto count = static_cast<size_t>(HWY_MIN(kLanes, channels - c));
      const Vector base = hn::MulAdd(sum, hn::Set(d, alpha), hn::Set(d, bias));
      const Vector result = OverPower(LoadPartial(d, in + c, count), base, beta);
      if (count == kLanes) {
        hn::StoreU(result, d, out + c);
      } else {
        StorePartial(result, d, out + c, count);
      }
    }
  }
}

}  // namespace
}  // namespace pool

PoolRowFunction PoolRowKernel(bool max) { return max ? pool::Pool<true> : pool::Pool<false>; }
NormalizePixels NormalizeKernel() { return pool::Normalize; }

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

PoolRowFunction ChooseMaxPoolRow() { return TRACEFN_DISPATCH(PoolRowKernel)(true); }
PoolRowFunction ChooseAveragePoolRow() { return TRACEFN_DISPATCH(PoolRowKernel)(false); }
NormalizePixels ChooseNormalizePixels() { return TRACEFN_DISPATCH(NormalizeKernel)(); }

}  // namespace tracefn::internal
#endif
