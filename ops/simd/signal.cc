#include "tracefn/ops/simd/signal.h"

#include <bit>
#include <limits>
#include <numbers>

#include "tracefn/ops/simd/dispatch.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/signal.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/fft-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace signal {
namespace {

using fft::ForVectors;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class D, class V>
HWY_INLINE hn::Vec<D> Narrowed(D narrow, V wide) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  // There DemoteTo makes infinities finite.
  float lanes[hn::MaxLanes(D())];
  for (size_t i = 0; i < hn::Lanes(narrow); ++i) {
    lanes[i] = static_cast<float>(hn::ExtractLane(wide, i));
  }
  return hn::LoadU(narrow, lanes);
#else
  return hn::DemoteTo(narrow, wide);
#endif
}

// Squares of floats neither overflow nor vanish in double precision.
void Magnitudes(const void* const* inputs, void* output, size_t count, unsigned /*repeated*/) {
  const auto* const z = static_cast<const std::complex<float>*>(inputs[0]);
  ForVectors<double>(static_cast<int64_t>(count), [&](auto d, int64_t i) HWY_ATTR {
    const hn::Rebind<float, decltype(d)> narrow;
    const auto parts = fft::LoadValues(narrow, z + i);
    const auto re = hn::PromoteTo(d, parts.re);
    const auto im = hn::PromoteTo(d, parts.im);
    const auto infinity = hn::Set(d, kInfinity);
    // An infinite part outweighs a NaN.
    const auto is_infinite = hn::Or(hn::Eq(re * re, infinity), hn::Eq(im * im, infinity));
    const auto square = hn::IfThenElse(is_infinite, infinity, re * re + im * im);
    hn::StoreU(Narrowed(narrow, hn::Sqrt(square)), narrow, static_cast<float*>(output) + i);
  });
}

void DecodeSamples(const char* bytes, int64_t count, float* out) {
  static_assert(std::endian::native == std::endian::little);
  ForVectors<float>(count, [&](auto d, int64_t i) HWY_ATTR {
    const hn::Rebind<int16_t, decltype(d)> samples;
    int16_t aligned[hn::MaxLanes(decltype(d)())];
    hwy::CopyBytes<sizeof(aligned)>(bytes + 2 * i, aligned);
    const auto wide = hn::PromoteTo(hn::RebindToSigned<decltype(d)>(), hn::LoadU(samples, aligned));
    hn::StoreU(hn::ConvertTo(d, wide) * hn::Set(d, 0x1p-15F), d, out + i);
  });
}

template <class D>
HWY_INLINE hn::Vec<D> LoadWidened(D d, const float* from) {
  return hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, D>(), from));
}

void ApplyWindow(const float* samples, const double* window, int64_t count, double* out) {
  ForVectors<double>(count, [&](auto d, int64_t i) HWY_ATTR {
    hn::StoreU(LoadWidened(d, samples + i) * hn::LoadU(d, window + i), d, out + i);
  });
}

void Powers(const std::complex<double>* z, bool squared, int64_t count, float* out) {
  ForVectors<double>(count, [&](auto d, int64_t i) HWY_ATTR {
    const hn::Rebind<float, decltype(d)> narrow;
    const auto [re, im] = fft::LoadValues(d, z + i);
    const auto power = Narrowed(narrow, re * re + im * im);
    hn::StoreU(squared ? power : hn::Sqrt(power), narrow, out + i);
  });
}

void SquareRoots(const float* in, int64_t count, double* out) {
  ForVectors<double>(count, [&](auto d, int64_t i) HWY_ATTR {
    hn::StoreU(hn::Sqrt(LoadWidened(d, in + i)), d, out + i);
  });
}

void WeightedSums(const double* values, const double* weights, std::span<const WeightedRun> runs,
                  double* out) {
  const hn::ScalableTag<double> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (const auto [first, count, first_weight] : runs) {
    auto sum = hn::Zero(d);
    for (int64_t i = 0; i < count; i += lanes) {
      const auto size = static_cast<size_t>(HWY_MIN(lanes, count - i));
      sum = hn::MulAdd(LoadPartial(d, values + first + i, size),
                       LoadPartial(d, weights + first_weight + i, size), sum);
    }
    *out++ = hn::GetLane(hn::SumOfLanes(d, sum));
  }
}

// With x = 2^e m and m in [sqrt(1/2), sqrt(2)), log(m) is 2 atanh((m - 1) / (m + 1)).
void Logarithms(double* values, double least, int64_t count) {
  ForVectors<double>(count, [&](auto d, int64_t i) HWY_ATTR {
    const hn::RebindToUnsigned<decltype(d)> du;
    const auto one = hn::Set(d, 1.0);
    const auto x = AtLeast(hn::LoadU(d, values + i), hn::Set(d, least));
    const auto lowest = hn::BitCast(du, hn::Set(d, std::numbers::sqrt2 / 2));
    const auto bits = hn::BitCast(du, x) - lowest + hn::BitCast(du, one);
    const auto m = hn::BitCast(d, hn::And(bits, hn::Set(du, (uint64_t{1} << 52) - 1)) + lowest);
    const auto e = hn::Or(hn::BitCast(d, hn::ShiftRight<52>(bits)), hn::Set(d, 0x1p52)) -
                   hn::Set(d, 0x1p52 + 1023);
    const auto z = (m - one) / (m + one);
    auto series = hn::Zero(d);
#pragma GCC unroll 10
    for (int power = 19; power > 0; power -= 2) {
      series = hn::MulAdd(series, z * z, hn::Set(d, 2.0 / power));
    }
    const auto log = hn::MulAdd(e, hn::Set(d, std::numbers::ln2), z * series);
    hn::StoreU(hn::IfThenElse(hn::Lt(x, hn::Set(d, kInfinity)), log, x), d, values + i);
  });
}

}  // namespace
}  // namespace signal

template <typename T>
const FftKernels<T>& FftTable() {
  static constexpr FftKernels<T> kTable = {fft::kLanes<T>,         fft::Transform<T>,
                                           fft::TransformLanes<T>, fft::Multiply<T>,
                                           fft::Scale<T>,          fft::Untangle<T>};
  return kTable;
}

const SignalKernels& SignalTable() {
  static constexpr SignalKernels kTable = {.magnitudes = signal::Magnitudes,
                                           .decode_samples = signal::DecodeSamples,
                                           .apply_window = signal::ApplyWindow,
                                           .powers = signal::Powers,
                                           .square_roots = signal::SquareRoots,
                                           .weighted_sums = signal::WeightedSums,
                                           .logarithms = signal::Logarithms};
  return kTable;
}

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

template <typename T>
const FftKernels<T>& ActiveFftKernels() {
  return TRACEFN_DISPATCH(FftTable<T>)();
}

template const FftKernels<float>& ActiveFftKernels();
template const FftKernels<double>& ActiveFftKernels();

const SignalKernels& ActiveSignalKernels() { return TRACEFN_DISPATCH(SignalTable)(); }

}  // namespace tracefn::internal
#endif
