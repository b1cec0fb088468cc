// What the op functions share. All of it expects an open CallSite, whose line its errors name.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tracefn/runtime/core/format.h"
#include "tracefn/tracer/internal/apply.h"
#include "tracefn/tracer/ops/arguments.h"

namespace tracefn::internal {

inline SourceLocation CallerLine() { return CallSite({}).location(); }

template <typename E = ValueError, typename... Args>
[[noreturn]] void Fail(fmt::format_string<const Args&...> format, const Args&... args) {
  throw E(AtLine(fmt::vformat(PatternOf(format), fmt::make_format_args(args...)), CallerLine()));
}

// As Python's int: int32 if it fits, else int64.
Operand IntOperand(int64_t value);

// A tensor as it is, numbers as one literal, and a mix as a Pack node called `name`.
Operand Packed(const IntList& list, std::string_view name);

// The same for an op that takes only int32: an int64 tensor is cast.
Operand PackedInt32(const IntList& list, std::string_view name);

// A scalar as a vector of one element, and anything else as it is.
Operand AsVector(const Operand& integers);

// The integers, flattened. ValueError unless they are known now.
Ints RequireInts(const IntList& list, std::string_view what);

// ValueError if there are none.
std::vector<Input> InputsOf(const Operands& operands, std::string_view what);

// The dtype of the first tensor, else the common one of the plain data, else float32.
DType SharedDType(absl::Span<const Operand> operands);

// The same for an op that takes only floats: plain integers give float32.
DType FloatDTypeOf(absl::Span<const Operand> operands);

// The same for the bounds of a range. Tensors decide, unless they are integers beside a plain
// float.
DType RangeDType(absl::Span<const Operand> bounds);

// For a function that has nothing to do: adds no node for a tensor, yet never returns a borrow.
Tensor Unchanged(const Operand& operand, DType dtype = DType::kInvalid);

// x + y. TensorFlow's AddV2 takes no strings, so those get the older Add.
Tensor Plus(const Operand& x, const Operand& y, std::string_view name);

// Scalars of any dtype that has them. A string's zero is empty.
Operand ZeroOperand(DType dtype);
Operand OneOperand(DType dtype);

// ValueError if the rank is unknown, or the axis outside it.
int RequireRank(const Operand& operand, std::string_view function);
int RequireAxis(int64_t axis, int rank);

// A number if it is known now, and else a scalar int32 tensor.
Operand DimensionOf(const Tensor& tensor, int64_t axis);

// Exchanges `axis` with the last one, for ops that work on that. It is its own inverse.
Tensor SwapWithLastAxis(const Tensor& tensor, int64_t axis);

}  // namespace tracefn::internal
