#include "tracefn/runtime/core/unicode.h"

#include <utf8proc.h>

#include <cstdint>

namespace tracefn::internal {
namespace {

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

bool IsHighSurrogate(char32_t unit) { return unit >= 0xd800 && unit < 0xdc00; }
bool IsLowSurrogate(char32_t unit) { return unit >= 0xdc00 && unit < 0xe000; }

// `high` is the place of the high byte in each pair.
char32_t UnitAt(std::string_view content, size_t offset, size_t high) {
  return static_cast<uint8_t>(content[offset + high]) << 8 |
         static_cast<uint8_t>(content[offset + 1 - high]);
}

// Without a mark, UTF-16 shows in the zero bytes of its first characters.
bool IsUtf16(std::string_view content, size_t high) {
  constexpr size_t kProbeBytes = 8;
  if (content.size() >= 2 && UnitAt(content, 0, high) == 0xfeff) return true;
  if (content.size() < kProbeBytes) return false;
  for (size_t offset = 0; offset < kProbeBytes; offset += 2) {
    const char32_t unit = UnitAt(content, offset, high);
    if (unit < '\t' || unit > '~') return false;
  }
  return true;
}

std::string FromUtf16(std::string_view content, size_t high) {
  std::string text;
  text.reserve(content.size() / 2);
  for (size_t offset = 0; offset + 2 <= content.size(); offset += 2) {
    char32_t code_point = UnitAt(content, offset, high);
    if (IsHighSurrogate(code_point) && offset + 4 <= content.size() &&
        IsLowSurrogate(UnitAt(content, offset + 2, high))) {
      offset += 2;
      code_point = 0x10000 + ((code_point & 0x3ff) << 10 | (UnitAt(content, offset, high) & 0x3ff));
    }
    AppendUtf8(code_point, text);
  }
  return text;
}

}  // namespace

void AppendUtf8(char32_t code_point, std::string& text) {
  if (code_point < 0x80) return text.push_back(static_cast<char>(code_point));
  if (code_point > 0x10ffff || IsHighSurrogate(code_point) || IsLowSurrogate(code_point)) {
    code_point = 0xfffd;
  }
  int trailing = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(0xff80 >> trailing | code_point >> 6 * trailing));
  while (trailing-- > 0) {
    text.push_back(static_cast<char>(0x80 | (code_point >> 6 * trailing & 0x3f)));
  }
}

size_t Utf8Length(std::string_view text) {
  utf8proc_int32_t code_point = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code_point);
  return length > 0 ? static_cast<size_t>(length) : 0;
}

bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    const size_t length = static_cast<unsigned char>(text[0]) < 0x80 ? 1 : Utf8Length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string_view AsUtf8(std::string_view content, std::string& storage) {
  for (size_t high : {1, 0}) {
    if (IsUtf16(content, high)) {
      storage = FromUtf16(content, high);
      content = storage;
      break;
    }
  }
  while (content.starts_with(kUtf8Mark)) content.remove_prefix(kUtf8Mark.size());
  return content;
}

}  // namespace tracefn::internal
