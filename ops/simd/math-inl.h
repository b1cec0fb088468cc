// Exponentials, logarithms and their kin on float32 vectors, called as Exp(d, x). Each is within a
// few ULP over all floats and treats NaN, infinity, -0 and subnormals as libm does. A lane's result
// never depends on the other lanes. The coefficients are minimax fits of the relative error.
//
// Include this after <hwy/foreach_target.h> and <hwy/highway.h>: it is compiled once per target.
#if defined(TRACEFN_OPS_SIMD_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TRACEFN_OPS_SIMD_MATH_INL_H_
#undef TRACEFN_OPS_SIMD_MATH_INL_H_
#else
#define TRACEFN_OPS_SIMD_MATH_INL_H_
#endif

#include <hwy/highway.h>

#include <limits>
#include <numbers>

#include "tracefn/ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace math {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
inline constexpr float kLog2E = std::numbers::log2e_v<float>;
// ln 2 in two parts. The first is short, so that its product with an exponent is exact.
inline constexpr float kLn2High = 0.693359375F;
inline constexpr float kLn2Low = -2.12194440e-4F;
// Adding this rounds a small float to an integer n, and leaves n + 127 in the lowest bits.
inline constexpr float kRounder = 0x1.8p23F + 127;
// Exp is 0 below the first and infinite above the second.
inline constexpr float kExpLowest = -104;
inline constexpr float kExpHighest = 89;

// c0 + c1 x + c2 x^2 + ...
template <class D, class V, typename... Floats>
HWY_INLINE V Polynomial(D d, V x, float c0, Floats... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Set(d, c0);
  } else {
    return MulAdd(Polynomial(d, x, rest...), x, Set(d, c0));
  }
}

// x = n ln 2 + r, with n an integer and |r| <= ln 2 / 2.
template <class V>
struct Reduced {
  V rounded;  // n + kRounder
  V n;
  V r;
};

template <class D, class V>
HWY_INLINE Reduced<V> ReduceByLn2(D d, V x) {
  const V rounded = MulAdd(x, Set(d, kLog2E), Set(d, kRounder));
  const V n = rounded - Set(d, kRounder);
  return {rounded, n, NegMulAdd(n, Set(d, kLn2Low), NegMulAdd(n, Set(d, kLn2High), x))};
}

// 2^n from n + kRounder, for n in [-127, 128]. The two ends give 0 and infinity.
template <class D, class V>
HWY_INLINE V PowerOfTwo(D d, V rounded) {
  return BitCast(d, hn::ShiftLeft<23>(BitCast(hn::RebindToUnsigned<D>(), rounded)));
}

// x 2^n for x near 1 and an integer n in [-250, 250], rounded once.
template <class D, class V>
HWY_INLINE V Scale(D d, V x, V n) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  if constexpr (sizeof(V) == 64) return V{_mm512_maskz_scalef_ps(0xffff, x.raw, n.raw)};
#endif
  const V half = MulAdd(n, Set(d, 0.5F), Set(d, kRounder));
  const V rest = (n + Set(d, kRounder)) - (half - Set(d, kRounder));
  return x * PowerOfTwo(d, half) * PowerOfTwo(d, rest);
}

template <class D, class V>
HWY_INLINE V ExpOfReduced(D d, V r) {
  return Polynomial(d, r, 1.F, 1.F, 0.499992311F, 0.166671157F, 0.0418902747F, 0.0083125094F);
}

// exp(x) / 2 for x >= 0, which is finite for a little longer than exp(x).
template <class D, class V>
HWY_INLINE V HalfExp(D d, V x) {
  const Reduced<V> reduced = ReduceByLn2(d, AtMost(x, Set(d, kExpHighest + 1)));
  return Scale(d, ExpOfReduced(d, reduced.r), reduced.n - Set(d, 1.F));
}

// x = 2^exponent (1 + fraction), with 1 + fraction in [sqrt(1/2), sqrt(2)).
template <class V>
struct Split {
  V exponent;
  V fraction;
};

// For a positive normal x.
template <class D, class V>
HWY_INLINE Split<V> SplitNormal(D d, V x) {
  const hn::RebindToSigned<D> di;
  const hn::RebindToUnsigned<D> du;
  const auto lowest = BitCast(du, Set(d, std::numbers::sqrt2_v<float> / 2));
  const auto offset = BitCast(du, x) - lowest;
  return {ConvertTo(d, hn::ShiftRight<23>(BitCast(di, offset))),
          BitCast(d, And(offset, Set(du, 0x7fffffU)) + lowest) - Set(d, 1.F)};
}

