#include "tracefn/runtime/core/array.h"

#include <sys/mman.h>

#include <memory>
#include <new>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/fence.h"
#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/runtime/core/shape.h"

namespace tracefn::internal {
namespace {

constexpr size_t kHeaderBytes = 128;
constexpr size_t kSmallDataBytes = 256;

constexpr int kCachedBlocks = kHasFences ? 0 : 64;  // reuse would hide a use after free

struct FreeBlock {
  FreeBlock* next;
};

// Trivially destructible, so that arrays in static objects can still be released after the
// thread's destructors have run.
struct BlockCache {
  FreeBlock* first = nullptr;
  int room = 0;
  bool opened = false;
};
constinit thread_local BlockCache cache;

struct CacheCloser {
  ~CacheCloser() {
    cache.room = 0;
    while (cache.first != nullptr) ::operator delete(std::exchange(cache.first, cache.first->next));
  }
};

// Large pages spare address translations, and keep an arena's lines from colliding in the caches.
// Only whole ones within the block are asked for, so it takes no more memory.
void AskForLargePages([[maybe_unused]] void* block, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kLargePage = size_t{2} << 20;
  const size_t skipped = -reinterpret_cast<uintptr_t>(block) & (kLargePage - 1);
  if (bytes < skipped + kLargePage) return;
  madvise(static_cast<std::byte*>(block) + skipped, (bytes - skipped) & ~(kLargePage - 1),
          MADV_HUGEPAGE);
#endif
}

// malloc's own aligned allocation is slow and fragments, so blocks are padded and aligned here.
void* NewBlock(size_t data_bytes) {
  if (data_bytes <= kSmallDataBytes) {
    if (cache.first != nullptr) {
      ++cache.room;
      return std::exchange(cache.first, cache.first->next);
    }
    if (kCachedBlocks > 0) data_bytes = kSmallDataBytes;
  }
  void* const block = ::operator new(kHeaderBytes + kAlignment + data_bytes);
  AskForLargePages(block, data_bytes);
  return block;
}

void DeleteBlock(void* block, bool small) {
  if (small && !cache.opened) {
    thread_local const CacheCloser closer;
    cache.opened = true;
    cache.room = kCachedBlocks;
  }
  if (small && cache.room > 0) {
    --cache.room;
    cache.first = new (block) FreeBlock{cache.first};
  } else {
    ::operator delete(block);
  }
}

}  // namespace

// One allocation: this, and behind it the elements unless they are another's.
struct Array::Block : Header {
  static Block* Make(DType dtype, const Shape& shape, bool with_elements) {
    static_assert(sizeof(Block) <= kHeaderBytes);
    int64_t size = 1;
    for (int64_t dim : shape.dims()) size *= dim;
    const size_t bytes = with_elements ? static_cast<size_t>(size) * SizeOf(dtype) : 0;
    Shape copy = shape;  // may throw, so it comes before the allocation
    ClaimMemory(kHeaderBytes + bytes);
    auto* block = new (NewBlock(bytes)) Block{{1, dtype, false, size, nullptr, nullptr},
                                              std::move(copy),
                                              {},
                                              with_elements,
                                              bytes <= kSmallDataBytes};
    block->shape = &block->own_shape;
    if (with_elements) {
      auto* start = reinterpret_cast<std::byte*>(block) + kHeaderBytes;
      block->data = start + (-reinterpret_cast<uintptr_t>(start) & (kAlignment - 1));
      FenceOff(block + 1, kHeaderBytes + kAlignment + bytes - sizeof(Block));
      OpenUp(block->data, bytes);
    }
    return block;
  }

  // What the memory meter has been told of.
  size_t ClaimedBytes() const {
    if (!has_elements) return kHeaderBytes;
    size_t bytes = kHeaderBytes + static_cast<size_t>(size) * SizeOf(dtype);
    for (int64_t i = 0; dtype == DType::kString && i < size; ++i) {
      bytes += static_cast<const std::string*>(data)[i].capacity() - std::string().capacity();
    }
    return bytes;
  }

  Shape own_shape;
  Array viewed;  // keeps a view's elements alive; never a view itself
  bool has_elements;
  bool small;
};

Array::Array(DType dtype, const Shape& shape) : header_(Block::Make(dtype, shape, true)) {
  if (dtype == DType::kString) {
    std::uninitialized_default_construct_n(static_cast<std::string*>(mutable_data()), size());
  } else if (kHandleTypes.contains(dtype)) {
    std::uninitialized_default_construct_n(static_cast<Handle*>(mutable_data()), size());
  }
}

Array Array::Borrow(DType dtype, const Shape& shape, const void* data) {
  Block* block = Block::Make(dtype, shape, false);
  block->borrowed = true;
  block->data = const_cast<void*>(data);
  return Array(block);
}

Array Array::View(const Shape& shape, int64_t offset) const {
  const auto* self = static_cast<const Block*>(header_);
  Block* block = Block::Make(dtype(), shape, false);
  block->borrowed = is_borrowed();
  block->data = Advance(dtype(), header_->data, offset);
  block->viewed = self->has_elements ? *this : self->viewed;
  return Array(block);
}

bool Array::is_unique() const {
  return static_cast<const Block*>(header_)->has_elements &&
         header_->references.load(std::memory_order_acquire) == 1;
}

Array Array::Clone() const {
  Array copy(dtype(), shape());
  CopyElements(dtype(), data(), size(), copy.mutable_data());
  return copy;
}

void Array::Release() noexcept {
  // The sole owner, which is the usual one, needs no locked instruction.
  if (header_->references.load(std::memory_order_acquire) != 1 &&
      header_->references.fetch_sub(1, std::memory_order_acq_rel) != 1) {
    return;
  }
  auto* block = static_cast<Block*>(header_);
  if (MemoryMeter* meter = current_meter) meter->Release(block->ClaimedBytes());
  if (block->dtype == DType::kString && block->has_elements) {
    std::destroy_n(static_cast<std::string*>(block->data), block->size);
  } else if (kHandleTypes.contains(block->dtype) && block->has_elements) {
    std::destroy_n(static_cast<Handle*>(block->data), block->size);
  }
  const bool small = block->small;
  block->~Block();
  DeleteBlock(block, small);
}

}  // namespace tracefn::internal
