#include "tracefn/tracer/internal/tracing_lock.h"

#include <condition_variable>
#include <mutex>

#include "tracefn/runtime/core/interrupt.h"

namespace tracefn::internal {
namespace {

constexpr std::chrono::milliseconds kBetweenChecks{1};

// Guards every owner_ and waiting_for. It is never held while a body runs.
struct Waiting {
  std::mutex mutex;
  std::condition_variable released;
};

Waiting& TheWaiting() {
  // Never destroyed, so that it serves static destructors too.
  static auto* const waiting = new Waiting;
  return *waiting;
}

}  // namespace

// The chain has no cycle, since the thread that would close one does not wait.
bool TracingLock::WaitsFor(const Thread& thread) const {
  for (const TracingLock* lock = this; lock != nullptr && lock->owner_ != nullptr;
       lock = lock->owner_->waiting_for) {
    if (lock->owner_ == &thread) return true;
  }
  return false;
}

TracingLock::Guard::Guard(TracingLock& lock) {
  static constinit thread_local Thread self;
  std::unique_lock held(TheWaiting().mutex);
  while (lock.owner_ != nullptr) {
    if (lock.WaitsFor(self)) return;
    CheckInterrupt();
    self.waiting_for = &lock;
    if (IsWatched()) {
      TheWaiting().released.wait_for(held, kBetweenChecks);
    } else {
      TheWaiting().released.wait(held);
    }
    self.waiting_for = nullptr;
  }
  lock.owner_ = &self;
  owned_ = &lock;
}

TracingLock::Guard::~Guard() {
  if (owned_ == nullptr) return;
  const std::lock_guard held(TheWaiting().mutex);
  owned_->owner_ = nullptr;
  TheWaiting().released.notify_all();
}

}  // namespace tracefn::internal
