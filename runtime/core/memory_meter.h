// Holds a call to Limit::kCallMemory. Arrays, the text of their strings, lists and tables claim
// their memory before they take it, and release it when they free it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <new>

#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

class MemoryMeter;

// Null outside a call. The pool's workers take their caller's.
inline constinit thread_local MemoryMeter* current_meter = nullptr;

// Counts what this thread claims and releases while it lives. One within another does nothing.
class MemoryMeter {
 public:
  // `held` is what the call has taken beforehand.
  explicit MemoryMeter(int64_t held = 0) : held_(held) {
    if (current_meter == nullptr) current_meter = this;
  }
  MemoryMeter(const MemoryMeter&) = delete;
  MemoryMeter& operator=(const MemoryMeter&) = delete;
  ~MemoryMeter() {
    if (current_meter == this) current_meter = nullptr;
  }

  // Past the limit it throws a std::bad_alloc.
  void Claim(size_t bytes);
  void Release(size_t bytes) { Add(-static_cast<int64_t>(bytes)); }

  int64_t held() const { return held_.load(std::memory_order_relaxed); }

  // To be called before other threads count too. Until then counting needs no locked instruction.
  void Share() {
    if (!is_shared_) is_shared_ = true;
  }

 private:
  int64_t Add(int64_t bytes) {
    if (is_shared_) return held_.fetch_add(bytes, std::memory_order_relaxed) + bytes;
    const int64_t held = held_.load(std::memory_order_relaxed) + bytes;
    held_.store(held, std::memory_order_relaxed);
    return held;
  }

  std::atomic<int64_t> held_;
  bool is_shared_ = false;
};

inline void ClaimMemory(size_t bytes) {
  if (MemoryMeter* meter = current_meter) meter->Claim(bytes);
}
inline void ReleaseMemory(size_t bytes) {
  if (MemoryMeter* meter = current_meter) meter->Release(bytes);
}
// Throws as a claim would, for memory that is claimed once its size is known.
inline void CheckRoom(size_t bytes) {
  ClaimMemory(bytes);
  ReleaseMemory(bytes);
}

// The error for a failed allocation. It names the limit if that was the cause.
absl::Status OutOfMemory(const std::bad_alloc& error);

// For a container that a graph can make grow.
template <typename T>
struct MeteredAllocator {
  using value_type = T;

  MeteredAllocator() = default;
  template <typename Other>
  MeteredAllocator(const MeteredAllocator<Other>&) {}

  T* allocate(size_t count) {
    ClaimMemory(count * sizeof(T));
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* elements, size_t count) {
    ReleaseMemory(count * sizeof(T));
    std::allocator<T>().deallocate(elements, count);
  }
  bool operator==(const MeteredAllocator&) const = default;
};

}  // namespace tracefn::internal
