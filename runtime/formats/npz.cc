#include "tracefn/runtime/formats/npz.h"

#include <array>
#include <cstring>

#include "tracefn/runtime/formats/npy.h"

namespace tracefn::internal {
namespace {

constexpr std::string_view kEntryMagic = "PK\3\4";
constexpr std::string_view kListingMagic = "PK\1\2";
constexpr std::string_view kEndMagic = "PK\5\6";
constexpr std::string_view kSuffix = ".npy";

// Offsets in the header of an entry, which its name and its extra fields follow.
enum {
  kFlags = 6,
  kMethod = 8,
  kCrc = 14,
  kSize = 18,
  kNameSize = 26,
  kExtraSize = 28,
  kHeader = 30
};
// The flag that says that an entry's size comes only after its bytes.
constexpr uint16_t kSizeFollows = 8;
// An extra field that starts with the entry's size as 64 bits.
constexpr uint16_t kZip64 = 1;

// Zip's checksum has another polynomial than that of checkpoints.
uint32_t Crc32(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table = {};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      uint32_t crc = byte;
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc % 2 != 0 ? 0xedb88320U : 0);
      table[byte] = crc;
    }
    return table;
  }();
  uint32_t crc = UINT32_MAX;
  for (const char byte : bytes) crc = kTable[(crc ^ static_cast<uint8_t>(byte)) & 0xff] ^ crc >> 8;
  return ~crc;
}

// Zero beyond the end.
template <typename T>
T Read(std::string_view bytes, size_t offset) {
  T value = 0;
  if (offset + sizeof(T) <= bytes.size()) std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

template <typename T>
std::string Written(size_t number) {
  const auto value = static_cast<T>(number);
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

absl::Status TakeEntry(std::string_view& rest, NamedArrays& arrays) {
  if (Read<uint16_t>(rest, kMethod) != 0 || (Read<uint16_t>(rest, kFlags) & kSizeFollows) != 0) {
    return InvalidArgument("the .npz file is compressed or streamed: write it with numpy.savez");
  }
  const size_t extra = kHeader + Read<uint16_t>(rest, kNameSize);
  const size_t start = extra + Read<uint16_t>(rest, kExtraSize);
  uint64_t size = Read<uint32_t>(rest, kSize);
  if (size == UINT32_MAX && Read<uint16_t>(rest, extra) == kZip64) {
    size = Read<uint64_t>(rest, extra + 2 * sizeof(uint16_t));
  }
  if (start > rest.size() || size > rest.size() - start)
    return DataLoss("the .npz file is cut short");
  std::string_view name = rest.substr(kHeader, extra - kHeader);
  if (name.ends_with(kSuffix)) name.remove_suffix(kSuffix.size());
  const std::string_view content = rest.substr(start, size);
  if (Crc32(content) != Read<uint32_t>(rest, kCrc)) {
    return DataLoss("'{:.60}' in the .npz file does not match its checksum", name);
  }
  ASSIGN_OR_RETURN(arrays[std::string(name)], ParseNpy(content));
  rest.remove_prefix(start + size);
  return absl::OkStatus();
}

}  // namespace

bool LooksLikeNpz(std::string_view content) { return content.starts_with(kEntryMagic); }

absl::StatusOr<NamedArrays> ParseNpz(std::string_view content) {
  NamedArrays arrays;
  while (LooksLikeNpz(content)) RETURN_IF_ERROR(TakeEntry(content, arrays));
  if (!content.starts_with(kListingMagic)) return DataLoss("the .npz file is cut short");
  return arrays;
}

absl::StatusOr<std::string> NpzBytes(const NamedArrays& arrays) {
  constexpr auto kShort = Written<uint16_t>;
  constexpr auto kLong = Written<uint32_t>;
  constexpr size_t kVersion = 20;
  constexpr size_t kFirstDay = 0x21;  // of 1980, so that equal arrays give equal bytes
  std::string entries;
  std::string listing;
  for (const auto& [key, array] : arrays) {
    ASSIGN_OR_RETURN(const std::string content, NpyBytes(array));
    const std::string name = key + std::string(kSuffix);
    // No flags, no compression and midnight; then both sizes, and no extra field.
    const std::string header = kShort(kVersion) + std::string(6, '\0') + kShort(kFirstDay) +
                               kLong(Crc32(content)) + kLong(content.size()) +
                               kLong(content.size()) + kShort(name.size()) + kShort(0);
    // No comment, the first disk, and no attributes.
    listing.append(kListingMagic).append(kShort(kVersion)).append(header).append(10, '\0');
    listing.append(kLong(entries.size())).append(name);
    entries.append(kEntryMagic).append(header).append(name).append(content);
  }
  if (entries.size() + listing.size() >= UINT32_MAX) {
    return InvalidArgument("{} bytes are too many for an .npz file", entries.size());
  }
  const std::string end = std::string(kEndMagic) + kLong(0) + kShort(arrays.size()) +
                          kShort(arrays.size()) + kLong(listing.size()) + kLong(entries.size()) +
                          kShort(0);
  return entries.append(listing).append(end);
}

}  // namespace tracefn::internal
