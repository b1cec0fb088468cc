// A rewrite. An op lists those that start from it in OpDef::rules.
#pragma once

#include <string_view>

#include "tracefn/runtime/graph/graph.h"

namespace tracefn::internal {

// Each phase is one walk over the graph, in this order.
enum class Phase {
  kSimplify,      // first node to last, together with inference, folding and merging
  kHoist,         // first to last: work moves out of loops. If any does, kSimplify comes again
  kFuseAnchored,  // first to last: a product takes in the ops around it
  kFuseChains,    // last to first: an elementwise op takes in those that feed it
};

// A rule keeps NaN, infinity, integer results, errors and effects, for every shape that the graph
// allows. It does not take in a node that is doomed or must run.
struct Rule {
  std::string_view name;  // such as "merge-reshapes"; OptimizeOptions can switch it off
  Phase phase = Phase::kSimplify;
  // False if it may change a bit of a result. An exact function does without those.
  bool exact = true;
  // Returns whether it changed the graph. If so and `node` remains, its rules are tried again.
  bool (*apply)(Graph& graph, Node& node) = nullptr;
};

}  // namespace tracefn::internal
