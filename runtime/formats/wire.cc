#include "tracefn/runtime/formats/wire.h"

namespace tracefn::internal {
namespace {

struct Field {
  uint64_t number;
  std::string_view bytes;
};

// The next string or message. It skips integers, and stops at anything else.
std::optional<Field> TakeField(std::string_view& message) {
  constexpr uint64_t kVarint = 0;
  constexpr uint64_t kDelimited = 2;
  while (const std::optional<uint64_t> tag = TakeVarint(message)) {
    const std::optional<uint64_t> length = TakeVarint(message);
    if (*tag == 0 || !length) break;
    if (*tag % 8 == kVarint) continue;
    if (*tag % 8 != kDelimited) break;
    const Field field = {*tag / 8, message.substr(0, *length)};
    message.remove_prefix(field.bytes.size());
    return field;
  }
  return std::nullopt;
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

bool HasFieldPath(std::string_view message, std::initializer_list<uint64_t> numbers) {
  for (uint64_t number : numbers) {
    std::optional<Field> field = TakeField(message);
    while (field && field->number != number) field = TakeField(message);
    if (!field) return false;
    message = field->bytes;
  }
  return true;
}

bool NestsDeeperThan(std::string_view message, int levels) {
  for (int level = 0; level <= levels && !message.empty(); ++level) {
    std::string_view longest;
    while (const std::optional<Field> field = TakeField(message)) {
      if (field->bytes.size() > longest.size()) longest = field->bytes;
    }
    message = longest;
  }
  return !message.empty();
}

}  // namespace tracefn::internal
