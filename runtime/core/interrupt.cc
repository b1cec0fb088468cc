#include "tracefn/runtime/core/interrupt.h"

#include <thread>

#include "tracefn/runtime/core/watch.h"

namespace tracefn::internal {

void RaiseIfDue(const Watch& watch) {
  for (const Watch* each = &watch; each != nullptr; each = each->outer) {
    if (each->cancelled != nullptr && each->cancelled->load(std::memory_order_acquire)) {
      each->raise(Watch::Cause::kCancelled);
    }
    if (each->deadline != Watch::Clock::time_point::max() &&
        Watch::Clock::now() >= each->deadline) {
      each->raise(Watch::Cause::kDeadline);
    }
  }
}

std::unique_lock<std::mutex> LockOrInterrupt(std::mutex& mutex) {
  if (!IsWatched()) return std::unique_lock(mutex);
  constexpr std::chrono::microseconds kBetweenTries{50};
  std::unique_lock lock(mutex, std::defer_lock);
  while (!lock.try_lock()) {
    CheckInterrupt();
    std::this_thread::sleep_for(kBetweenTries);
  }
  return lock;
}

}  // namespace tracefn::internal
