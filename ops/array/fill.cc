// Ops that repeat a value or a tensor.
#include <algorithm>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/array/copy_kernel.h"
#include "tracefn/ops/array/indices.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/array/simplify.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// From one element to the whole output.
StridedCopy Filling(const PrepareContext& context) {
  return StridedCopy::Filling(context.output_dtype(), context.output_shape().num_elements());
}

absl::Status InferFill(InferContext& context) {
  RETURN_IF_ERROR(CheckOneElement(context.shape(1), "value"));
  if (context.shape(0) == Shape()) {  // as old graphs spell the shape of a vector
    ASSIGN_OR_RETURN(const int64_t length, ReadScalar(context, 0, "dims"));
    context.set_shape({length});
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(Shape shape, ShapeFromInput(context, 0));
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareFill(PrepareContext& context) {
  return MakeCopyKernel(Filling(context), 1);
}

KernelPtr MakeFillLike(const PrepareContext& context, Array value) {
  const StridedCopy fill = Filling(context);
  return MakeKernel({.nanos = fill.nanos(), .overwritable_inputs = 1},
                    [fill, value = std::move(value)](const RunArgs& args) {
                      fill.Run(value.data(), args.outputs[0], args.parallel);
                    });
}

absl::StatusOr<KernelPtr> PrepareZerosLike(PrepareContext& context) {
  return MakeFillLike(context, ZeroOf(context.dtype(0)));
}

absl::StatusOr<KernelPtr> PrepareOnesLike(PrepareContext& context) {
  const auto one = []<typename T>() { return MakeScalar(static_cast<T>(1)); };
  return MakeFillLike(context,
                      Visit < kNumberTypes | DTypeSet{DType::kBool} > (context.dtype(0), one));
}

absl::Status InferTile(InferContext& context) {
  ASSIGN_OR_RETURN(const auto multiples, ReadPerAxis(context, 1, context.shape(0), "multiples"));
  if (!multiples) return absl::OkStatus();
  Shape shape = WithRank(context.shape(0), multiples->size());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t multiple = (*multiples)[axis];
    if (SurelyNegative(multiple)) {
      return InvalidArgument("Expected multiples[{}] >= 0, but got {}", axis, multiple);
    }
    shape[axis] = MultiplyDims(shape[axis], multiple);
  }
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareTile(PrepareContext& context) {
  const Shape& input = context.shape(0);
  const Dims multiples = context.ints(1);
  const Dims from = StridesOf(input);
  const Dims to = StridesOf(context.output_shape());
  CopyAxes axes;
  for (int axis = 0; axis < input.rank(); ++axis) {
    axes.push_back({multiples[axis], 0, input[axis] * to[axis]});
    axes.push_back({input[axis], from[axis], to[axis]});
  }
  return MakeCopyKernel(StridedCopy(context.dtype(0), axes));
}

absl::Status InferBroadcastTo(InferContext& context) {
  const Shape& input = context.shape(0);
  ASSIGN_OR_RETURN(Shape shape, ShapeFromInput(context, 1));
  if (shape.has_rank()) {
    const int added = shape.rank() - input.rank();
    bool fits = added >= 0;
    for (int axis = 0; fits && axis < input.rank(); ++axis) {
      fits = input[axis] == 1 || !SurelyDifferent(input[axis], shape[added + axis]);
    }
    if (!fits) {
      return InvalidArgument("Unable to broadcast tensor of shape {} to tensor of shape {}", input,
                             shape);
    }
  }
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareBroadcastTo(PrepareContext& context) {
  const Shape& input = context.shape(0);
  Dims strides = StridesOf(input);
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (input[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), context.output_shape().rank() - input.rank(), 0);
  return MakeCopyKernel(StridedCopy::ToDense(context.dtype(0), context.output_shape(), strides));
}

constexpr const Rule* kBroadcastToRules[] = {&kDropSameShape};

// Where the new axis goes. Unlike other axes, only -1 may be negative.
int64_t OneHotAxis(const OpContext& context) {
  const int64_t axis = context.attr<int64_t>("axis");
  return axis == -1 ? context.shape(0).rank() : axis;
}

absl::Status InferOneHot(InferContext& context) {
  const Shape& indices = context.shape(0);
  ASSIGN_OR_RETURN(const int64_t depth, ReadScalar(context, 1, "depth"));
  RETURN_IF_ERROR(CheckOneElement(context.shape(2), "on_value"));
  RETURN_IF_ERROR(CheckOneElement(context.shape(3), "off_value"));
  if (SurelyNegative(depth)) return InvalidArgument("depth must be non-negative, got: {}", depth);
  if (!indices.has_rank()) return absl::OkStatus();
  const int64_t axis = OneHotAxis(context);
  if (axis < 0 || axis > indices.rank()) {
    return InvalidArgument("Expected axis to be -1 or in [0, {}], but got {}", indices.rank(),
                           axis);
  }
  Dims dims = indices.dims();
  dims.insert(dims.begin() + axis, depth);
  context.set_shape(std::move(dims));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareOneHot(PrepareContext& context) {
  const Shape& shape = context.shape(0);
  const auto axis = static_cast<int>(OneHotAxis(context));
  const int64_t outer = shape.Product(0, axis);
  const int64_t depth = context.output_shape()[axis];
  const int64_t inner = shape.Product(axis, shape.rank());
  const DType index_dtype = context.dtype(0);
  const StridedCopy fill = Filling(context);
  const KernelNeeds needs = {.nanos = fill.nanos() + static_cast<double>(outer * inner)};

  return VisitBySize(context.output_dtype(), [&]<typename T>() {
    return MakeKernel(needs, [=](const RunArgs& args) {
      const Indices indices(index_dtype, args.inputs[0]);
      fill.Run(args.inputs[3], args.outputs[0], args.parallel);
      for (int64_t i = 0; i < outer; ++i) {
        for (int64_t j = 0; j < inner; ++j) {
          const int64_t hot = indices[i * inner + j];
          if (hot >= 0 && hot < depth)
            args.out<T>()[(i * depth + hot) * inner + j] = *args.in<T>(2);
        }
      }
    });
  });
}

}  // namespace

constinit const OpDef kFill = {.name = "Fill",
                               .inputs = "dims: known index_type, value: T",
                               .outputs = "output: T",
                               .attrs = "T: any, index_type: index = int32",
                               .traits = kMovesElements,
                               .infer = InferFill,
                               .prepare = PrepareFill};

constinit const OpDef kZerosLike = {.name = "ZerosLike",
                                    .inputs = "x: T",
                                    .outputs = "y: T",
                                    .attrs = "T: any",
                                    .infer = InferSameShape,
                                    .prepare = PrepareZerosLike};

constinit const OpDef kOnesLike = {.name = "OnesLike",
                                   .inputs = "x: T",
                                   .outputs = "y: T",
                                   .attrs = "T: number|bool",
                                   .infer = InferSameShape,
                                   .prepare = PrepareOnesLike};

constinit const OpDef kTile = {.name = "Tile",
                               .inputs = "input: T, multiples: known Tmultiples",
                               .outputs = "output: T",
                               .attrs = "T: any, Tmultiples: index = int32",
                               .traits = kMovesElements,
                               .infer = InferTile,
                               .prepare = PrepareTile};

constinit const OpDef kBroadcastTo = {.name = "BroadcastTo",
                                      .inputs = "input: T, shape: known Tidx",
                                      .outputs = "output: T",
                                      .attrs = "T: any, Tidx: index = int32",
                                      .traits = kMovesElements,
                                      .infer = InferBroadcastTo,
                                      .prepare = PrepareBroadcastTo,
                                      .rules = kBroadcastToRules};

constinit const OpDef kOneHot = {
    .name = "OneHot",
    .inputs = "indices: TI, depth: known int32, on_value: T, off_value: T",
    .outputs = "output: T",
    .attrs = "axis: int = -1, T: any, TI: uint8|int8|index = int64",
    .infer = InferOneHot,
    .prepare = PrepareOneHot};

}  // namespace tracefn::internal
