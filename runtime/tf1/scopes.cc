#include "tracefn/runtime/tf1/scopes.h"

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/tf1/scope_tree.h"

namespace tracefn::internal::tf1 {
namespace {

// A node that reads the inputs of all of a frame's Enters, and that they wait for. So the frame's
// place is known before any node within it is met.
constexpr std::string_view kGateOp = "_Frame";

absl::Status CheckInputCount(const WorkNode& node, size_t count) {
  if (node.inputs.size() == count) return absl::OkStatus();
  return InvalidArgument("{} takes {} inputs, but has {}", node.source.op, count,
                         node.inputs.size());
}

// Visits the nodes in order. A node's inputs have been replaced by plain ops when it is met.
class Finder {
 public:
  Finder(WorkGraph& graph, const Registry& registry, Cuts cuts)
      : graph_(graph), tree_(graph, registry, cuts), loops_(tree_.structure().loops) {}

  absl::StatusOr<Structure> Run() && {
    for (int id = 0, count = graph_.size(); id < count; ++id) {
      for (const Edge input : graph_[id].inputs) {
        if (graph_[input.node].Is("Merge") && input.output == 1) indexed_merges_.insert(input.node);
      }
      if (graph_[id].Is("Enter")) RETURN_IF_ERROR(graph_[id].Annotate(AddToGate(id)));
    }
    ASSIGN_OR_RETURN(const std::vector<int> order, graph_.Order());
    for (const int id : order) RETURN_IF_ERROR(graph_[id].Annotate(Visit(id)));
    for (const Loop& loop : loops_) RETURN_IF_ERROR(CloseLoop(loop));
    return std::move(tree_.structure());
  }

 private:
  // Of a Switch.
  struct Fork {
    int conditional = -1;
    std::array<int, 2> outputs = {-1, -1};  // the nodes that stand for them, made on demand
  };

  absl::Status Visit(int id) {
    WorkNode& node = graph_[id];
    for (Edge& input : node.inputs) {
      ASSIGN_OR_RETURN(input, Resolve(input));
    }
    if (node.Is("Merge")) return VisitMerge(id);
    if (node.Is(kFetchOp) || node.Is(kTargetOp)) return VisitEndpoint(node);
    RETURN_IF_ERROR(RefuseLoopEdges(node));
    if (node.Is("Enter")) return VisitEnter(id);
    ASSIGN_OR_RETURN(const int scope, tree_.ScopeOfInputs(node));
    if (node.Is(kGateOp)) return VisitGate(id, scope);
    if (node.Is("Switch")) return VisitSwitch(id, scope);
    if (node.Is("Exit")) return VisitExit(id, scope);
    if (node.Is("LoopCond")) RETURN_IF_ERROR(NoteCondition(id, scope));
    if (node.Is("Identity") && node.inputs.size() == 1) origins_[id] = OriginOf(node.inputs[0]);
    if (!node.Is("Identity") && exit_scopes_.contains(scope)) {
      return InvalidArgument("it lies between a loop's Switch and its Exit");
    }
    return tree_.Settle(id, scope);
  }

  // The tensor of which `edge` is a copy.
  Edge OriginOf(Edge edge) const {
    const auto origin = origins_.find(edge.node);
    return origin != origins_.end() ? origin->second : edge;
  }

  absl::StatusOr<Edge> Resolve(Edge edge) {
    if (const auto index = merge_indices_.find(edge); index != merge_indices_.end()) {
      return index->second;
    }
    const auto fork = forks_.find(edge.node);
    if (fork == forks_.end()) return edge;
    const SourceNode& source = graph_[edge.node].source;
    if (edge.output > 1) {
      return InvalidArgument("node '{}' has no output {}: it has 2", source.name, edge.output);
    }
    int& output = fork->second.outputs[edge.output];
    if (output < 0) {
      const Conditional& conditional = tree_.structure().conditionals[fork->second.conditional];
      output = graph_.Add(source.name + (edge.output == 1 ? "/true" : "/false"), "Identity",
                          {{edge.node}}, source.attrs);
      origins_[output] = OriginOf({edge.node});
      RETURN_IF_ERROR(tree_.Settle(output, conditional.branches[edge.output],
                                   tree_.StageAfter(conditional.predicate.node)));
    }
    return Edge{output};
  }

