// What each Operation does to float32 vectors. Rows and programs share it, and so agree exactly.
#if defined(TRACEFN_OPS_SIMD_ELEMENTWISE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TRACEFN_OPS_SIMD_ELEMENTWISE_INL_H_
#undef TRACEFN_OPS_SIMD_ELEMENTWISE_INL_H_
#else
#define TRACEFN_OPS_SIMD_ELEMENTWISE_INL_H_
#endif

#include <hwy/highway.h>

#include "tracefn/ops/simd/elementwise.h"
#include "tracefn/ops/simd/elementwise_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE::elementwise {

template <class D, class M>
HWY_INLINE hn::Vec<D> OneIf(D d, M condition) {
  return IfThenElseZero(condition, Set(d, 1.F));
}

// Highway's portable Floor and Ceil lose the sign of a zero, hence the CopySign.
template <Operation kOperation, class D, class V>
HWY_INLINE V Apply(D d, V x) {
  using enum Operation;
  [[maybe_unused]] const V zero = Zero(d);
  [[maybe_unused]] const V one = Set(d, 1.F);
  if constexpr (kOperation == kAbs) return Abs(x);
  if constexpr (kOperation == kAcos) return Acos(d, x);
  if constexpr (kOperation == kAcosh) return Acosh(d, x);
  if constexpr (kOperation == kAsin) return Asin(d, x);
  if constexpr (kOperation == kAsinh) return Asinh(d, x);
  if constexpr (kOperation == kAtan) return Atan(d, x);
  if constexpr (kOperation == kAtanh) return Atanh(d, x);
  if constexpr (kOperation == kCeil) return CopySign(Ceil(x), x);
  if constexpr (kOperation == kCos) return Cos(d, x);
  if constexpr (kOperation == kCosh) return Cosh(d, x);
  if constexpr (kOperation == kElu) return IfThenElse(Lt(x, zero), Expm1(d, x), x);
  if constexpr (kOperation == kErf) return Erf(d, x);
  if constexpr (kOperation == kErfc) return Erfc(d, x);
  if constexpr (kOperation == kExp) return Exp(d, x);
  if constexpr (kOperation == kExpm1) return Expm1(d, x);
  if constexpr (kOperation == kFloor) return CopySign(Floor(x), x);
  if constexpr (kOperation == kFromBool) return x;
  if constexpr (kOperation == kIsFinite) return OneIf(d, IsFinite(x));
  if constexpr (kOperation == kIsInf) return OneIf(d, IsInf(x));
  if constexpr (kOperation == kIsNan) return OneIf(d, IsNaN(x));
  if constexpr (kOperation == kIsNonzero) return IfThenZeroElse(Eq(x, zero), one);
  if constexpr (kOperation == kIsZero) return OneIf(d, Eq(x, zero));
  if constexpr (kOperation == kLog) return Log(d, x);
  if constexpr (kOperation == kLog1p) return Log1p(d, x);
  if constexpr (kOperation == kNeg) return Neg(x);
  if constexpr (kOperation == kReciprocal) return one / x;
  if constexpr (kOperation == kRelu) return AtLeast(x, zero);
  if constexpr (kOperation == kRelu6) return AtMost(AtLeast(x, zero), Set(d, 6.F));
  if constexpr (kOperation == kRound) return RoundToEven(d, x);
  if constexpr (kOperation == kRsqrt) return one / Sqrt(x);
  if constexpr (kOperation == kSigmoid) return Sigmoid(d, x);
  if constexpr (kOperation == kSin) return Sin(d, x);
  if constexpr (kOperation == kSinh) return Sinh(d, x);
  if constexpr (kOperation == kSoftplus) return Softplus(d, x);
  if constexpr (kOperation == kSoftsign) return x / (Abs(x) + one);
  if constexpr (kOperation == kSqrt) return Sqrt(x);
  if constexpr (kOperation == kSquare) return x * x;
  if constexpr (kOperation == kTan) return Tan(d, x);
  if constexpr (kOperation == kTanh) return Tanh(d, x);
  if constexpr (kOperation == kSelu) {
    return IfThenElse(Lt(x, zero), Set(d, static_cast<float>(kSeluScaledAlpha)) * Expm1(d, x),
                      Set(d, static_cast<float>(kSeluScale)) * x);
  }
  if constexpr (kOperation == kSign) {
    return IfThenElse(IsNaN(x), x, IfThenZeroElse(Eq(x, zero), CopySign(one, x)));
  }
}

