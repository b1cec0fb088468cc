#include "tracefn/runtime/formats/checkpoint_writer.h"

#include <algorithm>

#include "tracefn/proto/checkpoint.pb.h"
#include "tracefn/runtime/formats/crc32c.h"
#include "tracefn/runtime/formats/on_arena.h"
#include "tracefn/runtime/formats/table_file.h"
#include "tracefn/runtime/formats/tensor_proto.h"
#include "tracefn/runtime/formats/wire.h"

namespace tracefn::internal {
namespace {

constexpr std::string_view kOnlyShardSuffix = ".data-00000-of-00001";

// The lengths as varints, their checksum, and the strings. Returns the checksum of the whole, in
// which the lengths count as words.
uint32_t EncodeStrings(std::span<const std::string> strings, std::string& bytes) {
  uint32_t crc = 0;
  for (const std::string& text : strings) {
    const uint64_t length = text.size();
    AppendVarint(length, bytes);
    crc =
        ExtendCrc32c(crc, {reinterpret_cast<const char*>(&length), length > UINT32_MAX ? 8U : 4U});
  }
  const size_t end_of_lengths = bytes.size();
  AppendFixed32(MaskCrc(crc), bytes);
  for (const std::string& text : strings) bytes += text;
  return ExtendCrc32c(crc, std::string_view(bytes).substr(end_of_lengths));
}

// A BundleHeaderProto.
std::string Header() {
  enum { kNumShards = 1, kVersion = 3, kProducer = 1 };
  return WireMessage().Add(kNumShards, 1).Add(kVersion, WireMessage().Add(kProducer, 1)).bytes();
}

}  // namespace

EncodedCheckpoint::EncodedCheckpoint(CheckpointTensors tensors) : tensors_(std::move(tensors)) {
  TableEntries entries = {{"", Header()}};
  int64_t offset = 0;
  for (const auto& [key, tensor] : tensors_) {
    uint32_t crc = 0;
    if (tensor.dtype() == DType::kString) {
      crc = EncodeStrings(tensor.elements<std::string>(), encoded_strings_.emplace_back());
      shard_.emplace_back(encoded_strings_.back());
    } else {
      shard_.emplace_back(static_cast<const char*>(tensor.data()), tensor.bytes());
      crc = ExtendCrc32c(0, shard_.back());
    }
    const OnArena<proto::BundleEntryProto> entry;
    entry->set_dtype(ToProto(tensor.dtype()));
    ToProto(tensor.shape(), *entry->mutable_shape());
    entry->set_offset(offset);
    entry->set_size(std::ssize(shard_.back()));
    entry->set_crc32c(MaskCrc(crc));
    entries[key] = entry->SerializeAsString();
    offset += entry->size();
  }
  index_ = TableFileBytes(entries);
}

std::vector<NewFile> EncodedCheckpoint::Files(const std::string& prefix) const {
  return {{prefix + std::string(kOnlyShardSuffix), shard_}, {prefix + ".index", {index_}}};
}

bool IsShardOf(std::string_view prefix, std::string_view path) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto alike = [&](char a, char b) { return a == b || (is_digit(a) && is_digit(b)); };
  return path.starts_with(prefix) &&
         std::ranges::equal(path.substr(prefix.size()), kOnlyShardSuffix, alike);
}

}  // namespace tracefn::internal
