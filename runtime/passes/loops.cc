#include "tracefn/runtime/passes/loops.h"

#include <algorithm>

#include "tracefn/runtime/op/control.h"

namespace tracefn::internal {

Value Capture(Graph& graph, Node& loop, Value outer) {
  graph.AppendInput(loop, outer);
  loop.bodies()[kLoopCondition].AddInput(outer.dtype(), outer.shape(), {});
  return loop.bodies()[kLoopStep].AddInput(outer.dtype(), outer.shape(), {});
}

std::optional<Value> InvariantOutside(Graph& graph, const Node& loop, Value inner) {
  if (inner.constant()) return graph.AddConstant(inner.constant());
  const std::span<Node* const> inputs = loop.bodies()[kLoopStep].inputs();
  const auto input = std::ranges::find(inputs.subspan(loop.num_outputs()), inner.node);
  if (input == inputs.end()) return std::nullopt;
  return loop.input(static_cast<int>(input - inputs.begin()));
}

}  // namespace tracefn::internal
