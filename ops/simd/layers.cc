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

// A polynomial is one long chain of dependent steps, so this many vectors take each step together.
constexpr int kTogether = HWY_TARGET == HWY_AVX3 ? 6 : 3;
using Vectors = Vector[kTogether];

// From the highest coefficient to the lowest.
template <size_t kSize>
HWY_INLINE void Polynomials(const Vectors& x, const float (&coefficients)[kSize], Vectors& y) {
#pragma GCC unroll 16
  for (size_t c = 0; c < kSize; ++c) {
    const Vector coefficient = hn::Set(d, coefficients[c]);
#pragma GCC unroll 8
    for (int v = 0; v < kTogether; ++v) {
      y[v] = c == 0 ? coefficient : hn::MulAdd(y[v], x[v], coefficient);
    }
  }
}

// The tail of the normal distribution is 2 to the power of a polynomial, which takes no division.
// At 13 that power is -127, for which PowerOfTwo gives 0.
HWY_INLINE void Gelu(Vectors& x) {
  constexpr float kPower[] = {-1.48803536e-09F,
                              7.6920081e-08F,
                              -1.5720567e-06F,
                              1.51821114e-05F,
                              -4.51832384e-05F,
                              -0.000534496037F,
                              0.00765498914F,
                              -0.0529505201F,
                              -0.459048688F,
                              -1.1511234F,
                              -1.F};
  constexpr float kExp2[] = {0.00132647423F, 0.00967151798F, 0.0555073376F,
                             0.24022242F,    0.693146978F,   1.F};
  Vectors a;
  Vectors y;
  Vectors rounded;
#pragma GCC unroll 8
  for (int v = 0; v < kTogether; ++v) a[v] = AtMost(hn::Abs(x[v]), hn::Set(d, 13.F));
  Polynomials(a, kPower, y);
#pragma GCC unroll 8
  for (int v = 0; v < kTogether; ++v) {
    rounded[v] = y[v] + hn::Set(d, math::kRounder);
    a[v] = y[v] - (rounded[v] - hn::Set(d, math::kRounder));
  }
  Polynomials(a, kExp2, y);
#pragma GCC unroll 8
  for (int v = 0; v < kTogether; ++v) {
    const Vector tail = math::PowerOfTwo(d, rounded[v]) * y[v];
    x[v] *= hn::IfThenElse(hn::Lt(x[v], hn::Zero(d)), tail, hn::Set(d, 1.F) - tail);
  }
}

// (1 + tanh(u)) / 2 is sigmoid(2 u).
HWY_INLINE void TanhGelu(Vectors& x) {
  constexpr float kSlope = 2 * 0.7978845608F;
#pragma GCC unroll 8
  for (Vector& v : x) v *= Sigmoid(d, v * math::Polynomial(d, v * v, kSlope, kSlope * 0.044715F));
}

template <bool kTanh>
void GeluLoop(const float* in, int64_t count, float* out) {
  constexpr int64_t kSize = kTogether * kLanes;
  const int64_t whole = count - count % kSize;
  for (int64_t i = 0; i < whole; i += kSize) {
    Vectors x;
#pragma GCC unroll 8
    for (int v = 0; v < kTogether; ++v) x[v] = hn::LoadU(d, in + i + v * kLanes);
    kTanh ? TanhGelu(x) : Gelu(x);
#pragma GCC unroll 8
    for (int v = 0; v < kTogether; ++v) hn::StoreU(x[v], d, out + i + v * kLanes);
  }
  if (whole == count) return;
  float rest[kSize] = {};
  std::copy(in + whole, in + count, rest);
  GeluLoop<kTanh>(rest, kSize, rest);
  std::copy_n(rest, count - whole, out + whole);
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