// For a positive finite x.
template <class D, class V>
HWY_INLINE Split<V> SplitPositive(D d, V x) {
  const auto subnormal = Lt(x, Set(d, std::numeric_limits<float>::min()));
  const Split<V> split = SplitNormal(d, IfThenElse(subnormal, x * Set(d, 0x1p23F), x));
  return {split.exponent - IfThenElseZero(subnormal, Set(d, 23.F)), split.fraction};
}

template <class D, class V>
HWY_INLINE V LogOfSplit(D d, Split<V> x) {
  const V f = x.fraction;
  const V series = Polynomial(d, f, -0.499999911F, 0.333339512F, -0.250017554F, 0.199620709F,
                              -0.165705144F, 0.149179891F, -0.143074825F, 0.0873475075F);
  return MulAdd(x.exponent, Set(d, std::numbers::ln2_v<float>), MulAdd(f * f, series, f));
}

// `log` where x is positive and finite, and the logarithm's special values elsewhere.
template <class D, class V>
HWY_INLINE V WithLogLimits(D d, V x, V log) {
  const V at_most_zero = IfThenElse(Eq(x, Zero(d)), Set(d, -kInfinity), Set(d, kNaN));
  return IfThenElse(Gt(x, Zero(d)), IfThenElse(Eq(x, Set(d, kInfinity)), x, log), at_most_zero);
}

}  // namespace math

template <class D, class V>
HWY_INLINE V Exp(D d, V x) {
  const math::Reduced<V> reduced =
      math::ReduceByLn2(d, AtMost(AtLeast(x, Set(d, math::kExpLowest)), Set(d, math::kExpHighest)));
  return math::Scale(d, math::ExpOfReduced(d, reduced.r), reduced.n);
}

// A faster Exp for x <= 0 or NaN, as in a softmax. It gives 0 below -87.7, where the result is
// subnormal, so masked logits cost no slow subnormal arithmetic.
template <class D, class V>
HWY_INLINE V ExpOfNonPositive(D d, V x) {
  const math::Reduced<V> reduced = math::ReduceByLn2(d, AtLeast(x, Set(d, -88.F)));
  return math::ExpOfReduced(d, reduced.r) * math::PowerOfTwo(d, reduced.rounded);
}

template <class D, class V>
HWY_INLINE V Expm1(D d, V x) {
  const auto [rounded, n, r] =
      math::ReduceByLn2(d, AtMost(AtLeast(x, Set(d, -20.F)), Set(d, math::kExpHighest)));
  const V series = math::Polynomial(d, r, 0.49999997F, 0.166665435F, 0.0416672006F, 0.00836653821F,
                                    0.00138825155F);
  // Computed as halves, since 2^n may overflow where the result does not.
  const V scale = math::PowerOfTwo(d, rounded - Set(d, 1.F));
  const V half = MulAdd(MulAdd(r * r, series, r), scale, scale - Set(d, 0.5F));
  return IfThenElse(Lt(Abs(x), Set(d, 0x1p-25F)), x, half + half);
}

template <class D, class V>
HWY_INLINE V Log(D d, V x) {
  return math::WithLogLimits(d, x, math::LogOfSplit(d, math::SplitPositive(d, x)));
}

template <class D, class V>
HWY_INLINE V Log1p(D d, V x) {
  const V sum = x + Set(d, 1.F);
  const V lost = x - (sum - Set(d, 1.F));
  const V log = math::LogOfSplit(d, math::SplitNormal(d, sum)) + lost / sum;
  return math::WithLogLimits(d, sum, CopySign(log, x));
}

// Never beyond 1 in magnitude, and exactly that for large arguments.
template <class D, class V>
HWY_INLINE V Tanh(D d, V x) {
  const V a = AtMost(Abs(x), Set(d, 10.F));
  const V s = a * a;
  const V p =
      math::Polynomial(d, s, 1.F, 0.133839816F, 0.00349899684F, 2.06612749e-05F, 1.34198386e-08F);
  const V q =
      math::Polynomial(d, s, 1.F, 0.46717301F, 0.0258902088F, 0.000329103961F, 7.80473613e-07F);
  return CopySignToAbs(AtMost(a * p / q, Set(d, 1.F)), x);
}

