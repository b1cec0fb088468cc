#include "tracefn/tracer/inspect/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "tracefn/runtime/core/unicode.h"
#include "tracefn/runtime/formats/array_text.h"
#include "tracefn/runtime/formats/encoded_attr.h"

namespace tracefn::internal {
namespace {

constexpr size_t kMostShownBytes = 200;
constexpr int64_t kMostShownItems = 16;

std::string Cut(std::string_view text) {
  return Legible(text.substr(0, kMostShownBytes)) + (text.size() > kMostShownBytes ? "..." : "");
}

std::string ValueText(int64_t value) { return std::to_string(value); }
std::string ValueText(float value) { return fmt::format("{}", value); }
std::string ValueText(bool value) { return value ? "true" : "false"; }
std::string ValueText(const std::string& value) { return '"' + Cut(value) + '"'; }
std::string ValueText(DType value) { return std::string(NameOf(value)); }
std::string ValueText(const Shape& value) { return ToString(value); }
std::string ValueText(const FunctionName& value) { return Cut(value.name); }

std::string ValueText(const EncodedAttr& value) {
  const TensorInfo info = DescribeTensor(value);
  return info.dtype != DType::kInvalid ? TypeText(info)
                                       : fmt::format("({} bytes)", value.bytes.size());
}

std::string ValueText(const Array& value) {
  std::string type = TypeText(TensorInfo::Of(value));
  if (!kAllTypes.contains(value.dtype()) || value.size() == 0) return type;
  const bool is_cut = value.size() > kMostShownItems;
  std::string elements = ArrayText(is_cut ? value.View({kMostShownItems / 2}) : value);
  std::erase(elements, '\n');
  if (value.dtype() != DType::kString) {  // columns mean nothing on one line
    absl::RemoveExtraAsciiWhitespace(&elements);
    absl::StrReplaceAll({{"[ ", "["}, {" ]", "]"}}, &elements);
  }
  if (is_cut) elements.insert(elements.size() - 1, " ...");
  return fmt::format("{} = {}", type, Cut(elements));
}

template <typename T>
std::string ValueText(const std::vector<T>& items) {
  std::string text = "[";
  for (int64_t i = 0; i < std::min(std::ssize(items), kMostShownItems); ++i) {
    text += (i > 0 ? ", " : "") + ValueText(items[i]);
  }
  return text + (std::ssize(items) > kMostShownItems ? ", ...]" : "]");
}

}  // namespace

std::string Legible(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t length = Utf8Length(text);
    const auto byte = static_cast<unsigned char>(text[0]);
    const bool is_control =
        byte < ' ' || byte == 0x7f ||
        (length == 2 && byte == 0xc2 && static_cast<unsigned char>(text[1]) < 0xa0);
    // XML, and so Graphviz's SVG, has no U+FFFE or U+FFFF.
    const bool is_no_character =
        text.starts_with("\xef\xbf\xbe") || text.starts_with("\xef\xbf\xbf");
    if (length == 0 || is_control || is_no_character) {
      shown += byte == '\n' ? "\\n" : fmt::format("\\x{:02x}", byte);
      text.remove_prefix(1);
    } else {
      shown += text.substr(0, length);
      text.remove_prefix(length);
    }
  }
  return shown;
}

std::string Shortened(std::string_view text, size_t width) {
  std::string shown = Legible(text);
  if (shown.size() <= width) return shown;
  size_t start = shown.size() + 3 - width;
  while (start < shown.size() && Utf8Length(std::string_view(shown).substr(start)) == 0) ++start;
  return "..." + shown.substr(std::min(start, shown.size()));
}

std::string Wrapped(std::string_view text, size_t indent, size_t width) {
  std::string lines;
  for (size_t room = width; text.size() > room; room = width - indent) {
    const size_t first_word = text.find_first_not_of(' ');
    size_t space = text.rfind(' ', room);
    if (space == text.npos || space < first_word) space = text.find(' ', first_word);
    if (space == text.npos) break;
    lines.append(text.substr(0, space)).append("\n").append(indent, ' ');
    text.remove_prefix(space + 1);
  }
  return lines.append(text);
}

std::string WithCommas(int64_t count) {
  std::string text = std::to_string(count);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

std::string WithPrefix(double amount, std::string_view unit) {
  if (amount < 1000) return fmt::format("{:.0f} {}", amount, unit);
  std::string_view prefixes = "kMGTPE";
  for (amount /= 1000; amount >= 1000 && prefixes.size() > 1; amount /= 1000) {
    prefixes.remove_prefix(1);
  }
  return fmt::format("{:.1f} {}{}", amount, prefixes.front(), unit);
}

std::string TypeText(const TensorInfo& info) {
  if (info.dtype == DType::kInvalid) return "?";
  if (kHandleTypes.contains(info.dtype)) return std::string(NameOf(info.dtype));
  return fmt::format("{} {}", NameOf(info.dtype), info.shape);
}

std::string AttrText(const AttrValue& value) {
  return std::visit([](const auto& held) { return ValueText(held); }, value);
}

}  // namespace tracefn::internal
