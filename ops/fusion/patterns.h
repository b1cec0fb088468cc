// Helps rules to recognise formulas. Ops go by name, so that a rule links none that it only reads.
#pragma once

#include <optional>
#include <string_view>

#include "tracefn/runtime/graph/graph.h"

namespace tracefn::internal {

// Whether the node is such an op, and not doomed. "Add" includes AddV2, and "Div" RealDiv.
inline bool IsOp(const Node* node, std::string_view op) {
  if (node == nullptr || node->is_doomed()) return false;
  const std::string_view name = node->op().name;
  return name == op || (op == "Add" && name == "AddV2") || (op == "Div" && name == "RealDiv");
}

// The input of a binary op that is not `value`, which must be one of the two.
inline Value OtherInput(const Node& node, Value value) {
  return node.input(node.input(0) == value ? 1 : 0);
}

// The value of a float32 constant of rank 0.
inline std::optional<float> ScalarOf(Value value) {
  const Array& constant = value.constant();
  if (!constant || value.dtype() != DType::kFloat32 || value.shape().rank() != 0) return {};
  return constant.elements<float>()[0];
}

}  // namespace tracefn::internal
