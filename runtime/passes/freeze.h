// Lets the weights of a model be folded and packed although they are variables.
#pragma once

#include <memory>

#include "tracefn/runtime/graph/graph.h"
#include "tracefn/runtime/state/variable.h"

namespace tracefn::internal {

bool HasVariables(const Graph& graph);

// Gives each variable that the graph does not write a frozen handle, whose reads the ops' rules
// turn into constants. The flag is raised once any of them has changed.
std::shared_ptr<const StaleFlag> FreezeVariables(Graph& graph);

}  // namespace tracefn::internal
