// What a step may keep from run to run, although its kernel is immutable and shared.
#pragma once

#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {

// A workspace gives one, as RunArgs::allocator, to each step that makes a variant. A kernel keeps
// the storage of its variants there, so that later runs need not allocate.
class StepMemory : public OutputAllocator {
 public:
  // Null in an eager call.
  static StepMemory* Of(const RunArgs& args) { return dynamic_cast<StepMemory*>(args.allocator); }

  // Made when it is first asked for. A step always asks for the same T, which is an Object.
  template <typename T>
  T& Kept() {
    if (!kept_) kept_ = std::make_unique<T>();
    return static_cast<T&>(*kept_);
  }

  virtual ~StepMemory() = default;

 private:
  std::unique_ptr<Object> kept_;
};

}  // namespace tracefn::internal
