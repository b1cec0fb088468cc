#include "tracefn/tracer/inspect/cpp_text.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/unicode.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/tracer/inspect/text.h"

namespace tracefn::internal {
namespace {

constexpr size_t kCodeColumns = 100;
constexpr size_t kMostIndent = 60;
constexpr size_t kLongestIdentifier = 28;
constexpr int64_t kLongestBareList = 8;
constexpr int64_t kMostSpeltElements = 256;
constexpr size_t kMostSpeltBytes = 4096;
// Stands for a space in a string until the lines are broken.
constexpr char kHardSpace = '\x1f';

// Keywords, the C library's lower-case macros, and what the generated code itself names.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char char8_t"
    " char16_t char32_t class co_await co_return co_yield compl concept const const_cast consteval"
    " constexpr constinit continue decltype default delete do double dynamic_cast else enum errno"
    " explicit export extern false float for friend goto if import inline int int64_t linux long"
    " main math_errhandling model module mutable namespace new noexcept not not_eq nullptr operator"
    " or or_eq private protected public register reinterpret_cast requires return short signed"
    " sizeof static static_assert static_cast std stderr stdin stdout struct switch template tf"
    " this thread_local throw tracefn true try typedef typeid typename typeof union unix unsigned"
    " using virtual void volatile wchar_t weights while xor xor_eq ";

std::string SnakeCase(std::string_view text) {
  std::string name;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool starts_word = i > 0 && absl::ascii_isupper(text[i]) &&
                             !(text[i] == 'D' && absl::ascii_isdigit(text[i - 1])) &&
                             !absl::ascii_isupper(text[i - 1]);
    const bool is_letter = absl::ascii_isalnum(text[i]);
    if ((starts_word || !is_letter) && !name.empty() && !name.ends_with('_')) name += '_';
    if (is_letter) name += absl::ascii_tolower(text[i]);
  }
  if (name.ends_with('_')) name.pop_back();
  if (name.size() <= kLongestIdentifier) return name;
  // Whole words from the end, the first of which is no number.
  name.erase(0, name.size() - kLongestIdentifier - 1);
  for (size_t gap = name.find('_'); gap != name.npos; gap = name.find('_', gap + 1)) {
    if (absl::ascii_isalpha(name[gap + 1])) return name.substr(gap + 1);
  }
  if (name.starts_with('_')) name.erase(0, 1);
  return name;
}

template <typename T>
std::string CppNumber(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_unsigned_v<T>) {
    return fmt::format("{}{}", value, std::cmp_greater(value, INT64_MAX) ? "u" : "");
  } else if constexpr (std::is_integral_v<T>) {
    // Their digits alone are of a wider type, or of none.
    if (value == INT64_MIN) return "INT64_MIN";
    return value == INT32_MIN ? "INT32_MIN" : std::to_string(value);
  } else if (std::isfinite(value)) {
    const std::string digits = fmt::format("{}", value);
    return digits + (digits.find_first_of(".e") == digits.npos ? ".0" : "") +
           (std::is_same_v<T, float> ? "f" : "");
  } else {
    const std::string word = std::isnan(value) ? "NAN" : value > 0 ? "INFINITY" : "-INFINITY";
    return std::is_same_v<T, float> ? word : "double{" + word + "}";
  }
}

std::string CppValue(const std::string& text) {
  if (text.find('\0') == text.npos) return CppString(text);
  return fmt::format("std::string({}, {})", CppString(text), text.size());
}

std::string CppElement(const Array& array, int64_t i) {
  return Visit<kAllTypes>(array.dtype(), [&]<typename T>() -> std::string {
    const T value = array.size() > 0 ? array.elements<T>()[i] : T();
    if constexpr (std::is_same_v<T, std::string>) {
      return CppValue(value);
    } else if constexpr (kComplexTypes.contains(kDTypeOf<T>)) {
      return fmt::format("std::complex({}, {})", CppNumber(value.real()), CppNumber(value.imag()));
    } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      return CppNumber<std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>(value);
    } else {
      return CppNumber(static_cast<Widened<T>>(value));
    }
  });
}

std::string Braced(int64_t count, const auto& item) {
  std::string text = "{";
  for (int64_t i = 0; i < count; ++i) text += (i > 0 ? ", " : "") + item(i);
  return text + '}';
}

std::string CppElements(const Array& array) {
  return Braced(array.size(), [&](int64_t i) { return CppElement(array, i); });
}

bool IsUniform(const Array& array) {
  if (array.size() <= 1) return true;
  if (array.dtype() == DType::kString) {
    const auto texts = array.elements<std::string>();
    return std::ranges::count(texts, texts[0]) == array.size();
  }
  return std::memcmp(array.data(), Advance(array.dtype(), array.data(), 1),
                     array.bytes() - SizeOf(array.dtype())) == 0;
}

// Those of C++'s own literals.
bool IsNatural(DType dtype) {
  return DTypeSet{DType::kFloat32, DType::kFloat64, DType::kInt32, DType::kBool, DType::kString}
      .contains(dtype);
}

std::string CppDims(const Shape& shape) {
  return Braced(shape.rank(), [&](int64_t axis) {
    const int64_t dim = shape[static_cast<int>(axis)];
    return IsKnown(dim) ? std::to_string(dim) : "tf::none";
  });
}

std::string CppValue(int64_t value) { return CppNumber(value); }
std::string CppValue(float value) { return CppNumber(value); }
std::string CppValue(bool value) { return CppNumber(value); }
std::string CppValue(DType value) { return CppDType(value); }
std::string CppValue(const Shape& value) { return CppShape(value); }
std::string CppValue(const FunctionName& value) { return CppValue(value.name); }
std::string CppValue(const EncodedAttr& value) { return CppValue(value.bytes); }

