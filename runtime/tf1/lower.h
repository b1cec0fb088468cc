// From the constructs of TensorFlow 1 to those that Import takes.
#pragma once

#include <optional>

#include "tracefn/runtime/graph/import.h"

namespace tracefn::internal {

// The part of `source` that the endpoints need, in which reference variables and tables are
// resources, Switch and Merge are If, and frames are While. The same endpoints work on the result,
// which keeps the library and the environment. None if the endpoints need no such construct: import
// `source` itself then. Faults that Import reports, such as a wrong name, are left to it.
absl::StatusOr<std::optional<SourceGraph>> LowerTf1(const SourceGraph& source,
                                                    const Endpoints& endpoints,
                                                    const Registry& registry);

// The ops that run only by way of LowerTf1, sorted.
std::vector<std::string_view> LoweredOps(const Registry& registry);

}  // namespace tracefn::internal
