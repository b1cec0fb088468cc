#pragma once

#include <span>
#include <string>

#include "tracefn/runtime/core/status.h"
#include "tracefn/runtime/graph/source.h"

namespace tracefn::internal {

// The nodes and functions that `outputs` need, unchanged and in their order. Unlike Import it
// checks nothing but names, so it serves for a graph that cannot run.
absl::StatusOr<SourceGraph> Subgraph(SourceGraph source, std::span<const std::string> outputs);

}  // namespace tracefn::internal
