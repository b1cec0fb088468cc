// Reading shapes, and reshaping, joining, cutting and reordering tensors of any dtype. A negative
// axis counts from the end.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tracefn/tracer/ops/arguments.h"

namespace tracefn {

// Unlike Tensor::shape(), these give tensors, which have open dimensions when the function runs.
struct ShapeOptions {
  DType out_type = int32;
};
Tensor shape(const Operand& input, const ShapeOptions& options = {});
std::vector<Tensor> shape_n(const Operands& input, const ShapeOptions& options = {});
Tensor size(const Operand& input, const ShapeOptions& options = {});
Tensor rank(const Operand& input);
Tensor broadcast_dynamic_shape(const IntList& shape_x, const IntList& shape_y);

// `x`, with what `shape` says of it checked, and known from then on.
Tensor ensure_shape(const Operand& x, const TensorShape& shape);

struct IdentityOptions {
  std::string name = {};  // of the node
};
Tensor identity(const Operand& input, const IdentityOptions& options = {});
std::vector<Tensor> identity_n(const Operands& input);
Tensor stop_gradient(const Operand& input);

// One dimension may be -1, and takes what the others leave.
Tensor reshape(const Operand& tensor, const IntList& shape);
Tensor expand_dims(const Operand& input, const Operand& axis);
struct SqueezeOptions {
  Axes axis = none;  // every axis of size one
};
Tensor squeeze(const Operand& input, const SqueezeOptions& options = {});
Tensor broadcast_to(const Operand& input, const IntList& shape);

struct TransposeOptions {
  OptionalIntList perm = none;  // the axes in reverse
};
Tensor transpose(const Operand& a, const TransposeOptions& options = {});
// transpose(a, {1, 0}). A template, so that braces that suit both are the options.
template <typename = void>
Tensor transpose(const Operand& a, const IntList& perm) {
  return transpose(a, TransposeOptions{.perm = perm});
}

Tensor reverse(const Operand& tensor, const IntList& axis);
struct ReverseSequenceOptions {
  int64_t seq_axis = 1;
  int64_t batch_axis = 0;
};
Tensor reverse_sequence(const Operand& input, const Operand& seq_lengths,
                        const ReverseSequenceOptions& options = {});
Tensor roll(const Operand& input, const IntList& shift, const IntList& axis);

Tensor concat(const Operands& values, const Operand& axis);
struct StackOptions {
  int64_t axis = 0;
};
Tensor stack(const Operands& values, const StackOptions& options = {});

struct UnstackOptions {
  std::optional<int64_t> num = {};  // needed if the dimension is open
  int64_t axis = 0;
};
std::vector<Tensor> unstack(const Operand& value, const UnstackOptions& options = {});

// A number makes that many equal parts. A list gives their sizes, of which one may be -1.
struct SplitOptions {
  int64_t axis = 0;
  std::optional<int64_t> num = {};  // needed if the length of the list is open
};
std::vector<Tensor> split(const Operand& value, const IntList& num_or_size_splits,
                          const SplitOptions& options = {});

Tensor tile(const Operand& input, const IntList& multiples);

// `repeats` is one count for all items along the axis, or a count for each.
struct RepeatOptions {
  std::optional<int64_t> axis = {};  // the input is flattened
};
Tensor repeat(const Operand& input, const IntList& repeats, const RepeatOptions& options = {});

// `paddings` has a row {before, after} for each axis.
struct PadOptions {
  std::string mode = "CONSTANT";           // or "REFLECT" or "SYMMETRIC"
  OptionalOperand constant_values = none;  // zero
};
Tensor pad(const Operand& tensor, const IntList& paddings, const PadOptions& options = {});

Tensor space_to_batch(const Operand& input, const IntList& block_shape, const IntList& paddings);
Tensor space_to_batch_nd(const Operand& input, const IntList& block_shape, const IntList& paddings);
// One number stands for a square block.
Tensor batch_to_space(const Operand& input, const IntList& block_shape, const IntList& crops);

}  // namespace tracefn
