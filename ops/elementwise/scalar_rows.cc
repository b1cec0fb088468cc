// Plain loops, for the dtypes that have no vector kernels.
#include <algorithm>
#include <cmath>
#include <complex>
#include <functional>
#include <string>
#include <utility>

#include "tracefn/ops/elementwise/row.h"
#include "tracefn/runtime/core/visit.h"

namespace tracefn::internal {
namespace {

using enum Operation;

// The step from one element of input i to the next.
size_t StepOf(unsigned repeated, int i) { return ~repeated >> i & 1; }

void JoinRow(const void* const* inputs, void* output, size_t count, unsigned repeated) {
  for (size_t i = 0; i < count; ++i) {
    const std::string& x = static_cast<const std::string*>(inputs[0])[i * StepOf(repeated, 0)];
    const std::string& y = static_cast<const std::string*>(inputs[1])[i * StepOf(repeated, 1)];
    std::string& joined = static_cast<std::string*>(output)[i];
    if (x.size() + y.size() > joined.capacity()) GrowText(joined, x.size() + y.size());
    &joined == &y ? joined.insert(0, x) : joined.assign(x).append(y);
  }
}

template <typename T, typename Out = T, typename F>
RowFunction* Unary(F) {
  return [](const void* const* inputs, void* output, size_t count, unsigned) {
    const T* const x = static_cast<const T*>(inputs[0]);
    for (size_t i = 0; i < count; ++i) static_cast<Out*>(output)[i] = static_cast<Out>(F()(x[i]));
  };
}

template <typename T, typename Out = T, typename F>
RowFunction* Binary(F) {
  return [](const void* const* inputs, void* output, size_t count, unsigned repeated) {
    const T* x = static_cast<const T*>(inputs[0]);
    const T* y = static_cast<const T*>(inputs[1]);
    for (size_t i = 0; i < count; ++i, x += StepOf(repeated, 0), y += StepOf(repeated, 1)) {
      static_cast<Out*>(output)[i] = static_cast<Out>(F()(*x, *y));
    }
  };
}

template <typename T>
void Select(const void* const* inputs, void* output, size_t count, unsigned repeated) {
  const bool* const condition = static_cast<const bool*>(inputs[0]);
  const T* const then = static_cast<const T*>(inputs[1]);
  const T* const otherwise = static_cast<const T*>(inputs[2]);
  for (size_t i = 0; i < count; ++i) {
    static_cast<T*>(output)[i] = condition[i * StepOf(repeated, 0)]
                                     ? then[i * StepOf(repeated, 1)]
                                     : otherwise[i * StepOf(repeated, 2)];
  }
}

// Each function below handles what it can, and leaves the rest to a more general one.

template <typename T>
RowFunction* EqualityRow(Operation operation) {
  return operation == kEqual ? Binary<T, bool>(std::equal_to())
                             : Binary<T, bool>(std::not_equal_to());
}

// Wide is the type to compute in. For an integer it is unsigned, so that overflow wraps.
template <typename T, typename Wide = T>
RowFunction* RingRow(Operation operation) {
  switch (operation) {
    case kAdd:
      return Binary<T>([](Wide x, Wide y) { return x + y; });
    case kMul:
      return Binary<T>([](Wide x, Wide y) { return x * y; });
    case kNeg:
      return Unary<T>([](Wide x) { return -x; });
    case kSquare:
      return Unary<T>([](Wide x) { return x * x; });
    case kSquaredDifference:
      return Binary<T>([](Wide x, Wide y) { return (x - y) * (x - y); });
    case kSub:
      return Binary<T>([](Wide x, Wide y) { return x - y; });
    default:
      return EqualityRow<T>(operation);
  }
}

template <typename T>
RowFunction* FieldRow(Operation operation) {
  switch (operation) {
    case kDiv:
      return Binary<T>([](T x, T y) { return x / y; });
    case kDivNoNan:
      return Binary<T>([](T x, T y) { return y == T() ? T() : x / y; });
    case kMulNoNan:
      return Binary<T>([](T x, T y) { return y == T() ? T() : x * y; });
    case kReciprocal:
      return Unary<T>([](T x) { return T(1) / x; });
    default:
      return RingRow<T>(operation);
  }
}

template <typename T>
RowFunction* ComplexRow(Operation operation) {
  switch (operation) {
    case kCos:
      return Unary<T>([](T x) { return std::cos(x); });
    case kCosh:
      return Unary<T>([](T x) { return std::cosh(x); });
    case kExp:
      return Unary<T>([](T x) { return std::exp(x); });
    case kLog:
      return Unary<T>([](T x) { return std::log(x); });
    case kPow:
      return Binary<T>([](T x, T y) { return y == T() ? T(1) : std::pow(x, y); });
    case kRsqrt:
      return Unary<T>([](T x) { return T(1) / std::sqrt(x); });
    case kSigmoid:
      return Unary<T>([](T x) { return T(1) / (T(1) + std::exp(-x)); });
    case kSign:
      return Unary<T>([](T x) { return x == T() ? T() : x / std::abs(x); });
    case kSin:
      return Unary<T>([](T x) { return std::sin(x); });
    case kSinh:
      return Unary<T>([](T x) { return std::sinh(x); });
    case kSqrt:
      return Unary<T>([](T x) { return std::sqrt(x); });
    case kTan:
      return Unary<T>([](T x) { return std::tan(x); });
    case kTanh:
      return Unary<T>([](T x) { return std::tanh(x); });
    default:
      return FieldRow<T>(operation);
  }
}

// Null if the operation is not about order.
template <typename T>
RowFunction* OrderRow(Operation operation) {
  switch (operation) {
    case kGreater:
      return Binary<T, bool>(std::greater());
    case kGreaterEqual:
      return Binary<T, bool>(std::greater_equal());
    case kLess:
      return Binary<T, bool>(std::less());
    case kLessEqual:
      return Binary<T, bool>(std::less_equal());
    case kMaximum:
      return Binary<T>([](T x, T y) { return std::isnan(y) ? y : std::max(x, y); });
    case kMinimum:
      return Binary<T>([](T x, T y) { return std::isnan(y) ? y : std::min(x, y); });
    case kRelu:
      return Unary<T>([](T x) { return std::max<T>(x, 0); });
    case kRelu6:
      return Unary<T>([](T x) { return std::clamp<T>(x, 0, 6); });
    case kSign:
      return Unary<T>([](T x) { return std::isnan(x) ? x : T((x > T()) - (x < T())); });
    default:
      return nullptr;
  }
}

RowFunction* Float64Row(Operation operation) {
  using T = double;
  switch (operation) {
    case kAbs:
      return Unary<T>([](T x) { return std::abs(x); });
    case kAcos:
      return Unary<T>([](T x) { return std::acos(x); });
    case kAcosh:
      return Unary<T>([](T x) { return std::acosh(x); });
    case kAsin:
      return Unary<T>([](T x) { return std::asin(x); });
    case kAsinh:
      return Unary<T>([](T x) { return std::asinh(x); });
    case kAtan:
      return Unary<T>([](T x) { return std::atan(x); });
    case kAtan2:
      return Binary<T>([](T y, T x) { return std::atan2(y, x); });
    case kAtanh:
      return Unary<T>([](T x) { return std::atanh(x); });
    case kCeil:
      return Unary<T>([](T x) { return std::ceil(x); });
    case kCos:
      return Unary<T>([](T x) { return std::cos(x); });
    case kCosh:
      return Unary<T>([](T x) { return std::cosh(x); });
    case kElu:
      return Unary<T>([](T x) { return x < 0 ? std::expm1(x) : x; });
    case kErf:
      return Unary<T>([](T x) { return std::erf(x); });
    case kErfc:
      return Unary<T>([](T x) { return std::erfc(x); });
    case kExp:
      return Unary<T>([](T x) { return std::exp(x); });
    case kExpm1:
      return Unary<T>([](T x) { return std::expm1(x); });
    case kFloor:
      return Unary<T>([](T x) { return std::floor(x); });
    case kFloorDiv:
      return Binary<T>([](T x, T y) { return std::floor(x / y); });
    case kFloorMod:
      return Binary<T>([](T x, T y) {
        const T r = std::fmod(x, y);
        return r != 0 && (r < 0) != (y < 0) ? r + y : r;
      });
    case kIsFinite:
      return Unary<T, bool>([](T x) { return std::isfinite(x); });
    case kIsInf:
      return Unary<T, bool>([](T x) { return std::isinf(x); });
    case kIsNan:
      return Unary<T, bool>([](T x) { return std::isnan(x); });
    case kLeakyRelu:
      return Binary<T>([](T x, T alpha) { return x > 0 ? x : x * alpha; });
    case kLog:
      return Unary<T>([](T x) { return std::log(x); });
    case kLog1p:
      return Unary<T>([](T x) { return std::log1p(x); });
    case kMod:
      return Binary<T>([](T x, T y) { return std::fmod(x, y); });
    case kPow:
      return Binary<T>([](T x, T y) { return std::pow(x, y); });
    case kRound:
      return Unary<T>([](T x) { return std::nearbyint(x); });
    case kRsqrt:
      return Unary<T>([](T x) { return 1 / std::sqrt(x); });
    case kSelu:
      return Unary<T>(
          [](T x) { return x < 0 ? kSeluScaledAlpha * std::expm1(x) : kSeluScale * x; });
    case kSigmoid:
      return Unary<T>([](T x) { return 1 / (1 + std::exp(-x)); });
    case kSin:
      return Unary<T>([](T x) { return std::sin(x); });
    case kSinh:
      return Unary<T>([](T x) { return std::sinh(x); });
    case kSoftplus:
      return Unary<T>([](T x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); });
    case kSoftsign:
      return Unary<T>([](T x) { return x / (std::abs(x) + 1); });
    case kSqrt:
      return Unary<T>([](T x) { return std::sqrt(x); });
    case kTan:
      return Unary<T>([](T x) { return std::tan(x); });
    case kTanh:
      return Unary<T>([](T x) { return std::tanh(x); });
    case kTruncateDiv:
      return Binary<T>([](T x, T y) { return std::trunc(x / y); });
    default:
      RowFunction* const row = OrderRow<T>(operation);
      return row != nullptr ? row : FieldRow<T>(operation);
  }
}

template <typename T>
bool IsNegative(T x) {
  return std::cmp_less(x, 0);
}

// The processor traps on the lowest value divided by -1.
template <typename T>
T Quotient(T x, T y) {
  return static_cast<T>(std::cmp_equal(y, -1) ? -static_cast<uint64_t>(x) : x / y);
}
template <typename T>
T Remainder(T x, T y) {
  return static_cast<T>(std::cmp_equal(y, -1) ? 0 : x % y);
}

// Whether the truncated quotient is above the true one.
template <typename T>
bool TruncatesUp(T x, T y) {
  return Remainder(x, y) != 0 && IsNegative(x) != IsNegative(y);
}

uint64_t Power(uint64_t base, uint64_t exponent) {
  uint64_t power = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if ((exponent & 1) != 0) power *= base;
  }
  return power;
}

