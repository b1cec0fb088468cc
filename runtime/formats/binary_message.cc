#include "tracefn/runtime/formats/binary_message.h"

#include <absl/strings/escaping.h>

#include <array>
#include <climits>

#include "tracefn/proto/checkpoint.pb.h"
#include "tracefn/proto/saved_model.pb.h"
#include "tracefn/runtime/core/unicode.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/runtime/formats/wire.h"

namespace tracefn::internal {
namespace {

// What a field holds. Messages that have their strings at the same numbers share a name.
// clang-format off
enum Content : uint8_t {
  kNoText,
  kText,
  kModel, kMetaGraph, kAsset, kGraph, kAttr, kTensor, kShape, kBundleEntry,
  kTextAt1, kTextAt2, kTextAt1And2, kTextAt1To3, kTextAt1And3, kTextAt4, kTextAt4And5,
  kNode, kAttrEntry, kAttrList, kNamedAttrs, kFullType,
  kLibrary, kFunction, kArgAttrsEntry, kArgAttrs, kOp, kOpArg, kOpAttr,
  kDebugInfo, kTraceByName, kTraceById, kFrameById, kTrace,
  kResource, kDtypeAndShape, kVariant,
  kCollectionEntry, kCollection, kAnyList,
  kSignatureEntry, kSignature, kTensorInfoEntry, kTensorInfo, kComposite,
  kContentCount,
};
// clang-format on

constexpr size_t kFieldCount = 21;

// The fields of proto/ that lead to a `string`. A test compares them with the descriptors, which
// cannot serve here: building them slows the first load, and does not survive a failed allocation.
constexpr auto kFields = [] {
  std::array<std::array<Content, kFieldCount>, kContentCount> table = {};
  const auto define = [&](Content message, std::initializer_list<std::pair<int, Content>> fields) {
    for (const auto& [number, content] : fields) table[message][number] = content;
  };
  define(kTextAt1, {{1, kText}});
  define(kTextAt2, {{2, kText}});
  define(kTextAt1And2, {{1, kText}, {2, kText}});
  define(kTextAt1To3, {{1, kText}, {2, kText}, {3, kText}});
  define(kTextAt1And3, {{1, kText}, {3, kText}});
  define(kTextAt4, {{4, kText}});
  define(kTextAt4And5, {{4, kText}, {5, kText}});

  define(kShape, {{2, kTextAt2}});
  define(kTensor, {{2, kShape}, {14, kResource}, {15, kVariant}});
  define(kResource, {{1, kText}, {2, kText}, {3, kText}, {5, kText}, {6, kDtypeAndShape}});
  define(kDtypeAndShape, {{2, kShape}});
  define(kVariant, {{1, kText}, {3, kTensor}});
  define(kBundleEntry, {{2, kShape}});

  define(kGraph, {{1, kNode}, {2, kLibrary}, {5, kDebugInfo}});
  define(kNode, {{1, kText}, {2, kText}, {3, kText}, {4, kText}});
  define(kNode, {{5, kAttrEntry}, {6, kTextAt1And2}, {7, kFullType}});
  define(kAttrEntry, {{1, kText}, {2, kAttr}});
  define(kAttr, {{1, kAttrList}, {7, kShape}, {8, kTensor}, {9, kText}, {10, kNamedAttrs}});
  define(kAttrList, {{7, kShape}, {8, kTensor}, {9, kNamedAttrs}});
  define(kNamedAttrs, {{1, kText}, {2, kAttrEntry}});
  define(kFullType, {{2, kFullType}, {3, kText}});
  define(kLibrary, {{1, kFunction}, {2, kTextAt1And2}, {3, kTextAt1And2}});
  define(kFunction, {{1, kOp}, {3, kNode}, {4, kTextAt1And2}, {5, kAttrEntry}});
  define(kFunction, {{6, kTextAt1And2}, {7, kArgAttrsEntry}});
  define(kArgAttrsEntry, {{2, kArgAttrs}});
  define(kArgAttrs, {{1, kAttrEntry}});
  define(kOp, {{1, kText}, {2, kOpArg}, {3, kOpArg}, {4, kOpAttr}});
  define(kOp, {{5, kText}, {6, kText}, {8, kTextAt2}, {20, kText}});
  define(kOpArg, {{1, kText}, {2, kText}, {4, kText}, {5, kText}, {6, kText}});
  define(kOpArg, {{7, kDtypeAndShape}, {17, kFullType}});
  define(kOpAttr, {{1, kText}, {2, kText}, {3, kAttr}, {4, kText}, {7, kAttr}});
  define(kDebugInfo,
         {{1, kText}, {2, kTraceByName}, {4, kFrameById}, {5, kTextAt1}, {6, kTraceById}});
  define(kTraceByName, {{1, kText}, {2, kTrace}});
  define(kTraceById, {{2, kTrace}});
  define(kFrameById, {{2, kTextAt4And5}});
  define(kTrace, {{1, kTextAt4And5}});

  define(kModel, {{2, kMetaGraph}});
  define(kMetaGraph, {{1, kTextAt4}, {2, kGraph}, {3, kTextAt1And3}});
  define(kMetaGraph, {{4, kCollectionEntry}, {5, kSignatureEntry}, {6, kAsset}});
  define(kCollectionEntry, {{1, kText}, {2, kCollection}});
  define(kCollection, {{1, kTextAt1}, {5, kAnyList}});
  define(kAnyList, {{1, kTextAt1}});
  define(kSignatureEntry, {{1, kText}, {2, kSignature}});
  define(kSignature, {{1, kTensorInfoEntry}, {2, kTensorInfoEntry}});
  define(kTensorInfoEntry, {{1, kText}, {2, kTensorInfo}});
  define(kTensorInfo, {{1, kText}, {3, kShape}, {4, kTextAt1To3}, {5, kComposite}});
  define(kComposite, {{2, kTensorInfo}});
  define(kAsset, {{1, kTensorInfo}, {2, kText}});
  return table;
}();

absl::Status Damaged() { return DataLoss("is truncated or damaged"); }

// Malformed bytes fail too: protobuf reads on past the end of a message that is cut short.
absl::Status Check(std::string_view bytes, Content content, int depth = 0) {
  if (content == kText) {
    if (IsUtf8(bytes)) return absl::OkStatus();
    return DataLoss("has a name that is not UTF-8: '{}'",
                    absl::CEscape(ToAbsl(bytes.substr(0, 100))));
  }
  if (depth > kMaxMessageNesting) {
    return InvalidArgument("nests messages past the limit of {} levels", kMaxMessageNesting);
  }
  absl::Status status;
  const bool is_whole = ForEachField(bytes, [&](const WireField& field) {
    // Protobuf would drop the high bits of the tag, and take it for another field.
    if (field.number >= 1U << 29) return false;
    if (field.number >= kFieldCount || kFields[content][field.number] == kNoText) return true;
    status = Check(field.bytes, kFields[content][field.number], depth + 1);
    return status.ok();
  });
  return is_whole || !status.ok() ? status : Damaged();
}

absl::Status Parse(std::string_view bytes, Content content,
                   google::protobuf::MessageLite& message) {
  if (bytes.size() > INT_MAX) return InvalidArgument("is past a message's limit of 2 GB");
  RETURN_IF_ERROR(Check(bytes, content));
  const bool parsed = message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  return parsed ? absl::OkStatus() : Damaged();
}

}  // namespace

absl::Status ParseMessage(std::string_view bytes, proto::AssetFileDef& message) {
  return Parse(bytes, kAsset, message);
}

absl::Status ParseMessage(std::string_view bytes, proto::AttrValue& message) {
  return Parse(bytes, kAttr, message);
}

absl::Status ParseMessage(std::string_view bytes, proto::BundleEntryProto& message) {
  return Parse(bytes, kBundleEntry, message);
}

absl::Status ParseMessage(std::string_view bytes, proto::GraphDef& message) {
  return Parse(bytes, kGraph, message);
}

absl::Status ParseMessage(std::string_view bytes, proto::MetaGraphDef& message) {
  return Parse(bytes, kMetaGraph, message);
}

absl::Status ParseMessage(std::string_view bytes, proto::SavedModel& message) {
  return Parse(bytes, kModel, message);
}

absl::Status ParseMessage(std::string_view bytes, proto::TensorProto& message) {
  return Parse(bytes, kTensor, message);
}

absl::Status ParseMessage(std::string_view bytes, proto::TensorShapeProto& message) {
  return Parse(bytes, kShape, message);
}

absl::StatusOr<std::string> ReadableBytes(const proto::GraphDef& graph_def) {
  std::string bytes = GraphDefBytes(graph_def);
  if (const size_t size = bytes.empty() ? graph_def.ByteSizeLong() : 0; size > 0) {
    return InvalidArgument("a GraphDef cannot be larger than 2 GB; this has {} bytes", size);
  }
  if (const absl::Status status = Check(bytes, kGraph); !status.ok()) {
    return InvalidArgument("the graph has no binary form, since it {}", MessageOf(status));
  }
  return bytes;
}

}  // namespace tracefn::internal
