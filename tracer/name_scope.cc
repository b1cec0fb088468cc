#include "tracefn/tracer/name_scope.h"

#include <utility>

#include "tracefn/tracer/internal/trace.h"

namespace tracefn {

using internal::thread_state;

std::string internal::PresentNameScope() {
  if (thread_state.trace != nullptr) return thread_state.trace->prefix();
  return thread_state.eager_prefix != nullptr ? *thread_state.eager_prefix : "";
}

name_scope::name_scope(std::string_view name, SourceLocation location)
    : trace_(thread_state.trace) {
  const bool is_whole = name.ends_with('/');
  const std::string outer = is_whole ? "" : internal::PresentNameScope();
  internal::CheckNodeName(name, outer.empty(), location);
  if (is_whole) {
    prefix_ = name;
  } else {
    prefix_ =
        (trace_ != nullptr ? trace_->ReserveName(name, location) : outer + std::string(name)) + '/';
  }
  if (trace_ != nullptr) {
    prefix_ = trace_->ExchangePrefix(std::move(prefix_));
  } else {
    outer_eager_prefix_ = std::exchange(thread_state.eager_prefix, &prefix_);
  }
}

name_scope::~name_scope() {
  if (trace_ != thread_state.trace) return;  // it has outlived its trace
  if (trace_ != nullptr) {
    trace_->ExchangePrefix(std::move(prefix_));
  } else {
    thread_state.eager_prefix = outer_eager_prefix_;
  }
}

init_scope::init_scope()
    : prefix_(internal::PresentNameScope()),
      outer_(std::make_unique<internal::ThreadState>(thread_state)) {
  thread_state = {};
  thread_state.eager_prefix = &prefix_;
}

init_scope::~init_scope() { thread_state = *outer_; }

bool executing_eagerly() { return thread_state.trace == nullptr; }

}  // namespace tracefn
