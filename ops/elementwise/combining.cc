// Sums, clipping and selection: the elementwise ops with more inputs or stricter shapes.
#include <algorithm>

#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/elementwise/map_kernel.h"
#include "tracefn/ops/fusion/elementwise_chains.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// Ops that take several passes over their output go a piece at a time, so that it stays in cache.
constexpr int64_t kPieceElements = 2048;

// Calls piece(begin, count) on ranges that cover [0, elements).
template <typename F>
void ForPieces(const RunArgs& args, int64_t elements, double nanos_per_element, const F& piece) {
  args.parallel.ForRanges(elements, nanos_per_element, [&](int64_t begin, int64_t end, int) {
    for (; begin < end; begin += kPieceElements)
      piece(begin, std::min(kPieceElements, end - begin));
  });
}

bool MayBeScalar(const Shape& shape) { return shape.rank() == 0; }

absl::Status InferAddN(InferContext& context) {
  if (context.num_inputs() == 0) return InvalidArgument("AddN needs at least one input");
  Shape shape = context.shape(0);
  for (int i = 1; i < context.num_inputs(); ++i) {
    if (!Compatible(shape, context.shape(i))) {
      return InvalidArgument(
          "Inputs to AddN must have the same size and shape. Input 0: {} != input {}: {}", shape, i,
          context.shape(i));
    }
    ASSIGN_OR_RETURN(shape, MergeShapes(shape, context.shape(i)));
  }
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

// Sums from left to right.
absl::StatusOr<KernelPtr> PrepareAddN(PrepareContext& context) {
  const int terms = context.num_inputs();
  if (terms == 1) return MakeViews({{}});
  const DType dtype = context.dtype(0);
  const Row add(Operation::kAdd, dtype);
  const int64_t elements = context.output_shape().num_elements();
  const double nanos = add.nanos_per_element() * (terms - 1);
  const KernelNeeds needs = {.nanos = nanos * static_cast<double>(elements),
                             .overwritable_inputs = 0b11};
  return MakeKernel(needs, [=](const RunArgs& args) {
    ForPieces(args, elements, nanos, [&](int64_t begin, int64_t count) {
      void* const sum = Advance(dtype, args.outputs[0], begin);
      for (int i = 1; i < terms; ++i) {
        const void* const pair[] = {i == 1 ? Advance(dtype, args.inputs[0], begin) : sum,
                                    Advance(dtype, args.inputs[i], begin)};
        add(pair, sum, count, 0);
      }
    });
  });
}

absl::Status InferBiasAdd(InferContext& context) {
  const std::string& format = context.attr<std::string>("data_format");
  if (format != "NHWC" && format != "NCHW") {
    return InvalidArgument("data_format must be NHWC or NCHW, but is '{}'", format);
  }
  Shape shape = context.shape(0);
  const Shape& bias = context.shape(1);
  RETURN_IF_ERROR(CheckMinRank(shape, 2, "value"));
  RETURN_IF_ERROR(CheckRank(bias, 1, "bias"));
  if (shape.has_rank() && bias.has_rank()) {
    const int channel = format == "NCHW" ? 1 : shape.rank() - 1;
    if (SurelyDifferent(shape[channel], bias[0])) {
      return InvalidArgument(
          "Must provide as many biases as the channel dimension of the input tensor: {} vs. {}",
          bias, shape);
    }
    ASSIGN_OR_RETURN(shape[channel], MergeDims(shape[channel], bias[0]));
  }
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

// The shape under which a vector broadcasts along `axis` of `shape`.
Shape AlongAxis(const Shape& shape, int axis) {
  Dims dims(shape.rank(), 1);
  dims[axis] = shape[axis];
  return dims;
}

absl::StatusOr<KernelPtr> PrepareBiasAdd(PrepareContext& context) {
  const Row add(Operation::kAdd, context.dtype(0));
  if (context.attr<std::string>("data_format") == "NHWC") return MakeMapKernel(context, add);
  const Shape bias = AlongAxis(context.shape(0), 1);
  return MakeMapKernel(context, add, {1, &bias});
}

absl::Status InferClip(InferContext& context) {
  const Shape& shape = context.shape(0);
  for (const int bound : {1, 2}) {
    if (MayBeScalar(context.shape(bound)) || Compatible(shape, context.shape(bound))) continue;
    return InvalidArgument(
        "clip_value_min and clip_value_max must be either of the same shape as input, or a scalar. "
        "input shape: {}, clip_value_min shape: {}, clip_value_max shape: {}",
        shape, context.shape(1), context.shape(2));
  }
  return InferSameShape(context);
}

// The lower bound wins where the two cross.
absl::StatusOr<KernelPtr> PrepareClip(PrepareContext& context) {
  const DType dtype = context.dtype(0);
  const Row minimum(Operation::kMinimum, dtype);
  const Row maximum(Operation::kMaximum, dtype);
  const bool one_low = context.shape(1).rank() == 0;
  const bool one_high = context.shape(2).rank() == 0;
  const int64_t elements = context.output_shape().num_elements();
  const double nanos = 2 * minimum.nanos_per_element();
  const KernelNeeds needs = {.nanos = nanos * static_cast<double>(elements),
                             .overwritable_inputs = 1};
  return MakeKernel(needs, [=](const RunArgs& args) {
    ForPieces(args, elements, nanos, [&](int64_t begin, int64_t count) {
      void* const out = Advance(dtype, args.outputs[0], begin);
      const void* const high[] = {Advance(dtype, args.inputs[0], begin),
                                  Advance(dtype, args.inputs[2], one_high ? 0 : begin)};
      minimum(high, out, count, one_high ? 0b10 : 0);
      const void* const low[] = {out, Advance(dtype, args.inputs[1], one_low ? 0 : begin)};
      maximum(low, out, count, one_low ? 0b10 : 0);
    });
  });
}

// The condition is a scalar, has the shape of the choices, or is a vector that chooses whole rows.
absl::Status InferSelect(InferContext& context) {
  const Shape& condition = context.shape(0);
  if (!Compatible(context.shape(1), context.shape(2))) {
    return InvalidArgument("'then' and 'else' must have the same size, but received: {} vs. {}",
                           context.shape(1), context.shape(2));
  }
  ASSIGN_OR_RETURN(Shape shape, MergeShapes(context.shape(1), context.shape(2)));
  const bool by_row = condition.rank() == 1 && shape != Shape();
  const bool fits = by_row ? !shape.has_rank() || !SurelyDifferent(condition[0], shape[0])
                           : MayBeScalar(condition) || Compatible(condition, shape);
  if (!fits) {
    return InvalidArgument(
        "'cond' must be a scalar, or match the shape or the first dimension of 'then', but "
        "received: {} vs. {}",
        condition, shape);
  }
  if (condition.rank() > 1) {
    ASSIGN_OR_RETURN(shape, MergeShapes(shape, condition));
  }
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareSelect(PrepareContext& context) {
  const Row select(Operation::kSelect, context.dtype(1));
  if (context.shape(0).rank() != 1) return MakeMapKernel(context, select);
  const Shape condition = AlongAxis(context.shape(1), 0);
  return MakeMapKernel(context, select, {0, &condition});
}

}  // namespace

constinit const OpDef kAddN = {.name = "AddN",
                               .inputs = "inputs: N*T",
                               .outputs = "sum: T",
                               .attrs = "N: int, T: number",
                               .traits = kElementwise,
                               .infer = InferAddN,
                               .prepare = PrepareAddN,
                               .rules = kElementwiseRules};

constinit const OpDef kBiasAdd = {.name = "BiasAdd",
                                  .inputs = "value: T, bias: T",
                                  .outputs = "output: T",
                                  .attrs = "T: number, data_format: bytes = 'NHWC'",
                                  .infer = InferBiasAdd,
                                  .prepare = PrepareBiasAdd,
                                  .rules = kElementwiseRules};

constinit const OpDef kClipByValue = {.name = "ClipByValue",
                                      .inputs = "t: T, clip_value_min: T, clip_value_max: T",
                                      .outputs = "output: T",
                                      .attrs = "T: real",
                                      .traits = kElementwise,
                                      .infer = InferClip,
                                      .prepare = PrepareClip,
                                      .rules = kElementwiseRules};

constinit const OpDef kSelect = {.name = "Select",
                                 .inputs = "condition: bool, t: T, e: T",
                                 .outputs = "output: T",
                                 .attrs = "T: any",
                                 .infer = InferSelect,
                                 .prepare = PrepareSelect,
                                 .rules = kElementwiseRules};

constinit const OpDef kSelectV2 = {.name = "SelectV2",
                                   .inputs = "condition: bool, t: T, e: T",
                                   .outputs = "output: T",
                                   .attrs = "T: any",
                                   .traits = kElementwise,
                                   .infer = InferBroadcast,
                                   .prepare = PrepareMap<Operation::kSelect>,
                                   .rules = kElementwiseRules};

}  // namespace tracefn::internal
