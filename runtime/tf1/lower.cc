#include "tracefn/runtime/tf1/lower.h"

#include <algorithm>

#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/runtime/tf1/raise.h"
#include "tracefn/runtime/tf1/references.h"

namespace tracefn::internal {
namespace {

using Nodes = std::vector<SourceNode>;

bool IsTf1Op(std::string_view op) { return tf1::IsControlFlowOp(op) || tf1::IsReferenceOp(op); }

bool HasTf1Op(const Nodes& nodes) { return std::ranges::any_of(nodes, IsTf1Op, &SourceNode::op); }

// None if there is nothing to lower. New functions go into `library`.
absl::StatusOr<std::optional<Nodes>> LowerNodes(const SourceGraph& source,
                                                const Endpoints& endpoints,
                                                const Registry& registry,
                                                FunctionLibrary& library) {
  absl::Status cycle;
  for (const tf1::Cuts cuts : {tf1::Cuts::kNone, tf1::Cuts::kAtMerges}) {
    std::optional<tf1::WorkGraph> graph = tf1::WorkGraph::Prune(source, endpoints, IsTf1Op);
    if (!graph) return std::nullopt;
    RETURN_IF_ERROR(ReplaceReferences(*graph, source, registry));
    ASSIGN_OR_RETURN(const tf1::Structure structure, FindStructure(*graph, registry, cuts));
    FunctionLibrary added = Raise(*graph, structure, registry, library);
    cycle = graph->Order().status();
    if (!cycle.ok()) continue;
    library.merge(added);
    return std::move(*graph).TakeTopNodes();
  }
  return cycle;
}

// An endpoint inside a called function needs at most that call, which Import prunes further.
Endpoints OutsideCalls(const SourceGraph& source, Endpoints endpoints, const Registry& registry) {
  HashSet<std::string_view> top;
  for (const SourceNode& node : source.nodes) top.insert(node.name);
  const auto call_around = [&](std::string_view tensor) -> const SourceNode* {
    const std::string_view name = ParseTensorName(tensor).node;
    if (top.contains(name)) return nullptr;
    const std::vector<const SourceNode*> path = FindInsideCalls(source, name, registry);
    return path.empty() ? nullptr : path[0];
  };
  std::erase_if(endpoints.feeds, [&](const Feed& feed) { return call_around(feed.tensor); });
  for (std::string& target : endpoints.targets) {
    if (const SourceNode* call = call_around(target)) target = call->name;
  }
  std::erase_if(endpoints.fetches, [&](const std::string& fetch) {
    const SourceNode* call = call_around(fetch);
    if (call != nullptr) endpoints.targets.push_back(call->name);
    return call != nullptr;
  });
  return endpoints;
}

// From "node:output:index", as functions have it, to "node:index". A wrong name stays.
std::string SpellByIndex(const std::string& tensor, const NodeIndex& nodes,
                         const Registry& registry) {
  const TensorName name = ParseTensorName(tensor);
  const SourceNode* node = nodes.Find(name.node);
  if (node == nullptr || name.argument.empty()) return tensor;
  std::optional<int> index;
  if (IsTf1Op(node->op)) {
    const bool is_second = name.argument == "output_true" || name.argument == "value_index" ||
                           (node->op == "LookupTableExport" && name.argument == "values");
    index = is_second ? 1 : 0;
  } else if (const OpDef* op = DefinitionOf(*node, registry)) {
    index = FindOutput(*op, node->attrs, {name.argument, name.index});
  }
  return index ? fmt::format("{}:{}", name.node, *index) : tensor;
}

// A graph of TensorFlow 1 ends up in a function when TensorFlow 2 loads it and saves it again. It
// is lowered as a graph whose feeds are the arguments. One that cannot be lowered stays as it is:
// it may not be needed, and if it is, Import names its ops.
std::optional<SourceFunction> LowerFunction(SourceFunction function, const Registry& registry,
                                            FunctionLibrary& library) {
  SourceGraph graph = {std::move(function.nodes), {}};
  Endpoints endpoints = {.targets = function.effects};
  HashSet<std::string_view> arguments;
  for (const SourceFunction::Argument& argument : function.arguments) {
    graph.nodes.push_back({argument.name, std::string(kPlaceholder.name)});
    endpoints.feeds.push_back({argument.name});
    arguments.insert(argument.name);
  }
  const absl::StatusOr<NodeIndex> index = NodeIndex::Build(graph.nodes);
  if (!index.ok()) return std::nullopt;
  for (SourceNode& node : graph.nodes) {
    for (std::string& input : node.inputs) input = SpellByIndex(input, *index, registry);
  }
  for (SourceFunction::Result& result : function.results) {
    result.tensor = SpellByIndex(result.tensor, *index, registry);
    endpoints.fetches.push_back(result.tensor);
  }
  std::optional<Nodes> nodes =
      LowerNodes(graph, endpoints, registry, library).value_or(std::nullopt);
  if (!nodes) return std::nullopt;
  std::erase_if(*nodes, [&](const SourceNode& node) { return arguments.contains(node.name); });
  function.nodes = *std::move(nodes);
  return function;
}

}  // namespace

absl::StatusOr<std::optional<SourceGraph>> LowerTf1(const SourceGraph& source,
                                                    const Endpoints& endpoints,
                                                    const Registry& registry) {
  SourceGraph lowered = {{}, source.library, source.producer, source.environment};
  bool functions_changed = false;
  for (const auto& [name, function] : source.library) {
    if (!HasTf1Op(function->nodes)) continue;
    CheckInterrupt();
    if (std::optional<SourceFunction> plain = LowerFunction(*function, registry, lowered.library)) {
      lowered.library[name] = std::make_shared<const SourceFunction>(*std::move(plain));
      functions_changed = true;
    }
  }
  std::optional<Nodes> nodes;
  if (HasTf1Op(source.nodes)) {
    ASSIGN_OR_RETURN(nodes, LowerNodes(source, OutsideCalls(source, endpoints, registry), registry,
                                       lowered.library));
  }
  if (!nodes && !functions_changed) return std::nullopt;
  lowered.nodes = std::move(nodes).value_or(source.nodes);
  return lowered;
}

std::vector<std::string_view> LoweredOps(const Registry& registry) {
  std::vector<std::string_view> ops(std::begin(tf1::kControlFlowOps),
                                    std::end(tf1::kControlFlowOps));
  for (const auto& [op, successor] : tf1::ReferenceOps()) {
    if (tf1::IsControlFlowOp(successor) || registry.Find(successor) != nullptr) ops.push_back(op);
  }
  std::ranges::sort(ops);
  return ops;
}

}  // namespace tracefn::internal
