// The dtypes and shapes of a source graph's diagram.
#pragma once

#include <span>
#include <vector>

#include "tracefn/tracer/inspect/diagram.h"

namespace tracefn::internal {

// Every node once, after its inputs unless they form a cycle.
std::vector<int> ProducersFirst(const Diagram& diagram);

// Takes what Import finds. For the nodes that it prunes, or if it fails, infers what can be
// inferred node by node, and else takes what a node declares. `sources` is by node, and may have
// nulls.
void AddTypes(const Subject& subject, std::span<const SourceNode* const> sources,
              std::span<const int> order, Diagram& diagram);

}  // namespace tracefn::internal
