// The backward pass over a tape.
#pragma once

#include <exception>
#include <span>
#include <vector>

#include "tracefn/runtime/graph/origin.h"
#include "tracefn/runtime/op/tensor_info.h"
#include "tracefn/tracer/gradients/tape.h"

namespace tracefn::internal {

// A step that a gradient reached and could not pass.
struct Gap {
  std::exception_ptr error;
  std::vector<bool> targets;  // those that it leads to
  std::vector<bool> sources;  // those that it comes from
};

// The gradient of the sum of the targets for each source, or None. A target's seed weights it, and
// one that is None stands for ones. The tapes that are recording see the ops of this pass.
//
// With `gaps`, an Error of a step is put there, and the pass goes on without that step.
std::vector<Tensor> Backprop(const Tape& tape, std::span<const Tensor> targets,
                             std::span<const Tensor> seeds, std::span<const Tensor> sources,
                             std::vector<Gap>* gaps = nullptr);

[[noreturn]] void ThrowNoRule(std::string_view op, const Origin& origin);

// What a gradient for `source` looks like: for a handle, the variable's dtype and declared shape.
TensorInfo GradientInfoOf(const Tensor& source);
Tensor ZeroGradientOf(const Tensor& source);
// The gradients of the outputs, as users' rules get them: zeros for floats that have none.
std::vector<Tensor> GradientsOrZeros(const GradientContext& context);

// ValueError unless `gradient`, which the user's code gave as `what`, is None or suits `source`.
void CheckGradient(const Tensor& gradient, const Tensor& source, std::string_view what);

}  // namespace tracefn::internal
