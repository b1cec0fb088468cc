// Spreads work over the process's one thread pool.
#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <cstdint>

#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/core/machine.h"

namespace tracefn::internal {

// Work shorter than this gains less from another thread than handing it over costs.
inline constexpr double kNanosWorthAThread = 6000;

// Leave to use up to `threads` threads, the calling one included. The pool starts a thread when it
// is first needed. A busy pool is no error: the caller then does more of the work itself.
class Parallel {
 public:
  constexpr explicit Parallel(int threads = 1) : threads_(threads) {}

  int threads() const { return threads_; }

  // How many of them are worth using for work that takes `nanos` on one.
  int ThreadsFor(double nanos) const {
    return static_cast<int>(std::clamp<double>(nanos / kNanosWorthAThread, 1, threads_));
  }

  // Calls body(task, worker) for each task in [0, tasks), and returns when all are done. Calls that
  // overlap in time differ in `worker`, which is below threads(): use it to index scratch memory.
  // Allocates nothing. An exception from `body` is rethrown here. It checks for an interrupt
  // between tasks.
  template <typename Body>
  void For(int64_t tasks, Body&& body) const {
    if (tasks > 1 && (threads_ > 1 || IsWatched())) return ForOnPool(tasks, body);
    for (int64_t task = 0; task < tasks; ++task) body(task, 0);
  }

  // Calls body(begin, end, worker) on ranges that cover [0, count): on one, if the work is short.
  template <typename Body>
  void ForRanges(int64_t count, double nanos_per_item, Body&& body) const {
    const double nanos = static_cast<double>(count) * nanos_per_item;
    if (nanos < (threads_ == 1 ? kNanosBetweenChecks : 2 * kNanosWorthAThread)) {
      return body(int64_t{0}, count, 0);
    }
    ForLongRanges(count, nanos, body);
  }

 private:
  static constexpr double kNanosBetweenChecks = 250'000;

  void ForLongRanges(int64_t count, double nanos,
                     absl::FunctionRef<void(int64_t, int64_t, int)> body) const;
  void ForOnPool(int64_t tasks, absl::FunctionRef<void(int64_t, int)> body) const;

  int threads_;
};

}  // namespace tracefn::internal
