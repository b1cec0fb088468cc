#include "tracefn/tracer/ops/operators.h"

#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/math.h"

namespace tracefn {

using namespace internal;

namespace {

// TensorFlow names an operator's node otherwise than its function's.
Tensor Add(const Operand& x, const Operand& y) { return Plus(x, y, "add"); }
Tensor Subtract(const Operand& x, const Operand& y) { return Apply(kSub, {x, y}, {}, "sub"); }
Tensor Multiply(const Operand& x, const Operand& y) { return Apply(kMul, {x, y}, {}, "mul"); }
Tensor Modulo(const Operand& x, const Operand& y) { return Apply(kFloorMod, {x, y}, {}, "mod"); }

Tensor LogicalOrBitwise(std::string_view name, const OpDef& logical, const OpDef& bitwise,
                        const Operand& x, const Operand& y) {
  const NameScope scope(name, x.location());
  return SharedDType({x, y}) == bool_ ? Apply(logical, {x, y}, {}, scope.name())
                                      : Apply(bitwise, {x, y});
}

Tensor And(const Operand& x, const Operand& y) {
  return LogicalOrBitwise("and", kLogicalAnd, kBitwiseAnd, x, y);
}
Tensor Or(const Operand& x, const Operand& y) {
  return LogicalOrBitwise("or", kLogicalOr, kBitwiseOr, x, y);
}
Tensor Xor(const Operand& x, const Operand& y) {
  return LogicalOrBitwise("xor", kNotEqual, kBitwiseXor, x, y);
}

Tensor IsEqual(const Operand& x, const Operand& y) {
  return Apply(kEqual, {x, y}, {{"incompatible_shape_error", false}});
}
Tensor IsUnequal(const Operand& x, const Operand& y) {
  return Apply(kNotEqual, {x, y}, {{"incompatible_shape_error", false}});
}

}  // namespace

#define BINARY_OPERATOR(op, function)                                                  \
  Tensor operator op(const TensorSide& x, const Operand& y) { return function(x, y); } \
  Tensor operator op(const PlainSide& x, const TensorSide& y) { return function(x, y); }

#define ASSIGNING_OPERATOR(op, function)                  \
  BINARY_OPERATOR(op, function)                           \
  Tensor& operator op##=(Tensor & x, const Operand & y) { \
    return x = function(Operand(x, y.location()), y);     \
  }

ASSIGNING_OPERATOR(+, Add)
ASSIGNING_OPERATOR(-, Subtract)
ASSIGNING_OPERATOR(*, Multiply)
ASSIGNING_OPERATOR(/, truediv)
ASSIGNING_OPERATOR(%, Modulo)
ASSIGNING_OPERATOR(&, And)
ASSIGNING_OPERATOR(|, Or)
ASSIGNING_OPERATOR(^, Xor)
BINARY_OPERATOR(<, less)
BINARY_OPERATOR(<=, less_equal)
BINARY_OPERATOR(>, greater)
BINARY_OPERATOR(>=, greater_equal)
BINARY_OPERATOR(==, IsEqual)
BINARY_OPERATOR(!=, IsUnequal)

Tensor operator-(const TensorSide& x) { return negative(x); }
Tensor operator~(const TensorSide& x) {
  return DTypeOf(x) == bool_ ? logical_not(x) : bitwise::invert(x);
}

Tensor operator!(const Tensor& x) {
  const Operand operand(x, {});
  return x.dtype() == bool_
             ? logical_not(operand)
             : Apply(kEqual, {operand, Operand(*ZeroOperand(x.dtype()).literal(), {})});
}

}  // namespace tracefn
