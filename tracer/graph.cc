#include "tracefn/tracer/graph.h"

#include <ostream>

#include "tracefn/proto/graph.pb.h"
#include "tracefn/runtime/formats/binary_message.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/runtime/formats/on_arena.h"
#include "tracefn/tracer/errors.h"

namespace tracefn {

GraphDef::GraphDef() {
  const auto owner = std::make_shared<internal::OnArena<proto::GraphDef>>();
  message_ = {owner, &**owner};
}

GraphDef::GraphDef(proto::GraphDef message)
    : message_(std::make_shared<proto::GraphDef>(std::move(message))) {}

std::string GraphDef::serialize() const {
  absl::StatusOr<std::string> bytes = internal::ReadableBytes(*message_);
  if (!bytes.ok()) throw ValueError(std::string(internal::MessageOf(bytes.status())));
  return *std::move(bytes);
}

std::string to_string(const GraphDef& graph_def) {
  return internal::GraphDefText(graph_def.message());
}

std::ostream& operator<<(std::ostream& stream, const GraphDef& graph_def) {
  return stream << to_string(graph_def);
}

GraphDef Graph::as_graph_def() const {
  GraphDef graph_def;  // no copy shares its message yet
  internal::ToProto(*source_, const_cast<proto::GraphDef&>(graph_def.message()));
  return graph_def;
}

}  // namespace tracefn
