// The list itself, and the ops that make one or work on single items.
#include "tracefn/ops/list/tensor_list.h"

#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/list/list_ops.h"
#include "tracefn/ops/list/recycler.h"
#include "tracefn/ops/list/transfers.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace lists {
namespace {

absl::StatusOr<Shape> ParseElementShape(const Shape& tensor, std::optional<Dims> dims) {
  if (tensor.rank() > 1) {
    return InvalidArgument("element_shape must be a scalar or a vector, but has shape {}", tensor);
  }
  if (!dims || !tensor.has_rank()) return Shape::UnknownRank();
  if (tensor.rank() == 0) {
    if (!SurelyDifferent((*dims)[0], -1)) return Shape::UnknownRank();
    return InvalidArgument("a scalar element_shape must be -1, for an unknown rank, not {}",
                           (*dims)[0]);
  }
  std::ranges::replace(*dims, -1, kUnknown);
  Shape shape(*std::move(dims));
  RETURN_IF_ERROR(Validate(shape));
  return shape;
}

}  // namespace

TensorList& NewList(const RunArgs& args, DType dtype, const Shape& element_shape, int64_t size) {
  Handle& output = *args.out<Handle>();
  output = Recycler<TensorList>::Take(args);
  auto& list = static_cast<TensorList&>(*output);
  list.items.Restart(dtype, element_shape, size);
  return list;
}

absl::StatusOr<const ItemStore*> ItemsOf(const Handle& handle, DType dtype) {
  ASSIGN_OR_RETURN(const TensorList* list, ObjectAs<TensorList>(handle));
  RETURN_IF_ERROR(CheckItemType(list->items, dtype));
  return &list->items;
}

absl::StatusOr<TensorList*> ListToChange(const RunArgs& args, DType dtype, Handle& output) {
  // This also drops what the last run left in the output, which may be the same list.
  output = args.Take(0);
  ASSIGN_OR_RETURN(TensorList * list, ObjectAs<TensorList>(output));
  if (dtype != DType::kInvalid) RETURN_IF_ERROR(CheckItemType(list->items, dtype));
  if (output.use_count() == 1) {
    // The count is read relaxed. Changing it orders this thread after the last one that let go.
    (void)Handle(output);
    return list;
  }
  std::shared_ptr<TensorList> copy = Recycler<TensorList>::Take(args);
  copy->Share(*list);
  output = std::move(copy);
  return static_cast<TensorList*>(output.get());
}

absl::StatusOr<Shape> ElementShape(const InferContext& context, int input) {
  return ParseElementShape(context.shape(input), context.partial_ints(input));
}

absl::StatusOr<Shape> ElementShape(const PrepareContext& context, int input) {
  return ParseElementShape(context.shape(input), context.ints(input));
}

absl::Status CheckList(const InferContext& context) {
  return CheckRank(context.shape(0), 0, "the list");
}

absl::Status InferScalar(InferContext& context) {
  SetScalar(context);
  return CheckList(context);
}

absl::Status CheckSize(int64_t size, int64_t least) {
  if (size >= least) return absl::OkStatus();
  return InvalidArgument("the number of elements must be at least {}, but is {}", least, size);
}

}  // namespace lists

