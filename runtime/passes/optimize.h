// The rewrites that happen once per function, whatever the shapes of a later call.
#pragma once

#include <string>
#include <vector>

#include "tracefn/runtime/graph/graph.h"

namespace tracefn::internal {

struct OptimizeOptions {
  // Results equal those of eager calls bit for bit.
  bool exact = false;
  // Rules to leave out. Besides the ops' own there are "forward-identity", "fold" and "merge".
  std::vector<std::string> disabled_rules = {};
  // If set, it gets the name of each rule that applies, once, in the order of their first use.
  std::vector<std::string>* applied_rules = nullptr;
};

// Never fails: a node that cannot be inferred or folded stays, and raises when it is reached.
void Optimize(Graph& graph, const OptimizeOptions& options);

}  // namespace tracefn::internal
