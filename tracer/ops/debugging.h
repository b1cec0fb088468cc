// Checks on values. A failed one is an InvalidArgumentError. In a traced function they run in every
// call, in program order, even though nothing uses their results.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tracefn/tracer/ops/arguments.h"

namespace tracefn {
namespace debugging {

// Fails with "assertion failed: [item] [item]..." unless the scalar bool is true.
struct AssertOptions {
  int64_t summarize = 3;  // the most elements to show of a tensor
};
void Assert(const Operand& condition, const Operands& data, const AssertOptions& options = {});

// Each of these must hold for every element. Two operands broadcast.
struct CheckOptions {
  std::string message = {};
  int64_t summarize = 3;
};
void assert_equal(const Operand& x, const Operand& y, const CheckOptions& options = {});
void assert_none_equal(const Operand& x, const Operand& y, const CheckOptions& options = {});
void assert_less(const Operand& x, const Operand& y, const CheckOptions& options = {});
void assert_less_equal(const Operand& x, const Operand& y, const CheckOptions& options = {});
void assert_greater(const Operand& x, const Operand& y, const CheckOptions& options = {});
void assert_greater_equal(const Operand& x, const Operand& y, const CheckOptions& options = {});
void assert_positive(const Operand& x, const CheckOptions& options = {});
void assert_negative(const Operand& x, const CheckOptions& options = {});
void assert_non_positive(const Operand& x, const CheckOptions& options = {});
void assert_non_negative(const Operand& x, const CheckOptions& options = {});

// |x - y| <= atol + rtol * |y|. Both default to ten times the dtype's epsilon.
struct AssertNearOptions {
  OptionalOperand rtol = none;
  OptionalOperand atol = none;
  std::string message = {};
  int64_t summarize = 3;
};
void assert_near(const Operand& x, const Operand& y, const AssertNearOptions& options = {});

// A rank that is known to be wrong is a ValueError at once, also in a trace.
void assert_rank(const Operand& x, int rank, const CheckOptions& options = {});
void assert_rank_at_least(const Operand& x, int rank, const CheckOptions& options = {});
void assert_rank_in(const Operand& x, const std::vector<int>& ranks,
                    const CheckOptions& options = {});
void assert_scalar(const Operand& tensor, const CheckOptions& options = {});

// A dtype is always known, so these add no node: they throw TypeError at once.
void assert_type(const Operand& tensor, DType dtype, const CheckOptions& options = {});
void assert_integer(const Operand& x, const CheckOptions& options = {});

// These return their input, and fail if it holds a NaN or an infinity.
Tensor check_numerics(const Operand& tensor, std::string_view message);
Tensor assert_all_finite(const Operand& x, std::string_view message);

}  // namespace debugging

using debugging::Assert;
using debugging::assert_equal;
using debugging::assert_greater;
using debugging::assert_less;
using debugging::assert_rank;

}  // namespace tracefn
