// Messages in binary form, from anyone's file. Protobuf logs a line when it meets a `string` field
// that is not UTF-8, and has no switch for that, so the bytes are checked before it sees them.
#pragma once

#include <string>
#include <string_view>

#include "tracefn/runtime/core/status.h"

namespace tracefn::proto {
class AssetFileDef;
class AttrValue;
class BundleEntryProto;
class GraphDef;
class MetaGraphDef;
class SavedModel;
class TensorProto;
class TensorShapeProto;
}  // namespace tracefn::proto

namespace tracefn::internal {

// Protobuf's own limit for the binary form.
constexpr int kMaxMessageNesting = 100;

// An error's text says what is wrong with the bytes, as in "is truncated or damaged".
absl::Status ParseMessage(std::string_view bytes, proto::AssetFileDef& message);
absl::Status ParseMessage(std::string_view bytes, proto::AttrValue& message);
absl::Status ParseMessage(std::string_view bytes, proto::BundleEntryProto& message);
absl::Status ParseMessage(std::string_view bytes, proto::GraphDef& message);
absl::Status ParseMessage(std::string_view bytes, proto::MetaGraphDef& message);
absl::Status ParseMessage(std::string_view bytes, proto::SavedModel& message);
absl::Status ParseMessage(std::string_view bytes, proto::TensorProto& message);
absl::Status ParseMessage(std::string_view bytes, proto::TensorShapeProto& message);

// GraphDefBytes, or an error if no parser would read them. A text file can hold such a graph.
absl::StatusOr<std::string> ReadableBytes(const proto::GraphDef& graph_def);

}  // namespace tracefn::internal
