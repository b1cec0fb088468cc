#pragma once

#include "tracefn/runtime/graph/graph.h"

namespace tracefn::internal {

// Removes, at every depth, the outputs of conditionals and the variables of loops that nothing
// needs, and then the inputs that no body reads. Leaves the graph compact.
void PruneBodies(Graph& graph);

}  // namespace tracefn::internal
