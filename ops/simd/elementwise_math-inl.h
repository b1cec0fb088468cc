// Trigonometry, powers and remainders on float32 vectors, under the terms of math-inl.h.
#if defined(TRACEFN_OPS_SIMD_ELEMENTWISE_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TRACEFN_OPS_SIMD_ELEMENTWISE_MATH_INL_H_
#undef TRACEFN_OPS_SIMD_ELEMENTWISE_MATH_INL_H_
#else
#define TRACEFN_OPS_SIMD_ELEMENTWISE_MATH_INL_H_
#endif

#include <hwy/highway.h>

#include <cmath>
#include <numbers>

#include "tracefn/ops/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace math {

inline constexpr float kPi = std::numbers::pi_v<float>;

// `result`, but for the `rare` lanes, which libm computes.
template <class D, class V, class M>
HWY_NOINLINE V RedoLanes(D d, M rare, V result, V a, V b, float (*libm)(float, float)) {
  HWY_ALIGN float lanes[4][hn::MaxLanes(D())];
  Store(result, d, lanes[0]);
  Store(a, d, lanes[1]);
  Store(b, d, lanes[2]);
  Store(IfThenElseZero(rare, Set(d, 1.F)), d, lanes[3]);
  for (size_t i = 0; i < Lanes(d); ++i) {
    if (lanes[3][i] != 0) lanes[0][i] = libm(lanes[1][i], lanes[2][i]);
  }
  return Load(d, lanes[0]);
}

// x = quarter turns + r, with |r| <= pi / 4.
template <class V>
struct Angle {
  V turns;  // their number modulo 4 is in the lowest bits
  V sin;    // of r
  V cos;
};

// Up to here the products in ReduceAngle are exact.
inline constexpr float kLargestAngle = 12000;

template <class D, class V>
HWY_INLINE Angle<V> ReduceAngle(D d, V x) {
  const V turns = MulAdd(x, Set(d, 2 / kPi), Set(d, 0x1.8p23F));
  const V n = turns - Set(d, 0x1.8p23F);
  V r = x;
  for (const float part : {0x1.92p0F, 0x1.fb4p-12F, 0x1.444p-24F, 0x1.68c234p-39F}) {
    r = NegMulAdd(n, Set(d, part), r);
  }
  const V s = r * r;
  return {turns, r * Polynomial(d, s, 1.F, -0.166666538F, 0.00833213329F, -0.000195114582F),
          Polynomial(d, s, 1.F, -0.5F, 0.0416666195F, -0.00138866284F, 2.43786017e-05F)};
}

template <class D, class V>
HWY_INLINE auto IsOddTurn(D d, V turns) {
  const hn::RebindToUnsigned<D> du;
  return RebindMask(d, TestBit(BitCast(du, turns), Set(du, 1U)));
}

template <class D, class V>
HWY_INLINE V SinOf(D d, const Angle<V>& angle) {
  const V flip = BitCast(d, hn::ShiftLeft<30>(BitCast(hn::RebindToUnsigned<D>(), angle.turns)));
  return Xor(IfThenElse(IsOddTurn(d, angle.turns), angle.cos, angle.sin), And(flip, SignBit(d)));
}

template <class D, class V>
HWY_INLINE V WithLargeAngles(D d, V x, V result, float (*libm)(float, float)) {
  const auto large = Gt(Abs(x), Set(d, kLargestAngle));
  return HWY_LIKELY(AllFalse(d, large)) ? result : RedoLanes(d, large, result, x, x, libm);
}

// The angle in [0, pi / 2] of the point (x, y), both at least 0, given min(x, y) / max(x, y).
template <class D, class V, class M>
HWY_INLINE V AngleOfRatio(D d, V ratio, M steep) {
  const V s = ratio * ratio;
  const V series = Polynomial(d, s, -0.333331525F, 0.199937731F, -0.142110541F, 0.106660023F,
                              -0.0755220875F, 0.0432117917F, -0.0163678825F, 0.00292068045F);
  const V angle = MulAdd(ratio * s, series, ratio);
  return IfThenElse(steep, Set(d, kPi / 2) - angle, angle);
}

// For a in [0, 1]: asin(a), or where `steep`, acos(a).
template <class D, class V, class M>
HWY_INLINE V SmallArc(D d, V a, M steep) {
  const V s = IfThenElse(steep, NegMulAdd(a, Set(d, 0.5F), Set(d, 0.5F)), a * a);
  const V t = IfThenElse(steep, Sqrt(s + s + s + s), a);
  const V series =
      Polynomial(d, s, 0.166667521F, 0.0749529749F, 0.0454703569F, 0.0241796039F, 0.042166166F);
  return MulAdd(t * s, series, t);
}

// a^y for a >= 0. The exponential magnifies the error of y log2(a), so that is done in double.
template <class D, class V>
HWY_INLINE V PowOfMagnitude(D d, V a, V y) {
  const hn::Rebind<double, D> wide;
  const Split<V> split = SplitPositive(d, a);
  const auto f = PromoteTo(wide, split.fraction);
  const auto z = f / (f + Set(wide, 2.0));
  auto series = Zero(wide);  // of atanh(z) / z
  for (const double term : {1. / 11, 1. / 9, 1. / 7, 1. / 5, 1. / 3, 1.}) {
    series = MulAdd(series, z * z, Set(wide, term));
  }
  const auto log2 = MulAdd(z * series, Set(wide, 2 * std::numbers::log2e),
                           PromoteTo(wide, WithLogLimits(d, a, split.exponent)));
  const auto t = AtMost(AtLeast(log2 * PromoteTo(wide, y), Set(wide, -152.0)), Set(wide, 129.0));
  const auto n = (t + Set(wide, 0x1.8p52)) - Set(wide, 0x1.8p52);
  const V r = DemoteTo(d, (t - n) * Set(wide, std::numbers::ln2));
  return Scale(d, ExpOfReduced(d, r), DemoteTo(d, n));
}

}  // namespace math

