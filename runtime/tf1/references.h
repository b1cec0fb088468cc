// From the reference tensors of TensorFlow 1 to resources.
#pragma once

#include "tracefn/runtime/tf1/work_graph.h"

namespace tracefn::internal::tf1 {

// Whether the op makes, changes or passes on a reference.
bool IsReferenceOp(std::string_view op);

// Each such op with the one that it becomes, in no order.
std::vector<std::pair<std::string_view, std::string_view>> ReferenceOps();

// Each reference becomes a handle, and each op that takes one for a value gets a read of its own.
// `graph` is pruned from `source`. An op whose resource form `registry` lacks keeps its name.
absl::Status ReplaceReferences(WorkGraph& graph, const SourceGraph& source,
                               const Registry& registry);

}  // namespace tracefn::internal::tf1
