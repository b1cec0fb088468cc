#include "tracefn/runtime/tf1/scope_tree.h"

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/graph/declared.h"
#include "tracefn/runtime/graph/names.h"

namespace tracefn::internal::tf1 {
namespace {

std::vector<int> Predecessors(const WorkNode& node) {
  std::vector<int> ids = node.after;
  for (const Edge input : node.inputs) ids.push_back(input.node);
  return ids;
}

absl::StatusOr<DType> DeclaredType(const SourceNode& node, int output, const Registry& registry) {
  // This is right for the control flow ops. Any other op without a definition never runs.
  const DType* stated = node.attrs.Find<DType>("T");
  if (stated != nullptr && DefinitionOf(node, registry) == nullptr) return *stated;
  ASSIGN_OR_RETURN(const Feed declared, DeclaredFeed(node, output, node.name, registry));
  if (declared.dtype != DType::kInvalid) return declared.dtype;
  return InvalidArgument("'{}' ({}) is needed outside its branch, but its dtype is not declared",
                         node.name, node.op);
}

}  // namespace

absl::StatusOr<int> ScopeTree::AddScope(Scope::Kind kind, int parent, int owner) {
  const int depth = (*this)[parent].depth + 1;
  if (depth > kMaxDepth) {
    return ResourceExhausted("conditionals and loops nest deeper than the limit of {}", kMaxDepth);
  }
  structure_.scopes.push_back({kind, parent, owner, depth});
  return static_cast<int>(structure_.scopes.size()) - 1;
}

bool ScopeTree::Encloses(int outer, int inner) const {
  while ((*this)[inner].depth > (*this)[outer].depth) inner = (*this)[inner].parent;
  return inner == outer;
}

Conditional* ScopeTree::ConditionalOf(int scope) {
  if ((*this)[scope].kind != Scope::Kind::kBranch) return nullptr;
  Conditional& conditional = structure_.conditionals[(*this)[scope].owner];
  return conditional.steers_loop ? nullptr : &conditional;
}

absl::StatusOr<int> ScopeTree::ScopeOfInputs(const WorkNode& node) const {
  const WorkNode* deepest = nullptr;
  for (const int id : Predecessors(node)) {
    const WorkNode& input = graph_[id];
    if (deepest == nullptr || Encloses(deepest->scope, input.scope)) {
      deepest = &input;
    } else if (!Encloses(input.scope, deepest->scope)) {
      return InvalidArgument("its inputs '{}' and '{}' lie in different branches or frames",
                             deepest->source.name, input.source.name);
    }
  }
  return deepest != nullptr ? deepest->scope : 0;
}

int ScopeTree::StageAfter(int id) const {
  return stage(id) + (cuts_ == Cuts::kAtMerges && graph_[id].Is("Merge") ? 1 : 0);
}

int ScopeTree::StageOfInputs(const WorkNode& node) const {
  int first = 0;
  if (cuts_ == Cuts::kNone) return first;
  for (const int id : Predecessors(node)) first = std::max(first, StageAfter(id));
  return first;
}

int ScopeTree::Put(int id, int scope, int stage) {
  graph_[id].scope = scope;
  stages_.resize(graph_.size());
  stages_[id] = stage;
  return id;
}

absl::Status ScopeTree::Settle(int id, int scope, int stage) {
  WorkNode& node = graph_[id];
  Put(id, scope, std::max(stage, StageOfInputs(node)));
  for (Edge& input : node.inputs) {
    if (stages_[input.node] == stages_[id]) continue;
    ASSIGN_OR_RETURN(input, Lift(input));
  }
  for (int& input : node.after) {
    if (stages_[input] == stages_[id]) continue;
    ASSIGN_OR_RETURN(input, LiftControl(input));
  }
  return absl::OkStatus();
}

void ScopeTree::MakeMerge(int id, Edge a, Edge b, int stage) {
  const int branch = graph_[a.node].scope;
  Conditional& conditional = *ConditionalOf(branch);
  if (branch == conditional.branches[1]) std::swap(a, b);
  graph_[id].inputs = {a, b};
  conditional.merges.push_back(Put(id, (*this)[branch].parent, stage));
}

absl::Status ScopeTree::Join(int id, Edge a, Edge b) {
  const int last = std::max(StageAfter(a.node), StageAfter(b.node));
  for (Edge* side : {&a, &b}) {
    if (stage(side->node) == last) continue;
    const WorkNode& early = graph_[side->node];
    *side = {graph_.Add(early.source.name + "/later", "Identity", {*side})};
    RETURN_IF_ERROR(Settle(side->node, early.scope, last));
  }
  MakeMerge(id, a, b, last);
  return absl::OkStatus();
}

int ScopeTree::AddStandIn(const std::string& name, DType dtype, const std::string& error, int scope,
                          int stage) {
  const int stand_in = Put(graph_.Add(name + "/skipped", "FakeParam", {},
                                      {{"dtype", dtype}, {"shape", Shape::UnknownRank()}}),
                           scope, stage);
  if (error.empty()) return stand_in;
  const int no = Put(graph_.AddConstant(name + "/is_live", MakeScalar(false)), scope, stage);
  const int text = Put(graph_.AddConstant(name + "/error", MakeScalar(error)), scope, stage);
  const int failure = Put(graph_.Add(name + "/Assert", "Assert", {{no}, {text}}), scope, stage);
  graph_[stand_in].after = {failure};
  return stand_in;
}

absl::StatusOr<Edge> ScopeTree::Lift(Edge edge, const std::string& error) {
  if (ConditionalOf(graph_[edge.node].scope) == nullptr) return edge;
  if (const auto done = lifted_.find(edge); done != lifted_.end() && error.empty()) {
    return done->second;
  }
  const SourceNode& producer = graph_[edge.node].source;
  ASSIGN_OR_RETURN(const DType dtype, DeclaredType(producer, edge.output, registry_));
  Edge outer = edge;
  while (const Conditional* conditional = ConditionalOf(graph_[outer.node].scope)) {
    const int other = conditional->branches[graph_[outer.node].scope == conditional->branches[0]];
    const int stand_in = AddStandIn(producer.name, dtype, error, other, stage(edge.node));
    const int merge = graph_.Add(producer.name + "/Merge", "Merge", {}, {{"T", dtype}});
    MakeMerge(merge, outer, {stand_in}, stage(edge.node));
    outer = {merge};
  }
  if (error.empty()) lifted_[edge] = outer;
  return outer;
}

absl::StatusOr<int> ScopeTree::LiftControl(int id) {
  const WorkNode& node = graph_[id];
  if (ConditionalOf(node.scope) == nullptr) return id;
  const int token = graph_.AddConstant(node.source.name + "/done", MakeScalar(true));
  graph_[Put(token, node.scope, stage(id))].after = {id};
  ASSIGN_OR_RETURN(const Edge lifted, Lift({token}));
  return lifted.node;
}

}  // namespace tracefn::internal::tf1
