#include "tracefn/tracer/inspect/diagram.h"

#include <algorithm>

#include "tracefn/runtime/state/variable.h"

namespace tracefn::internal {
namespace {

bool IsAnyOf(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

}  // namespace

TensorInfo Diagram::TypeOf(DiagramEdge edge) const {
  const bool exists =
      edge.node >= 0 && edge.output >= 0 && edge.output < std::ssize(nodes[edge.node].outputs);
  return exists ? nodes[edge.node].outputs[edge.output] : TensorInfo();
}

void Diagram::FindParameters(std::span<const int> order) {
  std::vector<bool> is_read(nodes.size());
  for (const DiagramNode& node : nodes) {
    for (const DiagramEdge input : node.inputs) is_read[input.node] = true;
  }
  for (const Port& output : outputs) {
    if (output.tensor.node >= 0) is_read[output.tensor.node] = false;
  }
  for (const int index : order) {
    DiagramNode& node = nodes[index];
    if (node.role != DiagramNode::Role::kOp || !is_read[index]) continue;
    const bool reads_only_parameters = std::ranges::all_of(node.inputs, [&](DiagramEdge input) {
      return nodes[input.node].role == DiagramNode::Role::kParameter;
    });
    // TensorFlow 1 ties the constants of a loop to it by control inputs.
    if (IsAnyOf(node.op, {"Const", "VarHandleOp", "VariableV2", "Variable"}) ||
        (IsAnyOf(node.op, {"Identity", "ReadVariableOp", "NoOp"}) && reads_only_parameters)) {
      node.role = DiagramNode::Role::kParameter;
    }
  }
}

std::string BodyName(bool is_loop, bool by_index, size_t index) {
  if (is_loop) return index == 0 ? "cond" : "body";
  if (by_index) return fmt::format("branch_{}", index);
  return index == 0 ? "then" : "else";
}

std::string PathInBody(std::string_view body, std::string_view owner_name, std::string_view name) {
  // The scopes that the two names share would only repeat those around the owner.
  const std::string owner = fmt::format("{}/", owner_name);
  const size_t shared = std::ranges::mismatch(name, owner).in1 - name.begin();
  const size_t slash = name.substr(0, shared).rfind('/');
  return fmt::format("{}/{}", body, name.substr(slash == name.npos ? 0 : slash + 1));
}

const VariableCell* CellIn(const DiagramNode& node) {
  const Array* value = node.attrs.Find<Array>("value");
  if (node.op != "Const" || value == nullptr || value->dtype() != DType::kResource ||
      value->size() != 1) {
    return nullptr;
  }
  return dynamic_cast<const VariableCell*>(value->elements<Handle>()[0].get());
}

TensorInfo VariableOf(const DiagramNode& node) {
  if (IsAnyOf(node.op, {"VarHandleOp", "VariableV2", "Variable"})) {
    const auto* dtype = node.attrs.Find<DType>("dtype");
    const auto* shape = node.attrs.Find<Shape>("shape");
    if (dtype != nullptr && shape != nullptr && Validate(*shape).ok()) return {*dtype, *shape};
  }
  const VariableCell* cell = CellIn(node);
  return cell != nullptr ? TensorInfo{cell->dtype(), cell->shape()} : TensorInfo();
}

}  // namespace tracefn::internal