  absl::Status VisitEndpoint(WorkNode& node) {
    RETURN_IF_ERROR(RefuseLoopEdges(node));
    int producer = -1;
    for (Edge& input : node.inputs) {
      const std::string error = fmt::format(
          "{} does not have a value: it is dead, since its branch is not taken", node.source.name);
      ASSIGN_OR_RETURN(input, tree_.Lift(input, error));
      producer = input.node;
    }
    for (int& input : node.after) {
      ASSIGN_OR_RETURN(input, tree_.LiftControl(input));
      producer = input;
    }
    if (producer < 0 || graph_[producer].scope == 0) return absl::OkStatus();
    return InvalidArgument("it lies inside a while loop, so it cannot be fetched or run alone");
  }

  // Conditionals

  absl::Status VisitSwitch(int id, int scope) {
    WorkNode& node = graph_[id];
    RETURN_IF_ERROR(CheckInputCount(node, 2));
    const Edge predicate = node.inputs[1];
    ASSIGN_OR_RETURN(const int conditional, FindConditional(scope, predicate));
    forks_[id] = {conditional};
    origins_[id] = OriginOf(node.inputs[0]);
    node.Become("Identity");
    node.inputs.pop_back();
    // The If reads only one copy of the predicate, and this one may have control inputs.
    const Conditional& found = tree_.structure().conditionals[conditional];
    if (!found.steers_loop && predicate != found.predicate && !graph_[predicate.node].Is(kFeedOp)) {
      node.after.push_back(predicate.node);
    }
    return tree_.Settle(id, scope);
  }

  // Equal for predicates that are surely equal.
  Edge KeyOf(Edge predicate) const {
    const Edge origin = OriginOf(predicate);
    const WorkNode& producer = graph_[origin.node];
    const Array* value =
        producer.Is("Const") ? producer.source.attrs.Find<Array>("value") : nullptr;
    if (value == nullptr || value->dtype() != DType::kBool || value->size() != 1) return origin;
    return {-1, value->elements<bool>()[0] ? 1 : 0};
  }

  absl::StatusOr<int> FindConditional(int scope, Edge predicate) {
    std::vector<Conditional>& conditionals = tree_.structure().conditionals;
    const Edge key = KeyOf(predicate);
    const auto [entry, is_new] =
        conditional_ids_.try_emplace({scope, key}, static_cast<int>(conditionals.size()));
    if (!is_new) return entry->second;
    Conditional conditional = {};
    ASSIGN_OR_RETURN(conditional.predicate, tree_.LiftIfCut(predicate));
    for (int& branch : conditional.branches) {
      ASSIGN_OR_RETURN(branch, tree_.AddScope(Scope::Kind::kBranch, scope, entry->second));
    }
    if (Loop* loop = LoopOf(scope); loop && loop->condition >= 0 && key.node == loop->condition) {
      conditional.steers_loop = true;
      exit_scopes_.insert(conditional.branches[0]);
      loop->body = conditional.branches[1];
    }
    conditionals.push_back(std::move(conditional));
    return entry->second;
  }

  absl::Status VisitMerge(int id) {
    WorkNode& node = graph_[id];
    if (std::ranges::any_of(node.inputs, [&](Edge input) { return IsLoopEdge(input.node); })) {
      return VisitLoopMerge(id);
    }
    if (node.inputs.empty()) return InvalidArgument("Merge takes at least 1 input, but has 0");
    if (indexed_merges_.contains(id)) {
      std::vector<Edge> indices;
      indices.reserve(node.inputs.size());
      for (const Edge input : node.inputs) {
        // It waits for the input, which runs even if only the index is read.
        const int index = graph_.AddConstant(node.source.name + "/index",
                                             MakeScalar(static_cast<int32_t>(indices.size())));
        if (!graph_[input.node].Is(kFeedOp)) graph_[index].after = {input.node};
        indices.push_back({tree_.Put(index, graph_[input.node].scope, tree_.stage(input.node))});
      }
      const int merge = graph_.Add(node.source.name + "/value_index", "Merge", std::move(indices),
                                   {{"T", DType::kInt32}});
      graph_[merge].after = node.after;
      merge_indices_[{id, 1}] = {merge};
      RETURN_IF_ERROR(PlaceMerge(merge));
    }
    return PlaceMerge(id);
  }

