// A graph as tables of 80 columns.
#pragma once

#include <string>

#include "tracefn/tracer/inspect/diagram.h"

namespace tracefn::internal {

// One screen: inputs, outputs, size and ops. Any graph has a summary: it says which ops are
// unsupported, and why an output cannot be computed.
std::string Summary(const Subject& subject);

// The same for the diagram of a plan, and then every step with the nodes that it computes.
std::string PlanSummary(const Subject& subject, const Diagram& plan);

// A line for each tensor of the graph: the name by which it is fed and fetched, its op, dtype and
// shape.
std::string TensorList(const Graph& graph);

}  // namespace tracefn::internal
