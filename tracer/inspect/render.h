// The formats of a dump, for the command and for tf::dump.
#pragma once

#include <string>
#include <string_view>

#include "tracefn/tracer/inspect/subject.h"

namespace tracefn::proto {
class GraphDef;
}

namespace tracefn::internal {

// Refuses an unknown format, and one that has no optimized form if that is asked for.
absl::Status CheckFormat(std::string_view format, bool optimized);

// Whether the format is one of a GraphDef, and so for Convert instead of Render.
bool IsLossless(std::string_view format, bool optimized);

// The format must have been checked.
absl::StatusOr<std::string> Convert(const proto::GraphDef& graph_def, std::string_view format);
absl::StatusOr<std::string> Render(const Subject& subject, std::string_view format, bool optimized);

}  // namespace tracefn::internal
