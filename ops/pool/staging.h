// Kernels that work on copies of their operands in scratch memory.
#pragma once

#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {

// Scratch memory that gives each thread an aligned part. A size that cannot be had fails the plan.
class WorkerScratch {
 public:
  WorkerScratch() = default;
  WorkerScratch(int threads, int64_t count, size_t element_bytes);
  WorkerScratch(const PrepareContext& context, int64_t count, size_t element_bytes = sizeof(float))
      : WorkerScratch(context.threads(), count, element_bytes) {}

  size_t bytes() const { return bytes_; }

  template <typename T>
  T* Of(const RunArgs& args, int worker) const {
    return reinterpret_cast<T*>(args.scratch + static_cast<size_t>(worker) * part_bytes_);
  }

 private:
  size_t part_bytes_ = 0;
  size_t bytes_ = 0;
};

struct StagedOperands {
  unsigned inputs = 1;  // a bit for each
  bool output = true;   // the first
};

// `inner` has those operands in float32, whichever real dtypes the op has there.
KernelPtr InFloat32(const PrepareContext& context, KernelPtr inner, StagedOperands staged = {});

// `inner` has those operands in `dtype` with their channels last, and the result has them on
// axis 1.
KernelPtr WithChannelsMovedLast(const PrepareContext& context, DType dtype, KernelPtr inner,
                                StagedOperands staged = {});

}  // namespace tracefn::internal
