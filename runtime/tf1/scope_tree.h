// The scopes of a graph while they are being found, and the ways in which a tensor leaves one.
#pragma once

#include "tracefn/runtime/tf1/scopes.h"

namespace tracefn::internal::tf1 {

// It also keeps each node's stage: the most Merges on any path to it, if branches are cut, and
// else 0. No edge within a branch joins two stages, so an If never waits for its own results.
class ScopeTree {
 public:
  // Far above real graphs. It bounds the walks from a scope to the top.
  static constexpr int kMaxDepth = 1000;

  ScopeTree(WorkGraph& graph, const Registry& registry, Cuts cuts)
      : graph_(graph), registry_(registry), cuts_(cuts) {}

  Structure& structure() { return structure_; }
  const Scope& operator[](int scope) const { return structure_.scopes[scope]; }
  absl::StatusOr<int> AddScope(Scope::Kind kind, int parent, int owner);

  bool Encloses(int outer, int inner) const;
  // The conditional that `scope` is a branch of. Null for a loop's body and for other scopes.
  Conditional* ConditionalOf(int scope);
  // The deepest scope of the node's inputs. An error unless it lies within all the others.
  absl::StatusOr<int> ScopeOfInputs(const WorkNode& node) const;

  int stage(int id) const { return id < std::ssize(stages_) ? stages_[id] : 0; }
  // The first stage that can read the node, and the first that can read all of the node's inputs.
  int StageAfter(int id) const;
  int StageOfInputs(const WorkNode& node) const;

  // Places a node whose inputs are in order. Returns `id`.
  int Put(int id, int scope, int stage);
  // Places a node at `stage` or as much later as its inputs ask, and routes those to it.
  absl::Status Settle(int id, int scope, int stage = 0);
  // Makes the node `id` the Merge of two tensors from the two branches of a conditional.
  absl::Status Join(int id, Edge a, Edge b);

  // The tensor as it is seen from outside all conditionals around it, up to the nearest loop. Where
  // its branch is not taken it is a stand-in, or if `error` is not empty, the run fails with that.
  absl::StatusOr<Edge> Lift(Edge edge, const std::string& error = "");
  // Likewise a node that finishes once `id` has run or been skipped.
  absl::StatusOr<int> LiftControl(int id);
  // Lifts if branches are cut, for readers of any stage.
  absl::StatusOr<Edge> LiftIfCut(Edge edge) { return cuts_ == Cuts::kNone ? edge : Lift(edge); }

 private:
  void MakeMerge(int id, Edge a, Edge b, int stage);
  int AddStandIn(const std::string& name, DType dtype, const std::string& error, int scope,
                 int stage);

  WorkGraph& graph_;
  const Registry& registry_;
  const Cuts cuts_;
  Structure structure_ = {.scopes = {Scope()}, .conditionals = {}, .loops = {}};
  std::vector<int> stages_;
  HashMap<Edge, Edge> lifted_;
};

}  // namespace tracefn::internal::tf1