template <typename T>
T ShiftCount(T y) {
  return std::clamp<T>(y, 0, 8 * sizeof(T) - 1);
}

// What does not depend on the sign, and so is compiled for unsigned types only.
template <typename T>
RowFunction* BitsRow(Operation operation) {
  switch (operation) {
    case kBitwiseAnd:
      return Binary<T>(std::bit_and());
    case kBitwiseOr:
      return Binary<T>(std::bit_or());
    case kBitwiseXor:
      return Binary<T>(std::bit_xor());
    case kInvert:
      return Unary<T>(std::bit_not());
    case kPow:
      return Binary<T>([](T x, T y) { return Power(x, y); });
    case kRound:
      return Unary<T>(std::identity());
    default:
      return RingRow<T, uint64_t>(operation);
  }
}

template <typename T>
RowFunction* IntegerRow(Operation operation) {
  switch (operation) {
    case kAbs:
      return Unary<T>([](T x) { return IsNegative(x) ? -static_cast<uint64_t>(x) : x; });
    case kDiv:
    case kTruncateDiv:
      return Binary<T>([](T x, T y) { return Quotient(x, y); });
    case kFloorDiv:
      return Binary<T>([](T x, T y) { return Quotient(x, y) - TruncatesUp(x, y); });
    case kFloorMod:
      return Binary<T>([](T x, T y) { return Remainder(x, y) + (TruncatesUp(x, y) ? y : 0); });
    case kLeftShift:
      return Binary<T>([](T x, T y) { return static_cast<uint64_t>(x) << ShiftCount(y); });
    case kMod:
      return Binary<T>([](T x, T y) { return Remainder(x, y); });
    case kRightShift:
      return Binary<T>([](T x, T y) { return x >> ShiftCount(y); });
    default:
      RowFunction* const row = OrderRow<T>(operation);
      return row != nullptr ? row : BitsRow<std::make_unsigned_t<T>>(operation);
  }
}

RowFunction* BoolRow(Operation operation) {
  switch (operation) {
    case kIsZero:
      return Unary<bool>(std::logical_not());
    case kMaximum:
      return BitsRow<uint8_t>(kBitwiseOr);
    case kMul:
      return BitsRow<uint8_t>(kBitwiseAnd);
    default:
      return EqualityRow<uint8_t>(operation);
  }
}

}  // namespace

RowFunction* ScalarRow(Operation operation, DType dtype) {
  if (operation == kSelect) {
    return VisitBySize(dtype, []<typename T>() -> RowFunction* { return Select<T>; });
  }
  switch (dtype) {
    case DType::kBool:
      return BoolRow(operation);
    case DType::kComplex64:
      return ComplexRow<std::complex<float>>(operation);
    case DType::kComplex128:
      return ComplexRow<std::complex<double>>(operation);
    case DType::kFloat64:
      return Float64Row(operation);
    case DType::kString:
      return operation == kAdd ? JoinRow : EqualityRow<std::string>(operation);
    default:
      return Visit<kIntegerTypes>(dtype, [&]<typename T>() { return IntegerRow<T>(operation); });
  }
}

}  // namespace tracefn::internal
