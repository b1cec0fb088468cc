// The storage of tensor lists and tensor arrays.
#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <memory>
#include <vector>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/core/memory_meter.h"

namespace tracefn::internal {

// A tensor in memory that is another's.
struct Item {
  const Shape* shape = nullptr;  // null for an item that was never set
  const void* elements = nullptr;
};

// A row of tensors of one dtype, of which any may be unset. Those that have the shape of the first
// one set lie in one block, so that setting and finding them allocates nothing. A copy shares the
// block until it sets an item that does not lie past all that any of them has set.
class ItemStore {
 public:
  // `element_shape` may be partial, and every item must suit it.
  ItemStore(DType dtype, Shape element_shape, int64_t size)
      : dtype_(dtype), element_shape_(std::move(element_shape)), size_(size) {}

  // These three let a store be used again with the memory that it has. The last two start from a
  // store that is cleared, and act as the constructor and as a copy do.
  void Clear();
  void Restart(DType dtype, const Shape& element_shape, int64_t size);
  void Share(const ItemStore& other);

  DType dtype() const { return dtype_; }
  const Shape& element_shape() const { return element_shape_; }
  int64_t size() const { return size_; }

  // New items are unset.
  void Resize(int64_t size);
  // From now on all items must have this shape, which suits element_shape().
  void FixElementShape(const Shape& shape) { element_shape_ = shape; }

  // In these two the index must be in [0, size()). What Find gives lasts until the next change.
  Item Find(int64_t index) const {
    if (IsInBlock(index)) return {&block_shape_, BlockItem(index)};
    return FindLoose(index);
  }
  absl::Status Set(int64_t index, Item item);
  // In no particular order, until the first error. Unset items take no memory, so there may be
  // billions of them, and they take no time here.
  absl::Status ForEachSet(absl::FunctionRef<absl::Status(int64_t, const Shape&)> visit) const;

  // Makes the rows of `tensor` the items of a store that has none set.
  absl::Status SetAll(Item tensor);
  // All items one after the other under the shape of one, if they lie so. Else no shape.
  Item AsBlock() const;

 private:
  struct Block {
    Array elements;
    std::shared_ptr<std::atomic<int64_t>> end;  // none that shares it has set an item from here on
  };

  bool IsInBlock(int64_t index) const { return index < std::ssize(in_block_) && in_block_[index]; }
  const void* BlockItem(int64_t index) const {
    return static_cast<const std::byte*>(block_.elements.data()) + index * item_bytes_;
  }
  Item FindLoose(int64_t index) const;
  absl::Status CheckShape(const Shape& shape) const;
  void StartBlock(const Shape& shape);
  // False if the item should lie outside the block.
  bool MakeRoom(int64_t index);
  bool Claim(int64_t index);
  bool MoveBlock(int64_t capacity);
  // The spare block if it will do, else a new one. It may be longer than the shape needs.
  absl::StatusOr<Block> TakeBlock(const Shape& shape);

  DType dtype_;
  Shape element_shape_;
  int64_t size_;

  Block block_;
  bool block_is_anothers_ = false;  // since Share
  Block spare_block_;
  int64_t end_ = 0;                           // it has set no item of the block from here on
  Shape block_shape_ = Shape::UnknownRank();  // of each item in it
  int64_t item_size_ = 0;
  int64_t item_bytes_ = 0;
  std::vector<uint8_t, MeteredAllocator<uint8_t>> in_block_;  // as long as the block's capacity
  HashMap<int64_t, Array> loose_;
};

}  // namespace tracefn::internal
