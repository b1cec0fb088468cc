// How often a function is traced, and why.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "tracefn/tracer/function.h"
#include "tracefn/tracer/internal/concrete.h"

namespace tracefn::internal {

// Safe to use from many threads.
class RetraceLog {
 public:
  // `earlier` are the traces that were cached before it.
  void NoteTrace(const Concrete& trace, std::span<const std::shared_ptr<const Concrete>> earlier);

  // Stops counting after a while, so that threads in a hot loop share no written memory.
  void NoteCallWithoutTrace() {
    if (quiet_calls_.load(std::memory_order_relaxed) < kMaxQuietCalls) ++quiet_calls_;
  }
  // Returns a warning if traces have become frequent, by TensorFlow's rule, and else nothing.
  std::string NoteCallWithTrace(std::string_view function);

  int64_t trace_count() const;
  std::vector<RetraceReason> reasons() const;

 private:
  static constexpr int kMaxQuietCalls = 1000;

  std::atomic<int> quiet_calls_ = 0;  // since the last call that traced

  mutable std::mutex mutex_;
  int64_t traces_ = 0;
  std::deque<RetraceReason> reasons_;
  std::deque<int> recent_calls_;  // for each recent trace, its call and the quiet ones after it
  int warnings_ = 0;
};

}  // namespace tracefn::internal
