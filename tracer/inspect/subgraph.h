#pragma once

#include <span>
#include <string>

#include "tracefn/runtime/graph/source.h"
#include "tracefn/runtime/op/registry.h"

namespace tracefn::internal {

// The nodes and functions that `outputs` need, unchanged and in their order. Unlike Import it
// checks nothing but the outputs' names, so it serves for a graph that cannot run.
absl::StatusOr<SourceGraph> Subgraph(SourceGraph source, std::span<const std::string> outputs,
                                     const Registry& registry);

}  // namespace tracefn::internal
