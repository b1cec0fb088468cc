#include "tracefn/runtime/formats/checkpoint.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "tracefn/proto/checkpoint.pb.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/core/text.h"
#include "tracefn/runtime/formats/binary_message.h"
#include "tracefn/runtime/formats/crc32c.h"
#include "tracefn/runtime/formats/file_kind.h"
#include "tracefn/runtime/formats/on_arena.h"
#include "tracefn/runtime/formats/tensor_proto.h"
#include "tracefn/runtime/formats/wire.h"

namespace tracefn::internal {
namespace {

// A chunk is still in the cache when its checksum is taken.
constexpr size_t kChunkBytes = 256 << 10;

// Part of a tensor.
struct Box {
  Dims start;
  Shape shape;

  bool operator==(const Box&) const = default;
};

Box Whole(const Shape& shape) { return {Dims(shape.rank(), 0), shape}; }

Box Intersect(const Box& a, const Box& b) {
  Box both = a;
  for (int axis = 0; axis < a.shape.rank(); ++axis) {
    both.start[axis] = std::max(a.start[axis], b.start[axis]);
    const int64_t end = std::min(a.start[axis] + a.shape[axis], b.start[axis] + b.shape[axis]);
    both.shape[axis] = std::max<int64_t>(end - both.start[axis], 0);
  }
  return both;
}

// Returns false if the run does not lie within the axis.
bool Narrow(Box& box, int axis, int64_t start, int64_t length) {
  if (start < 0 || length < 0 || start > box.shape[axis] - length) return false;
  box.start[axis] = start;
  box.shape[axis] = length;
  return true;
}

absl::StatusOr<Box> ParseSlice(std::string_view slice, const Shape& stored) {
  Box box = Whole(stored);
  if (slice.empty()) return box;
  const auto malformed = [&] { return InvalidArgument("the slice '{}' is malformed", slice); };
  std::vector<std::string> words = absl::StrSplit(ToAbsl(slice), ' ');
  const std::vector<std::string> runs = absl::StrSplit(words.back(), ':');
  words.pop_back();
  Dims whole;
  for (const std::string& word : words) {
    if (!absl::SimpleAtoi(word, &whole.emplace_back())) return malformed();
  }
  if (whole != stored.dims()) {
    return InvalidArgument("it has shape {}, but the model expects shape {}", stored, Shape(whole));
  }
  if (std::ssize(runs) != stored.rank()) return malformed();
  for (int axis = 0; axis < stored.rank(); ++axis) {
    if (runs[axis] == "-") continue;
    const size_t comma = runs[axis].find(',');
    int64_t start = 0;
    int64_t length = 0;
    if (comma == std::string::npos || !absl::SimpleAtoi(runs[axis].substr(0, comma), &start) ||
        !absl::SimpleAtoi(runs[axis].substr(comma + 1), &length) ||
        !Narrow(box, axis, start, length)) {
      return malformed();
    }
  }
  return box;
}

// Big-endian in as few bytes as hold 7 bits each, with as many leading bits flipped.
void AppendOrdered(int64_t value, std::string& key) {
  const int bits =
      static_cast<int>(std::bit_width(static_cast<uint64_t>(value < 0 ? ~value : value)));
  const int bytes = bits / 7 + 1;
  for (int i = 0; i < bytes; ++i) {
    const int flipped = std::clamp(bytes - 8 * i, 0, 8);
    key.push_back(
        static_cast<char>(value >> std::min(8 * (bytes - 1 - i), 63) ^ 0xff00 >> flipped));
  }
}

// A slice's key is in TensorFlow's order-preserving code: a zero, the tensor's name, the rank, and
// for each axis the start and the length.
std::string SliceKey(std::string_view name, const proto::TensorSliceProto& slice) {
  std::string key(1, '\0');
  for (const char c : name) {
    key.push_back(c);
    if (c == '\0' || c == '\xff') key.push_back(static_cast<char>(~c));
  }
  key.append({'\0', '\1'});
  if (slice.extent_size() > 0) key.push_back('\1');
  key.push_back(static_cast<char>(slice.extent_size()));
  for (const auto& extent : slice.extent()) {
    AppendOrdered(extent.start(), key);
    AppendOrdered(extent.has_length() ? extent.length() : -1, key);
  }
  return key;
}

absl::Status FindEntry(const TableEntries& index, std::string_view key,
                       proto::BundleEntryProto& entry) {
  const auto found = index.find(key);
  if (found == index.end()) return NotFound("it is not found in the index");
  if (!ParseMessage(found->second, entry).ok()) {
    return DataLoss("its entry in the index is damaged");
  }
  return absl::OkStatus();
}

// A tensor or a slice, as it lies in a shard.
struct Piece {
  Box box;
  std::string file;
  uint64_t offset;
  uint64_t size;
  uint32_t masked_crc;
};

// Git leaves a short text in the place of a large file that it has not fetched.
absl::Status ExplainDamage(const ModelFiles& files, const std::string& file,
                           const absl::Status& damage) {
  constexpr uint64_t kMaxPointerBytes = 1024;
  if (files.Size(file).value_or(0) > kMaxPointerBytes) return damage;
  const FileKind kind = RecognizeFile(files.ReadAll(file).value_or(""));
  return kind == FileKind::kLfsPointer ? DataLoss("{} looks like {}", file, Describe(kind))
                                       : damage;
}

absl::Status CheckExtent(const ModelFiles& files, DType dtype, const Piece& piece) {
  const auto count = static_cast<uint64_t>(piece.box.shape.num_elements());
  if (dtype == DType::kString ? piece.size < count : piece.size != count * SizeOf(dtype)) {
    return DataLoss(
        "its entry in the index is damaged: {} bytes do not hold a {} tensor of shape {}",
        piece.size, NameOf(dtype), piece.box.shape);
  }
  ASSIGN_OR_RETURN(const uint64_t size, files.Size(piece.file));
  if (piece.offset <= size && piece.size <= size - piece.offset) return absl::OkStatus();
  return ExplainDamage(files, piece.file,
                       DataLoss("{} is truncated: it has {} bytes, and the tensor needs {} from "
                                "byte {} on",
                                piece.file, size, piece.size, piece.offset));
}

absl::Status CheckCrc(const ModelFiles& files, const Piece& piece, std::optional<uint32_t> crc) {
  if (crc && MaskCrc(*crc) == piece.masked_crc) return absl::OkStatus();
  return ExplainDamage(files, piece.file,
                       DataLoss("{} is damaged: the tensor's checksum does not match", piece.file));
}

// The lengths as varints, their checksum, and the strings. Returns the checksum of the whole, in
// which the lengths count as words, or none if they do not add up.
std::optional<uint32_t> DecodeStrings(std::string_view bytes, std::span<std::string> strings) {
  uint32_t crc = 0;
  std::vector<uint64_t> lengths(strings.size());
  for (uint64_t& length : lengths) {
    length = TakeVarint(bytes).value_or(UINT64_MAX);
    crc = ExtendCrc32c(crc, {reinterpret_cast<char*>(&length), length > UINT32_MAX ? 8U : 4U});
  }
  if (bytes.size() < 4) return std::nullopt;
  crc = ExtendCrc32c(crc, bytes);
  bytes.remove_prefix(4);
  for (size_t i = 0; i < strings.size(); ++i) {
    if (lengths[i] > bytes.size()) return std::nullopt;
    SetText(strings[i], bytes.substr(0, lengths[i]));
    bytes.remove_prefix(lengths[i]);
  }
  return crc;
}

absl::StatusOr<Array> ReadPiece(const ModelFiles& files, DType dtype, const Piece& piece) {
  ASSIGN_OR_RETURN(Array array, Allocate(dtype, piece.box.shape));
  if (dtype == DType::kString) {
    ASSIGN_OR_RETURN(Array raw, Allocate(DType::kUInt8, {static_cast<int64_t>(piece.size)}));
    RETURN_IF_ERROR(files.ReadAt(piece.file, piece.offset, raw.mutable_elements<std::byte>()));
    const std::string_view bytes(static_cast<const char*>(raw.data()), raw.bytes());
    RETURN_IF_ERROR(
        CheckCrc(files, piece, DecodeStrings(bytes, array.mutable_elements<std::string>())));
    return array;
  }
  uint32_t crc = 0;
  for (size_t done = 0; done < piece.size; done += kChunkBytes) {
    CheckInterrupt();
    const std::span chunk(static_cast<char*>(array.mutable_data()) + done,
                          std::min<size_t>(kChunkBytes, piece.size - done));
    RETURN_IF_ERROR(files.ReadAt(piece.file, piece.offset + done, std::as_writable_bytes(chunk)));
    crc = ExtendCrc32c(crc, {chunk.data(), chunk.size()});
  }
  RETURN_IF_ERROR(CheckCrc(files, piece, crc));
  if (dtype == DType::kBool) {
    for (uint8_t& byte : array.mutable_elements<uint8_t>()) byte = byte != 0;
  }
  return array;
}

// Copies what the two boxes share, row by row.
void CopyOverlap(const Array& from, const Box& from_box, Array& to, const Box& to_box) {
  const Box both = Intersect(from_box, to_box);
  const int rank = both.shape.rank();
  const int64_t width = rank == 0 ? 1 : both.shape[rank - 1];
  Dims position = both.start;
  const auto offset_in = [&](const Box& box) {
    int64_t offset = 0;
    for (int k = 0; k < rank; ++k) offset = offset * box.shape[k] + position[k] - box.start[k];
    return offset;
  };
  const DType dtype = from.dtype();
  for (int64_t left = both.shape.num_elements(); left > 0; left -= width) {
    CopyElements(dtype, Advance(dtype, from.data(), offset_in(from_box)), width,
                 Advance(dtype, to.mutable_data(), offset_in(to_box)));
    for (int k = rank - 2; k >= 0 && ++position[k] == both.start[k] + both.shape[k]; --k) {
      position[k] = both.start[k];
    }
  }
}

}  // namespace

// The part that is asked for, and the pieces that it is in.
struct Checkpoint::Layout {
  DType dtype;
  Box wanted;
  std::vector<Piece> pieces = {};
};

absl::StatusOr<Checkpoint> Checkpoint::Open(std::shared_ptr<const ModelFiles> files,
                                            std::string prefix) {
  const std::string path = prefix + ".index";
  ASSIGN_OR_RETURN(const std::string content, files->ReadAll(path));
  absl::StatusOr<TableEntries> index = ParseTableFile(content);
  if (!index.ok()) return WithContext(index.status(), path);
  const OnArena<proto::BundleHeaderProto> header;
  if (const auto found = index->find("");
      found == index->end() || !header->ParseFromString(found->second)) {
    return DataLoss("{} is damaged: it has no header", path);
  }
  if (header->endianness() != 0) return Unimplemented("{} is from a big-endian machine", path);
  Checkpoint checkpoint;
  checkpoint.files_ = std::move(files);
  checkpoint.prefix_ = std::move(prefix);
  checkpoint.shards_ = header->num_shards();
  checkpoint.index_ = *std::move(index);
  return checkpoint;
}

absl::StatusOr<Checkpoint::Layout> Checkpoint::Locate(std::string_view key,
                                                      std::string_view slice) const {
  const OnArena<proto::BundleEntryProto> whole;
  RETURN_IF_ERROR(FindEntry(index_, key, *whole));
  const proto::BundleEntryProto& entry = *whole;
  const DType dtype = ToDType(entry.dtype());
  if (!kAllTypes.contains(dtype)) {
    return Unimplemented("its dtype, number {}, is not supported", static_cast<int>(entry.dtype()));
  }
  ASSIGN_OR_RETURN(const Shape shape, ToShape(entry.shape()));
  RETURN_IF_ERROR(Validate(shape));
  if (!shape.is_static()) return DataLoss("its entry in the index is damaged: shape {}", shape);
  ASSIGN_OR_RETURN(Box wanted, ParseSlice(slice, shape));

  Layout layout = {dtype, std::move(wanted)};
  int64_t covered = 0;
  const auto add = [&](const Box& box, const proto::BundleEntryProto& stored) {
    covered = AddDims(covered, Intersect(box, layout.wanted).shape.num_elements());
    layout.pieces.push_back(
        {box, fmt::format("{}.data-{:05}-of-{:05}", prefix_, stored.shard_id(), shards_),
         static_cast<uint64_t>(stored.offset()), static_cast<uint64_t>(stored.size()),
         stored.crc32c()});
    return CheckExtent(*files_, dtype, layout.pieces.back());
  };
  if (entry.slices().empty()) RETURN_IF_ERROR(add(Whole(shape), entry));
  for (const proto::TensorSliceProto& part : entry.slices()) {
    Box box = Whole(shape);
    bool fits = part.extent_size() == shape.rank();
    for (int axis = 0; fits && axis < shape.rank(); ++axis) {
      const auto& extent = part.extent(axis);
      fits = !extent.has_length() || Narrow(box, axis, extent.start(), extent.length());
    }
    if (!fits) return DataLoss("its entry is damaged: a slice lies outside shape {}", shape);
    if (Intersect(box, layout.wanted).shape.num_elements() == 0) continue;
    const OnArena<proto::BundleEntryProto> stored;
    const absl::Status found = FindEntry(index_, SliceKey(key, part), *stored);
    if (!found.ok()) return WithContext(found, fmt::format("slice at {}", Shape(box.start)));
    RETURN_IF_ERROR(add(box, *stored));
  }
  if (covered == layout.wanted.shape.num_elements()) return layout;
  return DataLoss("its slices hold {} of the {} elements", covered,
                  layout.wanted.shape.num_elements());
}

std::vector<std::string> Checkpoint::keys() const {
  std::vector<std::string> keys;
  for (const auto& [key, entry] : index_) {
    if (!key.empty() && key[0] != '\0') keys.push_back(key);  // neither the header nor a slice
  }
  return keys;
}

absl::Status Checkpoint::Blame(std::string_view key, const absl::Status& status) const {
  return WithContext(status, fmt::format("tensor '{}' of checkpoint {}", key, prefix_));
}

absl::StatusOr<TensorInfo> Checkpoint::Describe(std::string_view key,
                                                std::string_view slice) const {
  const absl::StatusOr<Layout> layout = Locate(key, slice);
  if (!layout.ok()) return Blame(key, layout.status());
  return TensorInfo{layout->dtype, layout->wanted.shape};
}

absl::StatusOr<Array> Checkpoint::Read(std::string_view key, std::string_view slice) const {
  absl::StatusOr<Array> result = [&]() -> absl::StatusOr<Array> {
    ASSIGN_OR_RETURN(const Layout layout, Locate(key, slice));
    if (layout.pieces.size() == 1 && layout.pieces[0].box == layout.wanted) {
      return ReadPiece(*files_, layout.dtype, layout.pieces[0]);
    }
    ASSIGN_OR_RETURN(Array array, Allocate(layout.dtype, layout.wanted.shape));
    // Slices that overlap can add up and yet leave a gap, which must not show old memory.
    if (layout.dtype != DType::kString) std::memset(array.mutable_data(), 0, array.bytes());
    for (const Piece& piece : layout.pieces) {
      ASSIGN_OR_RETURN(const Array part, ReadPiece(*files_, layout.dtype, piece));
      CopyOverlap(part, piece.box, array, layout.wanted);
    }
    return array;
  }();
  if (!result.ok()) return Blame(key, result.status());
  return result;
}

}  // namespace tracefn::internal
