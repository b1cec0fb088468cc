#include "tracefn/tracer/ops/training.h"

#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/tracer/index.h"
#include "tracefn/tracer/internal/literals.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/gather.h"
#include "tracefn/tracer/ops/generate.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"
#include "tracefn/tracer/ops/random.h"
#include "tracefn/tracer/ops/reduce.h"

namespace tracefn {

using namespace internal;

namespace {

Tensor Floats(const Operand& operand) { return ToTensor(operand, FloatDTypeOf({operand})); }

DType AtLeastFloat32(DType dtype) {
  return dtype == float16 || dtype == bfloat16 ? float32 : dtype;
}

bool IsMatrix(const Tensor& tensor) { return StaticShapeOf(tensor).rank() == 2; }

Tensor LeadingDims(const Tensor& tensor) { return shape(tensor)[Slice{.stop = -1}]; }

Tensor AsMatrix(const Tensor& tensor) {
  return IsMatrix(tensor) ? tensor : reshape(tensor, {-1, DimensionOf(tensor, -1)});
}

// The other axes keep their order.
Tensor MoveToLastAxis(const Tensor& tensor, int64_t axis) {
  if (axis == -1) return tensor;
  if (const Shape known = StaticShapeOf(tensor); known.has_rank()) {
    axis = RequireAxis(axis, known.rank());
    if (axis == known.rank() - 1) return tensor;
  }
  const Tensor axes = range(rank(tensor));
  return transpose(tensor, concat({axes[Slice{.stop = axis}], axes[Slice{.start = axis + 1}],
                                   axes[Slice{axis, axis + 1}]},
                                  0));
}

// The losses of the rows of `logits`, in its dtype and its shape without the classes.
Tensor RowLosses(const OpDef& op, const Tensor& logits, const Tensor& labels) {
  const Tensor rows = AsMatrix(cast(logits, AtLeastFloat32(logits.dtype())));
  const Tensor losses = cast(Apply(op, {rows, labels}), logits.dtype());
  return IsMatrix(logits) ? losses : reshape(losses, LeadingDims(logits));
}

// Checks the shape when the function runs.
Tensor WithShape(const Tensor& tensor, const Tensor& dims) {
  // Unlike most ops, AddN does not broadcast. Adding zeros changes no label.
  return add_n({tensor, zeros(dims, tensor.dtype())});
}

Tensor LabelsLike(const Operand& labels, const Tensor& logits) {
  Tensor given = ToTensor(labels, logits.dtype(), "labels");
  if (!Compatible(StaticShapeOf(given), StaticShapeOf(logits))) {
    Fail("`logits` and `labels` must have the same shape, received ({} vs {}).", logits.shape(),
         given.shape());
  }
  return SurelyEqual(StaticShapeOf(given), StaticShapeOf(logits)) ? given
                                                                  : WithShape(given, shape(logits));
}

// log(1 + exp(-|x|)). With `abs` the losses would have a wrong gradient at 0.
Tensor SoftplusOfNearerSide(const Tensor& x) { return math::log1p(exp(where(x >= 0, -x, x))); }

bool IsNone(const Operand& operand) { return operand.tensor() && !operand.tensor()->has_value(); }

}  // namespace

namespace nn {

Tensor softmax_cross_entropy_with_logits(const Operand& labels, const Operand& logits,
                                         const CrossEntropyOptions& options) {
  const NameScope scope("softmax_cross_entropy_with_logits", labels.location());
  const Tensor given = Floats(logits);
  if (StaticShapeOf(given) == Shape()) Fail("`logits` cannot be a scalar");
  const Tensor scores = MoveToLastAxis(given, options.axis);
  const DType dtype = AtLeastFloat32(scores.dtype());
  Tensor targets = cast(labels.tensor() ? *labels.tensor() : ToTensor(labels, dtype), dtype);
  targets = MoveToLastAxis(targets, options.axis);
  // The op broadcasts matrices itself. Other labels must not be flattened out of step.
  if (!IsMatrix(scores) || !IsMatrix(targets)) targets = broadcast_to(targets, shape(scores));
  return RowLosses(kSoftmaxCrossEntropyWithLogits, scores, AsMatrix(targets));
}

Tensor sparse_softmax_cross_entropy_with_logits(const Operand& labels, const Operand& logits) {
  const NameScope scope("SparseSoftmaxCrossEntropyWithLogits", labels.location());
  const Tensor scores = Floats(logits);
  Tensor classes = ToTensor(labels);
  const Shape of_scores = StaticShapeOf(scores);
  const Shape of_classes = StaticShapeOf(classes);
  if (of_scores == Shape()) Fail("`logits` cannot be a scalar");
  Shape rows = of_scores;
  if (rows.has_rank()) rows = Shape(std::span(of_scores.dims()).first(rows.rank() - 1));
  if (!Compatible(of_classes, rows)) {
    Fail(
        "`labels.shape` must equal `logits.shape` except for the last dimension. Received: "
        "labels.shape={} and logits.shape={}",
        classes.shape(), scores.shape());
  }
  if (!IsMatrix(scores)) {
    if (!SurelyEqual(of_classes, rows)) classes = WithShape(classes, LeadingDims(scores));
    classes = reshape(classes, {-1});
  }
  return RowLosses(kSparseSoftmaxCrossEntropyWithLogits, scores, classes);
}

Tensor sigmoid_cross_entropy_with_logits(const Operand& labels, const Operand& logits) {
  const NameScope scope("logistic_loss", labels.location());
  const Tensor x = ToTensor(logits, FloatDTypeOf({logits, labels}), "logits");
  return where(x >= 0, x, 0) - x * LabelsLike(labels, x) + SoftplusOfNearerSide(x);
}

Tensor weighted_cross_entropy_with_logits(const Operand& labels, const Operand& logits,
                                          const Operand& pos_weight) {
  const NameScope scope("logistic_loss", labels.location());
  const Tensor x = ToTensor(logits, FloatDTypeOf({logits, labels}), "logits");
  const Tensor z = LabelsLike(labels, x);
  return (1 - z) * x + (1 + (ToTensor(pos_weight, x.dtype()) - 1) * z) *
                           (where(x >= 0, 0, -x) + SoftplusOfNearerSide(x));
}

Tensor l2_loss(const Operand& t) { return Apply(kL2Loss, {t}); }

Tensor dropout(const Operand& x, const Operand& rate, const DropoutOptions& options) {
  const NameScope scope("dropout", x.location());
  const Tensor values = Floats(x);
  if (!kFloatingTypes.contains(values.dtype())) {
    Fail("`x.dtype` must be a floating point tensor as `x` will be scaled. Received: x_dtype={}",
         values.dtype());
  }
  if (!Compatible(StaticShapeOf(rate), Shape())) {
    Fail("`rate` must be a scalar, but has shape {}", StaticShapeOf(rate));
  }
  if (const Literal* plain = rate.literal()) {
    const double known = ToArray(*plain, float64, CallerLine()).elements<double>()[0];
    if (!(known >= 0 && known < 1)) {
      Fail("`rate` must be a scalar tensor or a float in the range [0, 1). Received: rate={}",
           known);
    }
    if (known == 0) return Unchanged(values);
  }
  const Tensor threshold = ToTensor(rate, values.dtype(), "rate");
  const Tensor draws =
      random::uniform(options.noise_shape.has_value() ? *options.noise_shape : shape(values),
                      {.dtype = values.dtype(), .seed = options.seed});
  return where(draws >= threshold, values * math::reciprocal(1 - threshold), 0);
}

}  // namespace nn

Tensor clip_by_norm(const Operand& t, const Operand& clip_norm, const ClipByNormOptions& options) {
  const NameScope scope("clip_by_norm", t.location());
  const Tensor values = Floats(t);
  const Tensor sum = reduce_sum(square(values), {.axis = options.axes, .keepdims = true});
  // The root's gradient at 0 would be infinite.
  const Tensor is_positive = sum > 0;
  const Tensor norm = where(is_positive, sqrt(where(is_positive, sum, 1)), sum);
  return values * clip_norm / maximum(norm, clip_norm);
}

Tensor linalg::global_norm(const Operands& t_list) {
  const NameScope scope("global_norm", t_list.location());
  std::vector<Tensor> halves;
  for (const Operand& t : t_list.items()) {
    if (!IsNone(t)) halves.push_back(nn::l2_loss(Floats(t)));
  }
  return halves.empty() ? zeros({}) : sqrt(add_n(halves) * 2);
}

ClipByGlobalNormResult clip_by_global_norm(const Operands& t_list, const Operand& clip_norm) {
  const NameScope scope("clip_by_global_norm", t_list.location());
  ClipByGlobalNormResult result = {{}, linalg::global_norm(t_list)};
  const Tensor& norm = result.global_norm;
  // The difference is NaN for an infinite norm, and else 0.
  const Tensor factor = clip_norm / maximum(norm, clip_norm) + (norm - norm);
  for (const Operand& t : t_list.items()) {
    result.list_clipped.push_back(IsNone(t) ? Tensor() : Floats(t) * factor);
  }
  return result;
}

}  // namespace tracefn
