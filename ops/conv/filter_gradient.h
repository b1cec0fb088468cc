// The gradient of a convolution with respect to its filter.
#pragma once

#include "tracefn/ops/conv/convolver.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {

// The kernel's input 0 is the problem's input, and its input 2 the gradient of the problem's
// output, which may be empty. For float32 and float64.
KernelPtr MakeFilterGradientKernel(const PrepareContext& context, const ConvProblem& problem);

}  // namespace tracefn::internal
