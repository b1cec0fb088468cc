#include "tracefn/runtime/formats/table_file.h"

#include <snappy.h>

#include <algorithm>
#include <optional>

#include "tracefn/runtime/formats/crc32c.h"
#include "tracefn/runtime/formats/file_kind.h"
#include "tracefn/runtime/formats/wire.h"

namespace tracefn::internal {
namespace {

constexpr size_t kFooterBytes = 48;
constexpr std::string_view kMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
constexpr size_t kTrailerBytes = 5;  // the kind of compression, and the checksum
constexpr char kUncompressed = 0;
constexpr char kSnappy = 1;
constexpr size_t kBlockBytes = 256 << 10;
constexpr size_t kRestartInterval = 16;
// Writers spell a whole key every 16 entries, so shared prefixes cannot save more than this.
constexpr size_t kMaxKeyGrowth = 64;

struct BlockHandle {
  uint64_t offset;
  uint64_t size;
};

absl::StatusOr<BlockHandle> TakeHandle(std::string_view& bytes) {
  const std::optional<uint64_t> offset = TakeVarint(bytes);
  const std::optional<uint64_t> size = TakeVarint(bytes);
  if (!offset || !size) return DataLoss("the position of a block is damaged");
  return BlockHandle{*offset, *size};
}

absl::StatusOr<std::string> ReadBlock(std::string_view file, BlockHandle handle) {
  if (handle.offset > file.size() || handle.size > file.size() ||
      handle.offset + handle.size + kTrailerBytes > file.size()) {
    return DataLoss("the file is damaged: a block at byte {} reaches past its end", handle.offset);
  }
  const std::string_view checked = file.substr(handle.offset, handle.size + 1);
  if (MaskCrc(ExtendCrc32c(0, checked)) != ReadFixed32(checked.data() + checked.size())) {
    return DataLoss("the block at byte {} is damaged: its checksum does not match", handle.offset);
  }
  if (checked.back() == kUncompressed) return std::string(checked.data(), handle.size);
  std::string block;
  // Validating first keeps a false length from being allocated.
  if (checked.back() != kSnappy || !snappy::IsValidCompressedBuffer(checked.data(), handle.size) ||
      !snappy::Uncompress(checked.data(), handle.size, &block)) {
    return DataLoss("the block at byte {} is damaged: it cannot be decompressed", handle.offset);
  }
  return block;
}

// Returns false if the block is malformed. It ends with a list of restart points, which serve
// searches only, and with their number.
bool AddEntries(std::string_view block, TableEntries& entries) {
  if (block.size() < 4) return false;
  const uint64_t tail = 4 * (uint64_t{ReadFixed32(block.data() + block.size() - 4)} + 1);
  if (tail > block.size()) return false;
  block.remove_suffix(tail);
  size_t key_budget = kMaxKeyGrowth * block.size();
  std::string key;
  while (!block.empty()) {
    const std::optional<uint64_t> shared = TakeVarint(block);
    const std::optional<uint64_t> own = TakeVarint(block);
    const std::optional<uint64_t> value = TakeVarint(block);
    if (!shared || !own || !value || *shared > key.size() || *shared > key_budget ||
        *own > block.size() || *value > block.size() - *own) {
      return false;
    }
    key_budget -= *shared;
    key.replace(*shared, key.npos, block.substr(0, *own));
    entries.emplace_hint(entries.end(), key, block.substr(*own, *value));
    block.remove_prefix(*own + *value);
  }
  return true;
}

absl::Status ReadEntries(std::string_view file, BlockHandle handle, TableEntries& entries) {
  ASSIGN_OR_RETURN(const std::string block, ReadBlock(file, handle));
  if (AddEntries(block, entries)) return absl::OkStatus();
  return DataLoss("the block at byte {} is damaged: its entries are malformed", handle.offset);
}

// Writes the entries from `next` on as one block, until it has `limit` bytes. Returns its handle.
std::string AppendBlock(TableEntries::const_iterator& next, TableEntries::const_iterator end,
                        size_t limit, std::string& file) {
  const size_t start = file.size();
  std::string restarts;
  AppendFixed32(0, restarts);
  std::string_view previous;
  for (size_t count = 0; next != end && file.size() - start < limit; ++next, ++count) {
    const std::string_view key = next->first;
    if (count > 0 && count % kRestartInterval == 0) {
      AppendFixed32(static_cast<uint32_t>(file.size() - start), restarts);
      previous = {};
    }
    const size_t shared = std::ranges::mismatch(key, previous).in1 - key.begin();
    for (const size_t size : {shared, key.size() - shared, next->second.size()}) {
      AppendVarint(size, file);
    }
    file.append(key.substr(shared)).append(next->second);
    previous = key;
  }
  file += restarts;
  AppendFixed32(static_cast<uint32_t>(restarts.size() / 4), file);

  std::string handle;
  AppendVarint(start, handle);
  AppendVarint(file.size() - start, handle);
  file.push_back(kUncompressed);
  AppendFixed32(MaskCrc(ExtendCrc32c(0, std::string_view(file).substr(start))), file);
  return handle;
}

std::string AppendWholeBlock(const TableEntries& entries, std::string& file) {
  auto next = entries.begin();
  return AppendBlock(next, entries.end(), SIZE_MAX, file);
}

}  // namespace

std::string TableFileBytes(const TableEntries& entries) {
  std::string file;
  TableEntries index;
  for (auto next = entries.begin(); next != entries.end();) {
    std::string handle = AppendBlock(next, entries.end(), kBlockBytes, file);
    index[std::prev(next)->first] = std::move(handle);
  }
  std::string footer = AppendWholeBlock({}, file);  // no filters
  footer += AppendWholeBlock(index, file);
  footer.resize(kFooterBytes - kMagic.size());
  return file.append(footer).append(kMagic);
}

absl::StatusOr<TableEntries> ParseTableFile(std::string_view content) {
  if (content.size() < kFooterBytes || !content.ends_with(kMagic)) {
    if (const FileKind kind = RecognizeFile(content);
        kind == FileKind::kLfsPointer || kind == FileKind::kWebPage) {
      return DataLoss("the file looks like {}", Describe(kind));
    }
    return DataLoss("the file is truncated or damaged: it lacks its footer");
  }
  std::string_view footer = content.substr(content.size() - kFooterBytes);
  RETURN_IF_ERROR(TakeHandle(footer).status());  // of the filters, which TensorFlow does not write
  ASSIGN_OR_RETURN(const BlockHandle index_handle, TakeHandle(footer));
  TableEntries index;
  RETURN_IF_ERROR(ReadEntries(content, index_handle, index));

  TableEntries entries;
  uint64_t read_so_far = 0;
  for (const auto& [last_key, position] : index) {
    std::string_view bytes = position;
    ASSIGN_OR_RETURN(const BlockHandle handle, TakeHandle(bytes));
    if (handle.offset < read_so_far) return DataLoss("the file is damaged: its blocks overlap");
    RETURN_IF_ERROR(ReadEntries(content, handle, entries));
    read_so_far = handle.offset + handle.size + kTrailerBytes;
  }
  return entries;
}

}  // namespace tracefn::internal
