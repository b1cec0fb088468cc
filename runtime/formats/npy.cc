#include "tracefn/runtime/formats/npy.h"

#include <absl/strings/numbers.h>

#include <array>
#include <bit>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/unicode.h"
#include "tracefn/runtime/formats/array_text.h"
#include "tracefn/runtime/formats/convert.h"
#include "tracefn/runtime/formats/file_kind.h"

namespace tracefn::internal {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;
constexpr auto npos = std::string_view::npos;

struct TypeCode {
  std::string_view code;
  DType dtype;
};
constexpr std::array<TypeCode, 14> kTypeCodes = {{
    {"b1", DType::kBool},
    {"i1", DType::kInt8},
    {"i2", DType::kInt16},
    {"i4", DType::kInt32},
    {"i8", DType::kInt64},
    {"u1", DType::kUInt8},
    {"u2", DType::kUInt16},
    {"u4", DType::kUInt32},
    {"u8", DType::kUInt64},
    {"f2", DType::kFloat16},
    {"f4", DType::kFloat32},
    {"f8", DType::kFloat64},
    {"c8", DType::kComplex64},
    {"c16", DType::kComplex128},
}};

struct Element {
  DType dtype = DType::kInvalid;
  int64_t bytes = 0;
  bool big_endian = false;
  bool is_unicode = false;
};

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

uint32_t ReadUnsigned(std::string_view bytes, bool big_endian = false) {
  uint32_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    value = value << 8 | static_cast<uint8_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return value;
}

// Leaves the data in `content`.
absl::StatusOr<std::string_view> TakeHeader(std::string_view& content) {
  const auto cut = [] { return InvalidArgument("the .npy file is truncated inside its header"); };
  if (content.empty()) return InvalidArgument("the file is empty");
  if (!kMagic.starts_with(content.substr(0, kMagic.size()))) {
    const FileKind kind = RecognizeFile(content);
    if (kind == FileKind::kOther) return InvalidArgument("the file is not a NumPy .npy array");
    return InvalidArgument("the file is not a .npy array: it looks like {}", Describe(kind));
  }
  content.remove_prefix(std::min(kMagic.size(), content.size()));
  if (content.size() < 2) return cut();
  const uint32_t major = ReadUnsigned(content.substr(0, 1));
  if (major < 1 || major > 3) {
    return Unimplemented(".npy version {}.{} is not supported; versions 1 to 3 are", major,
                         ReadUnsigned(content.substr(1, 1)));
  }
  const size_t start = major == 1 ? 4 : 6;
  const size_t length = ReadUnsigned(content.substr(2, start - 2));
  if (content.size() < start || content.size() - start < length) return cut();
  const std::string_view header = content.substr(start, length);
  content.remove_prefix(start + length);
  return header;
}

// The header is a Python dict. This gives its text from the value of `key` on.
absl::StatusOr<std::string_view> FindValue(std::string_view header, std::string_view key) {
  for (char quote : {'\'', '"'}) {
    const size_t at = header.find(quote + std::string(key) + quote);
    if (at == npos) continue;
    const std::string_view rest = Trim(header.substr(at + key.size() + 2));
    if (rest.size() > 1 && rest.front() == ':') return Trim(rest.substr(1));
  }
  return InvalidArgument("the .npy header is damaged: it has no '{}'", key);
}

absl::StatusOr<Element> ReadElement(std::string_view value) {
  if (value.starts_with('[')) return Unimplemented(".npy files of records are not supported");
  const std::string_view descr = value.substr(1, value.find(value.front(), 1) - 1);
  Element element = {.big_endian = descr.starts_with('>')};
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O')) {
    return InvalidArgument(
        "the .npy file holds pickled Python objects; save numbers, or strings of dtype S or U");
  }
  element.is_unicode = code.starts_with('U');
  if (uint32_t length = 0; (element.is_unicode || code.starts_with('S')) &&
                           absl::SimpleAtoi(ToAbsl(code.substr(1)), &length)) {
    element.dtype = DType::kString;
    element.bytes = int64_t{length} * (element.is_unicode ? 4 : 1);
    return element;
  }
  const auto* known = std::ranges::find(kTypeCodes, code == "?" ? "b1" : code, &TypeCode::code);
  if (known == kTypeCodes.end()) {
    return Unimplemented("the .npy element type '{:.40}' is not supported", descr);
  }
  element.dtype = known->dtype;
  element.bytes = static_cast<int64_t>(SizeOf(element.dtype));
  return element;
}

absl::StatusOr<Shape> ReadShape(std::string_view value) {
  const size_t end = value.find(')');
  const auto damaged = [&] {
    return InvalidArgument("the .npy header has a bad shape: {:.100}",
                           value.substr(0, end == npos ? end : end + 1));
  };
  if (!value.starts_with('(') || end == npos) return damaged();
  Dims dims;
  for (std::string_view rest = Trim(value.substr(1, end - 1)); !rest.empty();) {
    const size_t comma = std::min(rest.find(','), rest.size());
    std::string_view number = Trim(rest.substr(0, comma));
    if (number.ends_with('L')) number.remove_suffix(1);  // as Python 2 wrote
    if (!absl::SimpleAtoi(ToAbsl(number), &dims.emplace_back()) || dims.back() < 0)
      return damaged();
    rest.remove_prefix(std::min(comma + 1, rest.size()));
  }
  Shape shape(std::move(dims));
  if (!Validate(shape).ok()) return damaged();
  return shape;
}

