// A graph on one screen: its inputs, outputs, size and ops.
#pragma once

#include <span>
#include <string>

#include "tracefn/runtime/formats/meta_graph.h"
#include "tracefn/runtime/op/registry.h"

namespace tracefn::internal {

// With no `outputs` it shows those of the signature, or else the nodes that nothing consumes. Any
// graph has a summary: it says which ops are unsupported, and why an output cannot be computed.
std::string Summary(const SourceGraph& source, std::span<const std::string> outputs,
                    const Registry& registry, const ModelSignature* signature = nullptr);

// The same for what is left after pruning, inlining and rewriting. Fails if Import does.
absl::StatusOr<std::string> OptimizedSummary(const SourceGraph& source,
                                             std::span<const std::string> outputs,
                                             const Registry& registry,
                                             const ModelSignature* signature = nullptr);

// A line for each tensor that the outputs need, those inside calls too: the name by which it is fed
// and fetched, its op, dtype and shape. Fails if Import does.
absl::StatusOr<std::string> TensorList(const SourceGraph& source,
                                       std::span<const std::string> outputs,
                                       const Registry& registry,
                                       const ModelSignature* signature = nullptr);

}  // namespace tracefn::internal
