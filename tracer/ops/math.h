// Elementwise math. Two operands broadcast, and must have one dtype; plain data takes that of the
// tensor beside it. As in TensorFlow, everything is in tf::math, and the common part also in tf.
#pragma once

#include "tracefn/tracer/ops/arguments.h"

namespace tracefn {
namespace math {

Tensor abs(const Operand& x);  // real, also for complex numbers
Tensor acos(const Operand& x);
Tensor acosh(const Operand& x);
Tensor asin(const Operand& x);
Tensor asinh(const Operand& x);
Tensor atan(const Operand& x);
Tensor atanh(const Operand& x);
Tensor ceil(const Operand& x);
Tensor cos(const Operand& x);
Tensor cosh(const Operand& x);
Tensor erf(const Operand& x);
Tensor erfc(const Operand& x);
Tensor exp(const Operand& x);
Tensor expm1(const Operand& x);
Tensor floor(const Operand& x);
Tensor is_finite(const Operand& x);
Tensor is_inf(const Operand& x);
Tensor is_nan(const Operand& x);
Tensor log(const Operand& x);
Tensor log1p(const Operand& x);
Tensor logical_not(const Operand& x);
Tensor negative(const Operand& x);
Tensor reciprocal(const Operand& x);
Tensor rint(const Operand& x);   // halves go to even
Tensor round(const Operand& x);  // halves go to even
Tensor rsqrt(const Operand& x);
Tensor sigmoid(const Operand& x);
Tensor sign(const Operand& x);
Tensor sin(const Operand& x);
Tensor sinh(const Operand& x);
Tensor sqrt(const Operand& x);
Tensor square(const Operand& x);
Tensor tan(const Operand& x);
Tensor tanh(const Operand& x);
Tensor log_sigmoid(const Operand& x);
Tensor softplus(const Operand& features);
Tensor softsign(const Operand& features);

Tensor add(const Operand& x, const Operand& y);  // joins strings
Tensor subtract(const Operand& x, const Operand& y);
Tensor multiply(const Operand& x, const Operand& y);
Tensor pow(const Operand& x, const Operand& y);
Tensor maximum(const Operand& x, const Operand& y);
Tensor minimum(const Operand& x, const Operand& y);
Tensor squared_difference(const Operand& x, const Operand& y);
Tensor atan2(const Operand& y, const Operand& x);
Tensor add_n(const Operands& inputs);  // these do not broadcast

// Integers of up to 16 bits give float32, and wider ones float64.
Tensor truediv(const Operand& x, const Operand& y);
Tensor divide(const Operand& x, const Operand& y);
// These round toward negative infinity. An integer division by zero is an error.
Tensor floordiv(const Operand& x, const Operand& y);
Tensor floormod(const Operand& x, const Operand& y);
Tensor mod(const Operand& x, const Operand& y);
// Zero wherever y is zero.
Tensor divide_no_nan(const Operand& x, const Operand& y);
Tensor multiply_no_nan(const Operand& x, const Operand& y);

Tensor equal(const Operand& x, const Operand& y);
Tensor not_equal(const Operand& x, const Operand& y);
Tensor less(const Operand& x, const Operand& y);
Tensor less_equal(const Operand& x, const Operand& y);
Tensor greater(const Operand& x, const Operand& y);
Tensor greater_equal(const Operand& x, const Operand& y);
Tensor logical_and(const Operand& x, const Operand& y);
Tensor logical_or(const Operand& x, const Operand& y);
Tensor logical_xor(const Operand& x, const Operand& y);

}  // namespace math

using math::abs;
using math::acos;
using math::acosh;
using math::add;
using math::add_n;
using math::asin;
using math::asinh;
using math::atan;
using math::atan2;
using math::atanh;
using math::cos;
using math::cosh;
using math::divide;
using math::equal;
using math::exp;
using math::floor;
using math::greater;
using math::greater_equal;
using math::less;
using math::less_equal;
using math::logical_and;
using math::logical_not;
using math::logical_or;
using math::maximum;
using math::minimum;
using math::multiply;
using math::negative;
using math::not_equal;
using math::pow;
using math::round;
using math::sigmoid;
using math::sign;
using math::sin;
using math::sinh;
using math::sqrt;
using math::square;
using math::subtract;
using math::tan;
using math::tanh;
using math::truediv;

Tensor realdiv(const Operand& x, const Operand& y);
// These round toward zero, as C++ does.
Tensor truncatediv(const Operand& x, const Operand& y);
Tensor truncatemod(const Operand& x, const Operand& y);

// Floats become integers by truncation. A tensor that has the dtype already is returned as it is.
Tensor cast(const Operand& x, DType dtype);
// The same bytes as another dtype. A narrower one adds a last axis, and a wider one consumes it.
Tensor bitcast(const Operand& input, DType type);

Tensor clip_by_value(const Operand& t, const Operand& clip_value_min,
                     const Operand& clip_value_max);

namespace bitwise {

Tensor bitwise_and(const Operand& x, const Operand& y);
Tensor bitwise_or(const Operand& x, const Operand& y);
Tensor bitwise_xor(const Operand& x, const Operand& y);
Tensor left_shift(const Operand& x, const Operand& y);
Tensor right_shift(const Operand& x, const Operand& y);
Tensor invert(const Operand& x);

}  // namespace bitwise
}  // namespace tracefn
