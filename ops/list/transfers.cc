#include "tracefn/ops/list/transfers.h"

#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

Shape RowShape(const Shape& shape) {
  return shape.has_rank() ? Shape(std::span(shape.dims()).subspan(1)) : shape;
}

absl::Status Narrow(Shape& shape, const Shape& other) {
  if (shape == other) return absl::OkStatus();
  if (!Compatible(shape, other)) {
    return InvalidArgument("the items have incompatible shapes: {} vs. {}", shape, other);
  }
  ASSIGN_OR_RETURN(shape, MergeShapes(shape, other));
  return absl::OkStatus();
}

absl::Status NarrowToItems(Shape& shape, const ItemStore& store) {
  return store.ForEachSet([&](int64_t, const Shape& item) { return Narrow(shape, item); });
}

absl::Status CheckWanted(int64_t index, const Shape& shape, const Shape& wanted) {
  if (Compatible(shape, wanted)) return absl::OkStatus();
  return InvalidArgument("item {} has shape {}, which is incompatible with the element shape {}",
                         index, shape, wanted);
}

absl::Status CheckDefined(const Shape& shape) {
  if (shape.is_static()) return absl::OkStatus();
  return InvalidArgument(
      "the element shape {} is not fully defined, and no item that is set tells the rest", shape);
}

// Returns the end of what it wrote.
void* CopyOrZero(DType dtype, Item item, int64_t count, void* to) {
  if (item.shape != nullptr) {
    CopyElements(dtype, item.elements, count, to);
  } else {
    FillWithZeros(dtype, count, to);
  }
  return Advance(dtype, to, count);
}

absl::Status ReadZeros(const ItemStore& store, Shape shape, const RunArgs& args, int output) {
  RETURN_IF_ERROR(Narrow(shape, store.element_shape()));
  if (!shape.is_static()) {
    RETURN_IF_ERROR(store.ForEachSet([&](int64_t, const Shape& item) {
      return shape.is_static() ? absl::OkStatus() : Narrow(shape, item);
    }));
  }
  RETURN_IF_ERROR(CheckDefined(shape));
  if (kHandleTypes.contains(store.dtype()) && shape.rank() != 0) {
    return InvalidArgument("a {} item must be a scalar, but has shape {}", NameOf(store.dtype()),
                           shape);
  }
  ASSIGN_OR_RETURN(void* const zeros, args.Allocate(output, shape));
  FillWithZeros(store.dtype(), shape.num_elements(), zeros);
  return absl::OkStatus();
}

// What the items that are to be joined have in common.
struct Joint {
  Shape row;
  int64_t length = kUnknown;  // if all have the same
};

absl::StatusOr<Joint> FindJoint(const ItemStore& store, Shape element) {
  RETURN_IF_ERROR(Narrow(element, store.element_shape()));
  RETURN_IF_ERROR(JoinedShape(element).status());
  Joint joint = {RowShape(element), element.has_rank() ? element[0] : kUnknown};
  bool infers_length = !IsKnown(joint.length);
  RETURN_IF_ERROR(store.ForEachSet([&](int64_t index, const Shape& shape) {
    RETURN_IF_ERROR(JoinedShape(shape).status());
    RETURN_IF_ERROR(CheckWanted(index, shape, element));
    if (infers_length) {
      infers_length = !SurelyDifferent(joint.length, shape[0]);
      joint.length = infers_length ? shape[0] : kUnknown;
    }
    return Narrow(joint.row, RowShape(shape));
  }));
  RETURN_IF_ERROR(CheckDefined(joint.row));
  return joint;
}

}  // namespace

KernelNeeds NeedsToCopy(const Shape& shape) {
  return {.nanos = 20 + (shape.is_static() ? 0.2 * static_cast<double>(shape.num_elements()) : 0)};
}

void FillWithZeros(DType dtype, int64_t count, void* elements) {
  if (dtype == DType::kString) {
    std::fill_n(static_cast<std::string*>(elements), count, "");
  } else if (kHandleTypes.contains(dtype)) {
    std::fill_n(static_cast<Handle*>(elements), count, nullptr);
  } else if (count > 0) {
    std::memset(elements, 0, static_cast<size_t>(count) * SizeOf(dtype));
  }
}

Shape StackedShape(int64_t count, const Shape& item) {
  if (!item.has_rank()) return item;
  Dims dims = {count};
  dims.insert(dims.end(), item.dims().begin(), item.dims().end());
  return dims;
}

absl::StatusOr<Shape> JoinedShape(const Shape& item) {
  if (item.has_rank() && item.rank() == 0) {
    return InvalidArgument(
        "Concat requires elements to be at least vectors, found scalars instead");
  }
  return StackedShape(kUnknown, RowShape(item));
}

absl::Status CheckScatterShapes(const Shape& tensor, const Shape& indices) {
  RETURN_IF_ERROR(CheckMinRank(tensor, 1, "the tensor"));
  RETURN_IF_ERROR(CheckRank(indices, 1, "indices"));
  if (tensor.has_rank() && indices.has_rank() && SurelyDifferent(tensor[0], indices[0])) {
    return InvalidArgument("there are {} indices for the {} rows of the tensor", indices[0],
                           tensor[0]);
  }
  return absl::OkStatus();
}

absl::Status CheckSplitShapes(const Shape& tensor, const Shape& lengths) {
  RETURN_IF_ERROR(CheckMinRank(tensor, 1, "the tensor"));
  return CheckRank(lengths, 1, "lengths");
}

