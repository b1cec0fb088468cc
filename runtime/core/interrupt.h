// Stops work that is cancelled or past its deadline. That is an exception, like std::bad_alloc, and
// no Status: errors are sometimes kept for later, and this one says nothing about the graph.
#pragma once

#include <mutex>
#include <utility>

namespace tracefn::internal {

struct Watch;

// Null while nothing can stop this thread's work. The pool's workers take their caller's.
inline constinit thread_local const Watch* current_watch = nullptr;

inline bool IsWatched() { return current_watch != nullptr; }

void RaiseIfDue(const Watch& watch);

// Once it has thrown, it throws each time until the watch ends.
inline void CheckInterrupt() {
  if (const Watch* watch = current_watch) [[unlikely]]
    RaiseIfDue(*watch);
}

// For a mutex that another thread may hold for long.
std::unique_lock<std::mutex> LockOrInterrupt(std::mutex& mutex);

// While it lives nothing interrupts this thread. For changes that must be made whole.
class Uninterrupted {
 public:
  Uninterrupted() = default;
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted() { current_watch = watch_; }

 private:
  const Watch* watch_ = std::exchange(current_watch, nullptr);
};

}  // namespace tracefn::internal