std::string CppValue(const Array& value) {
  return kAllTypes.contains(value.dtype()) ? CppConstant(value) : "tf::Tensor()";
}

template <typename T>
std::string CppValue(const std::vector<T>& items) {
  if (items.empty()) return "std::vector<int>()";
  const std::string list = Braced(std::ssize(items), [&](int64_t i) { return CppValue(items[i]); });
  return std::is_same_v<T, Shape> ? "std::vector<tf::TensorShape>" + list : list;
}

// The space at which a line that is too long breaks: the last of those in the fewest brackets.
size_t BreakIn(std::string_view text, size_t room) {
  size_t best = text.npos;
  int depth = 0;
  int best_depth = 0;
  for (size_t i = 0; i < text.size() && (i <= room || best == text.npos); ++i) {
    depth += (text[i] == '(' || text[i] == '{') - (text[i] == ')' || text[i] == '}');
    if (text[i] == ' ' && (best == text.npos || best < room / 2 || depth <= best_depth)) {
      best = i;
      best_depth = depth;
    }
  }
  return best;
}

}  // namespace

std::string Identifiers::For(std::string_view name) {
  name = name.substr(0, name.rfind(':'));
  if (const size_t last = name.rfind('/'); last != name.npos && last > 0) {
    const size_t before = name.rfind('/', last - 1) + 1;
    const bool is_call = name.substr(before, last - before).find("PartitionedCall") != name.npos;
    name.remove_prefix(is_call ? last : before);
  }
  std::string stem = SnakeCase(name);
  if (stem.empty() || absl::ascii_isdigit(stem[0])) stem.insert(0, "t");
  std::string identifier = stem;
  while (kReserved.find(' ' + identifier + ' ') != kReserved.npos ||
         !taken_.insert(identifier).second) {
    identifier = fmt::format("{}_{}", stem, ++last_suffix_[stem]);
  }
  return identifier;
}

std::string CppString(std::string_view text) {
  std::string literal = "\"";
  while (!text.empty()) {
    const std::string_view letter = text.substr(0, std::max<size_t>(Utf8Length(text), 1));
    text.remove_prefix(letter.size());
    // The marks from U+2000 to U+207F can hide text, or turn it around.
    const bool is_plain = Legible(letter) == letter && !letter.starts_with("\xe2\x80") &&
                          !letter.starts_with("\xe2\x81");
    if (letter == "\"" || letter == "\\" || (letter == "?" && literal.ends_with('?'))) {
      literal.append("\\").append(letter);
    } else if (letter == " " || letter == "\n") {
      literal += letter == " " ? std::string(1, kHardSpace) : "\\n";
    } else if (is_plain) {
      literal += letter;
    } else {
      for (const unsigned char byte : letter) literal += fmt::format("\\{:03o}", byte);
    }
  }
  return literal + '"';
}

std::string CppLines(std::string_view text, size_t indent) {
  indent = std::min(indent, kMostIndent);
  std::string lines(indent, ' ');
  const bool is_comment = text.starts_with("//");
  for (size_t room = kCodeColumns - indent; text.size() > room && !is_comment;) {
    const size_t space = BreakIn(text, room);
    if (space == text.npos) break;
    lines.append(text.substr(0, space)).append("\n").append(indent + 4, ' ');
    text.remove_prefix(space + 1);
    room = kCodeColumns - indent - 4;
  }
  lines += text;
  std::ranges::replace(lines, kHardSpace, ' ');
  return lines + '\n';
}

std::string CppDType(DType dtype) {
  if (kAllTypes.contains(dtype)) {
    return fmt::format("tf::{}{}", NameOf(dtype), dtype == DType::kBool ? "_" : "");
  }
  return dtype == DType::kVariant ? "tf::DType::kVariant"
                                  : fmt::format("tf::DType({})", static_cast<int>(dtype));
}

std::string CppShape(const Shape& shape) {
  return shape.has_rank() ? "tf::TensorShape" + CppDims(shape) : "tf::TensorShape(tf::none)";
}

std::optional<std::string> CppLiteral(const Array& array) {
  const int rank = array.shape().rank();
  if (rank == 0 && IsNatural(array.dtype()) && IsSpeltOut(array)) return CppElement(array, 0);
  if (rank == 0 && array.dtype() == DType::kInt64) return "int64_t{" + CppElement(array, 0) + "}";
  if (rank == 1 && array.dtype() == DType::kInt32 && array.size() > 0 &&
      array.size() <= kLongestBareList) {
    return CppElements(array);
  }
  return std::nullopt;
}

std::string CppConstant(const Array& array) {
  const int rank = array.shape().rank();
  const bool is_list = !IsUniform(array) || (rank == 1 && array.size() == 1);
  std::string call = "tf::constant(" + (is_list ? CppElements(array) : CppElement(array, 0));
  if (rank > (is_list ? 1 : 0)) call += ", " + CppDims(array.shape());
  if (!IsNatural(array.dtype())) call += ", " + CppDType(array.dtype());
  return call + ')';
}

bool IsSpeltOut(const Array& array) {
  if (!kAllTypes.contains(array.dtype())) return false;
  const int64_t spelt = IsUniform(array) ? std::min<int64_t>(array.size(), 1) : array.size();
  if (spelt > kMostSpeltElements) return false;
  size_t bytes = 0;
  for (int64_t i = 0; i < spelt && array.dtype() == DType::kString; ++i) {
    bytes += array.elements<std::string>()[i].size();
  }
  return bytes <= kMostSpeltBytes;
}

std::string CppAttr(const AttrValue& value) {
  return std::visit([](const auto& held) { return CppValue(held); }, value);
}

}  // namespace tracefn::internal
