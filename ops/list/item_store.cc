#include "tracefn/ops/list/item_store.h"

namespace tracefn::internal {
namespace {

// The most that a block takes ahead of need, beyond doubling. The later items of a long list may
// have other shapes, or never be set.
constexpr int64_t kReservedBytes = 64 << 20;

}  // namespace

void ItemStore::Resize(int64_t size) {
  const int64_t old_size = std::exchange(size_, size);
  if (size >= old_size) return;
  const int64_t capacity = std::ssize(in_block_);
  std::fill(in_block_.begin() + std::min(size, capacity),
            in_block_.begin() + std::min(old_size, capacity), false);
  if (size + 1 == old_size) {
    loose_.erase(size);
  } else {
    absl::erase_if(loose_, [size](const auto& entry) { return entry.first >= size; });
  }
}

Item ItemStore::FindLoose(int64_t index) const {
  const auto found = loose_.find(index);
  return found == loose_.end() ? Item() : Item{&found->second.shape(), found->second.data()};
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

bool ItemStore::MoveBlock(int64_t capacity) {
  absl::StatusOr<Array> block = Allocate(dtype_, {capacity, item_size_});
  if (!block.ok()) return false;
  end_ = std::min(size_, end_);
  if (end_ > 0) CopyElements(dtype_, block_.data(), end_ * item_size_, block->mutable_data());
  shared_end_ = std::make_shared<std::atomic<int64_t>>(end_);
  in_block_.resize(capacity);
  block_ = *std::move(block);
  return true;
}

// Whether it may set that item of the block, which no copy then does.
bool ItemStore::Claim(int64_t index) {
  const int64_t end = std::max(end_, index + 1);
  if (block_.is_unique()) {
    shared_end_->store(end, std::memory_order_relaxed);
  } else if (int64_t own = end_; index < own || !shared_end_->compare_exchange_strong(own, end)) {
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
  ASSIGN_OR_RETURN(block_, Allocate(dtype_, *tensor.shape));
  CopyElements(dtype_, tensor.elements, block_.size(), block_.mutable_data());
  StartBlock(row);
  end_ = size_ = (*tensor.shape)[0];
  shared_end_ = std::make_shared<std::atomic<int64_t>>(end_);
  in_block_.assign(size_, true);
  return absl::OkStatus();
}

Item ItemStore::AsBlock() const {
  if (size_ == 0 || size_ > std::ssize(in_block_)) return {};
  const auto end = in_block_.begin() + size_;
  return std::find(in_block_.begin(), end, 0) == end ? Find(0) : Item();
}

}  // namespace tracefn::internal
