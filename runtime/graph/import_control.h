// Makes the node of a conditional or a loop from its imported bodies.
#pragma once

#include <span>
#include <vector>

#include "tracefn/runtime/graph/graph.h"
#include "tracefn/runtime/graph/source.h"

namespace tracefn::internal {

enum class ControlKind { kNone, kIf, kCase, kWhile };
ControlKind ControlKindOf(const OpDef* op);

// The functions that become the node's bodies, in order.
absl::StatusOr<std::vector<const SourceFunction*>> FunctionsOf(const SourceNode& node,
                                                               ControlKind kind,
                                                               const FunctionLibrary& library);

struct ControlNode {
  Node* node = nullptr;
  std::vector<Value> outputs;  // as the source numbers them
};

// A body that could not be imported raises its error only if it is chosen. At least one must be
// there.
absl::StatusOr<ControlNode> AddBranch(Graph& graph, ControlKind kind, std::vector<Value> inputs,
                                      std::vector<absl::StatusOr<Graph>> bodies, Origin origin);

// `step` has a result for every input. Those that it only hands on are not carried.
absl::StatusOr<ControlNode> AddLoop(Graph& graph, std::span<const Value> inputs, Graph condition,
                                    Graph step, Origin origin);

}  // namespace tracefn::internal
