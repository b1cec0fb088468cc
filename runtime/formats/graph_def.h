// GraphDefs: their files, and their conversion to and from source graphs.
#pragma once

#include <string>
#include <string_view>

#include "tracefn/runtime/core/status.h"
#include "tracefn/runtime/graph/source.h"

namespace tracefn::proto {
class GraphDef;
}

namespace tracefn::internal {

// Nodes are not checked: a damaged attribute becomes an EncodedAttr, and fails only if its node is
// needed. Devices and debugging information are dropped.
absl::StatusOr<SourceGraph> ToSourceGraph(const proto::GraphDef& graph_def);
// Frees the bytes of each tensor as it goes, so that the weights are not held twice.
absl::StatusOr<SourceGraph> ToSourceGraph(proto::GraphDef&& graph_def);

// Replaces the contents of `graph_def`.
void ToProto(const SourceGraph& source, proto::GraphDef& graph_def);

// The same graph always gives the same output. Only the binary form keeps unknown fields, and it is
// empty for a graph past protobuf's limit of 2 GB.
std::string GraphDefText(const proto::GraphDef& graph_def);
std::string GraphDefBytes(const proto::GraphDef& graph_def);

// Reads a binary GraphDef, or a text or JSON one in UTF-8 or UTF-16. The content decides which. An
// error names the line of the text, or what kind of file it seems to be instead.
absl::Status ParseGraphDef(std::string_view content, proto::GraphDef& graph_def);

}  // namespace tracefn::internal
