// Computing ahead of time what does not depend on a call's inputs.
#pragma once

#include <optional>
#include <span>

#include "tracefn/runtime/graph/graph.h"
#include "tracefn/runtime/op/eager.h"

namespace tracefn::internal {

// What one compilation has left of Limit::kFoldingWork.
struct FoldingBudget {
  FoldingBudget();
  double nanos;
};

// The node's outputs, if inference has found them or they follow from constant inputs. None if that
// fails, takes long, or gives something much larger than the inputs: the node then stays a step.
std::optional<Arrays> FoldedOutputs(const Node& node, std::span<const TensorInfo> inputs,
                                    std::span<const TensorInfo> outputs, FoldingBudget& budget);

// Replaces the node by constants, and returns them. None if FoldedOutputs has none.
std::optional<std::vector<Value>> Fold(Graph& graph, Node& node, FoldingBudget& budget);

}  // namespace tracefn::internal
