#include "tracefn/runtime/graph/prune_bodies.h"

#include <algorithm>

#include "tracefn/runtime/core/hash_table.h"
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

// Finds the variables that a loop needs: besides those that are read after it, those that its
// condition, an effect or a needed variable reads. It follows each value through inner bodies,
// since one that only passes through them is not needed for that.
class NeededVariables {
 public:
  static void Add(const Node& loop, std::vector<bool>& needed) {
    NeededVariables search(loop);
    search.Need(loop.output(kNoOutput));
    for (int i = 0; i < loop.num_outputs(); ++i) {
      if (needed[i]) search.Need(loop.output(i));
    }
    while (!search.pending_.empty()) {
      const Value value = search.pending_.back();
      search.pending_.pop_back();
      if (search.running_.insert(value.node).second) search.FollowNode(*value.node);
      if (value.index != kNoOutput) search.FollowOutput(value);
    }
    for (int i = 0; i < loop.num_outputs(); ++i) needed[i] = search.seen_.contains(loop.output(i));
  }

 private:
  static constexpr int kNoOutput = -1;  // stands for running the node

  explicit NeededVariables(const Node& loop) : loop_(loop) {}

  void Need(Value value) {
    if (seen_.insert(value).second) pending_.push_back(value);
  }

  void NeedInput(Use use) {
    if (use.node != &loop_) Need(use.node->input(use.input));
  }

  void FollowNode(Node& node) {
    if (const auto argument = arguments_.find(&node); argument != arguments_.end()) {
      const Use use = argument->second;
      const bool is_carried = use.node->Is(kLoop) && use.input < use.node->num_outputs();
      is_carried ? Need(use.node->output(use.input)) : NeedInput(use);
    } else if (node.bodies().empty()) {
      for (Value input : node.inputs()) Need(input);
    } else {
      Need(node.Is(kLoop) ? node.bodies()[kLoopCondition].results()[0] : node.input(0));
      for (const Graph& body : node.bodies()) Enter(node, body);
    }
  }

  void Enter(Node& owner, const Graph& body) {
    int input = owner.Is(kLoop) ? 0 : 1;
    for (const Node* argument : body.inputs()) arguments_[argument] = {&owner, input++};
    for (const Node& node : body.nodes()) {
      if (node.must_run()) Need(node.output(kNoOutput));
    }
  }

  void FollowOutput(Value value) {
    Node& node = *value.node;
    if (node.Is(kLoop)) NeedInput({&node, value.index});
    for (const Graph& body : node.bodies().subspan(node.Is(kLoop) ? kLoopStep : 0)) {
      Need(body.results()[value.index]);
    }
  }

  const Node& loop_;
  HashMap<const Node*, Use> arguments_;  // the owner's input for each input of a body
  HashSet<const Node*> running_;
  HashSet<Value> seen_;
  std::vector<Value> pending_;
};

void Prune(Graph& graph, Node& node) {
  const bool is_loop = node.Is(kLoop);
  std::vector<bool> outputs(node.num_outputs());
  for (int i = 0; i < node.num_outputs(); ++i) outputs[i] = !node.output(i).uses().empty();
  if (is_loop) {
    PruneBodies(node.bodies()[kLoopCondition]);
    NeededVariables::Add(node, outputs);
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
