#include "tracefn/runtime/formats/wire.h"

namespace tracefn::internal {
namespace {

// The low three bits of a field's tag.
constexpr uint64_t kVarint = 0;
constexpr uint64_t kFixed64 = 1;
constexpr uint64_t kDelimited = 2;
constexpr uint64_t kFixed32 = 5;

// None if it is cut short or malformed.
std::optional<WireField> TakeWholeField(std::string_view& message) {
  const uint64_t tag = TakeVarint(message).value_or(0);
  if (tag / 8 == 0) return std::nullopt;
  std::optional<uint64_t> length;
  if (tag % 8 == kFixed32) length = 4;
  if (tag % 8 == kFixed64) length = 8;
  if (tag % 8 == kVarint || tag % 8 == kDelimited) length = TakeVarint(message);
  if (length && tag % 8 == kVarint) return WireField{.number = tag / 8, .integer = *length};
  if (!length || *length > message.size()) return std::nullopt;
  const WireField field = {tag / 8, message.substr(0, *length)};
  message.remove_prefix(*length);
  return field;
}

}  // namespace

std::optional<uint64_t> TakeVarint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

void AppendVarint(uint64_t value, std::string& bytes) {
  for (; value >= 0x80; value >>= 7) bytes.push_back(static_cast<char>(value | 0x80));
  bytes.push_back(static_cast<char>(value));
}

std::optional<WireField> TakeClippedField(std::string_view& message) {
  while (const std::optional<uint64_t> tag = TakeVarint(message)) {
    const std::optional<uint64_t> length = TakeVarint(message);
    if (*tag == 0 || !length) break;
    if (*tag % 8 == kVarint) continue;
    if (*tag % 8 != kDelimited) break;
    const WireField field = {*tag / 8, message.substr(0, *length)};
    message.remove_prefix(field.bytes.size());
    return field;
  }
  return std::nullopt;
}

bool ForEachField(std::string_view message, absl::FunctionRef<bool(const WireField&)> visit) {
  while (!message.empty()) {
    const std::optional<WireField> field = TakeWholeField(message);
    if (!field || !visit(*field)) return false;
  }
  return true;
}

WireMessage& WireMessage::Add(int number, int64_t integer) {
  AppendVarint(8 * static_cast<uint64_t>(number) + kVarint, bytes_);
  AppendVarint(static_cast<uint64_t>(integer), bytes_);
  return *this;
}

WireMessage& WireMessage::Add(int number, std::string_view bytes) {
  AppendVarint(8 * static_cast<uint64_t>(number) + kDelimited, bytes_);
  AppendVarint(bytes.size(), bytes_);
  bytes_ += bytes;
  return *this;
}

WireMessage& WireMessage::AddEntry(int number, std::string_view key, const WireMessage& value) {
  return Add(number, WireMessage().Add(1, key).Add(2, value));
}

bool HasFieldPath(std::string_view message, std::initializer_list<uint64_t> numbers) {
  for (uint64_t number : numbers) {
    std::optional<WireField> field = TakeClippedField(message);
    while (field && field->number != number) field = TakeClippedField(message);
    if (!field) return false;
    message = field->bytes;
  }
  return true;
}

}  // namespace tracefn::internal
