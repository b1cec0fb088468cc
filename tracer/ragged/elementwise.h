// The operators and the elementwise functions, on ragged tensors. The result has their rows.
//
// Operands broadcast as dense ones do, from the last axis, and need known ranks. Rows must be as
// long as those beside them, or it is an InvalidArgumentError: only a dimension that is 1 in the
// shape stretches, never a ragged one.
#pragma once

#include <array>
#include <cstdint>

#include "tracefn/tracer/ops/generate.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"
#include "tracefn/tracer/ops/strings.h"
#include "tracefn/tracer/ragged/ops.h"

namespace tracefn {
namespace internal {

using BinaryFunction = Tensor (*)(const Operand&, const Operand&);

MaybeRagged RaggedBinary(BinaryFunction function, const RaggedOperand& x, const RaggedOperand& y,
                         SourceLocation location);
MaybeRagged RaggedWhere(const RaggedOperand& condition, const RaggedOperand& x,
                        const RaggedOperand& y, SourceLocation location);
MaybeRagged RaggedJoin(const RaggedOperands& inputs, const StringJoinOptions& options);

// `values` must be as many as those of `rows`.
inline MaybeRagged InRowsOf(const MaybeRagged& rows, Tensor values) {
  return RaggedAccess::Make(std::move(values), RaggedAccess::partitions(rows));
}

}  // namespace internal

#define TRACEFN_LIST(...) __VA_ARGS__ __VA_OPT__(, )
#define TRACEFN_MORE(...) __VA_OPT__(, ) __VA_ARGS__

// The dense function, with further `parameters` that it passes on as `arguments`.
#define TRACEFN_ON_VALUES(name, parameters, arguments)                                             \
  template <internal::RaggedLike R>                                                                \
  R name(const R& x, TRACEFN_LIST parameters SourceLocation location = SourceLocation::Here()) {   \
    return internal::InRowsOf(x, name(Operand(x.flat_values(), location) TRACEFN_MORE arguments)); \
  }
#define TRACEFN_UNARY(name) TRACEFN_ON_VALUES(name, (), ())

#define TRACEFN_BINARY(name, function)                           \
  template <internal::RaggedLike R>                              \
  R name(const R& x, const internal::RaggedOperand& y) {         \
    return internal::RaggedBinary(function, x, y, y.location()); \
  }                                                              \
  template <internal::RaggedLike R>                              \
  R name(const internal::DenseOperand& x, const R& y) {          \
    return internal::RaggedBinary(function, x, y, x.location()); \
  }
#define TRACEFN_FUNCTION(name) TRACEFN_BINARY(name, name)
#define TRACEFN_OPERATOR(op) \
  TRACEFN_BINARY(operator op, [](const Operand& a, const Operand& b) -> Tensor { return a op b; })
#define TRACEFN_ASSIGNING_OPERATOR(op)                          \
  TRACEFN_OPERATOR(op)                                          \
  template <internal::RaggedLike R>                             \
  R& operator op##=(R & x, const internal::RaggedOperand & y) { \
    return x = x op y;                                          \
  }

TRACEFN_ASSIGNING_OPERATOR(+)
TRACEFN_ASSIGNING_OPERATOR(-)
TRACEFN_ASSIGNING_OPERATOR(*)
TRACEFN_ASSIGNING_OPERATOR(/)
TRACEFN_ASSIGNING_OPERATOR(%)
TRACEFN_ASSIGNING_OPERATOR(&)
TRACEFN_ASSIGNING_OPERATOR(|)
TRACEFN_ASSIGNING_OPERATOR(^)
TRACEFN_OPERATOR(<)
TRACEFN_OPERATOR(<=)
TRACEFN_OPERATOR(>)
TRACEFN_OPERATOR(>=)
TRACEFN_BINARY(operator==, math::equal)
TRACEFN_BINARY(operator!=, math::not_equal)

// C++ also tries these two the other way round, which only a better match makes unambiguous.
template <internal::RaggedLike R, internal::RaggedLike S>
R operator==(const R& x, const S& y) {
  return internal::RaggedBinary(math::equal, x, y, {});
}
template <internal::RaggedLike R, internal::RaggedLike S>
R operator!=(const R& x, const S& y) {
  return internal::RaggedBinary(math::not_equal, x, y, {});
}

