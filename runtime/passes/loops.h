// What rules need to move work out of a loop.
#pragma once

#include "tracefn/runtime/graph/graph.h"

namespace tracefn::internal {

// Gives the loop one more input, which never changes, and returns it as the loop's step sees it.
// `outer` must come ahead of the loop.
Value Capture(Graph& graph, Node& loop, Value outer);

// What `inner`, a value of the loop's step, is outside the loop, if it is a constant or an input
// that never changes. A constant is added to `graph`.
std::optional<Value> InvariantOutside(Graph& graph, const Node& loop, Value inner);

}  // namespace tracefn::internal
