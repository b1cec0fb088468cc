// Imports the ops that set a model up: its restore op and its init op.
#pragma once

#include "tracefn/runtime/graph/import.h"

namespace tracefn::internal {

// As ImportLoaded, but it leaves out what only fills a resource of an unsupported kind. That hides
// nothing, since any function that uses the resource needs the op that makes it, and fails.
absl::StatusOr<Graph> ImportSetUp(const SourceGraph& source, const Endpoints& endpoints,
                                  const Registry& registry);

}  // namespace tracefn::internal