template <internal::RaggedLike R>
R operator-(const R& x) {
  return internal::InRowsOf(x, -Operand(x.flat_values(), {}));
}
template <internal::RaggedLike R>
R operator~(const R& x) {
  return internal::InRowsOf(x, ~Operand(x.flat_values(), {}));
}
template <internal::RaggedLike R>
R operator!(const R& x) {
  return internal::InRowsOf(x, !x.flat_values());
}

namespace math {

// clang-format off
TRACEFN_UNARY(abs) TRACEFN_UNARY(acos) TRACEFN_UNARY(acosh) TRACEFN_UNARY(asin) TRACEFN_UNARY(asinh)
TRACEFN_UNARY(atan) TRACEFN_UNARY(atanh) TRACEFN_UNARY(ceil) TRACEFN_UNARY(cos) TRACEFN_UNARY(cosh)
TRACEFN_UNARY(erf) TRACEFN_UNARY(erfc) TRACEFN_UNARY(exp) TRACEFN_UNARY(expm1) TRACEFN_UNARY(floor)
TRACEFN_UNARY(is_finite) TRACEFN_UNARY(is_inf) TRACEFN_UNARY(is_nan) TRACEFN_UNARY(log)
TRACEFN_UNARY(log1p) TRACEFN_UNARY(logical_not) TRACEFN_UNARY(negative) TRACEFN_UNARY(reciprocal)
TRACEFN_UNARY(rint) TRACEFN_UNARY(round) TRACEFN_UNARY(rsqrt) TRACEFN_UNARY(sigmoid)
TRACEFN_UNARY(sign) TRACEFN_UNARY(sin) TRACEFN_UNARY(sinh) TRACEFN_UNARY(sqrt) TRACEFN_UNARY(square)
TRACEFN_UNARY(tan) TRACEFN_UNARY(tanh) TRACEFN_UNARY(log_sigmoid) TRACEFN_UNARY(softplus)
TRACEFN_UNARY(softsign) TRACEFN_FUNCTION(add) TRACEFN_FUNCTION(subtract) TRACEFN_FUNCTION(multiply)
TRACEFN_FUNCTION(pow) TRACEFN_FUNCTION(maximum) TRACEFN_FUNCTION(minimum)
TRACEFN_FUNCTION(squared_difference) TRACEFN_FUNCTION(atan2) TRACEFN_FUNCTION(truediv)
TRACEFN_FUNCTION(divide) TRACEFN_FUNCTION(floordiv) TRACEFN_FUNCTION(floormod) TRACEFN_FUNCTION(mod)
TRACEFN_FUNCTION(divide_no_nan) TRACEFN_FUNCTION(multiply_no_nan) TRACEFN_FUNCTION(equal)
TRACEFN_FUNCTION(not_equal) TRACEFN_FUNCTION(less) TRACEFN_FUNCTION(less_equal)
TRACEFN_FUNCTION(greater) TRACEFN_FUNCTION(greater_equal) TRACEFN_FUNCTION(logical_and)
TRACEFN_FUNCTION(logical_or) TRACEFN_FUNCTION(logical_xor)
// clang-format on

}  // namespace math

using math::abs, math::acos, math::acosh, math::add, math::asin, math::asinh, math::atan,
    math::atan2, math::atanh, math::cos, math::cosh, math::divide, math::equal, math::exp,
    math::floor, math::greater, math::greater_equal, math::less, math::less_equal,
    math::logical_and, math::logical_not, math::logical_or, math::maximum, math::minimum,
    math::multiply, math::negative, math::not_equal, math::pow, math::round, math::sigmoid,
    math::sign, math::sin, math::sinh, math::sqrt, math::square, math::subtract, math::tan,
    math::tanh, math::truediv;

TRACEFN_FUNCTION(realdiv)
TRACEFN_FUNCTION(truncatediv)
TRACEFN_FUNCTION(truncatemod)
TRACEFN_UNARY(stop_gradient)
TRACEFN_ON_VALUES(identity, (const IdentityOptions& options = {}), (options))
TRACEFN_ON_VALUES(zeros_like, (const ZerosLikeOptions& options = {}), (options))
TRACEFN_ON_VALUES(ones_like, (const ZerosLikeOptions& options = {}), (options))
TRACEFN_ON_VALUES(cast, (DType dtype), (dtype))