// Highway's portable roundings mishandle -0 and the float just below 0.5.
template <class D, class V>
HWY_INLINE V RoundToEven([[maybe_unused]] D d, V x) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128 || !HWY_NATIVE_FMA
  const V shift = Set(d, 0x1p23F);
  return IfThenElse(Lt(Abs(x), shift), CopySign((Abs(x) + shift) - shift, x), x);
#else
  return Round(x);
#endif
}

template <class D, class V>
HWY_INLINE V Sin(D d, V x) {
  return math::WithLargeAngles(d, x, math::SinOf(d, math::ReduceAngle(d, x)),
                               [](float angle, float) { return std::sin(angle); });
}

template <class D, class V>
HWY_INLINE V Cos(D d, V x) {
  math::Angle<V> ahead = math::ReduceAngle(d, x);
  ahead.turns = ahead.turns + Set(d, 1.F);
  return math::WithLargeAngles(d, x, math::SinOf(d, ahead),
                               [](float angle, float) { return std::cos(angle); });
}

template <class D, class V>
HWY_INLINE V Tan(D d, V x) {
  const auto [turns, sin, cos] = math::ReduceAngle(d, x);
  const auto odd = math::IsOddTurn(d, turns);
  return math::WithLargeAngles(d, x, IfThenElse(odd, Neg(cos), sin) / IfThenElse(odd, sin, cos),
                               [](float angle, float) { return std::tan(angle); });
}

template <class D, class V>
HWY_INLINE V Asin(D d, V x) {
  const auto steep = Gt(Abs(x), Set(d, 0.5F));
  const V arc = math::SmallArc(d, Abs(x), steep);
  return CopySign(IfThenElse(steep, Set(d, math::kPi / 2) - arc, arc), x);
}

template <class D, class V>
HWY_INLINE V Acos(D d, V x) {
  const auto steep = Gt(Abs(x), Set(d, 0.5F));
  const V arc = math::SmallArc(d, Abs(x), steep);
  return IfThenElse(steep, IfThenElse(Lt(x, Zero(d)), Set(d, math::kPi) - arc, arc),
                    Set(d, math::kPi / 2) - CopySign(arc, x));
}

template <class D, class V>
HWY_INLINE V Atan(D d, V x) {
  const V a = Abs(x);
  const auto steep = Gt(a, Set(d, 1.F));
  return CopySign(math::AngleOfRatio(d, IfThenElse(steep, Set(d, 1.F) / a, a), steep), x);
}

template <class D, class V>
HWY_INLINE V Atan2(D d, V y, V x) {
  const V run = Abs(x);
  const V rise = Abs(y);
  const auto steep = Gt(rise, run);
  // Two zeros or two infinities have no quotient.
  const V ratio = IfThenElse(Eq(rise, run), IfThenZeroElse(Eq(run, Zero(d)), Set(d, 1.F)),
                             IfThenElse(steep, run, rise) / IfThenElse(steep, rise, run));
  const V angle = math::AngleOfRatio(d, ratio, steep);
  const auto left = Lt(CopySign(Set(d, 1.F), x), Zero(d));
  return CopySign(IfThenElse(left, Set(d, math::kPi) - angle, angle), y);
}

// `d` must have no more lanes than a vector of doubles. Squares and cubes are plain products.
template <class D, class V>
HWY_INLINE V Pow(D d, V x, V y) {
  const V one = Set(d, 1.F);
  const auto is_square = Eq(y, Set(d, 2.F));
  const auto is_product = Or(is_square, Eq(y, Set(d, 3.F)));
  const V product = x * x * IfThenElse(is_square, one, x);
  if (AllTrue(d, is_product)) return product;

  const auto is_one = Or(Or(Eq(y, Zero(d)), Eq(x, one)), And(Eq(x, Neg(one)), IsInf(y)));
  const auto whole = Eq(RoundToEven(d, y), y);
  const V half = y * Set(d, 0.5F);
  const auto odd = AndNot(Eq(RoundToEven(d, half), half), whole);
  const auto undefined = AndNot(whole, And(Lt(x, Zero(d)), IsFinite(x)));
  V power = math::PowOfMagnitude(d, Abs(x), y);
  power = IfThenElse(odd, CopySign(power, x), power);
  power = IfThenElse(undefined, Set(d, math::kNaN), power);
  power = IfThenElse(Eq(y, one), x, power);
  return IfThenElse(is_product, product, IfThenElse(is_one, one, power));
}

// C's fmod, which is exact.
template <class D, class V>
HWY_INLINE V Fmod(D d, V x, V y) {
  const V a = Abs(x);
  const V b = Abs(y);
  const V quotient = Floor(a / b);  // one too many, if the division rounds up to an integer
  const V r = NegMulAdd(quotient, b, a);
  const V result = CopySign(IfThenElse(Lt(r, Zero(d)), r + b, r), x);
  // The product must not be rounded, and the quotient must be a small number.
  const auto exact = And(Lt(quotient, Set(d, HWY_NATIVE_FMA ? 0x1p23F : 1.F)), IsFinite(b));
  if (HWY_LIKELY(AllTrue(d, exact))) return result;
  return math::RedoLanes(d, Not(exact), result, x, y,
                         [](float left, float right) { return std::fmod(left, right); });
}

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
