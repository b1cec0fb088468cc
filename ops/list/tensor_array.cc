// The tensor arrays of TensorFlow 1. Unlike a list, an array is a resource that changes in place.
// Its `flow` tensor holds nothing: passing it along is what puts the ops in order.
#include <mutex>

#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/list/container.h"
#include "tracefn/ops/list/list_ops.h"
#include "tracefn/ops/list/transfers.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// It keeps an item that has been read, whatever `clear_after_read` says.
struct TensorArray final : Object {
  static constexpr std::string_view kKind = "a TensorArray";

  TensorArray(ItemStore store, bool dynamic_size, bool identical_shapes)
      : items(std::move(store)), may_grow(dynamic_size), has_one_shape(identical_shapes) {}

  absl::Status CheckUnwritten(int64_t index) const {
    if (index < 0 || index >= items.size() || !items.Find(index).shape) return absl::OkStatus();
    return InvalidArgument(
        "Could not write to TensorArray index {} because it has already been written to", index);
  }

  // To be called after a write to this index.
  void LearnShape(int64_t index) {
    if (has_one_shape && !items.element_shape().is_static()) {
      items.FixElementShape(*items.Find(index).shape);
    }
  }

  std::mutex mutex;
  ItemStore items;
  const bool may_grow;
  const bool has_one_shape;
  bool is_closed = false;
};

// A kernel that calls `use` on the array of input 0, under its lock. `dtype` may be kInvalid.
template <typename F>
KernelPtr MakeArrayKernel(const Shape& moved, DType dtype, const F& use) {
  return MakeKernel(NeedsToCopy(moved), [=](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(TensorArray* const array, ObjectAs<TensorArray>(*args.in<Handle>(0)));
    const std::lock_guard lock(array->mutex);
    if (array->is_closed) return InvalidArgument("the TensorArray has already been closed");
    if (dtype != DType::kInvalid) RETURN_IF_ERROR(CheckItemType(array->items, dtype));
    return use(*array, args);
  });
}

absl::Status CheckHandle(const InferContext& context) {
  return CheckRank(context.shape(0), 0, "the handle");
}

absl::Status InferScalars(InferContext& context) {
  for (int i = 0; i < context.num_outputs(); ++i) SetScalar(context, i);
  return CheckHandle(context);
}

absl::Status InferNew(InferContext& context) {
  SetScalar(context);
  SetScalar(context, 1);
  RETURN_IF_ERROR(Validate(context.attr<Shape>("element_shape")));
  return CheckOneElement(context.shape(0), "size");
}

absl::StatusOr<KernelPtr> PrepareNew(PrepareContext& context) {
  const DType dtype = context.attr<DType>("dtype");
  const Shape& element = context.attr<Shape>("element_shape");
  const bool dynamic_size = context.attr<bool>("dynamic_size");
  const bool identical_shapes = context.attr<bool>("identical_element_shapes");
  return MakeKernel(NeedsToCopy({}), [=](const RunArgs& args) {
    const int32_t size = *args.in<int32_t>(0);
    if (size < 0) return InvalidArgument("size must be at least 0, but is {}", size);
    *args.out<Handle>(0) = std::make_shared<TensorArray>(ItemStore(dtype, element, size),
                                                         dynamic_size, identical_shapes);
    *args.out<float>(1) = 0;
    return absl::OkStatus();
  });
}

absl::Status InferRead(InferContext& context) {
  RETURN_IF_ERROR(CheckHandle(context));
  return CheckOneElement(context.shape(1), "index");
}

absl::StatusOr<KernelPtr> PrepareRead(PrepareContext& context) {
  const Shape& wanted = context.output_shape();
  return MakeArrayKernel(wanted, context.output_dtype(),
                         [=](const TensorArray& array, const RunArgs& args) {
                           return ReadItem(array.items, *args.in<int32_t>(1), wanted, args);
                         });
}

absl::Status InferWrite(InferContext& context) {
  SetScalar(context);
  return InferRead(context);
}

