#include "tracefn/tracer/ops/math.h"

#include "tracefn/ops/array/bitcast.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/signal/signal_ops.h"
#include "tracefn/tracer/ops/internal/compose.h"

namespace tracefn {

using namespace internal;

namespace math {

Tensor abs(const Operand& x) {
  const CallSite site(x.location());
  const DType dtype = DTypeOf(x);
  if (!kComplexTypes.contains(dtype)) return Apply(kAbs, {x});
  return Apply(kComplexAbs, {x}, {{"Tout", dtype == complex64 ? float32 : float64}}, "Abs");
}

Tensor acos(const Operand& x) { return Apply(kAcos, {x}); }
Tensor acosh(const Operand& x) { return Apply(kAcosh, {x}); }
Tensor asin(const Operand& x) { return Apply(kAsin, {x}); }
Tensor asinh(const Operand& x) { return Apply(kAsinh, {x}); }
Tensor atan(const Operand& x) { return Apply(kAtan, {x}); }
Tensor atanh(const Operand& x) { return Apply(kAtanh, {x}); }
Tensor ceil(const Operand& x) { return Apply(kCeil, {x}); }
Tensor cos(const Operand& x) { return Apply(kCos, {x}); }
Tensor cosh(const Operand& x) { return Apply(kCosh, {x}); }
Tensor erf(const Operand& x) { return Apply(kErf, {x}); }
Tensor erfc(const Operand& x) { return Apply(kErfc, {x}); }
Tensor exp(const Operand& x) { return Apply(kExp, {x}); }
Tensor expm1(const Operand& x) { return Apply(kExpm1, {x}); }
Tensor floor(const Operand& x) { return Apply(kFloor, {x}); }
Tensor is_finite(const Operand& x) { return Apply(kIsFinite, {x}); }
Tensor is_inf(const Operand& x) { return Apply(kIsInf, {x}); }
Tensor is_nan(const Operand& x) { return Apply(kIsNan, {x}); }
Tensor log(const Operand& x) { return Apply(kLog, {x}); }
Tensor log1p(const Operand& x) { return Apply(kLog1p, {x}); }
Tensor logical_not(const Operand& x) { return Apply(kLogicalNot, {x}); }
Tensor negative(const Operand& x) { return Apply(kNeg, {x}); }
Tensor reciprocal(const Operand& x) { return Apply(kReciprocal, {x}); }
Tensor rint(const Operand& x) { return Apply(kRint, {x}); }
Tensor round(const Operand& x) { return Apply(kRound, {x}); }
Tensor rsqrt(const Operand& x) { return Apply(kRsqrt, {x}); }
Tensor sigmoid(const Operand& x) { return Apply(kSigmoid, {x}); }
Tensor sign(const Operand& x) { return Apply(kSign, {x}); }
Tensor sin(const Operand& x) { return Apply(kSin, {x}); }
Tensor sinh(const Operand& x) { return Apply(kSinh, {x}); }
Tensor sqrt(const Operand& x) { return Apply(kSqrt, {x}); }
Tensor square(const Operand& x) { return Apply(kSquare, {x}); }
Tensor tan(const Operand& x) { return Apply(kTan, {x}); }
Tensor tanh(const Operand& x) { return Apply(kTanh, {x}); }
Tensor softplus(const Operand& features) { return Apply(kSoftplus, {features}); }
Tensor softsign(const Operand& features) { return Apply(kSoftsign, {features}); }

Tensor log_sigmoid(const Operand& x) {
  const NameScope scope("LogSigmoid", x.location());
  return Apply(kNeg, {softplus(negative(x))}, {}, scope.name());
}

Tensor add(const Operand& x, const Operand& y) { return Plus(x, y, "Add"); }
Tensor subtract(const Operand& x, const Operand& y) { return Apply(kSub, {x, y}); }
Tensor multiply(const Operand& x, const Operand& y) { return Apply(kMul, {x, y}); }
Tensor pow(const Operand& x, const Operand& y) { return Apply(kPow, {x, y}); }
Tensor maximum(const Operand& x, const Operand& y) { return Apply(kMaximum, {x, y}); }
Tensor minimum(const Operand& x, const Operand& y) { return Apply(kMinimum, {x, y}); }
Tensor squared_difference(const Operand& x, const Operand& y) {
  return Apply(kSquaredDifference, {x, y});
}
Tensor atan2(const Operand& y, const Operand& x) { return Apply(kAtan2, {y, x}); }

Tensor add_n(const Operands& inputs) {
  const CallSite site(inputs.location());
  if (inputs.items().size() == 1) return Unchanged(inputs.items()[0]);
  return Apply(kAddN, InputsOf(inputs, "inputs"));
}

Tensor truediv(const Operand& x, const Operand& y) {
  const NameScope scope("truediv", x.location());
  const DType dtype = SharedDType({x, y});
  if (!kIntegerTypes.contains(dtype)) return Apply(kRealDiv, {x, y}, {}, scope.name());
  const Tensor dividend = ToTensor(x, dtype, "x");
  const Tensor divisor = ToTensor(y, dtype, "y");
  if (DTypeOf(divisor) != dtype) {
    Fail<TypeError>("`x` and `y` must have the same dtype, got {} != {}", dtype, divisor.dtype());
  }
  const DType real = SizeOf(dtype) <= 2 ? float32 : float64;
  return Apply(kRealDiv, {cast(dividend, real), cast(divisor, real)}, {}, scope.name());
}

Tensor divide(const Operand& x, const Operand& y) { return truediv(x, y); }
Tensor floordiv(const Operand& x, const Operand& y) {
  return Apply(kFloorDiv, {x, y}, {}, "floordiv");
}
Tensor floormod(const Operand& x, const Operand& y) { return Apply(kFloorMod, {x, y}); }
Tensor mod(const Operand& x, const Operand& y) { return floormod(x, y); }
Tensor divide_no_nan(const Operand& x, const Operand& y) {
  return Apply(kDivNoNan, {x, y}, {}, "div_no_nan");
}
Tensor multiply_no_nan(const Operand& x, const Operand& y) {
  return Apply(kMulNoNan, {x, y}, {}, "multiply_no_nan");
}

Tensor equal(const Operand& x, const Operand& y) { return Apply(kEqual, {x, y}); }
Tensor not_equal(const Operand& x, const Operand& y) { return Apply(kNotEqual, {x, y}); }
Tensor less(const Operand& x, const Operand& y) { return Apply(kLess, {x, y}); }
Tensor less_equal(const Operand& x, const Operand& y) { return Apply(kLessEqual, {x, y}); }
Tensor greater(const Operand& x, const Operand& y) { return Apply(kGreater, {x, y}); }
Tensor greater_equal(const Operand& x, const Operand& y) { return Apply(kGreaterEqual, {x, y}); }
Tensor logical_and(const Operand& x, const Operand& y) { return Apply(kLogicalAnd, {x, y}); }
Tensor logical_or(const Operand& x, const Operand& y) { return Apply(kLogicalOr, {x, y}); }

Tensor logical_xor(const Operand& x, const Operand& y) {
  const CallSite site(x.location());
  return Apply(kLogicalAnd, {logical_or(x, y), logical_not(logical_and(x, y))}, {}, "LogicalXor");
}

}  // namespace math

Tensor realdiv(const Operand& x, const Operand& y) { return Apply(kRealDiv, {x, y}); }
Tensor truncatediv(const Operand& x, const Operand& y) { return Apply(kTruncateDiv, {x, y}); }
Tensor truncatemod(const Operand& x, const Operand& y) { return Apply(kTruncateMod, {x, y}); }

Tensor cast(const Operand& x, DType dtype) {
  const CallSite site(x.location());
  return DTypeOf(x) == dtype ? Unchanged(x) : Apply(kCast, {x}, {{"DstT", dtype}});
}

Tensor bitcast(const Operand& input, DType type) {
  const CallSite site(input.location());
  return Apply(kBitcast, {input}, {{"type", type}});
}

Tensor clip_by_value(const Operand& t, const Operand& clip_value_min,
                     const Operand& clip_value_max) {
  const NameScope scope("clip_by_value", t.location());
  return Apply(kMaximum, {minimum(t, clip_value_max), clip_value_min}, {}, scope.name());
}

namespace bitwise {

Tensor bitwise_and(const Operand& x, const Operand& y) { return Apply(kBitwiseAnd, {x, y}); }
Tensor bitwise_or(const Operand& x, const Operand& y) { return Apply(kBitwiseOr, {x, y}); }
Tensor bitwise_xor(const Operand& x, const Operand& y) { return Apply(kBitwiseXor, {x, y}); }
Tensor left_shift(const Operand& x, const Operand& y) { return Apply(kLeftShift, {x, y}); }
Tensor right_shift(const Operand& x, const Operand& y) { return Apply(kRightShift, {x, y}); }
Tensor invert(const Operand& x) { return Apply(kInvert, {x}); }

}  // namespace bitwise
}  // namespace tracefn
