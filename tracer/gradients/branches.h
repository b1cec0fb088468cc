// Conditionals that tapes can differentiate.
#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <vector>

#include "tracefn/tracer/tensor.h"

namespace tracefn::internal {

// Which of some branches runs: as for an If, or with `by_index` as for a Case.
struct Choice {
  Tensor selector;
  bool by_index = false;
  size_t branches = 2;
};

using BranchBody = absl::FunctionRef<std::vector<Tensor>(size_t branch)>;

// Adds the conditional to the present trace. `operands` are all that a gradient may reach through
// its branches, each once. The backward pass is a conditional too, with the same choice.
std::vector<Tensor> AddBranchesUnderTapes(const Choice& choice, std::vector<Tensor> operands,
                                          BranchBody body);

// Any condition that TensorFlow's If and While take, as a bool scalar.
Tensor AsPredicate(const Tensor& condition);

}  // namespace tracefn::internal