absl::StatusOr<KernelPtr> PrepareWrite(PrepareContext& context) {
  const Shape& shape = context.shape(2);
  return MakeArrayKernel(shape, context.dtype(2), [=](TensorArray& array, const RunArgs& args) {
    const int64_t index = *args.in<int32_t>(1);
    ItemStore& items = array.items;
    if (array.may_grow && index >= items.size() && index < kMaxItems) items.Resize(index + 1);
    RETURN_IF_ERROR(CheckItemIndex(items.size(), index));
    RETURN_IF_ERROR(array.CheckUnwritten(index));
    RETURN_IF_ERROR(items.Set(index, {&shape, args.inputs[2]}));
    array.LearnShape(index);
    *args.out<float>() = 0;
    return absl::OkStatus();
  });
}

absl::Status InferGather(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(1), 1, "indices"));
  context.set_shape(
      StackedShape(WithRank(context.shape(1), 1)[0], context.attr<Shape>("element_shape")));
  return CheckHandle(context);
}

absl::StatusOr<KernelPtr> PrepareGather(PrepareContext& context) {
  const Shape& element = context.attr<Shape>("element_shape");
  const size_t count = context.shape(1)[0];
  return MakeArrayKernel(context.output_shape(), context.output_dtype(),
                         [=](const TensorArray& array, const RunArgs& args) {
                           const std::span indices(args.in<int32_t>(1), count);
                           return StackItems(array.items, indices, element, args);
                         });
}

absl::Status InferScatter(InferContext& context) {
  RETURN_IF_ERROR(CheckScatterShapes(context.shape(2), context.shape(1)));
  return InferScalars(context);
}

absl::StatusOr<KernelPtr> PrepareScatter(PrepareContext& context) {
  const Shape& shape = context.shape(2);
  return MakeArrayKernel(shape, context.dtype(2), [=](TensorArray& array, const RunArgs& args) {
    const std::span indices(args.in<int32_t>(1), shape[0]);
    for (const int32_t index : indices) RETURN_IF_ERROR(array.CheckUnwritten(index));
    RETURN_IF_ERROR(ScatterRows({&shape, args.inputs[2]}, indices, array.may_grow, array.items));
    if (!indices.empty()) array.LearnShape(indices[0]);
    *args.out<float>() = 0;
    return absl::OkStatus();
  });
}

absl::Status InferConcat(InferContext& context) {
  context.set_shape(0, StackedShape(kUnknown, context.attr<Shape>("element_shape_except0")));
  context.set_shape(1, Shape::OfRank(1));
  return CheckHandle(context);
}

absl::StatusOr<KernelPtr> PrepareConcat(PrepareContext& context) {
  const Shape& element = context.output_shape();
  return MakeArrayKernel(element, context.output_dtype(),
                         [=](const TensorArray& array, const RunArgs& args) {
                           return JoinItems(array.items, element, {}, args);
                         });
}

absl::Status InferSplit(InferContext& context) {
  RETURN_IF_ERROR(CheckSplitShapes(context.shape(1), context.shape(2)));
  return InferScalars(context);
}

absl::StatusOr<KernelPtr> PrepareSplit(PrepareContext& context) {
  const Shape& shape = context.shape(1);
  const int64_t count = context.shape(2)[0];
  return MakeArrayKernel(shape, context.dtype(1), [=](TensorArray& array, const RunArgs& args) {
    if (array.may_grow && count > array.items.size()) array.items.Resize(count);
    if (count != array.items.size()) {
      return InvalidArgument("there are {} lengths for a TensorArray of size {}", count,
                             array.items.size());
    }
    for (int64_t i = 0; i < count; ++i) RETURN_IF_ERROR(array.CheckUnwritten(i));
    *args.out<float>() = 0;
    return SplitRows({&shape, args.inputs[1]}, std::span(args.in<int64_t>(2), count), array.items);
  });
}

