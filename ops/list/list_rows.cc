// The ops that cut a tensor into the items of a list, or join items into a tensor.
#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/fusion/loop_rules.h"
#include "tracefn/ops/list/list_ops.h"
#include "tracefn/ops/list/tensor_list.h"
#include "tracefn/ops/list/transfers.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

using namespace lists;

absl::Status InferFromTensor(InferContext& context) {
  SetScalar(context);
  const Shape& tensor = context.shape(0);
  RETURN_IF_ERROR(CheckMinRank(tensor, 1, "the tensor"));
  if (tensor.has_rank() && tensor[0] > kMaxItems) {
    return InvalidArgument("a list holds at most {} items, not {}", kMaxItems, tensor[0]);
  }
  return ElementShape(context, 1).status();
}

absl::StatusOr<KernelPtr> PrepareFromTensor(PrepareContext& context) {
  const DType dtype = context.dtype(0);
  const Shape& shape = context.shape(0);
  ASSIGN_OR_RETURN(const Shape element, ElementShape(context, 1));
  return MakeKernel(NeedsToCopy(shape), [=](const RunArgs& args) {
    return NewList(args, dtype, element, 0).items.SetAll({&shape, args.inputs[0]});
  });
}

absl::Status InferStack(InferContext& context) {
  const int64_t count = context.attr<int64_t>("num_elements");
  RETURN_IF_ERROR(CheckSize(count, -1));
  ASSIGN_OR_RETURN(const Shape element, ElementShape(context, 1));
  context.set_shape(StackedShape(count == -1 ? kUnknown : count, element));
  return CheckList(context);
}

absl::StatusOr<KernelPtr> PrepareStack(PrepareContext& context) {
  const DType dtype = context.output_dtype();
  const int64_t count = context.attr<int64_t>("num_elements");
  ASSIGN_OR_RETURN(const Shape element, ElementShape(context, 1));
  return MakeKernel(NeedsToCopy(context.output_shape()), [=](const RunArgs& args) -> absl::Status {
    const Handle list = args.Take(0);  // so that its last use frees it
    ASSIGN_OR_RETURN(const ItemStore* items, ItemsOf(list, dtype));
    if (count != -1 && count != items->size()) {
      return InvalidArgument(
          "Operation expected a list with {} elements but got a list with {} elements", count,
          items->size());
    }
    return StackItems(*items, std::nullopt, element, args);
  });
}

absl::Status InferGather(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(1), 1, "indices"));
  ASSIGN_OR_RETURN(const Shape element, ElementShape(context, 2));
  context.set_shape(StackedShape(WithRank(context.shape(1), 1)[0], element));
  return CheckList(context);
}

absl::StatusOr<KernelPtr> PrepareGather(PrepareContext& context) {
  const DType dtype = context.output_dtype();
  const size_t count = context.shape(1)[0];
  ASSIGN_OR_RETURN(const Shape element, ElementShape(context, 2));
  return MakeKernel(NeedsToCopy(context.output_shape()), [=](const RunArgs& args) -> absl::Status {
    const Handle list = args.Take(0);
    ASSIGN_OR_RETURN(const ItemStore* items, ItemsOf(list, dtype));
    return StackItems(*items, std::span(args.in<int32_t>(1), count), element, args);
  });
}

// The first version has the element shape as an attribute, and no leading_dims.
absl::Status InferConcat(InferContext& context) {
  Shape element;
  if (context.num_inputs() == 1) {
    element = context.attr<Shape>("element_shape");
  } else {
    ASSIGN_OR_RETURN(element, ElementShape(context, 1));
  }
  ASSIGN_OR_RETURN(Shape joined, JoinedShape(element));
  context.set_shape(0, std::move(joined));
  context.set_shape(1, Shape::OfRank(1));
  return CheckList(context);
}

absl::StatusOr<KernelPtr> PrepareConcat(PrepareContext& context) {
  const DType dtype = context.output_dtype();
  Shape element = context.output_shape();
  size_t leading_count = 0;
  if (context.num_inputs() > 1) {
    ASSIGN_OR_RETURN(element, ElementShape(context, 1));
    leading_count = context.shape(2).num_elements();
  }
  return MakeKernel(NeedsToCopy(element), [=](const RunArgs& args) -> absl::Status {
    const Handle list = args.Take(0);
    ASSIGN_OR_RETURN(const ItemStore* items, ItemsOf(list, dtype));
    const int64_t* leading_dims = leading_count > 0 ? args.in<int64_t>(2) : nullptr;
    return JoinItems(*items, element, {leading_dims, leading_count}, args);
  });
}

// The first version has no num_elements.
absl::Status InferScatter(InferContext& context) {
  SetScalar(context);
  RETURN_IF_ERROR(CheckScatterShapes(context.shape(0), context.shape(1)));
  if (context.num_inputs() > 3) RETURN_IF_ERROR(CheckOneElement(context.shape(3), "num_elements"));
  return ElementShape(context, 2).status();
}

absl::StatusOr<KernelPtr> PrepareScatter(PrepareContext& context) {
  const DType dtype = context.dtype(0);
  const Shape& shape = context.shape(0);
  const bool has_size = context.num_inputs() > 3;
  ASSIGN_OR_RETURN(const Shape element, ElementShape(context, 2));
  return MakeKernel(NeedsToCopy(shape), [=](const RunArgs& args) {
    const int32_t size = has_size ? *args.in<int32_t>(3) : -1;
    RETURN_IF_ERROR(CheckSize(size, -1));
    return ScatterRows({&shape, args.inputs[0]}, std::span(args.in<int32_t>(1), shape[0]),
                       size == -1, NewList(args, dtype, element, std::max(size, 0)).items);
  });
}

