// Kernels that consist of strided copies.
#pragma once

#include <vector>

#include "tracefn/ops/array/strided_copy.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {

// What a step may read instead of an input: one zero element, or the output that it writes.
inline constexpr int kFromZero = -1;
inline constexpr int kFromOutput = -2;

struct CopyStep {
  StridedCopy copy;
  int input = 0;
  int output = 0;
};

enum class StepOrder {
  kAny,      // no step touches what another writes
  kAsGiven,  // a step may read or overwrite what an earlier one wrote
};

// The steps must write every element of every output. Where each output is one run of an input,
// the result is views.
KernelPtr MakeCopyKernel(const PrepareContext& context, std::vector<CopyStep> steps,
                         StepOrder order = StepOrder::kAny);

// The same without views, for steps that may leave elements alone.
KernelPtr MakeCopyKernel(DType dtype, std::vector<CopyStep> steps,
                         StepOrder order = StepOrder::kAny);

// The same for one copy, which writes the whole of the only output.
KernelPtr MakeCopyKernel(StridedCopy copy, int input = 0);

// A scalar: the number 0, false, or the empty string.
Array ZeroOf(DType dtype);

// Writes a copy of each value to its output.
KernelPtr MakeConstantKernel(std::vector<Array> values);

}  // namespace tracefn::internal
