#include "tracefn/ops/lookup/text_file.h"

#include <algorithm>
#include <vector>

#include "tracefn/ops/strings/common.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/text.h"
#include "tracefn/runtime/core/unicode.h"

namespace tracefn::internal {
namespace {

constexpr std::string_view kLfsPointer = "version https://git-lfs.github.com/spec/";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

using Lines = std::vector<std::string_view>;

// A word may be any bytes, so a mark alone does not show it.
bool IsUtf16(std::string_view text) {
  return (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) &&
         text.find('\0') != text.npos;
}

absl::StatusOr<Lines> SplitLines(std::string_view text, int64_t wanted) {
  // Beside line feeds, a lone carriage return is part of a word.
  const char line_end = text.find('\n') != text.npos ? '\n' : '\r';
  Lines lines;
  while (text.find_first_not_of("\r\n") != text.npos && std::ssize(lines) != wanted) {
    std::string_view line = text.substr(0, text.find(line_end));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.empty()) return InvalidArgument("line {} is empty", lines.size() + 1);
    lines.push_back(line);
  }
  if (std::ssize(lines) < wanted) {
    return InvalidArgument("vocab_size is {}, but there are {} lines", wanted, lines.size());
  }
  if (lines.empty()) return InvalidArgument("there is no line to read");
  return lines;
}

// None if the line has too few.
std::optional<std::string_view> FieldOf(std::string_view line, int64_t column, char delimiter) {
  if (column == kWholeLine) return line;
  for (; column > 0; --column) {
    const size_t end = line.find(delimiter);
    if (end == line.npos) return std::nullopt;
    line.remove_prefix(end + 1);
  }
  return line.substr(0, line.find(delimiter));
}

absl::StatusOr<Array> NumberLines(int64_t count, int64_t first, DType dtype) {
  if (dtype != DType::kInt64) {
    return InvalidArgument("line numbers are int64, but the table wants {}", NameOf(dtype));
  }
  if (first > std::numeric_limits<int64_t>::max() - count) {
    return InvalidArgument("offset {} is too large for {} lines", first, count);
  }
  ASSIGN_OR_RETURN(Array numbers, Allocate(dtype, {count}));
  for (int64_t& number : numbers.mutable_elements<int64_t>()) number = first++;
  return numbers;
}

absl::StatusOr<Array> ParseColumn(const Lines& lines, int64_t column, const TextLayout& layout,
                                  DType dtype) {
  if (column == kLineNumber) return NumberLines(std::ssize(lines), layout.first_line_number, dtype);
  if (dtype != DType::kString && !kParsedTypes.contains(dtype)) {
    return InvalidArgument("a table of {} cannot be read from text", NameOf(dtype));
  }
  ASSIGN_OR_RETURN(Array elements, Allocate(dtype, {std::ssize(lines)}));
  for (int64_t i = 0; i < elements.size(); ++i) {
    std::optional<std::string_view> field = FieldOf(lines[i], column, layout.delimiter);
    if (!field) {
      return InvalidArgument("line {} ({}) has no column {}", i + 1, Printable(lines[i]), column);
    }
    if (dtype == DType::kString) {
      SetText(elements.mutable_elements<std::string>()[i], *field);
      continue;
    }
    if (i == 0 && field->starts_with(kByteOrderMark)) field->remove_prefix(kByteOrderMark.size());
    if (!ParserFor(dtype)(*field, Advance(dtype, elements.mutable_data(), i))) {
      return InvalidArgument("Field {} in line {} is not a valid {}", Printable(*field), i + 1,
                             NameOf(dtype));
    }
  }
  return elements;
}

}  // namespace

absl::StatusOr<Table::Entries> ParseEntries(std::string_view text, const TextLayout& layout,
                                            const Table::Spec& spec) {
  if (text.starts_with(kLfsPointer)) {
    return InvalidArgument(
        "it is not a vocabulary: it looks like a Git LFS pointer (`git lfs pull` fetches the real "
        "file)");
  }
  std::string converted;
  if (IsUtf16(text)) text = AsUtf8(text, converted);
  ASSIGN_OR_RETURN(const Lines lines, SplitLines(text, layout.lines));
  ASSIGN_OR_RETURN(Array keys, ParseColumn(lines, layout.key_column, layout, spec.key_dtype));
  ASSIGN_OR_RETURN(Array values, ParseColumn(lines, layout.value_column, layout, spec.value_dtype));
  return Table::Entries{std::move(keys), std::move(values)};
}

}  // namespace tracefn::internal