absl::Status InferScatterInto(InferContext& context) {
  RETURN_IF_ERROR(CheckScatterShapes(context.shape(1), context.shape(2)));
  return InferScalar(context);
}

absl::StatusOr<KernelPtr> PrepareScatterInto(PrepareContext& context) {
  const DType dtype = context.dtype(1);
  const Shape& shape = context.shape(1);
  return MakeKernel(NeedsToCopy(shape), [=](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(TensorList* const list, ListToChange(args, dtype, *args.out<Handle>()));
    return ScatterRows({&shape, args.inputs[1]}, std::span(args.in<int32_t>(2), shape[0]),
                       /*may_grow=*/true, list->items);
  });
}

absl::Status InferSplit(InferContext& context) {
  SetScalar(context);
  RETURN_IF_ERROR(CheckSplitShapes(context.shape(0), context.shape(2)));
  return ElementShape(context, 1).status();
}

absl::StatusOr<KernelPtr> PrepareSplit(PrepareContext& context) {
  const DType dtype = context.dtype(0);
  const Shape& shape = context.shape(0);
  const int64_t count = context.shape(2)[0];
  ASSIGN_OR_RETURN(const Shape element, ElementShape(context, 1));
  return MakeKernel(NeedsToCopy(shape), [=](const RunArgs& args) {
    return SplitRows({&shape, args.inputs[0]}, std::span(args.in<int64_t>(2), count),
                     NewList(args, dtype, element, count).items);
  });
}

constexpr std::string_view kRowAttrs = "element_dtype: any";
constexpr std::string_view kNewFromRowsAttrs = "element_dtype: any, shape_type: index";

}  // namespace

constexpr const Rule* kRowRules[] = {&kReadRowsInPlace, &kHoistRowProducts};

constinit const OpDef kTensorListFromTensor = {
    .name = "TensorListFromTensor",
    .inputs = "tensor: element_dtype, element_shape: known shape_type",
    .outputs = "output_handle: variant",
    .attrs = kNewFromRowsAttrs,
    .infer = InferFromTensor,
    .prepare = PrepareFromTensor,
    .rules = kRowRules};

constinit const OpDef kTensorListStack = {
    .name = "TensorListStack",
    .inputs = "input_handle: variant, element_shape: known int32",
    .outputs = "tensor: element_dtype",
    .attrs = "element_dtype: any, num_elements: int = -1",
    .traits = kSizesOutputs,
    .infer = InferStack,
    .prepare = PrepareStack};

constinit const OpDef kTensorListGather = {
    .name = "TensorListGather",
    .inputs = "input_handle: variant, indices: int32, element_shape: known int32",
    .outputs = "values: element_dtype",
    .attrs = kRowAttrs,
    .traits = kSizesOutputs,
    .infer = InferGather,
    .prepare = PrepareGather};

constinit const OpDef kTensorListConcat = {.name = "TensorListConcat",
                                           .inputs = "input_handle: variant",
                                           .outputs = "tensor: element_dtype, lengths: int64",
                                           .attrs = "element_dtype: any, element_shape: shape = ?",
                                           .traits = kSizesOutputs,
                                           .infer = InferConcat,
                                           .prepare = PrepareConcat};

constinit const OpDef kTensorListConcatV2 = {
    .name = "TensorListConcatV2",
    .inputs = "input_handle: variant, element_shape: known shape_type, leading_dims: int64",
    .outputs = "tensor: element_dtype, lengths: int64",
    .attrs = kNewFromRowsAttrs,
    .traits = kSizesOutputs,
    .infer = InferConcat,
    .prepare = PrepareConcat};

constinit const OpDef kTensorListScatter = {
    .name = "TensorListScatter",
    .inputs = "tensor: element_dtype, indices: int32, element_shape: known shape_type",
    .outputs = "output_handle: variant",
    .attrs = kNewFromRowsAttrs,
    .infer = InferScatter,
    .prepare = PrepareScatter};

constinit const OpDef kTensorListScatterV2 = {
    .name = "TensorListScatterV2",
    .inputs =
        "tensor: element_dtype, indices: int32, element_shape: known shape_type, num_elements: "
        "int32",
    .outputs = "output_handle: variant",
    .attrs = kNewFromRowsAttrs,
    .infer = InferScatter,
    .prepare = PrepareScatter};

constinit const OpDef kTensorListScatterIntoExistingList = {
    .name = "TensorListScatterIntoExistingList",
    .inputs = "input_handle: variant, tensor: element_dtype, indices: int32",
    .outputs = "output_handle: variant",
    .attrs = kRowAttrs,
    .infer = InferScatterInto,
    .prepare = PrepareScatterInto};

constinit const OpDef kTensorListSplit = {
    .name = "TensorListSplit",
    .inputs = "tensor: element_dtype, element_shape: known shape_type, lengths: int64",
    .outputs = "output_handle: variant",
    .attrs = kNewFromRowsAttrs,
    .infer = InferSplit,
    .prepare = PrepareSplit};

}  // namespace tracefn::internal