absl::Status CheckItemType(const ItemStore& store, DType dtype) {
  if (dtype == store.dtype()) return absl::OkStatus();
  return InvalidArgument("the op is for items of {}, but they are {}", NameOf(dtype),
                         NameOf(store.dtype()));
}

absl::Status CheckItemIndex(int64_t items, int64_t index) {
  if (index >= 0 && index < items) return absl::OkStatus();
  return InvalidArgument("Trying to access element {} in a list with {} elements", index, items);
}

absl::Status ReadItem(const ItemStore& store, int64_t index, const Shape& wanted,
                      const RunArgs& args, int output) {
  RETURN_IF_ERROR(CheckItemIndex(store.size(), index));
  const Item item = store.Find(index);
  if (item.shape == nullptr) return ReadZeros(store, wanted, args, output);
  RETURN_IF_ERROR(CheckWanted(index, *item.shape, wanted));
  ASSIGN_OR_RETURN(void* const copy, args.Allocate(output, *item.shape));
  CopyElements(store.dtype(), item.elements, item.shape->num_elements(), copy);
  return absl::OkStatus();
}

absl::Status StackItems(const ItemStore& store, std::optional<std::span<const int32_t>> indices,
                        const Shape& wanted, const RunArgs& args) {
  const int64_t count = indices ? std::ssize(*indices) : store.size();
  const auto index_at = [&](int64_t i) { return indices ? (*indices)[i] : i; };
  const Item block = indices ? Item() : store.AsBlock();

  Shape shape = wanted;
  RETURN_IF_ERROR(Narrow(shape, block.shape != nullptr ? *block.shape : store.element_shape()));
  if (!indices && block.shape == nullptr) RETURN_IF_ERROR(NarrowToItems(shape, store));
  for (int64_t i = 0; i < count && indices; ++i) {
    RETURN_IF_ERROR(CheckItemIndex(store.size(), index_at(i)));
    const Item item = store.Find(index_at(i));
    if (item.shape != nullptr) RETURN_IF_ERROR(Narrow(shape, *item.shape));
  }
  RETURN_IF_ERROR(CheckDefined(shape));

  ASSIGN_OR_RETURN(void* next, args.Allocate(0, StackedShape(count, shape)));
  const int64_t width = shape.num_elements();
  if (block.shape != nullptr) {
    CopyElements(store.dtype(), block.elements, count * width, next);
    return absl::OkStatus();
  }
  for (int64_t i = 0; i < count && width > 0; ++i) {
    next = CopyOrZero(store.dtype(), store.Find(index_at(i)), width, next);
  }
  return absl::OkStatus();
}

absl::Status JoinItems(const ItemStore& store, const Shape& wanted,
                       std::span<const int64_t> leading_dims, const RunArgs& args) {
  ASSIGN_OR_RETURN(const Joint joint, FindJoint(store, wanted));
  ASSIGN_OR_RETURN(void* const second_output, args.Allocate(1, {store.size()}));
  auto* const lengths = static_cast<int64_t*>(second_output);
  int64_t rows = 0;
  for (int64_t i = 0; i < store.size(); ++i) {
    const Shape* shape = store.Find(i).shape;
    const int64_t stated = i < std::ssize(leading_dims) ? leading_dims[i] : joint.length;
    lengths[i] = shape != nullptr ? (*shape)[0] : stated;
    if (lengths[i] < 0) {
      return InvalidArgument(
          "item {} is not set, and neither the element shape nor leading_dims tells its length", i);
    }
    rows = AddDims(rows, lengths[i]);
  }
  ASSIGN_OR_RETURN(void* next, args.Allocate(0, StackedShape(rows, joint.row)));
  const int64_t width = joint.row.num_elements();
  for (int64_t i = 0; i < store.size(); ++i) {
    next = CopyOrZero(store.dtype(), store.Find(i), lengths[i] * width, next);
  }
  return absl::OkStatus();
}

absl::Status ScatterRows(Item tensor, std::span<const int32_t> indices, bool may_grow,
                         ItemStore& store) {
  for (const int64_t index : indices) {
    if (may_grow && index >= store.size() && index < kMaxItems) store.Resize(index + 1);
    RETURN_IF_ERROR(CheckItemIndex(store.size(), index));
  }
  const Shape row = RowShape(*tensor.shape);
  const int64_t width = row.num_elements();
  const void* next = tensor.elements;
  for (const int32_t index : indices) {
    RETURN_IF_ERROR(store.Set(index, {&row, next}));
    next = Advance(store.dtype(), next, width);
  }
  return absl::OkStatus();
}

absl::Status SplitRows(Item tensor, std::span<const int64_t> lengths, ItemStore& store) {
  int64_t rows = 0;
  for (const int64_t length : lengths) {
    if (length < 0) return InvalidArgument("lengths holds {}, which is negative", length);
    rows = AddDims(rows, length);
  }
  Shape piece = *tensor.shape;
  if (rows != piece[0]) {
    return InvalidArgument("the lengths sum to {}, but the tensor has {} rows", rows, piece[0]);
  }
  const void* next = tensor.elements;
  for (int64_t i = 0; i < std::ssize(lengths); ++i) {
    piece[0] = lengths[i];
    RETURN_IF_ERROR(store.Set(i, {&piece, next}));
    next = Advance(store.dtype(), next, piece.num_elements());
  }
  return absl::OkStatus();
}

}  // namespace tracefn::internal
