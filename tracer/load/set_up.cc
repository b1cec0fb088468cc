#include "tracefn/tracer/load/set_up.h"

#include <algorithm>
#include <set>

#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/core/limits.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/runtime/graph/weight.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/runtime/tf1/lower.h"

namespace tracefn::internal {
namespace {

// Calls can multiply at each level. Past this many, or Limit::kNodes, they are left as they are.
constexpr size_t kMaxCopies = 1000;

// Nodes, and the names among them or their arguments that stand for unsupported resources.
struct Scope {
  std::vector<SourceNode>* nodes;
  std::set<std::string, std::less<>> resources = {};
};

void Disable(SourceNode& node) {
  std::erase_if(node.inputs, [](const std::string& input) { return !input.starts_with('^'); });
  node = {node.name, std::string(kNoOp.name), std::move(node.inputs)};
}

void DisableUsers(SourceGraph& source, Scope scope, const Registry& registry,
                  std::vector<Scope>& callees, int64_t& nodes_left) {
  for (SourceNode& node : *scope.nodes) {
    if (DefinitionOf(node, registry) != nullptr || node.attrs.Find("shared_name") == nullptr)
      continue;
    scope.resources.insert(node.name);
    Disable(node);
  }
  const auto is_resource = [&](const std::string& input) {
    return scope.resources.contains(ParseTensorName(input).node);
  };
  for (SourceNode& node : *scope.nodes) {
    const std::span<const std::string> inputs = DataInputs(node);
    if (std::ranges::none_of(inputs, is_resource)) continue;
    if (!IsCall(source, node, registry)) {
      if (is_resource(inputs[0])) Disable(node);
      continue;
    }
    // Another call of the function may pass it resources that are supported.
    const SourceFunction* function = FunctionInAttr(node, "f", source.library).value_or(nullptr);
    if (function == nullptr || callees.size() == kMaxCopies || nodes_left < 0) continue;
    CheckInterrupt();
    nodes_left -= static_cast<int64_t>(WeightOf(*function));
    const auto copy = std::make_shared<SourceFunction>(*function);
    copy->name += fmt::format(" (copy {})", callees.size());
    if (!source.library.emplace(copy->name, copy).second) continue;
    node.attrs.Set("f", FunctionName{copy->name});
    Scope& callee = callees.emplace_back(Scope{&copy->nodes});
    for (size_t i = 0; i < std::min(inputs.size(), copy->arguments.size()); ++i) {
      if (is_resource(inputs[i])) callee.resources.insert(copy->arguments[i].name);
    }
  }
}

}  // namespace

absl::StatusOr<Graph> ImportSetUp(const SourceGraph& source, const Endpoints& endpoints,
                                  const Registry& registry) {
  ASSIGN_OR_RETURN(std::optional<SourceGraph> lowered, LowerTf1(source, endpoints, registry));
  absl::StatusOr<Graph> whole = Import(lowered ? *lowered : source, endpoints, registry);
  if (!absl::IsUnimplemented(whole.status())) return whole;

  if (!lowered) lowered = source;
  std::vector<Scope> scopes = {{&lowered->nodes}};
  int64_t nodes_left = ValueOf(Limit::kNodes);
  for (size_t i = 0; i < scopes.size(); ++i) {
    DisableUsers(*lowered, scopes[i], registry, scopes, nodes_left);
  }
  absl::StatusOr<Graph> part = Import(*lowered, endpoints, registry);
  if (part.ok()) return part;
  return whole;
}

}  // namespace tracefn::internal
