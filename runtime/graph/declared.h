// What a source node says of itself, without a look at its inputs.
#pragma once

#include <optional>

#include "tracefn/runtime/graph/import.h"

namespace tracefn::internal {

// None if the attributes do not tell.
std::optional<int> DeclaredOutputCount(const SourceNode& node, const OpDef& op);

// The dtype and shape of output `index` as far as they are declared, under the name `tensor`.
absl::StatusOr<Feed> DeclaredFeed(const SourceNode& node, int index, std::string_view tensor,
                                  const Registry& registry);

}  // namespace tracefn::internal
