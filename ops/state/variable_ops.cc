// Making and reading variables.
#include "tracefn/ops/state/variable_ops.h"

#include <algorithm>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/array/runs.h"
#include "tracefn/ops/state/operand.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/runtime/op/shape_rules.h"
#include "tracefn/runtime/passes/rule.h"

namespace tracefn::internal {
namespace {

absl::Status InferScalar(InferContext& context) {
  SetScalar(context);
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareHandle(PrepareContext& context) {
  return MakeKernel(
      {}, [name = context.attr<std::string>("shared_name"), dtype = context.attr<DType>("dtype"),
           shape = context.attr<Shape>("shape")](const RunArgs& args) {
        *args.out<Handle>() = std::make_shared<VariableCell>(name, dtype, shape);
      });
}

absl::StatusOr<Array> ReadValue(const RunArgs& args, DType dtype) {
  ASSIGN_OR_RETURN(const VariableCell* variable, VariableOf(args, dtype));
  return variable->Read();
}

absl::Status CopyToOutput(const Array& value, const RunArgs& args) {
  ASSIGN_OR_RETURN(void* output, args.Allocate(0, value.shape()));
  CopyElements(value.dtype(), value.data(), value.size(), output);
  return absl::OkStatus();
}

absl::Status InferRead(InferContext& context) {
  ASSIGN_OR_RETURN(Shape shape, DeclaredShape(context, context.output_dtype()));
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareRead(PrepareContext& context) {
  const DType dtype = context.output_dtype();
  const int64_t size = std::max<int64_t>(context.output_shape().num_elements(), 0);
  return MakeKernel({.nanos = NanosToCopyRun(dtype, size)},
                    [dtype](const RunArgs& args) -> absl::Status {
                      ASSIGN_OR_RETURN(const Array value, ReadValue(args, dtype));
                      return CopyToOutput(value, args);
                    });
}

// A gather from a variable is a plain gather from its value.
struct PlainGather {
  const OpDef* op;
  Attrs attrs = {};
  Array axis = {};  // GatherV2's third input

  static PlainGather Of(const OpDef& op, const auto& node_or_context) {
    if (&op == &kResourceGatherNd) return {&kGatherNd};
    const int64_t batch_dims = node_or_context.template attr<int64_t>("batch_dims");
    return {&kGatherV2, {{"batch_dims", batch_dims}}, MakeScalar(batch_dims)};
  }

  TensorInfos Inputs(const OpContext& context, const Shape& variable) const {
    TensorInfos inputs = {{context.output_dtype(), variable}, {context.dtype(1), context.shape(1)}};
    if (axis) inputs.push_back(TensorInfo::Of(axis));
    return inputs;
  }
};

absl::Status InferGather(InferContext& context) {
  const PlainGather plain = PlainGather::Of(context.op(), context);
  if (plain.axis && plain.axis.elements<int64_t>()[0] < 0) {
    return InvalidArgument("batch_dims is negative ({})", plain.axis.elements<int64_t>()[0]);
  }
  ASSIGN_OR_RETURN(const Shape variable, DeclaredShape(context, context.output_dtype()));
  TensorInfo output = {context.output_dtype()};
  RETURN_IF_ERROR(Infer({*plain.op, plain.attrs, plain.Inputs(context, variable)}, {&output, 1}));
  context.set_shape(std::move(output.shape));
  return absl::OkStatus();
}

// For a variable whose shape is not known before the run.
KernelPtr MakeEagerGather(const PrepareContext& context, PlainGather plain) {
  return MakeKernel(
      {},
      [plain = std::move(plain), dtype = context.output_dtype(), index_dtype = context.dtype(1),
       index_shape = context.shape(1)](const RunArgs& args) -> absl::Status {
        ASSIGN_OR_RETURN(const Array value, ReadValue(args, dtype));
        Arrays inputs = {value, Array::Borrow(index_dtype, index_shape, args.inputs[1])};
        if (plain.axis) inputs.push_back(plain.axis);
        ASSIGN_OR_RETURN(const Arrays results, RunEager(*plain.op, plain.attrs, inputs,
                                                        {.threads = args.parallel.threads()}));
        return CopyToOutput(results[0], args);
      });
}

absl::StatusOr<KernelPtr> PrepareGather(PrepareContext& context) {
  PlainGather plain = PlainGather::Of(context.op(), context);
  const DType dtype = context.output_dtype();
  ASSIGN_OR_RETURN(const Shape variable, DeclaredShape(context, dtype));
  const Shape& shape = context.output_shape();
  if (!variable.is_static() || shape.num_elements() == 0) {
    return MakeEagerGather(context, std::move(plain));
  }
  const TensorInfo output = {dtype, shape};
  ASSIGN_OR_RETURN(KernelPtr gather,
                   Prepare({*plain.op, plain.attrs, plain.Inputs(context, variable)}, {&output, 1},
                           {.threads = context.threads()}));
  const KernelNeeds needs = gather->needs();
  return MakeKernel(
      needs, [gather = std::move(gather), dtype, shape](const RunArgs& args) -> absl::Status {
        ASSIGN_OR_RETURN(const Array value, ReadValue(args, dtype));
        ASSIGN_OR_RETURN(void* const result, args.Allocate(0, shape));
        const void* const inputs[] = {value.data(), args.inputs[1], nullptr};
        return gather->Run({inputs, &result, args.scratch, args.parallel});
      });
}

absl::Status InferVariableShape(InferContext& context) {
  ASSIGN_OR_RETURN(const Shape variable, DeclaredShape(context, DType::kInvalid));
  context.set_shape({variable.has_rank() ? variable.rank() : kUnknown});
  return absl::OkStatus();
}

absl::StatusOr<Array> ShapeOf(const Array& value, DType dtype) {
  const Dims& dims = value.shape().dims();
  if (dtype == DType::kInt32 &&
      std::ranges::any_of(dims, [](int64_t d) { return d > INT32_MAX; })) {
    return InvalidArgument("shape {} does not fit int32", value.shape());
  }
  return MakeIndexArray(dtype, {value.shape().rank()}, dims);
}

absl::StatusOr<KernelPtr> PrepareVariableShape(PrepareContext& context) {
  return MakeKernel({}, [dtype = context.output_dtype()](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(const Array value, ReadValue(args, DType::kInvalid));
    ASSIGN_OR_RETURN(const Array shape, ShapeOf(value, dtype));
    return CopyToOutput(shape, args);
  });
}

absl::Status InferNothing(InferContext& context) {
  return DeclaredShape(context, DType::kInvalid).status();
}

absl::Status InferIsInitialized(InferContext& context) {
  RETURN_IF_ERROR(InferScalar(context));
  return InferNothing(context);
}

absl::StatusOr<KernelPtr> PrepareIsInitialized(PrepareContext&) {
  return MakeKernel({}, [](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(const VariableCell* variable, VariableOf(args, DType::kInvalid));
    *args.out<bool>() = variable->is_initialized();
    return absl::OkStatus();
  });
}

absl::StatusOr<KernelPtr> PrepareNothing(PrepareContext&) {
  return MakeKernel({}, [](const RunArgs&) {});
}

// The value of the node's variable, or no array if that is not frozen.
Array FrozenValue(const Node& node) {
  const VariableCell* variable = ConstantVariable(node.input(0).constant());
  if (variable == nullptr || !variable->is_frozen()) return {};
  return variable->Read().value_or(Array());
}

Value AddValue(Graph& graph, const Node& node, Array value) {
  return graph.AddConstant(std::move(value), node.origins().empty() ? Origin() : node.origins()[0]);
}

bool ReplaceByConstant(Graph& graph, Node& node, Array value) {
  if (!node.output().uses().empty()) {
    graph.ReplaceUses(node.output(), AddValue(graph, node, std::move(value)));
  }
  graph.SetMustRun(node, false);
  return true;
}

bool FoldRead(Graph& graph, Node& node) {
  Array value = FrozenValue(node);
  if (!value) return false;
  if (node.Is(kVarIsInitializedOp)) value = MakeScalar(true);
  if (node.Is(kVariableShape)) value = ShapeOf(value, node.output().dtype()).value_or(Array());
  return value && ReplaceByConstant(graph, node, std::move(value));
}

bool GatherFromConstant(Graph& graph, Node& node) {
  Array value = FrozenValue(node);
  if (!value) return false;
  PlainGather plain = PlainGather::Of(node.op(), node);
  NodeSpec spec = {plain.op, std::move(plain.attrs)};
  spec.inputs = {AddValue(graph, node, std::move(value)), node.input(1)};
  if (plain.axis) spec.inputs.push_back(graph.AddConstant(std::move(plain.axis)));
  return graph.Redefine(node, std::move(spec)).ok();
}

constexpr Rule kFoldRead = {.name = "read-frozen-variable", .apply = FoldRead};
constexpr Rule kGatherFromConstant = {.name = "gather-frozen-variable",
                                      .apply = GatherFromConstant};
constexpr const Rule* kReadRules[] = {&kFoldRead};
constexpr const Rule* kGatherRules[] = {&kGatherFromConstant};

}  // namespace

constinit const OpDef kVarHandleOp = {
    .name = "VarHandleOp",
    .outputs = "resource: resource",
    .attrs =
        "container: bytes = '', shared_name: bytes = '', dtype: any, shape: shape, "
        "allowed_devices: strings = []",
    .traits = kStateful | kMakesResource,
    .infer = InferScalar,
    .prepare = PrepareHandle};

constinit const OpDef kReadVariableOp = {.name = "ReadVariableOp",
                                         .inputs = "resource: resource",
                                         .outputs = "value: dtype",
                                         .attrs = "dtype: any",
                                         .traits = kStateful | kSizesOutputs,
                                         .infer = InferRead,
                                         .prepare = PrepareRead,
                                         .rules = kReadRules};

constinit const OpDef kResourceGather = {
    .name = "ResourceGather",
    .inputs = "resource: resource, indices: Tindices",
    .outputs = "output: dtype",
    .attrs = "batch_dims: int = 0, validate_indices: bool = true, dtype: any, Tindices: index",
    .traits = kStateful | kSizesOutputs,
    .infer = InferGather,
    .prepare = PrepareGather,
    .rules = kGatherRules};

constinit const OpDef kResourceGatherNd = {.name = "ResourceGatherNd",
                                           .inputs = "resource: resource, indices: Tindices",
                                           .outputs = "output: dtype",
                                           .attrs = "dtype: any, Tindices: index",
                                           .traits = kStateful | kSizesOutputs,
                                           .infer = InferGather,
                                           .prepare = PrepareGather,
                                           .rules = kGatherRules};

constinit const OpDef kVariableShape = {.name = "VariableShape",
                                        .inputs = "input: resource",
                                        .outputs = "output: out_type",
                                        .attrs = "out_type: index = int32",
                                        .traits = kStateful | kSizesOutputs,
                                        .infer = InferVariableShape,
                                        .prepare = PrepareVariableShape,
                                        .rules = kReadRules};

constinit const OpDef kVarIsInitializedOp = {.name = "VarIsInitializedOp",
                                             .inputs = "resource: resource",
                                             .outputs = "is_initialized: bool",
                                             .traits = kStateful,
                                             .infer = InferIsInitialized,
                                             .prepare = PrepareIsInitialized,
                                             .rules = kReadRules};

constinit const OpDef kDisableCopyOnRead = {.name = "DisableCopyOnRead",
                                            .inputs = "resource: resource",
                                            .traits = kStateful,
                                            .infer = InferNothing,
                                            .prepare = PrepareNothing};

OpList VariableOps() {
  static constexpr const OpDef* kOps[] = {
      &kAssignAddVariableOp, &kAssignSubVariableOp,   &kAssignVariableOp,
      &kDisableCopyOnRead,   &kReadVariableOp,        &kResourceApplyGradientDescent,
      &kResourceGather,      &kResourceGatherNd,      &kResourceScatterAdd,
      &kResourceScatterSub,  &kResourceScatterUpdate, &kResourceStridedSliceAssign,
      &kVarHandleOp,         &kVarIsInitializedOp,    &kVariableShape};
  return kOps;
}

}  // namespace tracefn::internal