template <internal::RaggedLike R>
R clip_by_value(const R& t, const internal::RaggedOperand& clip_value_min,
                const internal::RaggedOperand& clip_value_max) {
  return maximum(minimum(t, clip_value_max), clip_value_min);
}

// `x` where the condition holds, else `y`. All three broadcast.
template <internal::RaggedLike R>
R where(const R& condition, const internal::RaggedOperand& x, const internal::RaggedOperand& y) {
  return internal::RaggedWhere(condition, x, y, x.location());
}
template <internal::RaggedLike R>
R where(const internal::DenseOperand& condition, const R& x, const internal::RaggedOperand& y) {
  return internal::RaggedWhere(condition, x, y, condition.location());
}
template <internal::RaggedLike R>
R where(const internal::DenseOperand& condition, const internal::DenseOperand& x, const R& y) {
  return internal::RaggedWhere(condition, x, y, condition.location());
}

namespace bitwise {

TRACEFN_FUNCTION(bitwise_and)
TRACEFN_FUNCTION(bitwise_or)
TRACEFN_FUNCTION(bitwise_xor)
TRACEFN_FUNCTION(left_shift)
TRACEFN_FUNCTION(right_shift)
TRACEFN_UNARY(invert)

}  // namespace bitwise

namespace nn {

TRACEFN_UNARY(relu)
TRACEFN_UNARY(relu6)
TRACEFN_UNARY(elu)
TRACEFN_UNARY(selu)
TRACEFN_ON_VALUES(leaky_relu, (const LeakyReluOptions& options = {}), (options))
TRACEFN_ON_VALUES(gelu, (const GeluOptions& options = {}), (options))
TRACEFN_ON_VALUES(silu, (const SiluOptions& options = {}), (options))
using math::sigmoid, math::softplus, math::softsign, math::tanh;

}  // namespace nn

// Their further arguments are scalars.
namespace strings {

TRACEFN_UNARY(strip)
TRACEFN_ON_VALUES(as_string, (const AsStringOptions& options = {}), (options))
TRACEFN_ON_VALUES(to_number, (const ToNumberOptions& options = {}), (options))
TRACEFN_ON_VALUES(length, (const StringUnitOptions& options = {}), (options))
TRACEFN_ON_VALUES(lower, (const StringCaseOptions& options = {}), (options))
TRACEFN_ON_VALUES(upper, (const StringCaseOptions& options = {}), (options))
TRACEFN_ON_VALUES(substr, (int64_t pos, int64_t len, const StringUnitOptions& options = {}),
                  (pos, len, options))
TRACEFN_ON_VALUES(regex_full_match, (const Operand& pattern), (pattern))
TRACEFN_ON_VALUES(regex_replace,
                  (const Operand& pattern, const Operand& rewrite,
                   const RegexReplaceOptions& options = {}),
                  (pattern, rewrite, options))
TRACEFN_ON_VALUES(to_hash_bucket, (int64_t num_buckets), (num_buckets))
TRACEFN_ON_VALUES(to_hash_bucket_fast, (int64_t num_buckets), (num_buckets))
TRACEFN_ON_VALUES(to_hash_bucket_strong, (int64_t num_buckets, const std::array<int64_t, 2>& key),
                  (num_buckets, key))

// A template, so that a list without a ragged tensor is the dense op's.
template <typename = void>
MaybeRagged join(const internal::RaggedOperands& inputs, const StringJoinOptions& options = {}) {
  return internal::RaggedJoin(inputs, options);
}

}  // namespace strings

using strings::as_string;

#undef TRACEFN_ASSIGNING_OPERATOR
#undef TRACEFN_OPERATOR
#undef TRACEFN_FUNCTION
#undef TRACEFN_BINARY
#undef TRACEFN_UNARY
#undef TRACEFN_ON_VALUES
#undef TRACEFN_MORE
#undef TRACEFN_LIST

}  // namespace tracefn
