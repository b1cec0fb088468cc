// Losses, dropout and the clipping of gradients. The labels come first, as in TensorFlow, and
// logits are scores before any softmax or sigmoid.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tracefn/tracer/ops/arguments.h"

namespace tracefn {

struct CrossEntropyOptions {
  int64_t axis = -1;  // of the classes
};

struct DropoutOptions {
  OptionalIntList noise_shape = none;  // that of x; along an axis of size one all share a draw
  std::optional<int64_t> seed = {};
};

namespace nn {

// One loss for each distribution over the classes. The gradient takes the labels to sum to one.
Tensor softmax_cross_entropy_with_logits(const Operand& labels, const Operand& logits,
                                         const CrossEntropyOptions& options = {});
// Each label is the index of a class along the last axis. One out of range is an
// InvalidArgumentError.
Tensor sparse_softmax_cross_entropy_with_logits(const Operand& labels, const Operand& logits);

// One loss for each element. Labels and logits have the same shape.
Tensor sigmoid_cross_entropy_with_logits(const Operand& labels, const Operand& logits);
// The same, with the loss of positive labels multiplied by `pos_weight`.
Tensor weighted_cross_entropy_with_logits(const Operand& labels, const Operand& logits,
                                          const Operand& pos_weight);

// sum(t * t) / 2.
Tensor l2_loss(const Operand& t);

// Zeroes each element with the probability `rate`, in [0, 1), and divides the rest by 1 - rate.
Tensor dropout(const Operand& x, const Operand& rate, const DropoutOptions& options = {});

}  // namespace nn

// `t`, scaled down where its Euclidean norm over the axes exceeds `clip_norm`.
struct ClipByNormOptions {
  Axes axes = none;
};
Tensor clip_by_norm(const Operand& t, const Operand& clip_norm,
                    const ClipByNormOptions& options = {});

namespace linalg {
// The Euclidean norm of all elements together. Tensors without a value are left out.
Tensor global_norm(const Operands& t_list);
}  // namespace linalg

// Scales all by one factor, so that their global norm is at most `clip_norm`. Tensors without a
// value stay so. If the norm is not finite, all become NaN.
struct ClipByGlobalNormResult {
  std::vector<Tensor> list_clipped;
  Tensor global_norm;  // before clipping
};
ClipByGlobalNormResult clip_by_global_norm(const Operands& t_list, const Operand& clip_norm);

}  // namespace tracefn
