// A custom gradient in a graph. It outlives the C++ that gave it, since it is traced at once.
//
// The node is an IdentityN of the results, then the sources, and then what the rule captures. An
// attribute names the rule: a function of the results' gradients and those captures, which gives a
// gradient for each source. TensorFlow ignores it, and tracefn honours it in a loaded graph too.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "tracefn/runtime/graph/source.h"
#include "tracefn/tracer/tensor.h"

namespace tracefn::internal {

inline constexpr std::string_view kTensorFlowsRuleAttr = "_gradient_op_type";

// Also true of TensorFlow's own custom gradients, which tapes report as ops without a rule.
bool HasCustomRule(const Attrs& attrs);

// Adds such a node to the present trace, and to its tapes. `library` has the rule.
std::vector<Tensor> ReapplyCustomRule(const Attrs& attrs, const FunctionLibrary& library,
                                      std::span<const Tensor> inputs, std::string_view name);

}  // namespace tracefn::internal
