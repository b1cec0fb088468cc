// When work must stop. Users' programs include this header, so it stays free of dependencies.
#pragma once

#include <atomic>
#include <chrono>

namespace tracefn::internal {

struct Watch {
  using Clock = std::chrono::steady_clock;
  enum class Cause { kCancelled, kDeadline };

  Clock::time_point deadline = Clock::time_point::max();
  const std::atomic<bool>* cancelled = nullptr;
  mutable const Watch* outer = nullptr;  // holds too
  // Throws. The tracer gives it, so that its own errors reach the user from any depth.
  void (*raise)(Cause) = nullptr;
};

}  // namespace tracefn::internal
