// Turns one source node, neither a call nor control flow, into a node of a graph.
#pragma once

#include <memory>
#include <vector>

#include "tracefn/runtime/graph/graph.h"
#include "tracefn/runtime/graph/source.h"

namespace tracefn::internal {

// A constant or a resource becomes a constant node.
absl::StatusOr<Node*> ImportNode(Graph& graph, const SourceNode& node, const OpDef& op,
                                 std::vector<Value> inputs, Origin origin,
                                 const std::shared_ptr<Environment>& environment);

}  // namespace tracefn::internal