  // A Merge waits for its control inputs, but runs even if they are dead.
  absl::Status PlaceMerge(int id) {
    WorkNode& node = graph_[id];
    if (node.after.empty()) return JoinInputs(id);
    const int merge =
        graph_.Add(node.source.name + "/part", "Merge", node.inputs, node.source.attrs);
    RETURN_IF_ERROR(JoinInputs(merge));
    for (int& input : node.after) {
      ASSIGN_OR_RETURN(input, tree_.LiftControl(input));
    }
    node.inputs = {{merge}};
    ASSIGN_OR_RETURN(const int scope, tree_.ScopeOfInputs(node));
    node.Become("Identity");
    return tree_.Settle(id, scope);
  }

  // Joins the inputs in pairs, the deepest first, until the node itself joins the last pair.
  absl::Status JoinInputs(int id) {
    WorkNode& node = graph_[id];
    std::map<int, Edge> by_scope;  // the last has none of the others within it
    const auto ambiguous = [&](Edge input) {
      return InvalidArgument(
          "a Merge must join the two branches of conditionals, so that exactly one input is live, "
          "but its input '{}' has no counterpart",
          graph_[input.node].source.name);
    };
    for (const Edge input : node.inputs) {
      if (!by_scope.emplace(graph_[input.node].scope, input).second) return ambiguous(input);
    }
    if (by_scope.size() == 1) {
      node.Become("Identity");
      return tree_.Settle(id, by_scope.begin()->first);
    }
    while (true) {
      const auto [scope, last] = *by_scope.rbegin();
      by_scope.erase(scope);
      const Conditional* conditional = tree_.ConditionalOf(scope);
      if (conditional == nullptr || by_scope.empty()) return ambiguous(last);
      const auto other = by_scope.extract(conditional->branches[scope == conditional->branches[0]]);
      if (other.empty()) return ambiguous(last);
      if (by_scope.empty()) return tree_.Join(id, last, other.mapped());
      const int merge = graph_.Add(node.source.name + "/part", "Merge", {}, node.source.attrs);
      RETURN_IF_ERROR(tree_.Join(merge, last, other.mapped()));
      if (!by_scope.emplace(graph_[merge].scope, Edge{merge}).second) return ambiguous(last);
    }
  }

  // Loops

  Loop* LoopOf(int scope) {
    return tree_[scope].kind == Scope::Kind::kFrame ? &loops_[tree_[scope].owner] : nullptr;
  }

  // Whether the node gives a loop variable its first or its next value.
  bool IsLoopEdge(int id) const { return graph_[id].Is("NextIteration") || entries_.contains(id); }

  absl::Status RefuseLoopEdges(const WorkNode& node) const {
    for (const Edge input : node.inputs) {
      if (!IsLoopEdge(input.node)) continue;
      return InvalidArgument("its input '{}' belongs to a loop variable, and must go to a Merge",
                             graph_[input.node].source.name);
    }
    return absl::OkStatus();
  }

  absl::Status AddToGate(int id) {
    WorkNode& enter = graph_[id];
    RETURN_IF_ERROR(CheckInputCount(enter, 1));
    const auto* frame = enter.source.attrs.Find<std::string>("frame_name");
    if (frame == nullptr) return InvalidArgument("Enter lacks its attribute 'frame_name'");
    const auto [entry, is_new] = gates_.try_emplace(*frame, graph_.size());
    if (is_new) graph_.Add(enter.source.name + "/frame", kGateOp, {}, {{"frame_name", *frame}});
    WorkNode& gate = graph_[entry->second];
    gate.inputs.push_back(enter.inputs[0]);
    gate.after.insert(gate.after.end(), enter.after.begin(), enter.after.end());
    enter.after.push_back(entry->second);
    return absl::OkStatus();
  }

  absl::Status VisitGate(int id, int scope) {
    WorkNode& gate = graph_[id];
    ASSIGN_OR_RETURN(const int frame,
                     tree_.AddScope(Scope::Kind::kFrame, scope, static_cast<int>(loops_.size())));
    loops_.push_back({*gate.source.attrs.Find<std::string>("frame_name"), frame});
    loop_stages_.push_back(tree_.StageOfInputs(gate));
    gate.Become("NoOp");
    gate.inputs.clear();
    gate.after.clear();
    gate.scope = frame;
    return absl::OkStatus();
  }

  absl::Status VisitEnter(int id) {
    WorkNode& node = graph_[id];
    const int frame = graph_[node.after.back()].scope;
    const int stage = loop_stages_[tree_[frame].owner];
    node.after.pop_back();
    node.Become("Identity");
    const bool* is_constant = node.source.attrs.Find<bool>("is_constant");
    if (is_constant != nullptr && *is_constant) {
      origins_[id] = OriginOf(node.inputs[0]);
      return tree_.Settle(id, frame, stage);
    }
    entries_[id] = frame;
    return tree_.Settle(id, tree_[frame].parent, stage);
  }

