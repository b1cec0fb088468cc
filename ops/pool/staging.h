// Kernels that work on copies of their operands in scratch memory.
#pragma once

#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {

// Scratch memory that gives each thread an aligned part. A size that cannot be had fails the plan.
class WorkerScratch {
 public:
  WorkerScratch() = default;
  WorkerScratch(const PrepareContext& context, int64_t count, size_t element_bytes = sizeof(float));

  size_t bytes() const { return bytes_; }

  template <typename T>
  T* Of(const RunArgs& args, int worker) const {
    return reinterpret_cast<T*>(args.scratch + static_cast<size_t>(worker) * part_bytes_);
  }

 private:
  size_t part_bytes_ = 0;
  size_t bytes_ = 0;
};

// `inner` takes input 0 and gives output 0 in float32, whichever real dtypes the op has there.
KernelPtr InFloat32(const PrepareContext& context, KernelPtr inner);

// `inner` takes input 0 and gives output 0 in `dtype` with their channels last, and the result has
// them on axis 1.
KernelPtr WithChannelsMovedLast(const PrepareContext& context, DType dtype, KernelPtr inner);

}  // namespace tracefn::internal
