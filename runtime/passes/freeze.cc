#include "tracefn/runtime/passes/freeze.h"

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/op/structural.h"

namespace tracefn::internal {
namespace {

VariableCell* VariableIn(Value value) {
  if (value.dtype() != DType::kResource || !value.constant()) return nullptr;
  return dynamic_cast<VariableCell*>(value.constant().elements<Handle>()[0].get());
}

class Freezer {
 public:
  // Returns false if an effect has a handle that could be any variable's.
  bool FindWritten(const Graph& graph) {
    for (const Node& node : graph.nodes()) {
      for (Value input : node.inputs()) {
        if (!node.op().Has(kEffect) || input.dtype() != DType::kResource) continue;
        if (!input.constant()) return false;
        frozen_[VariableIn(input)] = {};
      }
      for (const Graph& body : node.bodies()) {
        if (!FindWritten(body)) return false;
      }
    }
    return true;
  }

  void Replace(Graph& graph) {
    for (Node& node : graph.nodes()) {
      for (Graph& body : node.bodies()) Replace(body);
      VariableCell* variable = node.Is(kConst) ? VariableIn(node.output()) : nullptr;
      if (variable == nullptr) continue;
      const auto [entry, is_new] = frozen_.try_emplace(variable);
      if (Handle frozen = is_new ? variable->Freeze(stale_) : nullptr) {
        entry->second = MakeHandle(DType::kResource, std::move(frozen));
      }
      if (!entry->second) continue;
      graph.ReplaceUses(node.output(), graph.AddConstant(entry->second, node.origins()[0]));
    }
  }

  std::shared_ptr<const StaleFlag> stale() const { return stale_; }

 private:
  std::shared_ptr<StaleFlag> stale_ = std::make_shared<StaleFlag>(false);
  HashMap<const VariableCell*, Array> frozen_;  // no array for one that stays live
};

}  // namespace

bool HasVariables(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) {
    return (node.Is(kConst) && VariableIn(node.output()) != nullptr) ||
           std::ranges::any_of(node.bodies(), HasVariables);
  });
}

std::shared_ptr<const StaleFlag> FreezeVariables(Graph& graph) {
  Freezer freezer;
  if (freezer.FindWritten(graph)) freezer.Replace(graph);
  return freezer.stale();
}

}  // namespace tracefn::internal