std::string ReadString(std::string_view bytes, const Element& element) {
  std::string text;
  if (element.is_unicode) {
    for (size_t i = 0; i < bytes.size(); i += 4) {
      AppendUtf8(ReadUnsigned(bytes.substr(i, 4), element.big_endian), text);
    }
    bytes = text;
  }
  return std::string(bytes.substr(0, bytes.find_last_not_of('\0') + 1));
}

// Visits the elements in the array's order, which in a Fortran file is not the data's.
void ReadElements(std::string_view data, const Element& element, bool fortran_order, Array& array) {
  if (!fortran_order && element.dtype != DType::kString) {
    return CopyElements(element.dtype, data.data(), array.size(), array.mutable_data());
  }
  const Shape& shape = array.shape();
  Dims strides;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    strides.push_back(element.bytes * (fortran_order ? shape.Product(0, axis)
                                                     : shape.Product(axis + 1, shape.rank())));
  }
  Dims position(shape.rank(), 0);
  for (int64_t i = 0, offset = 0; i < array.size(); ++i) {
    const std::string_view bytes = data.substr(offset, element.bytes);
    if (element.dtype == DType::kString) {
      array.mutable_elements<std::string>()[i] = ReadString(bytes, element);
    } else {
      bytes.copy(static_cast<char*>(array.mutable_data()) + i * element.bytes, bytes.size());
    }
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      offset += strides[axis];
      if (++position[axis] < shape[axis]) break;
      offset -= strides[axis] * std::exchange(position[axis], 0);
    }
  }
}

// Puts the bytes of each number in this machine's order, and makes each bool 0 or 1.
void Normalize(const Element& element, Array& array) {
  char* const begin = static_cast<char*>(array.mutable_data());
  char* const end = begin + array.bytes();
  if (element.dtype == DType::kBool) {
    std::transform(begin, end, begin, [](char byte) { return byte != 0; });
  } else if (element.big_endian && element.dtype != DType::kString) {
    const int64_t width = element.bytes / (kComplexTypes.contains(element.dtype) ? 2 : 1);
    for (char* number = begin; number != end; number += width) std::reverse(number, number + width);
  }
}

// The limit on ranks keeps every header within the length that version 1 allows.
std::string Preamble(std::string_view descr, const Shape& shape) {
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}",
                                   descr, ShapeTuple(shape));
  const size_t unpadded = kMagic.size() + 4 + header.size() + 1;
  header.append(kHeaderAlignment - unpadded % kHeaderAlignment, ' ').push_back('\n');
  std::string preamble(kMagic);
  preamble += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  return preamble + header;
}

absl::StatusOr<std::string> StringNpyBytes(const Array& array) {
  size_t width = 1;
  for (const auto& text : array.elements<std::string>()) width = std::max(width, text.size());
  RETURN_IF_ERROR(CheckAllocatable(DType::kUInt8, {array.size(), static_cast<int64_t>(width)}));
  std::string bytes = Preamble(fmt::format("|S{}", width), array.shape());
  for (const auto& text : array.elements<std::string>()) {
    bytes.append(text).append(width - text.size(), '\0');
  }
  return bytes;
}

}  // namespace

absl::StatusOr<Array> ParseNpy(std::string_view content) {
  ASSIGN_OR_RETURN(const std::string_view header, TakeHeader(content));
  ASSIGN_OR_RETURN(const std::string_view descr, FindValue(header, "descr"));
  ASSIGN_OR_RETURN(const std::string_view order, FindValue(header, "fortran_order"));
  ASSIGN_OR_RETURN(const std::string_view dims, FindValue(header, "shape"));
  ASSIGN_OR_RETURN(const Element element, ReadElement(descr));
  ASSIGN_OR_RETURN(const Shape shape, ReadShape(dims));
  if (!order.starts_with("True") && !order.starts_with("False")) {
    return InvalidArgument("the .npy header is damaged: 'fortran_order' is not True or False");
  }
  const int64_t bytes = MultiplyDims(shape.num_elements(), element.bytes);
  if (bytes != std::ssize(content)) {
    return InvalidArgument(
        "the .npy file is truncated or damaged: its shape {} needs {} bytes of data, and it has {}",
        shape, bytes, content.size());
  }
  // Strings of no width take no room in the file, so its length does not bound their number.
  if (element.bytes == 0 && shape.num_elements() > std::numeric_limits<uint16_t>::max()) {
    return InvalidArgument("the .npy header claims shape {} for strings of no length", shape);
  }
  ASSIGN_OR_RETURN(Array array, Allocate(element.dtype, shape));
  if (bytes == 0) return array;
  ReadElements(content, element, order.starts_with("True"), array);
  Normalize(element, array);
  return array;
}

absl::StatusOr<std::string> NpyBytes(const Array& array) {
  if (array.dtype() == DType::kString) return StringNpyBytes(array);
  const DType dtype = array.dtype() == DType::kBFloat16 ? DType::kFloat32 : array.dtype();
  ASSIGN_OR_RETURN(const Array stored, ConvertArray(array, dtype));
  const std::string_view code = std::ranges::find(kTypeCodes, dtype, &TypeCode::dtype)->code;
  std::string bytes =
      Preamble(fmt::format("{}{}", SizeOf(dtype) == 1 ? '|' : '<', code), stored.shape());
  if (stored.size() > 0) bytes.append(static_cast<const char*>(stored.data()), stored.bytes());
  return bytes;
}

}  // namespace tracefn::internal