template <Operation kOperation, class D, class V>
HWY_INLINE V Apply(D d, V x, V y) {
  using enum Operation;
  [[maybe_unused]] const V zero = Zero(d);
  if constexpr (kOperation == kAdd) return x + y;
  if constexpr (kOperation == kAtan2) return Atan2(d, x, y);
  if constexpr (kOperation == kDiv) return x / y;
  if constexpr (kOperation == kDivNoNan) return IfThenZeroElse(Eq(y, zero), x / y);
  if constexpr (kOperation == kEqual) return OneIf(d, Eq(x, y));
  if constexpr (kOperation == kFloorDiv) return Apply<kFloor>(d, x / y);
  if constexpr (kOperation == kGreater) return OneIf(d, Gt(x, y));
  if constexpr (kOperation == kGreaterEqual) return OneIf(d, Ge(x, y));
  if constexpr (kOperation == kLeakyRelu) return IfThenElse(Gt(x, zero), x, x * y);
  if constexpr (kOperation == kLess) return OneIf(d, Lt(x, y));
  if constexpr (kOperation == kLessEqual) return OneIf(d, Le(x, y));
  if constexpr (kOperation == kLoad) return y;
  if constexpr (kOperation == kMaximum) return MaxOrNaN(x, y);
  if constexpr (kOperation == kMinimum) return MinOrNaN(x, y);
  if constexpr (kOperation == kMod) return Fmod(d, x, y);
  if constexpr (kOperation == kMul) return x * y;
  if constexpr (kOperation == kMulNoNan) return IfThenZeroElse(Eq(y, zero), x * y);
  if constexpr (kOperation == kNotEqual) return IfThenZeroElse(Eq(x, y), Set(d, 1.F));
  if constexpr (kOperation == kPow) return Pow(d, x, y);
  if constexpr (kOperation == kReversedDiv) return y / x;
  if constexpr (kOperation == kReversedSub) return y - x;
  if constexpr (kOperation == kSquaredDifference) return (x - y) * (x - y);
  if constexpr (kOperation == kSub) return x - y;
  if constexpr (kOperation == kTruncateDiv) return CopySign(Floor(Abs(x / y)), x / y);
  if constexpr (kOperation == kFloorMod) {
    const V r = Fmod(d, x, y);
    return IfThenElse(AndNot(Eq(r, zero), Xor(Lt(r, zero), Lt(y, zero))), r + y, r);
  }
}

template <Operation kOperation, class D, class V>
HWY_INLINE V Apply(D d, V condition, V then, V otherwise) {
  static_assert(kOperation == Operation::kSelect);
  return IfThenElse(Eq(condition, Zero(d)), otherwise, then);
}

// Reads floats, or the bytes of bools or numbers, as floats: all lanes, or if kPartial `count`.
template <bool kPartial, class D, typename T>
HWY_INLINE hn::Vec<D> Read(D d, const T* from, [[maybe_unused]] size_t count) {
  const hn::Rebind<T, D> stored;
  hn::Vec<decltype(stored)> v;
  if constexpr (kPartial) {
    v = LoadPartial(stored, from, count);
  } else {
    v = LoadU(stored, from);
  }
  if constexpr (std::is_same_v<T, uint8_t>) {
    return ConvertTo(d, PromoteTo(hn::RebindToSigned<D>(), v));
  } else if constexpr (std::is_same_v<T, int32_t>) {
    return ConvertTo(d, v);
  } else {
    return v;
  }
}

// The reverse of Read. What int32 cannot hold becomes its lowest value.
template <bool kPartial, class D, typename T>
HWY_INLINE void Write(hn::Vec<D> v, D d, T* to, [[maybe_unused]] size_t count) {
  const hn::Rebind<T, D> stored;
  hn::Vec<decltype(stored)> converted;
  if constexpr (std::is_same_v<T, uint8_t>) {
    converted = DemoteTo(stored, ConvertTo(hn::RebindToSigned<D>(), v));
  } else if constexpr (std::is_same_v<T, int32_t>) {
    const auto fits = Lt(Abs(v), Set(d, 0x1p31F));
    converted = ConvertTo(stored, IfThenElse(fits, v, Set(d, -0x1p31F)));
  } else {
    converted = v;
  }
  if constexpr (kPartial) {
    StorePartial(converted, stored, to, count);
  } else {
    StoreU(converted, stored, to);
  }
}

}  // namespace tracefn::internal::HWY_NAMESPACE::elementwise
HWY_AFTER_NAMESPACE();

#endif
