// Moves between tensors and an ItemStore, which lists and tensor arrays share. `wanted` is what the
// op states of an item's shape, and may be partial. An unset item reads as zeros.
#pragma once

#include <optional>
#include <span>

#include "tracefn/ops/list/item_store.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {

// Indices and lengths are int32.
inline constexpr int64_t kMaxItems = std::numeric_limits<int32_t>::max();

// For a kernel that copies a tensor of this shape, or of one not yet known.
KernelNeeds NeedsToCopy(const Shape& shape);

// Zero, false, the empty string or no handle.
void FillWithZeros(DType dtype, int64_t count, void* elements);

// The shapes of items stacked, and of items joined along their first axis.
Shape StackedShape(int64_t count, const Shape& item);
absl::StatusOr<Shape> JoinedShape(const Shape& item);

// For `infer`: whether `tensor` has one row for each index, and whether `lengths` can cut it.
absl::Status CheckScatterShapes(const Shape& tensor, const Shape& indices);
absl::Status CheckSplitShapes(const Shape& tensor, const Shape& lengths);

absl::Status CheckItemType(const ItemStore& store, DType dtype);
absl::Status CheckItemIndex(int64_t items, int64_t index);

// These size and write the kernel's outputs.
absl::Status ReadItem(const ItemStore& store, int64_t index, const Shape& wanted,
                      const RunArgs& args, int output = 0);
// Without indices, all items.
absl::Status StackItems(const ItemStore& store, std::optional<std::span<const int32_t>> indices,
                        const Shape& wanted, const RunArgs& args);
// Output 1 gets the items' lengths. `leading_dims` may tell those of unset items.
absl::Status JoinItems(const ItemStore& store, const Shape& wanted,
                       std::span<const int64_t> leading_dims, const RunArgs& args);

// Sets the items at `indices` to the rows of `tensor`. The store grows to hold them if it may.
absl::Status ScatterRows(Item tensor, std::span<const int32_t> indices, bool may_grow,
                         ItemStore& store);
// Sets item i to the next lengths[i] rows of `tensor`. The store has an item for each length.
absl::Status SplitRows(Item tensor, std::span<const int64_t> lengths, ItemStore& store);

}  // namespace tracefn::internal
