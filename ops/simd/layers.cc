#include "tracefn/ops/simd/layers.h"

#include <algorithm>

#include "tracefn/ops/simd/dispatch.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/layers.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/math-inl.h"
#include "tracefn/ops/simd/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace layers {
namespace {

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

constexpr Floats d;
constexpr int64_t kLanes = hn::MaxLanes(d);

// The sum of x - shift or of its square, in every lane.
template <bool kSquares>
HWY_INLINE Vector SumRow(const float* row, int64_t length, Vector shift) {
  constexpr int64_t kFloatsPerSum = 256 * kLanes;  // short partial sums keep a long row accurate
  const auto add = [](Vector sum, Vector x)
                       HWY_ATTR { return kSquares ? hn::MulAdd(x, x, sum) : sum + x; };
  const auto term = [&](int64_t at) HWY_ATTR { return hn::LoadU(d, row + at) - shift; };
  const int64_t whole = length - length % (4 * kLanes);
  Vector total = hn::Zero(d);
  int64_t i = 0;
  while (i < whole) {
    Vector sums[] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    for (const int64_t end = std::min(whole, i + kFloatsPerSum); i < end; i += 4 * kLanes) {
      sums[0] = add(sums[0], term(i));
      sums[1] = add(sums[1], term(i + kLanes));
      sums[2] = add(sums[2], term(i + 2 * kLanes));
      sums[3] = add(sums[3], term(i + 3 * kLanes));
    }
    total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
  for (; i + kLanes <= length; i += kLanes) total = add(total, term(i));
  if (const size_t rest = length - i; rest > 0) {
    const Vector x = LoadPartial(d, row + i, rest) - shift;
    total = add(total, hn::IfThenElseZero(hn::FirstN(d, rest), x));
  }
  return FoldLanes<FoldSum>(d, total);
}

HWY_INLINE void ScaleRow(const RowNorm norm, const float* in, Vector mean, Vector factor,
                         float* out) {
  const auto result = [&](auto load) HWY_ATTR {
    Vector y = (load(in) - mean) * factor;
    if (norm.scale != nullptr) y *= load(norm.scale);
    return norm.offset != nullptr ? y + load(norm.offset) : y;
  };
  int64_t i = 0;
  for (; i + kLanes <= norm.length; i += kLanes) {
    hn::StoreU(result([i](const float* row) HWY_ATTR { return hn::LoadU(d, row + i); }), d,
               out + i);
  }
  if (const size_t rest = norm.length - i; rest > 0) {
    StorePartial(result([=](const float* row) HWY_ATTR { return LoadPartial(d, row + i, rest); }),
                 d, out + i, rest);
  }
}

// Each step is done for several rows before the next, since it waits long for the one before.
void Normalize(const RowNorm& norm, const float* in, int64_t rows, float* out) {
  constexpr int64_t kRowsAtOnce = 4;
  const int64_t length = norm.length;
  const Vector size = hn::Set(d, static_cast<float>(length));
  Vector means[kRowsAtOnce];
  Vector factors[kRowsAtOnce];
  for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
    const int64_t count = std::min(rows - first, kRowsAtOnce);
    const auto at = [&](int64_t r) { return (first + r) * length; };
    for (int64_t r = 0; r < count; ++r) {
      means[r] = norm.centers ? SumRow<false>(in + at(r), length, hn::Zero(d)) / size : hn::Zero(d);
    }
    for (int64_t r = 0; r < count; ++r) {
      const Vector variance = SumRow<true>(in + at(r), length, means[r]) / size;
      factors[r] = hn::Set(d, 1.F) / hn::Sqrt(variance + hn::Set(d, norm.epsilon));
    }
    for (int64_t r = 0; r < count; ++r) {
      ScaleRow(norm, in + at(r), means[r], factors[r], out + at(r));
    }
  }
}

// The tail of the normal distribution is 2 to the power of a polynomial, which takes no division.
// At 13 that power is -127, for which PowerOfTwo gives 0.
HWY_INLINE Vector Gelu(Vector x) {
  const Vector a = AtMost(hn::Abs(x), hn::Set(d, 13.F));
  const Vector power = math::Polynomial(
      d, a, -1.F, -1.1511234F, -0.459048688F, -0.0529505201F, 0.00765498914F, -0.000534496037F,
      -4.51832384e-05F, 1.51821114e-05F, -1.5720567e-06F, 7.6920081e-08F, -1.48803536e-09F);
  const Vector rounded = power + hn::Set(d, math::kRounder);
  const Vector rest = power - (rounded - hn::Set(d, math::kRounder));
  const Vector tail = math::PowerOfTwo(d, rounded) *
                      math::Polynomial(d, rest, 1.F, 0.693146978F, 0.24022242F, 0.0555073376F,
                                       0.00967151798F, 0.00132647423F);
  return x * hn::IfThenElse(hn::Lt(x, hn::Zero(d)), tail, hn::Set(d, 1.F) - tail);
}

// (1 + tanh(u)) / 2 is sigmoid(2 u).
HWY_INLINE Vector TanhGelu(Vector x) {
  constexpr float kSlope = 2 * 0.7978845608F;
  return x * Sigmoid(d, x * math::Polynomial(d, x * x, kSlope, kSlope * 0.044715F));
}

template <bool kTanh>
void GeluLoop(const float* in, int64_t count, float* out) {
  const auto map = [](Vector x) HWY_ATTR { return kTanh ? TanhGelu(x) : Gelu(x); };
  int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    const Vector first = map(hn::LoadU(d, in + i));
    const Vector second = map(hn::LoadU(d, in + i + kLanes));
    hn::StoreU(first, d, out + i);
    hn::StoreU(second, d, out + i + kLanes);
  }
  for (; i < count; i += kLanes) {
    const auto rest = static_cast<size_t>(std::min(kLanes, count - i));
    StorePartial(map(LoadPartial(d, in + i, rest)), d, out + i, rest);
  }
}

void Mask(const bool* keep, float fill, int64_t length, float* row) {
  const hn::RebindToSigned<Floats> di;
  const hn::Rebind<uint8_t, Floats> bytes;
  int64_t i = 0;
  for (; i + kLanes <= length; i += kLanes) {
    const auto flags =
        hn::PromoteTo(di, hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(keep + i)));
    const auto drops = hn::RebindMask(d, hn::Eq(flags, hn::Zero(di)));
    hn::StoreU(hn::IfThenElse(drops, hn::Set(d, fill), hn::LoadU(d, row + i)), d, row + i);
  }
  for (; i < length; ++i) row[i] = keep[i] ? row[i] : fill;
}

}  // namespace
}  // namespace layers

const LayerKernels& LayerTable() {
  static constexpr LayerKernels kTable = {.normalize = layers::Normalize,
                                          .gelu = layers::GeluLoop<false>,
                                          .tanh_gelu = layers::GeluLoop<true>,
                                          .mask = layers::Mask};
  return kTable;
}

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

const LayerKernels& ActiveLayerKernels() { return TRACEFN_DISPATCH(LayerTable)(); }

}  // namespace tracefn::internal
#endif
