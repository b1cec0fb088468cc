// Tensors made from a shape or a few numbers.
#pragma once

#include <concepts>
#include <cstdint>

#include "tracefn/tracer/ops/arguments.h"

namespace tracefn {

struct ZerosOptions {
  DType dtype = float32;
};
Tensor zeros(const IntList& shape, const ZerosOptions& options = {});
Tensor ones(const IntList& shape, const ZerosOptions& options = {});
Tensor zeros(const IntList& shape, std::same_as<DType> auto dtype) {
  return zeros(shape, {.dtype = dtype});
}
Tensor ones(const IntList& shape, std::same_as<DType> auto dtype) {
  return ones(shape, {.dtype = dtype});
}

struct ZerosLikeOptions {
  DType dtype = DType::kInvalid;  // the input's
};
Tensor zeros_like(const Operand& input, const ZerosLikeOptions& options = {});
Tensor ones_like(const Operand& input, const ZerosLikeOptions& options = {});

Tensor fill(const IntList& dims, const Operand& value);

struct EyeOptions {
  OptionalOperand num_columns = none;  // as many as rows
  OptionalIntList batch_shape = none;
  DType dtype = float32;
};
Tensor eye(const Operand& num_rows, const EyeOptions& options = {});

// From `start`, or zero, up to but without `limit`. Integers beside floats become floats.
struct RangeOptions {
  Operand delta = 1;
  DType dtype = DType::kInvalid;  // that of the arguments
};
namespace internal {
Tensor Range(const Operand& start, const Operand& limit, const RangeOptions& options);
}
Tensor range(const Operand& limit, const RangeOptions& options = {});
// The types are deduced so that braces can only be the options.
template <internal::OperandLike Limit>
Tensor range(const Operand& start, const Limit& limit, const RangeOptions& options = {}) {
  return internal::Range(start, limit, options);
}
template <internal::OperandLike Delta>
Tensor range(const Operand& start, const Operand& limit, const Delta& delta) {
  return internal::Range(start, limit, {.delta = delta});
}

// `num` evenly spaced values that include both ends, along a new axis. Integers give float64.
struct LinspaceOptions {
  int64_t axis = 0;
};
Tensor linspace(const Operand& start, const Operand& stop, const Operand& num,
                const LinspaceOptions& options = {});

// An index outside [0, depth) gives a row of `off_value`.
struct OneHotOptions {
  OptionalOperand on_value = none;   // one
  OptionalOperand off_value = none;  // zero
  int64_t axis = -1;
  DType dtype = DType::kInvalid;  // that of the values, or else float32
};
Tensor one_hot(const Operand& indices, const Operand& depth, const OneHotOptions& options = {});

// mask[..., j] is j < lengths[...].
struct SequenceMaskOptions {
  OptionalOperand maxlen = none;  // the largest length
  DType dtype = bool_;
};
Tensor sequence_mask(const Operand& lengths, const SequenceMaskOptions& options = {});

}  // namespace tracefn