// 1 / (1 + exp(-x)). It gives 0 below -88.3, where the result is subnormal.
template <class D, class V>
HWY_INLINE V Sigmoid(D d, V x) {
  const V clamped = AtMost(AtLeast(x, Set(d, -88.7F)), Set(d, 20.F));
  const V rounded = MulAdd(clamped, Set(d, -math::kLog2E), Set(d, math::kRounder));
  const V n = rounded - Set(d, math::kRounder);
  const V r = MulAdd(n, Set(d, math::kLn2Low), MulAdd(n, Set(d, math::kLn2High), clamped));
  // exp(-r) is Pade's (even - odd r) / (even + odd r), whose division merges with the sigmoid's.
  const V s = r * r;
  const V even = MulAdd(s, Set(d, 1.F / 10), Set(d, 1.F));
  const V odd = MulAdd(s, Set(d, 1.F / 120), Set(d, 0.5F));
  const V below = MulAdd(odd, r, even);
  return below / MulAdd(NegMulAdd(odd, r, even), math::PowerOfTwo(d, rounded), below);
}

// Never beyond 1 in magnitude, and exactly that for large arguments.
template <class D, class V>
HWY_INLINE V Erf(D d, V x) {
  const V a = AtMost(Abs(x), Set(d, 4.2F));
  const V s = a * a;
  const V p = math::Polynomial(d, s, 1.12837923F, 0.174088314F, 0.0506741405F, 0.0030961947F,
                               0.000275123544F, 2.23997881e-06F);
  const V q = math::Polynomial(d, s, 1.F, 0.48761639F, 0.107442185F, 0.0136145782F, 0.00101069047F,
                               3.95599636e-05F);
  return CopySignToAbs(AtMost(a * p / q, Set(d, 1.F)), x);
}

template <class D, class V>
HWY_INLINE V Erfc(D d, V x) {
  const V a = AtMost(Abs(x), Set(d, 10.1F));
  // erfc(a) exp(a^2) is smooth in t.
  const V t = Set(d, 2.F) / (a + Set(d, 2.F));
  const V scaled = t * math::Polynomial(d, t - Set(d, 0.5F), 0.510791361F, 0.687160969F,
                                        0.558939219F, 0.145740911F, -0.171868056F, -0.103000596F,
                                        0.0953287259F, 0.0483248942F, -0.0590979196F);
  // The exponential would magnify the rounding of a^2, so an exact square is taken off first.
  const V high = And(a, BitCast(d, Set(hn::RebindToUnsigned<D>(), 0xfffff000U)));
  const V n = math::ReduceByLn2(d, Neg(a * a)).n;
  const V r = NegMulAdd(n, Set(d, math::kLn2High), Neg(high * high)) +
              NegMulAdd(n, Set(d, math::kLn2Low), (high - a) * (high + a));
  const V tail = math::Scale(d, scaled * math::ExpOfReduced(d, r), n);
  return IfThenElse(Lt(x, Zero(d)), Set(d, 2.F) - tail, tail);
}

// log(1 + exp(x))
template <class D, class V>
HWY_INLINE V Softplus(D d, V x) {
  return AtLeast(x, Zero(d)) + Log1p(d, Exp(d, Neg(Abs(x))));
}

template <class D, class V>
HWY_INLINE V Sinh(D d, V x) {
  const V a = Abs(x);
  const V s = a * a;
  const V small =
      MulAdd(a * s, math::Polynomial(d, s, 0.166667163F, 0.00833028369F, 0.000203721924F), a);
  const V half = math::HalfExp(d, a);
  return CopySign(IfThenElse(Lt(a, Set(d, 1.F)), small, half - Set(d, 0.25F) / half), x);
}

template <class D, class V>
HWY_INLINE V Cosh(D d, V x) {
  const V half = math::HalfExp(d, Abs(x));
  return half + Set(d, 0.25F) / half;
}

// From 2^30 on, where a square would soon overflow, Asinh and Acosh are both log(x) + ln 2.
template <class D, class V>
HWY_INLINE V Asinh(D d, V x) {
  const V one = Set(d, 1.F);
  const V a = Abs(x);
  const auto large = Gt(a, Set(d, 0x1p30F));
  const V log = Log1p(d, IfThenElse(large, a, a + a * a / (one + Sqrt(MulAdd(a, a, one)))));
  return CopySign(log + IfThenElseZero(large, Set(d, std::numbers::ln2_v<float>)), x);
}

template <class D, class V>
HWY_INLINE V Acosh(D d, V x) {
  const V t = x - Set(d, 1.F);
  const auto large = Gt(x, Set(d, 0x1p30F));
  const V log = Log1p(d, IfThenElse(large, x, t + Sqrt(MulAdd(t, t, t + t))));
  return IfThenElse(Lt(t, Zero(d)), Set(d, math::kNaN),
                    log + IfThenElseZero(large, Set(d, std::numbers::ln2_v<float>)));
}

template <class D, class V>
HWY_INLINE V Atanh(D d, V x) {
  const V a = Abs(x);
  return CopySign(Set(d, 0.5F) * Log1p(d, (a + a) / (Set(d, 1.F) - a)), x);
}

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