absl::StatusOr<KernelPtr> PrepareSize(PrepareContext&) {
  return MakeArrayKernel({}, DType::kInvalid, [](const TensorArray& array, const RunArgs& args) {
    *args.out<int32_t>() = static_cast<int32_t>(array.items.size());
    return absl::OkStatus();
  });
}

absl::StatusOr<KernelPtr> PrepareClose(PrepareContext&) {
  return MakeArrayKernel({}, DType::kInvalid, [](TensorArray& array, const RunArgs&) {
    array.items = ItemStore(array.items.dtype(), array.items.element_shape(), 0);
    array.is_closed = true;
    return absl::OkStatus();
  });
}

}  // namespace

constinit const OpDef kTensorArrayV3 = {
    .name = "TensorArrayV3",
    .inputs = "size: int32",
    .outputs = "handle: resource, flow: float32",
    .attrs =
        "dtype: any, element_shape: shape = ?, dynamic_size: bool = false, clear_after_read: bool "
        "= true, identical_element_shapes: bool = false, tensor_array_name: bytes = ''",
    .traits = kStateful,
    .infer = InferNew,
    .prepare = PrepareNew};

constinit const OpDef kTensorArrayReadV3 = {
    .name = "TensorArrayReadV3",
    .inputs = "handle: resource, index: int32, flow_in: float32",
    .outputs = "value: dtype",
    .attrs = "dtype: any",
    .traits = kStateful | kSizesOutputs,
    .infer = InferRead,
    .prepare = PrepareRead};

constinit const OpDef kTensorArrayWriteV3 = {
    .name = "TensorArrayWriteV3",
    .inputs = "handle: resource, index: int32, value: T, flow_in: float32",
    .outputs = "flow_out: float32",
    .attrs = "T: any",
    .traits = kStateful,
    .infer = InferWrite,
    .prepare = PrepareWrite};

constinit const OpDef kTensorArrayGatherV3 = {
    .name = "TensorArrayGatherV3",
    .inputs = "handle: resource, indices: int32, flow_in: float32",
    .outputs = "value: dtype",
    .attrs = "dtype: any, element_shape: shape = ?",
    .traits = kStateful | kSizesOutputs,
    .infer = InferGather,
    .prepare = PrepareGather};

constinit const OpDef kTensorArrayScatterV3 = {
    .name = "TensorArrayScatterV3",
    .inputs = "handle: resource, indices: int32, value: T, flow_in: float32",
    .outputs = "flow_out: float32",
    .attrs = "T: any",
    .traits = kStateful,
    .infer = InferScatter,
    .prepare = PrepareScatter};

constinit const OpDef kTensorArrayConcatV3 = {
    .name = "TensorArrayConcatV3",
    .inputs = "handle: resource, flow_in: float32",
    .outputs = "value: dtype, lengths: int64",
    .attrs = "dtype: any, element_shape_except0: shape = ?",
    .traits = kStateful | kSizesOutputs,
    .infer = InferConcat,
    .prepare = PrepareConcat};

constinit const OpDef kTensorArraySplitV3 = {
    .name = "TensorArraySplitV3",
    .inputs = "handle: resource, value: T, lengths: int64, flow_in: float32",
    .outputs = "flow_out: float32",
    .attrs = "T: any",
    .traits = kStateful,
    .infer = InferSplit,
    .prepare = PrepareSplit};

constinit const OpDef kTensorArraySizeV3 = {.name = "TensorArraySizeV3",
                                            .inputs = "handle: resource, flow_in: float32",
                                            .outputs = "size: int32",
                                            .traits = kStateful,
                                            .infer = InferScalars,
                                            .prepare = PrepareSize};

constinit const OpDef kTensorArrayCloseV3 = {.name = "TensorArrayCloseV3",
                                             .inputs = "handle: resource",
                                             .traits = kStateful,
                                             .infer = InferScalars,
                                             .prepare = PrepareClose};

}  // namespace tracefn::internal
