// Shape inference through conditionals and loops.
#pragma once

#include <span>

#include "tracefn/runtime/graph/graph.h"

namespace tracefn::internal {

// InferSymbolically for any node, as if it had these inputs. It changes no body.
absl::Status InferNode(const Node& node, std::span<const TensorInfo> inputs,
                       std::span<TensorInfo> outputs, int64_t& symbols);

// The body that a kBranch will run, if its selector is a constant.
std::optional<int> KnownChoice(const Node& branch, const TensorInfo& selector);

}  // namespace tracefn::internal