namespace {

using namespace lists;

// For the ops whose second input is an index or a size.
absl::Status InferScalarFromNumber(InferContext& context) {
  RETURN_IF_ERROR(CheckOneElement(context.shape(1), "the index or size"));
  return InferScalar(context);
}

absl::Status InferNew(InferContext& context) {
  SetScalar(context);
  RETURN_IF_ERROR(CheckOneElement(context.shape(1), "the number of elements"));
  return ElementShape(context, 0).status();
}

absl::StatusOr<KernelPtr> PrepareReserve(PrepareContext& context) {
  const DType dtype = context.attr<DType>("element_dtype");
  ASSIGN_OR_RETURN(const Shape element, ElementShape(context, 0));
  return MakeKernel(NeedsToCopy({}), [=](const RunArgs& args) {
    RETURN_IF_ERROR(CheckSize(*args.in<int32_t>(1)));
    NewList(args, dtype, element, *args.in<int32_t>(1));
    return absl::OkStatus();
  });
}

absl::StatusOr<KernelPtr> PrepareEmpty(PrepareContext& context) {
  const DType dtype = context.attr<DType>("element_dtype");
  ASSIGN_OR_RETURN(const Shape element, ElementShape(context, 0));
  return MakeKernel(NeedsToCopy({}), [=](const RunArgs& args) {
    const int32_t max_size = *args.in<int32_t>(1);
    NewList(args, dtype, element, 0).max_size = max_size == -1 ? kMaxItems : max_size;
  });
}

absl::Status InferGetItem(InferContext& context) {
  RETURN_IF_ERROR(InferScalarFromNumber(context));
  ASSIGN_OR_RETURN(Shape element, ElementShape(context, 2));
  context.set_shape(std::move(element));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareGetItem(PrepareContext& context) {
  const DType dtype = context.output_dtype();
  ASSIGN_OR_RETURN(const Shape element, ElementShape(context, 2));
  return MakeKernel(NeedsToCopy(element), [=](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(const ItemStore* items, ItemsOf(*args.in<Handle>(0), dtype));
    return ReadItem(*items, *args.in<int32_t>(1), element, args);
  });
}

absl::StatusOr<KernelPtr> PrepareSetItem(PrepareContext& context) {
  const DType dtype = context.dtype(2);
  const Shape& shape = context.shape(2);
  const bool may_grow = context.attr<bool>("resize_if_index_out_of_bounds");
  return MakeKernel(NeedsToCopy(shape), [=](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(TensorList* const list, ListToChange(args, dtype, *args.out<Handle>()));
    const int64_t index = *args.in<int32_t>(1);
    if (may_grow && index >= list->items.size() && index < kMaxItems) list->items.Resize(index + 1);
    if (index < 0 || index >= list->items.size()) {
      return InvalidArgument("Trying to modify element {} in a list with {} elements", index,
                             list->items.size());
    }
    return list->Set(index, {&shape, args.inputs[2]});
  });
}

absl::StatusOr<KernelPtr> PreparePushBack(PrepareContext& context) {
  const DType dtype = context.dtype(1);
  const Shape& shape = context.shape(1);
  return MakeKernel(NeedsToCopy(shape), [=](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(TensorList* const list, ListToChange(args, dtype, *args.out<Handle>()));
    const int64_t size = list->items.size();
    if (size >= list->max_size) {
      return InvalidArgument("Tried to push item into a full list: its max_num_elements is {}",
                             list->max_size);
    }
    list->items.Resize(size + 1);
    return list->Set(size, {&shape, args.inputs[1]});
  });
}

absl::Status InferPopBack(InferContext& context) {
  ASSIGN_OR_RETURN(Shape element, ElementShape(context, 1));
  context.set_shape(1, std::move(element));
  return InferScalar(context);
}

absl::StatusOr<KernelPtr> PreparePopBack(PrepareContext& context) {
  const DType dtype = context.output_dtype(1);
  ASSIGN_OR_RETURN(const Shape element, ElementShape(context, 1));
  return MakeKernel(NeedsToCopy(element), [=](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(void* const output, args.Allocate(0, {}));
    ASSIGN_OR_RETURN(TensorList* const list,
                     ListToChange(args, dtype, *static_cast<Handle*>(output)));
    const int64_t last = list->items.size() - 1;
    if (last < 0) return InvalidArgument("Trying to pop from an empty list");
    RETURN_IF_ERROR(ReadItem(list->items, last, element, args, 1));
    list->items.Resize(last);
    return absl::OkStatus();
  });
}

absl::StatusOr<KernelPtr> PrepareResize(PrepareContext&) {
  return MakeKernel(NeedsToCopy({}), [](const RunArgs& args) -> absl::Status {
    RETURN_IF_ERROR(CheckSize(*args.in<int32_t>(1)));
    ASSIGN_OR_RETURN(TensorList* const list,
                     ListToChange(args, DType::kInvalid, *args.out<Handle>()));
    list->items.Resize(*args.in<int32_t>(1));
    return absl::OkStatus();
  });
}

absl::StatusOr<KernelPtr> PrepareLength(PrepareContext&) {
  return MakeKernel(NeedsToCopy({}), [](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(const TensorList* list, ObjectAs<TensorList>(*args.in<Handle>(0)));
    *args.out<int32_t>() = static_cast<int32_t>(list->items.size());
    return absl::OkStatus();
  });
}

absl::Status InferElementShape(InferContext& context) { return CheckList(context); }

absl::StatusOr<KernelPtr> PrepareElementShape(PrepareContext& context) {
  const DType dtype = context.output_dtype();
  return MakeKernel(NeedsToCopy({}), [=](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(const TensorList* list, ObjectAs<TensorList>(*args.in<Handle>(0)));
    const Shape& element = list->items.element_shape();
    Dims dims = element.has_rank() ? element.dims() : Dims{kUnknown};
    std::ranges::replace(dims, kUnknown, -1);
    if (dtype == DType::kInt32 &&
        std::ranges::any_of(dims, [](int64_t d) { return d > kMaxItems; }))
      return InvalidArgument("the element shape {} does not fit int32", element);
    const Shape shape = element.has_rank() ? Shape{element.rank()} : Shape();
    ASSIGN_OR_RETURN(void* const output, args.Allocate(0, shape));
    CopyElements(dtype, MakeIndexArray(dtype, shape, dims).data(), std::ssize(dims), output);
    return absl::OkStatus();
  });
}

// Variants are scalars, so they can be items but not rows.
constexpr std::string_view kItemAttrs = "element_dtype: any|resource|variant";
constexpr std::string_view kNewAttrs = "element_dtype: any|resource|variant, shape_type: index";

}  // namespace

constinit const OpDef kEmptyTensorList = {
    .name = "EmptyTensorList",
    .inputs = "element_shape: known shape_type, max_num_elements: int32",
    .outputs = "handle: variant",
    .attrs = kNewAttrs,
    .infer = InferNew,
    .prepare = PrepareEmpty};

constinit const OpDef kTensorListReserve = {
    .name = "TensorListReserve",
    .inputs = "element_shape: known shape_type, num_elements: int32",
    .outputs = "handle: variant",
    .attrs = kNewAttrs,
    .infer = InferNew,
    .prepare = PrepareReserve};

constinit const OpDef kTensorListGetItem = {
    .name = "TensorListGetItem",
    .inputs = "input_handle: variant, index: int32, element_shape: known int32",
    .outputs = "item: element_dtype",
    .attrs = kItemAttrs,
    .traits = kSizesOutputs,
    .infer = InferGetItem,
    .prepare = PrepareGetItem};

constinit const OpDef kTensorListSetItem = {
    .name = "TensorListSetItem",
    .inputs = "input_handle: variant, index: int32, item: element_dtype",
    .outputs = "output_handle: variant",
    .attrs = "element_dtype: any|resource|variant, resize_if_index_out_of_bounds: bool = false",
    .infer = InferScalarFromNumber,
    .prepare = PrepareSetItem};

constinit const OpDef kTensorListPushBack = {
    .name = "TensorListPushBack",
    .inputs = "input_handle: variant, tensor: element_dtype",
    .outputs = "output_handle: variant",
    .attrs = kItemAttrs,
    .infer = InferScalar,
    .prepare = PreparePushBack};

constinit const OpDef kTensorListPopBack = {
    .name = "TensorListPopBack",
    .inputs = "input_handle: variant, element_shape: known int32",
    .outputs = "output_handle: variant, tensor: element_dtype",
    .attrs = kItemAttrs,
    .traits = kSizesOutputs,
    .infer = InferPopBack,
    .prepare = PreparePopBack};

constinit const OpDef kTensorListResize = {.name = "TensorListResize",
                                           .inputs = "input_handle: variant, size: int32",
                                           .outputs = "output_handle: variant",
                                           .infer = InferScalarFromNumber,
                                           .prepare = PrepareResize};

constinit const OpDef kTensorListLength = {.name = "TensorListLength",
                                           .inputs = "input_handle: variant",
                                           .outputs = "length: int32",
                                           .infer = InferScalar,
                                           .prepare = PrepareLength};

constinit const OpDef kTensorListElementShape = {.name = "TensorListElementShape",
                                                 .inputs = "input_handle: variant",
                                                 .outputs = "element_shape: shape_type",
                                                 .attrs = "shape_type: index",
                                                 .traits = kSizesOutputs,
                                                 .infer = InferElementShape,
                                                 .prepare = PrepareElementShape};

}  // namespace tracefn::internal
