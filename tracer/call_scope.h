// Deadlines and cancellation. See docs/limits.md.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>

#include "tracefn/runtime/core/watch.h"

namespace tracefn {

// A handle: copies share one state. Any thread may use it.
class CancellationManager {
 public:
  CancellationManager() = default;
  // It has no moves, which would leave a handle without a state.
  CancellationManager(const CancellationManager&) = default;
  CancellationManager& operator=(const CancellationManager&) = default;
  ~CancellationManager() = default;

  // Cancels the work of every scope that has it, now and later. It does not wait for that work, and
  // may be called from a signal handler.
  void start_cancel() const noexcept { cancelled_->store(true, std::memory_order_release); }
  bool is_cancelled() const noexcept { return cancelled_->load(std::memory_order_acquire); }

 private:
  friend class CallScope;
  std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>(false);
};

struct CallOptions {
  // From the start of the scope. With a deadline too, the earlier one holds.
  std::optional<std::chrono::duration<double>> timeout = {};
  std::optional<std::chrono::steady_clock::time_point> deadline = {};
  std::optional<CancellationManager> cancellation = {};
};

// While it lives, what this thread does in tracefn ends with DeadlineExceededError or
// CancelledError once that is due: loading, tracing, compiling, calls, eager ops and Runner::run.
// Functions and variables stay usable. Scopes nest, and all of them hold. It allocates nothing.
//
//   const tf::CallScope scope({.timeout = 20ms, .cancellation = manager});
class [[nodiscard]] CallScope {
 public:
  // ValueError if the timeout is NaN.
  explicit CallScope(const CallOptions& options);
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope();

 private:
  std::optional<CancellationManager> cancellation_;
  internal::Watch watch_;
};

}  // namespace tracefn
