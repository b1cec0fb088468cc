#include "tracefn/tracer/graph.h"

#include <limits>
#include <ostream>

#include "tracefn/proto/graph.pb.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/tracer/errors.h"

namespace tracefn {

GraphDef::GraphDef() : message_(std::make_shared<proto::GraphDef>()) {}

GraphDef::GraphDef(proto::GraphDef message)
    : message_(std::make_shared<proto::GraphDef>(std::move(message))) {}

std::string GraphDef::serialize() const {
  if (const size_t bytes = message_->ByteSizeLong(); bytes > std::numeric_limits<int>::max()) {
    throw ValueError(
        fmt::format("a GraphDef cannot be larger than 2 GB; this has {} bytes", bytes));
  }
  return internal::GraphDefBytes(*message_);
}

std::string to_string(const GraphDef& graph_def) {
  return internal::GraphDefText(graph_def.message());
}

std::ostream& operator<<(std::ostream& stream, const GraphDef& graph_def) {
  return stream << to_string(graph_def);
}

GraphDef Graph::as_graph_def() const {
  proto::GraphDef message;
  internal::ToProto(*source_, message);
  return GraphDef(std::move(message));
}

}  // namespace tracefn
