// Ops that report or check a tensor's shape, and those that hand the tensor on unchanged.
#include <algorithm>
#include <limits>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/array/copy_kernel.h"
#include "tracefn/ops/array/simplify.h"
#include "tracefn/ops/fusion/shape_rule.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/shape_rules.h"
#include "tracefn/runtime/op/structural.h"

namespace tracefn::internal {
namespace {

absl::Status CheckFits(DType dtype, int64_t size, const Shape& of) {
  if (dtype == DType::kInt32 && size > std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("{}, a size of shape {}, does not fit out_type int32", size, of);
  }
  return absl::OkStatus();
}

absl::Status InferShapes(InferContext& context) {
  for (int i = 0; i < context.num_inputs(); ++i) {
    const Shape& shape = context.shape(i);
    context.set_shape(i, {shape.has_rank() ? shape.rank() : kUnknown});
    for (const int64_t dim : shape.dims()) {
      RETURN_IF_ERROR(CheckFits(context.output_dtype(i), dim, shape));
    }
    if (shape.has_rank()) context.set_ints(i, shape.dims());
  }
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareShapes(PrepareContext& context) {
  std::vector<Array> shapes;
  shapes.reserve(context.num_inputs());
  for (int i = 0; i < context.num_inputs(); ++i) {
    shapes.push_back(
        MakeIndexArray(context.output_dtype(i), context.output_shape(i), context.shape(i).dims()));
  }
  return MakeConstantKernel(std::move(shapes));
}

void SetScalarValue(InferContext& context, int64_t value) {
  SetScalar(context);
  context.set_ints(0, {&value, 1});
}

absl::Status InferSize(InferContext& context) {
  const int64_t size = context.shape(0).num_elements();
  RETURN_IF_ERROR(CheckFits(context.output_dtype(), size, context.shape(0)));
  SetScalarValue(context, size);
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareSize(PrepareContext& context) {
  const int64_t size = context.shape(0).num_elements();
  return MakeConstantKernel({MakeIndexArray(context.output_dtype(), {}, {&size, 1})});
}

absl::Status InferRank(InferContext& context) {
  SetScalarValue(context, context.shape(0).has_rank() ? context.shape(0).rank() : kUnknown);
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareRank(PrepareContext& context) {
  return MakeConstantKernel({MakeScalar<int32_t>(context.shape(0).rank())});
}

absl::Status InferBroadcastArgs(InferContext& context) {
  ASSIGN_OR_RETURN(const Shape a, ShapeFromInput(context, 0));
  ASSIGN_OR_RETURN(const Shape b, ShapeFromInput(context, 1));
  ASSIGN_OR_RETURN(const Shape both, BroadcastShapes(a, b));
  context.set_shape({both.has_rank() ? both.rank() : kUnknown});
  // To state the elements where the shapes may yet clash would fold the error away.
  if ((a.is_static() && b.is_static()) || SurelyEqual(a, b)) context.set_ints(0, both.dims());
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareBroadcastArgs(PrepareContext& context) {
  ASSIGN_OR_RETURN(const Shape both, BroadcastShapes(context.ints(0), context.ints(1)));
  return MakeConstantKernel({MakeIndexArray(context.output_dtype(), {both.rank()}, both.dims())});
}

// The axes of the broadcast shape along which `own` has one element. Equal shapes have none.
Dims RepeatedAxes(const Shape& own, const Shape& other) {
  Dims axes;
  const int rank = std::max(own.rank(), other.rank());
  for (int axis = 0; axis < rank && own != other; ++axis) {
    const int own_axis = axis - (rank - own.rank());
    if (own_axis < 0 || own[own_axis] == 1) axes.push_back(axis);
  }
  return axes;
}

absl::Status InferBroadcastGradientArgs(InferContext& context) {
  ASSIGN_OR_RETURN(const Shape a, ShapeFromInput(context, 0));
  ASSIGN_OR_RETURN(const Shape b, ShapeFromInput(context, 1));
  RETURN_IF_ERROR(BroadcastShapes(a, b).status());
  const bool known = a.is_static() && b.is_static();
  context.set_shape(0, {known ? std::ssize(RepeatedAxes(a, b)) : kUnknown});
  context.set_shape(1, {known ? std::ssize(RepeatedAxes(b, a)) : kUnknown});
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareBroadcastGradientArgs(PrepareContext& context) {
  const auto axes = [&](int i) {
    return MakeIndexArray(context.output_dtype(i), context.output_shape(i),
                          RepeatedAxes(context.ints(i), context.ints(1 - i)));
  };
  return MakeConstantKernel({axes(0), axes(1)});
}

absl::Status InferEnsureShape(InferContext& context) {
  const Shape& expected = context.attr<Shape>("shape");
  if (!Compatible(context.shape(0), expected)) {
    return InvalidArgument("Shape of tensor {} is not compatible with expected shape {}.",
                           context.shape(0), expected);
  }
  ASSIGN_OR_RETURN(Shape merged, MergeShapes(context.shape(0), expected));
  context.set_shape(std::move(merged));
  return absl::OkStatus();
}

constexpr const Rule* kShapeRules[] = {&kShapeFromEarlier};
constexpr const Rule* kEnsureShapeRules[] = {&kDropSameShape};

}  // namespace

constinit const OpDef kShape = {.name = "Shape",
                                .inputs = "input: T",
                                .outputs = "output: out_type",
                                .attrs = "T: any, out_type: index = int32",
                                .infer = InferShapes,
                                .prepare = PrepareShapes,
                                .rules = kShapeRules};

constinit const OpDef kShapeN = {.name = "ShapeN",
                                 .inputs = "input: N*T",
                                 .outputs = "output: N*out_type",
                                 .attrs = "N: int, T: any, out_type: index = int32",
                                 .infer = InferShapes,
                                 .prepare = PrepareShapes};

constinit const OpDef kSize = {.name = "Size",
                               .inputs = "input: T",
                               .outputs = "output: out_type",
                               .attrs = "T: any, out_type: index = int32",
                               .infer = InferSize,
                               .prepare = PrepareSize};

constinit const OpDef kRank = {.name = "Rank",
                               .inputs = "input: T",
                               .outputs = "output: int32",
                               .attrs = "T: any",
                               .infer = InferRank,
                               .prepare = PrepareRank};

constinit const OpDef kBroadcastArgs = {.name = "BroadcastArgs",
                                        .inputs = "s0: known T, s1: known T",
                                        .outputs = "r0: T",
                                        .attrs = "T: index = int32",
                                        .infer = InferBroadcastArgs,
                                        .prepare = PrepareBroadcastArgs};

constinit const OpDef kBroadcastGradientArgs = {.name = "BroadcastGradientArgs",
                                                .inputs = "s0: known T, s1: known T",
                                                .outputs = "r0: T, r1: T",
                                                .attrs = "T: index = int32",
                                                .infer = InferBroadcastGradientArgs,
                                                .prepare = PrepareBroadcastGradientArgs};

constinit const OpDef kEnsureShape = {.name = "EnsureShape",
                                      .inputs = "input: T",
                                      .outputs = "output: T",
                                      .attrs = "shape: shape, T: any",
                                      .traits = kMovesElements,
                                      .infer = InferEnsureShape,
                                      .prepare = PrepareIdentity,
                                      .rules = kEnsureShapeRules};

constinit const OpDef kSnapshot = {.name = "Snapshot",
                                   .inputs = "input: T",
                                   .outputs = "output: T",
                                   .attrs = "T: any",
                                   .traits = kForwardsInputs,
                                   .infer = InferIdentity,
                                   .prepare = PrepareIdentity};

constinit const OpDef kStopGradient = {.name = "StopGradient",
                                       .inputs = "input: T",
                                       .outputs = "output: T",
                                       .attrs = "T: any",
                                       .traits = kForwardsInputs,
                                       .infer = InferIdentity,
                                       .prepare = PrepareIdentity};

constinit const OpDef kPreventGradient = {.name = "PreventGradient",
                                          .inputs = "input: T",
                                          .outputs = "output: T",
                                          .attrs = "T: any, message: bytes = ''",
                                          .traits = kForwardsInputs,
                                          .infer = InferIdentity,
                                          .prepare = PrepareIdentity};

}  // namespace tracefn::internal
