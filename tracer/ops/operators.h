// C++'s operators on tensors, with the meanings of Python's: `/` on integers gives floats, `%`
// takes the divisor's sign, and comparisons are elementwise. `&`, `|`, `^` and `~` are logical on
// bools and bitwise on integers. `&&` and `||` stay C++'s own, on tensors of one element.
//
// One side must be a tensor, so plain numbers, strings and vectors keep their own operators.
#pragma once

#include <concepts>
#include <type_traits>

#include "tracefn/tracer/ops/arguments.h"

namespace tracefn {
namespace internal {

// Enums go first: PlainData compares dtypes, which considers the operators below again.
template <typename T>
concept PlainOperandLike = !std::is_enum_v<T> && (PlainData<T> || std::same_as<T, Literal> ||
                                                  std::same_as<T, TensorShape>);

template <typename T>
concept TensorLike = std::is_class_v<T> && OperandLike<T> && !PlainOperandLike<T>;

struct TensorSide : Operand {
  template <TensorLike T>
  TensorSide(const T& value, SourceLocation location = SourceLocation::Here())
      : Operand(OperandAt(value, location)) {}
};

struct PlainSide : Operand {
  template <PlainOperandLike T>
  PlainSide(const T& value, SourceLocation location = SourceLocation::Here())
      : Operand(value, location) {}
};

}  // namespace internal

#define TRACEFN_BINARY_OPERATOR(op)                                    \
  Tensor operator op(const internal::TensorSide& x, const Operand& y); \
  Tensor operator op(const internal::PlainSide& x, const internal::TensorSide& y)

TRACEFN_BINARY_OPERATOR(+);
TRACEFN_BINARY_OPERATOR(-);
TRACEFN_BINARY_OPERATOR(*);
TRACEFN_BINARY_OPERATOR(/);
TRACEFN_BINARY_OPERATOR(%);
TRACEFN_BINARY_OPERATOR(&);
TRACEFN_BINARY_OPERATOR(|);
TRACEFN_BINARY_OPERATOR(^);
TRACEFN_BINARY_OPERATOR(<);
TRACEFN_BINARY_OPERATOR(<=);
TRACEFN_BINARY_OPERATOR(>);
TRACEFN_BINARY_OPERATOR(>=);
// Shapes that do not broadcast give a scalar false, or for `!=` true, and no error.
TRACEFN_BINARY_OPERATOR(==);
TRACEFN_BINARY_OPERATOR(!=);

#undef TRACEFN_BINARY_OPERATOR

Tensor operator-(const internal::TensorSide& x);
Tensor operator~(const internal::TensorSide& x);
// True where an element is false or zero, which suits any dtype. It takes a Tensor itself so as to
// beat the conversion to bool.
Tensor operator!(const Tensor& x);

// `x += y` is `x = x + y`: other copies of x keep their value.
Tensor& operator+=(Tensor& x, const Operand& y);
Tensor& operator-=(Tensor& x, const Operand& y);
Tensor& operator*=(Tensor& x, const Operand& y);
Tensor& operator/=(Tensor& x, const Operand& y);
Tensor& operator%=(Tensor& x, const Operand& y);
Tensor& operator&=(Tensor& x, const Operand& y);
Tensor& operator|=(Tensor& x, const Operand& y);
Tensor& operator^=(Tensor& x, const Operand& y);

}  // namespace tracefn
