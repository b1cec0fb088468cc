#include "tracefn/runtime/graph/prune_bodies.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "tracefn/runtime/op/control.h"

namespace tracefn::internal {
namespace {

template <typename T>
std::vector<T> Select(std::span<const T> items, const std::vector<bool>& keep) {
  std::vector<T> kept;
  for (size_t i = 0; i < items.size(); ++i) {
    if (keep[i]) kept.push_back(items[i]);
  }
  return kept;
}

// A variable is needed also if the condition, an effect or another needed variable reads it.
void AddVariablesReadInside(const Node& loop, std::vector<bool>& needed) {
  const Graph& step = loop.bodies()[kLoopStep];
  absl::flat_hash_map<const Node*, size_t> variables;
  std::vector<const Node*> pending;
  for (size_t i = 0; i < needed.size(); ++i) {
    variables[step.inputs()[i]] = i;
    if (needed[i] || loop.bodies()[kLoopCondition].inputs()[i]->has_uses()) {
      pending.push_back(step.inputs()[i]);
    }
  }
  for (const Node& node : step.nodes()) {
    if (node.must_run()) pending.push_back(&node);
  }
  absl::flat_hash_set<const Node*> seen;
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    for (Value input : node->inputs()) pending.push_back(input.node);
    if (const auto variable = variables.find(node); variable != variables.end()) {
      needed[variable->second] = true;
      pending.push_back(step.results()[variable->second].node);
    }
  }
}

void Prune(Graph& graph, Node& node) {
  const bool is_loop = node.Is(kLoop);
  std::vector<bool> outputs(node.num_outputs());
  for (int i = 0; i < node.num_outputs(); ++i) outputs[i] = !node.output(i).uses().empty();
  if (is_loop) {
    PruneBodies(node.bodies()[kLoopCondition]);
    AddVariablesReadInside(node, outputs);
  }
  for (Graph& body : node.bodies().subspan(is_loop ? kLoopStep : 0)) {
    body.SetResults(Select(body.results(), outputs));
    PruneBodies(body);
  }

  std::vector<bool> arguments = is_loop ? outputs : std::vector<bool>();
  arguments.resize(node.bodies()[0].inputs().size());
  for (const Graph& body : node.bodies()) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (body.inputs()[i]->has_uses()) arguments[i] = true;
    }
  }
  if (std::ranges::count(outputs, false) + std::ranges::count(arguments, false) == 0) return;

  NodeSpec spec = {&node.op(), node.attrs(), {}, {node.origins().begin(), node.origins().end()}};
  for (Graph& body : node.bodies()) {
    body.KeepInputs(arguments);
    spec.bodies.push_back(std::move(body));
  }
  if (!is_loop) arguments.insert(arguments.begin(), true);
  spec.inputs = Select(node.inputs(), arguments);
  spec.attrs.Set("Tout", Select<DType>(*node.attrs().Find<std::vector<DType>>("Tout"), outputs));
  Node& pruned = *graph.Add(std::move(spec), &node).value();
  if (node.must_run()) graph.SetMustRun(pruned, true);
  graph.SetMustRun(node, true);
  int next = 0;
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (outputs[i]) graph.ReplaceUses(node.output(i), pruned.output(next++));
  }
  graph.SetMustRun(node, false);
}

}  // namespace

void PruneBodies(Graph& graph) {
  graph.Compact();
  std::vector<Node*> owners;
  for (Node& node : graph.nodes()) {
    if (!node.bodies().empty()) owners.push_back(&node);
  }
  if (owners.empty()) return;
  // Readers first: what they no longer read, their producers need no longer give.
  std::ranges::reverse(owners);
  for (Node* node : owners) {
    if (!node->is_removed()) Prune(graph, *node);
  }
  graph.Compact();
}

}  // namespace tracefn::internal
