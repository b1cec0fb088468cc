#include "tracefn/runtime/formats/bare_graph.h"

#include <google/protobuf/io/coded_stream.h>

#include <climits>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>
#include <utility>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/limits.h"
#include "tracefn/runtime/core/rounding.h"
#include "tracefn/runtime/formats/binary_message.h"
#include "tracefn/runtime/formats/file.h"
#include "tracefn/runtime/formats/file_kind.h"
#include "tracefn/runtime/formats/on_arena.h"
#include "tracefn/runtime/formats/tensor_proto.h"
#include "tracefn/runtime/formats/wire.h"

namespace tracefn::internal {
namespace {

constexpr size_t kLeastFileBytes = 64 << 10;
constexpr size_t kLeastWeightBytes = 1 << 10;
constexpr int64_t kFloatBytes = sizeof(float);
constexpr std::string_view kValueAttr = "value";

// Of strings and messages, as they are encoded.
enum Tag : uint8_t {
  kNodeOfGraph = 1 << 3 | 2,
  kAttrOfNode = 5 << 3 | 2,
  kKeyOfAttr = 1 << 3 | 2,
  kValueOfAttr = 2 << 3 | 2,
  kTensorOfValue = 8 << 3 | 2,
  kContentOfTensor = 4 << 3 | 2,
};

struct WireField {
  uint64_t tag = 0;
  std::string_view whole;
  std::string_view payload;  // empty for an integer
};

// None unless the message is just integers, strings and messages, and none is cut short.
std::optional<std::vector<WireField>> FieldsOf(std::string_view message) {
  std::vector<WireField> fields;
  while (!message.empty()) {
    const char* const start = message.data();
    const std::optional<uint64_t> tag = TakeVarint(message);
    const std::optional<uint64_t> number = TakeVarint(message);
    // Protobuf would drop the high bits of a tag.
    if (!tag || !number || *tag > INT_MAX || (*tag % 8 != 0 && *tag % 8 != 2)) return std::nullopt;
    const uint64_t length = *tag % 8 == 2 ? *number : 0;
    if (length > message.size()) return std::nullopt;
    fields.push_back({*tag, {start, message.data() + length}, message.substr(0, length)});
    message.remove_prefix(length);
  }
  return fields;
}

std::string Without(std::string_view message, std::string_view part) {
  std::string rest(message.data(), part.data());
  return rest.append(part.data() + part.size(), message.data() + message.size());
}

struct FoundWeights {
  std::string_view attr;  // the node's whole field
  std::string_view content;
  Shape shape;
  size_t node = 0;
};

std::optional<FoundWeights> WeightsOfValue(std::string_view value) {
  const auto kinds = FieldsOf(value);
  if (!kinds || kinds->size() != 1 || kinds->front().tag != kTensorOfValue) return std::nullopt;
  const std::string_view tensor = kinds->front().payload;
  const auto fields = FieldsOf(tensor);
  if (!fields || std::ranges::count(*fields, kContentOfTensor, &WireField::tag) != 1) return {};
  const WireField& content = *std::ranges::find(*fields, kContentOfTensor, &WireField::tag);
  const OnArena<proto::TensorProto> header;
  if (content.payload.size() < kLeastWeightBytes ||
      !ParseMessage(Without(tensor, content.whole), *header).ok() ||
      header->dtype() != proto::DT_FLOAT) {
    return std::nullopt;
  }
  absl::StatusOr<Shape> shape = ToShape(header->tensor_shape());
  const int64_t bytes = std::ssize(content.payload);
  if (!shape.ok() || !shape->is_static() || bytes % kFloatBytes != 0 ||
      shape->num_elements() != bytes / kFloatBytes) {
    return std::nullopt;
  }
  return FoundWeights{{}, content.payload, *std::move(shape)};
}

// Only as TensorFlow writes them, so that no rule of protobuf about repeated fields comes into
// play.
std::optional<FoundWeights> WeightsOfNode(std::string_view node) {
  const auto fields = node.size() > kLeastWeightBytes ? FieldsOf(node) : std::nullopt;
  if (!fields) return std::nullopt;
  std::optional<FoundWeights> found;
  for (const WireField& field : *fields) {
    if (field.tag != kAttrOfNode) continue;
    const auto entry = FieldsOf(field.payload);
    if (!entry || entry->size() != 2 || (*entry)[0].tag != kKeyOfAttr ||
        (*entry)[1].tag != kValueOfAttr) {
      return std::nullopt;
    }
    if ((*entry)[0].payload != kValueAttr) continue;
    if (found) return std::nullopt;
    found = WeightsOfValue((*entry)[1].payload);
    if (!found) return std::nullopt;
    found->attr = field.whole;
  }
  return found;
}

void AppendNode(std::string_view node, std::string& graph) {
  uint8_t header[1 + 10] = {kNodeOfGraph};
  graph.append(header, google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(node.size(),
                                                                                     header + 1));
  graph += node;
}

// `file` lies at the start of `buffer`.
BareGraph TakeOutWeights(std::string_view file, Array& buffer) {
  const auto fields = RecognizeFile(file) == FileKind::kOther ? FieldsOf(file) : std::nullopt;
  if (!fields) return {std::string(file), {}};
  BareGraph bare;
  std::vector<FoundWeights> all;
  size_t nodes = 0;
  for (const WireField& field : *fields) {
    std::optional<FoundWeights> found;
    if (field.tag == kNodeOfGraph) found = WeightsOfNode(field.payload);
    if (found) {
      AppendNode(Without(field.payload, found->attr), bare.content);
      found->node = nodes;
      all.push_back(*std::move(found));
    } else {
      bare.content += field.whole;
    }
    if (field.tag == kNodeOfGraph) ++nodes;
  }
  // The weights keep the whole buffer alive.
  if (bare.content.size() > file.size() / 4) return {std::string(file), {}};

  // Each moves towards the front, over its own header at least, until it is aligned.
  auto* const start = static_cast<char*>(buffer.mutable_data());
  int64_t end = 0;
  for (const FoundWeights& found : all) {
    const int64_t aligned = RoundUp(end, kAlignment);
    const int64_t place = start + aligned <= found.content.data() ? aligned : end;
    std::memmove(start + place, found.content.data(), found.content.size());
    bare.weights.push_back({found.node, buffer.View(found.shape, place / kFloatBytes)});
    end = place + std::ssize(found.content);
  }
  return bare;
}

// None if the file is of another kind or cannot be read, for which ReadFile has the words.
std::optional<BareGraph> ReadLargeGraph(const std::string& path) {
  std::error_code has_no_size;
  const size_t size = std::filesystem::file_size(path, has_no_size);
  if (has_no_size || size < kLeastFileBytes || size > INT_MAX || !CheckFileSize(path, size).ok()) {
    return std::nullopt;
  }
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  if (file == nullptr || std::ungetc(std::fgetc(file.get()), file.get()) != kNodeOfGraph) return {};
  absl::StatusOr<Array> buffer =
      Allocate(DType::kFloat32, {static_cast<int64_t>(size) / kFloatBytes + 1});
  if (!buffer.ok() || std::fread(buffer->mutable_data(), 1, size + 1, file.get()) != size)
    return {};
  return TakeOutWeights({static_cast<const char*>(buffer->data()), size}, *buffer);
}

}  // namespace

void BareGraph::RestoreWeights(SourceGraph& graph) const {
  for (const auto& [node, value] : weights) {
    if (node < graph.nodes.size()) graph.nodes[node].attrs.Set(kValueAttr, value);
  }
}

absl::StatusOr<BareGraph> ReadBareGraph(const std::string& path) {
  if (std::optional<BareGraph> bare = ReadLargeGraph(path)) return *std::move(bare);
  ASSIGN_OR_RETURN(std::string content, ReadFile(path));
  return BareGraph{std::move(content), {}};
}

}  // namespace tracefn::internal
