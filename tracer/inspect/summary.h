// A graph on one screen: its inputs, outputs, size and ops.
#pragma once

#include <span>
#include <string>

#include "tracefn/runtime/graph/source.h"
#include "tracefn/runtime/op/registry.h"

namespace tracefn::internal {

// With no `outputs` it shows the nodes that nothing consumes. Any graph has a summary: it says
// which ops are unsupported, and why an output cannot be computed.
std::string Summary(const SourceGraph& source, std::span<const std::string> outputs,
                    const Registry& registry);

// The same for what is left after pruning, inlining and rewriting. Fails if Import does.
absl::StatusOr<std::string> OptimizedSummary(const SourceGraph& source,
                                             std::span<const std::string> outputs,
                                             const Registry& registry);

}  // namespace tracefn::internal
