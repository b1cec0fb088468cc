#pragma once

#include <atomic>

namespace tracefn::internal {

// A lock for state that a real-time call touches. While one thread at a time wants it, taking it
// and giving it back are one atomic instruction each: no library call, no waiting and no system
// call, whatever the platform's mutex does. A thread that finds it taken sleeps until it is free.
class QuietLock {
 public:
  void lock() {
    int free = kFree;
    if (state_.compare_exchange_strong(free, kTaken, std::memory_order_acquire)) [[likely]]
      return;
    while (state_.exchange(kAwaited) != kFree) state_.wait(kAwaited);
  }

  void unlock() {
    if (state_.exchange(kFree) == kAwaited) [[unlikely]]
      state_.notify_all();
  }

 private:
  static constexpr int kFree = 0;
  static constexpr int kTaken = 1;
  static constexpr int kAwaited = 2;  // taken, and others may be asleep

  std::atomic<int> state_ = kFree;
};

}  // namespace tracefn::internal
