#include "tracefn/tracer/call_scope.h"

#include <algorithm>
#include <cmath>

#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/tracer/errors.h"

namespace tracefn {
namespace {

using internal::Watch;

[[noreturn]] void Raise(Watch::Cause cause) {
  if (cause == Watch::Cause::kCancelled) throw CancelledError("the call was cancelled");
  throw DeadlineExceededError("the call is past its deadline");
}

Watch::Clock::time_point After(std::chrono::duration<double> timeout) {
  if (std::isnan(timeout.count())) throw ValueError("the timeout is NaN");
  constexpr std::chrono::years kNever{100};  // the clock overflows after about three times as long
  if (timeout >= kNever) return Watch::Clock::time_point::max();
  return Watch::Clock::now() + std::chrono::ceil<Watch::Clock::duration>(std::max(timeout, {}));
}

}  // namespace

CallScope::CallScope(const CallOptions& options)
    : cancellation_(options.cancellation),
      watch_{.outer = internal::current_watch, .raise = Raise} {
  if (options.timeout) watch_.deadline = After(*options.timeout);
  if (options.deadline) watch_.deadline = std::min(watch_.deadline, *options.deadline);
  if (cancellation_) watch_.cancelled = cancellation_->cancelled_.get();
  internal::current_watch = &watch_;
}

// Scopes that are not on the stack may end in any order.
CallScope::~CallScope() {
  const Watch** link = &internal::current_watch;
  while (*link != nullptr && *link != &watch_) link = &(*link)->outer;
  if (*link != nullptr) *link = watch_.outer;
}

}  // namespace tracefn