  absl::Status VisitLoopMerge(int id) {
    WorkNode& node = graph_[id];
    RETURN_IF_ERROR(CheckInputCount(node, 2));
    if (entries_.contains(node.inputs[1].node)) std::swap(node.inputs[0], node.inputs[1]);
    const Edge enter = node.inputs[0];
    const int next = node.inputs[1].node;
    if (!entries_.contains(enter.node) || !graph_[next].Is("NextIteration")) {
      return InvalidArgument("a loop's Merge must join an Enter and a NextIteration");
    }
    if (indexed_merges_.contains(id)) {
      return Unimplemented("the value_index of a loop's Merge is not supported");
    }
    const int frame = entries_.at(enter.node);
    // Two Merges may share an Enter, and each needs an argument of its own.
    const int first = tree_.Put(graph_.Add(node.source.name + "/first", "Identity", {enter}),
                                tree_[frame].parent, tree_.stage(enter.node));
    std::vector<Loop::Variable>& variables = LoopOf(frame)->variables;
    variable_ids_[id] = static_cast<int>(variables.size());
    variables.push_back({first, id, next});
    node.inputs = {{first}};
    ASSIGN_OR_RETURN(const int scope, tree_.ScopeOfInputs(node));
    if (!tree_.Encloses(scope, frame))
      return InvalidArgument("it waits for a node of its own loop");
    node.Become("Identity");
    tree_.Put(id, frame, tree_.StageOfInputs(node));
    return absl::OkStatus();
  }

  absl::Status NoteCondition(int id, int scope) {
    Loop* loop = LoopOf(scope);
    if (loop == nullptr) return InvalidArgument("a LoopCond must run in every turn of a loop");
    if (loop->condition >= 0) return InvalidArgument("frame '{}' has two LoopConds", loop->name);
    loop->condition = id;
    return absl::OkStatus();
  }

  absl::Status VisitExit(int id, int scope) {
    WorkNode& node = graph_[id];
    RETURN_IF_ERROR(CheckInputCount(node, 1));
    const int frame = tree_[scope].parent;
    const auto variable = variable_ids_.find(OriginOf(node.inputs[0]).node);
    if (!exit_scopes_.contains(scope) || variable == variable_ids_.end() ||
        graph_[variable->first].scope != frame) {
      return InvalidArgument(
          "an Exit must read a loop variable, from the false side of a Switch on the LoopCond");
    }
    LoopOf(frame)->variables[variable->second].exits.push_back(id);
    node.inputs.clear();
    node.after.clear();
    tree_.Put(id, tree_[frame].parent, loop_stages_[tree_[frame].owner]);
    return absl::OkStatus();
  }

  absl::Status CloseLoop(const Loop& loop) {
    if (loop.body < 0) return InvalidArgument("frame '{}' has no Switch on a LoopCond", loop.name);
    graph_[loop.condition].Become("Identity");
    for (const Loop::Variable& variable : loop.variables) {
      WorkNode& next = graph_[variable.next];
      if (next.scope != loop.body) {
        return next.Annotate(InvalidArgument(
            "a NextIteration must run whenever the condition of frame '{}' holds, and only then",
            loop.name));
      }
      next.Become("Identity");
    }
    return absl::OkStatus();
  }

  WorkGraph& graph_;
  ScopeTree tree_;
  std::vector<Loop>& loops_;

  HashMap<int, Edge> origins_;
  HashMap<int, Fork> forks_;
  HashMap<std::pair<int, Edge>, int> conditional_ids_;  // by scope and predicate
  HashSet<int> indexed_merges_;                         // whose value_index is read
  HashMap<Edge, Edge> merge_indices_;

  HashMap<std::string, int> gates_;  // by frame name
  std::vector<int> loop_stages_;
  HashMap<int, int> entries_;       // from a variable's Enter to its frame
  HashMap<int, int> variable_ids_;  // from a variable's Merge to its place in the loop
  HashSet<int> exit_scopes_;
};

}  // namespace

bool IsControlFlowOp(std::string_view op) {
  return std::ranges::find(kControlFlowOps, op) != std::end(kControlFlowOps);
}

absl::StatusOr<Structure> FindStructure(WorkGraph& graph, const Registry& registry, Cuts cuts) {
  return Finder(graph, registry, cuts).Run();
}

}  // namespace tracefn::internal::tf1
