// The binary, text and JSON forms of a GraphDef, and of the messages that hold one.
#include <absl/strings/escaping.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/stubs/common.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <climits>

#include "tracefn/proto/saved_model.pb.h"
#include "tracefn/runtime/core/unicode.h"
#include "tracefn/runtime/formats/binary_message.h"
#include "tracefn/runtime/formats/file_kind.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/runtime/formats/json.h"
#include "tracefn/runtime/formats/meta_graph.h"
#include "tracefn/runtime/formats/wire.h"

#define TRACEFN_PROTOBUF_USES_ABSEIL (GOOGLE_PROTOBUF_VERSION >= 4022000)

namespace tracefn::internal {
namespace {

namespace protobuf = google::protobuf;

// Text spells an Any out by TensorFlow's name for its type. The only ones that matter are assets,
// and since unknown fields are skipped, others can be read as that too.
class AssetFinder : public protobuf::TextFormat::Finder {
  const protobuf::Descriptor* FindAnyType(const protobuf::Message&, const std::string&,
                                          const std::string&) const override {
    return proto::AssetFileDef::descriptor();
  }
};

class FirstError : public protobuf::io::ErrorCollector {
 public:
#if TRACEFN_PROTOBUF_USES_ABSEIL
  void RecordError(int line, int column, absl::string_view message) override {
#else
  void AddError(int line, int column, const std::string& message) override {
#endif
    if (!status.ok()) return;
    status = InvalidArgument("cannot parse the text {} at line {}, column {}: {:.300}", name,
                             line + 1, column + 1, std::string(message));
  }

  std::string_view name;
  absl::Status status;
};

absl::Status ParseText(std::string_view text, protobuf::Message& message, std::string_view name) {
  if (text.ends_with('\x1a')) text.remove_suffix(1);  // the end mark of some Windows tools
  // With lone carriage returns for line ends, a comment would swallow the rest of the file.
  std::string with_newlines;
  if (const size_t end = text.find('\r'); end < text.size() - 1 && text[end + 1] != '\n') {
    with_newlines = text;
    std::ranges::replace(with_newlines, '\r', '\n');
    text = with_newlines;
  }
  FirstError error;
  error.name = name;
  const AssetFinder finder;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetFinder(&finder);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kMaxMessageNesting);  // it has none, and would overflow the stack
  protobuf::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  if (parser.Parse(&stream, &message) || !error.status.ok()) return error.status;
  return InvalidArgument("cannot parse the text {}", name);
}

// The name of the last node that has an op, as far as a damaged GraphDef can be read.
std::optional<std::string_view> LastNodeIn(std::string_view graph) {
  enum { kNode = 1, kName = 1, kOp = 2 };
  std::optional<std::string_view> last;
  while (std::optional<WireField> node = TakeClippedField(graph)) {
    if (node->number != kNode) continue;
    std::string_view name;
    while (const std::optional<WireField> field = TakeClippedField(node->bytes)) {
      if (field->number == kName) name = field->bytes;
      if (field->number == kOp && !field->bytes.empty()) last = name;
    }
  }
  return last;
}

template <typename Message>
absl::Status ParseBinary(std::string_view bytes, Message& message, std::string_view name) {
  absl::Status status = ParseMessage(bytes, message);
  if (status.ok()) return status;
  if (!std::is_same_v<Message, proto::GraphDef> || !absl::IsDataLoss(status)) {
    return InvalidArgument("the binary {} {}", name, MessageOf(status));
  }
  const std::optional<std::string_view> last = LastNodeIn(bytes);
  if (!last) return InvalidArgument("cannot parse the file: it is damaged, or is not a GraphDef");
  return InvalidArgument("the binary GraphDef {}, in or after node '{}'", MessageOf(status),
                         absl::CEscape(ToAbsl(last->substr(0, 200))));
}

bool IsControl(unsigned char c) { return c < '\t' || (c > '\r' && c < ' '); }

// A binary node has a control character, the tag of its `op`, right after its name.
template <typename Message>
absl::Status ParseEitherForm(std::string_view content, Message& message, std::string_view name) {
  if (content.size() > INT_MAX) {
    return InvalidArgument("the file has {} bytes, past a {}'s limit of 2 GB", content.size(),
                           name);
  }
  constexpr char kOpTag = '\x12';
  if (std::ranges::none_of(content, IsControl)) return ParseText(content, message, name);
  absl::Status status = ParseBinary(content, message, name);
  // Text with a stray control character is still text, and its error should name the line.
  const std::string_view head = content.substr(0, std::min<size_t>(content.find(kOpTag), 4096));
  const bool starts_as_text = head.find(" {") != std::string_view::npos;
  return !status.ok() && starts_as_text ? ParseText(content, message, name) : status;
}

// `content` is binary or UTF-8, and `kind` what it looks like.
absl::Status ParseRecognized(std::string_view content, FileKind kind, proto::GraphDef& graph_def) {
  if (content.empty()) return InvalidArgument("the file is empty");
  if (kind == FileKind::kJson) {
    graph_def.Clear();
    absl::Status status = ParseMessageJson(content, graph_def);
    // Other JSON, such as a model of TensorFlow.js, has neither.
    if (!graph_def.node().empty() || graph_def.has_versions()) return status;
  }
  if (kind != FileKind::kOther) {
    return InvalidArgument("the file is not a GraphDef: it looks like {}", Describe(kind));
  }
  RETURN_IF_ERROR(ParseEitherForm(content, graph_def, "GraphDef"));
  if (graph_def.node().empty() && !graph_def.has_versions() && !graph_def.has_library()) {
    return InvalidArgument("the file has no nodes: it is empty, or is not a GraphDef");
  }
  return absl::OkStatus();
}

}  // namespace

std::string GraphDefText(const proto::GraphDef& graph_def) {
  protobuf::TextFormat::Printer printer;  // sorts maps by key
  printer.SetHideUnknownFields(true);     // they would print as numbers, which no parser reads
  std::string text;
  return printer.PrintToString(graph_def, &text) ? std::move(text) : "";
}

std::string GraphDefBytes(const proto::GraphDef& graph_def) {
  const size_t size = graph_def.ByteSizeLong();
  if (size > INT_MAX) return "";
  std::string bytes(size, '\0');
  {
    protobuf::io::ArrayOutputStream stream(bytes.data(), static_cast<int>(size));
    protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    graph_def.SerializeWithCachedSizes(&coded);
  }
  return bytes;
}

absl::Status ParseGraphDef(std::string_view content, proto::GraphDef& graph_def) {
  std::string converted;
  content = AsUtf8(content, converted);
  return ParseRecognized(content, RecognizeFile(content), graph_def);
}

absl::StatusOr<FileKind> ParseModel(std::string_view content, proto::SavedModel& model) {
  std::string converted;
  content = AsUtf8(content, converted);
  const FileKind kind = RecognizeFile(content);
  model.Clear();
  if (kind == FileKind::kSavedModel) {
    RETURN_IF_ERROR(ParseEitherForm(content, model, "SavedModel"));
  } else if (kind == FileKind::kMetaGraph) {
    RETURN_IF_ERROR(ParseEitherForm(content, *model.add_meta_graphs(), "MetaGraphDef"));
  } else {
    RETURN_IF_ERROR(ParseRecognized(content, kind, *model.add_meta_graphs()->mutable_graph_def()));
    return FileKind::kOther;
  }
  return kind;
}

}  // namespace tracefn::internal
