// Tensor lists, and what their ops share. A list is a value: an op that changes one gives a new
// one, which is the old object only if nothing else can see that.
#pragma once

#include "tracefn/ops/list/container.h"
#include "tracefn/ops/list/item_store.h"
#include "tracefn/ops/list/transfers.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal::lists {

struct TensorList final : Container {
  static constexpr std::string_view kKind = "a list";

  void Clear() {
    Container::operator=({});
    items.Clear();
    max_size = kMaxItems;
  }

  void Share(const TensorList& other) {
    Container::operator=(other);
    items.Share(other.items);
    max_size = other.max_size;
  }

  absl::Status Set(int64_t index, Item item) {
    if (items.dtype() == DType::kVariant) {
      RETURN_IF_ERROR(Admit(items.dtype(), item.shape->num_elements(), item.elements));
    }
    return items.Set(index, item);
  }

  ItemStore items{DType::kInvalid, {}, 0};
  int64_t max_size = kMaxItems;  // for PushBack
};

// Puts a list with no item set in output 0.
TensorList& NewList(const RunArgs& args, DType dtype, const Shape& element_shape, int64_t size);

absl::StatusOr<const ItemStore*> ItemsOf(const Handle& handle, DType dtype);

// Puts the list of input 0 in `output`, as one that nothing else holds. `dtype` may be kInvalid.
absl::StatusOr<TensorList*> ListToChange(const RunArgs& args, DType dtype, Handle& output);

// The shape that an input spells: -1 is an unknown dimension, or as a scalar, an unknown rank.
absl::StatusOr<Shape> ElementShape(const InferContext& context, int input);

absl::StatusOr<Shape> ElementShape(const PrepareContext& context, int input);

// Input 0 must be a scalar.
absl::Status CheckList(const InferContext& context);

// For an op that takes a list and gives a scalar.
absl::Status InferScalar(InferContext& context);

absl::Status CheckSize(int64_t size, int64_t least = 0);

}  // namespace tracefn::internal::lists
