#include "tracefn/ops/list/item_store.h"

namespace tracefn::internal {
namespace {

// The most that a block takes ahead of need, beyond doubling. The later items of a long list may
// have other shapes, or never be set.
constexpr int64_t kReservedBytes = 64 << 20;

}  // namespace

void ItemStore::Clear() {
  Block block = std::move(block_);
  if (block.elements && !block_is_anothers_) spare_block_ = std::move(block);
  block_is_anothers_ = false;
  block_shape_ = Shape::UnknownRank();
  size_ = end_ = item_size_ = item_bytes_ = 0;
  in_block_.clear();
  if (!loose_.empty()) loose_.clear();
}

void ItemStore::Restart(DType dtype, const Shape& element_shape, int64_t size) {
  dtype_ = dtype;
  element_shape_ = element_shape;
  size_ = size;
}

void ItemStore::Share(const ItemStore& other) {
  Block spare = std::move(spare_block_);
  *this = other;
  block_is_anothers_ = true;
  spare_block_ = std::move(spare);
}

void ItemStore::Resize(int64_t size) {
  const int64_t old_size = std::exchange(size_, size);
  if (size >= old_size) return;
  const int64_t capacity = std::ssize(in_block_);
  std::fill(in_block_.begin() + std::min(size, capacity),
            in_block_.begin() + std::min(old_size, capacity), false);
  if (size + 1 == old_size) {
    loose_.erase(size);
  } else {
    loose_.erase_if([size](const auto& entry) { return entry.first >= size; });
  }
}

Item ItemStore::FindLoose(int64_t index) const {
  const auto found = loose_.find(index);
  return found == loose_.end() ? Item() : Item{&found->second.shape(), found->second.data()};
}

absl::Status ItemStore::ForEachSet(
    absl::FunctionRef<absl::Status(int64_t, const Shape&)> visit) const {
  for (int64_t index = 0; index < std::min(size_, end_); ++index) {
    if (IsInBlock(index)) RETURN_IF_ERROR(visit(index, block_shape_));
  }
  for (const auto& [index, item] : loose_) RETURN_IF_ERROR(visit(index, item.shape()));
  return absl::OkStatus();
}

absl::Status ItemStore::CheckShape(const Shape& shape) const {
  if (Compatible(shape, element_shape_)) return absl::OkStatus();
  return InvalidArgument("an item of shape {} is incompatible with the element shape {}", shape,
                         element_shape_);
}

void ItemStore::StartBlock(const Shape& shape) {
  block_shape_ = shape;
  item_size_ = shape.num_elements();
  item_bytes_ = item_size_ * static_cast<int64_t>(SizeOf(dtype_));
}

absl::StatusOr<ItemStore::Block> ItemStore::TakeBlock(const Shape& shape) {
  Block block = std::move(spare_block_);
  if (block.elements && block.elements.is_unique() && block.elements.dtype() == dtype_ &&
      block.elements.size() >= shape.num_elements()) {
    return block;
  }
  block = {};  // frees the old memory first
  ASSIGN_OR_RETURN(block.elements, Allocate(dtype_, shape));
  block.end = std::make_shared<std::atomic<int64_t>>();
  return block;
}

bool ItemStore::MoveBlock(int64_t capacity) {
  const Array& old = block_.elements;
  if (old && old.is_unique() && old.size() >= MultiplyDims(capacity, item_size_)) {
    in_block_.resize(capacity);
    return true;
  }
  absl::StatusOr<Block> block = TakeBlock({capacity, item_size_});
  if (!block.ok()) return false;
  in_block_.resize(capacity);
  end_ = std::min(size_, end_);
  if (end_ > 0) CopyElements(dtype_, old.data(), end_ * item_size_, block->elements.mutable_data());
  block->end->store(end_, std::memory_order_relaxed);
  // The copy that shares the old block will let go of it, and then it can serve again.
  if (old && !block_is_anothers_ && !old.is_unique()) spare_block_ = std::move(block_);
  block_ = *std::move(block);
  block_is_anothers_ = false;
  return true;
}

// Whether it may set that item of the block, which no copy then does.
bool ItemStore::Claim(int64_t index) {
  const int64_t end = std::max(end_, index + 1);
  if (block_.elements.is_unique()) {
    block_.end->store(end, std::memory_order_relaxed);
  } else if (int64_t own = end_; index < own || !block_.end->compare_exchange_strong(own, end)) {
    return false;
  }
  end_ = end;
  return true;
}

bool ItemStore::MakeRoom(int64_t index) {
  const int64_t capacity = std::ssize(in_block_);
  if (index < capacity) return Claim(index) || (MoveBlock(capacity) && Claim(index));
  const int64_t wanted =
      std::max(2 * capacity, std::min(size_, kReservedBytes / std::max<int64_t>(item_bytes_, 1)));
  return index < wanted && MoveBlock(wanted) && Claim(index);
}

absl::Status ItemStore::Set(int64_t index, Item item) {
  const Shape& shape = *item.shape;
  if (shape != block_shape_) [[unlikely]] {
    RETURN_IF_ERROR(CheckShape(shape));
    if (!block_shape_.has_rank()) StartBlock(shape);
  }
  // A handle left behind in the block would keep its list from changing in place.
  if (shape == block_shape_ && !kHandleTypes.contains(dtype_) && MakeRoom(index)) [[likely]] {
    CopyElements(dtype_, item.elements, item_size_, const_cast<void*>(BlockItem(index)));
    in_block_[index] = true;
    if (!loose_.empty()) loose_.erase(index);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(Array copy, Allocate(dtype_, shape));
  CopyElements(dtype_, item.elements, copy.size(), copy.mutable_data());
  loose_[index] = std::move(copy);
  if (IsInBlock(index)) in_block_[index] = false;
  return absl::OkStatus();
}

absl::Status ItemStore::SetAll(Item tensor) {
  const Shape row(std::span(tensor.shape->dims()).subspan(1));
  RETURN_IF_ERROR(CheckShape(row));
  ASSIGN_OR_RETURN(block_, TakeBlock(*tensor.shape));
  CopyElements(dtype_, tensor.elements, tensor.shape->num_elements(),
               block_.elements.mutable_data());
  StartBlock(row);
  end_ = size_ = (*tensor.shape)[0];
  block_.end->store(end_, std::memory_order_relaxed);
  in_block_.assign(size_, true);
  return absl::OkStatus();
}

Item ItemStore::AsBlock() const {
  if (size_ == 0 || size_ > std::ssize(in_block_)) return {};
  const auto end = in_block_.begin() + size_;
  return std::find(in_block_.begin(), end, 0) == end ? Find(0) : Item();
}

}  // namespace tracefn::internal
