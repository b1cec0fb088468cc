#include "tracefn/runtime/formats/literal.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/formats/convert.h"

namespace tracefn::internal {
namespace {

constexpr std::string_view kSpace = " \t\n\r\f\v";
constexpr std::string_view kWordEnds = " \t\n\r\f\v,[]";

struct Item {
  std::string_view text;  // without its quotes
  bool quoted = false;
};

// Splits a literal into its items, and finds its shape.
class Scanner {
 public:
  explicit Scanner(std::string_view text, int ragged_rank = 0)
      : rest_(text), splits_(ragged_rank, {0}) {}

  absl::Status Scan() {
    bool comma_allowed = false;
    for (SkipSpace(); !rest_.empty(); SkipSpace()) {
      const char next = rest_.front();
      if (done_) return InvalidArgument("unexpected '{:.40}' after the end of the literal", rest_);
      if (next == '[') {
        RETURN_IF_ERROR(Open());
      } else if (next == ']') {
        RETURN_IF_ERROR(Close());
      } else if (next == ',') {
        if (!comma_allowed) return InvalidArgument("the literal lacks an item at '{:.40}'", rest_);
        rest_.remove_prefix(1);
      } else {
        RETURN_IF_ERROR(ReadItem());
      }
      comma_allowed = next != '[' && next != ',';
    }
    if (!counts_.empty()) return InvalidArgument("the literal lacks a closing ']'");
    return done_ ? absl::OkStatus() : InvalidArgument("the literal is empty");
  }

  const Dims& dims() const { return dims_; }
  const std::vector<std::vector<int64_t>>& splits() const { return splits_; }
  const std::vector<Item>& items() const { return items_; }

 private:
  static absl::Status MixedDepths() {
    return InvalidArgument("all items of a literal must have the same nesting depth");
  }

  void SkipSpace() { rest_.remove_prefix(std::min(rest_.find_first_not_of(kSpace), rest_.size())); }

  void CountEntry() {
    done_ = counts_.empty();
    if (!done_) ++counts_.back();
  }

  absl::Status Open() {
    if (counts_.size() == kMaxRank) {
      return InvalidArgument("the literal is nested past the limit of {} dimensions", kMaxRank);
    }
    counts_.push_back(0);
    if (counts_.size() > dims_.size()) {
      if (!items_.empty()) return MixedDepths();
      dims_.push_back(kUnknown);
    }
    rest_.remove_prefix(1);
    return absl::OkStatus();
  }

  absl::Status Close() {
    if (counts_.empty()) return InvalidArgument("the literal has a ']' that closes nothing");
    const size_t axis = counts_.size() - 1;
    int64_t& dim = dims_[axis];
    if (axis > 0 && axis <= splits_.size()) {
      splits_[axis - 1].push_back(splits_[axis - 1].back() + counts_.back());
    } else if (SurelyDifferent(dim, counts_.back())) {
      return InvalidArgument("the literal is ragged: one row has length {} and another {}", dim,
                             counts_.back());
    }
    dim = counts_.back();
    counts_.pop_back();
    CountEntry();
    rest_.remove_prefix(1);
    return absl::OkStatus();
  }

  absl::Status ReadItem() {
    if (counts_.size() != dims_.size()) return MixedDepths();
    CountEntry();
    // NumPy prints byte strings as b'text'.
    if (rest_.starts_with("b'") || rest_.starts_with("b\"")) rest_.remove_prefix(1);
    const char quote = rest_.front();
    if (quote != '\'' && quote != '"') {
      items_.push_back({rest_.substr(0, rest_.find_first_of(kWordEnds))});
      rest_.remove_prefix(items_.back().text.size());
      return absl::OkStatus();
    }
    size_t end = 1;
    while (end < rest_.size() && rest_[end] != quote) end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size()) return InvalidArgument("the string {:.40} lacks its end quote", rest_);
    items_.push_back({rest_.substr(1, end - 1), true});
    rest_.remove_prefix(end + 1);
    return absl::OkStatus();
  }

  std::string_view rest_;
  std::vector<std::vector<int64_t>> splits_;  // of each ragged dimension
  Dims dims_;
  Dims counts_;  // the entries so far of each open list
  std::vector<Item> items_;
  bool done_ = false;
};

std::optional<bool> ReadBool(std::string_view word) {
  if (absl::EqualsIgnoreCase(ToAbsl(word), "true")) return true;
  if (absl::EqualsIgnoreCase(ToAbsl(word), "false")) return false;
  return std::nullopt;
}

DType GuessDType(const std::vector<Item>& items) {
  if (items.empty()) return DType::kFloat32;
  if (items.front().quoted) return DType::kString;
  if (std::ranges::all_of(items, [](Item item) { return ReadBool(item.text).has_value(); })) {
    return DType::kBool;
  }
  DType dtype = DType::kInt32;
  for (const Item& item : items) {
    if (item.text.find_first_not_of("+-0123456789") != std::string_view::npos) {
      return DType::kFloat32;
    }
    if (int32_t small = 0; !absl::SimpleAtoi(ToAbsl(item.text), &small)) dtype = DType::kInt64;
  }
  return dtype;
}

absl::Status DoesNotFit(std::string_view word, DType dtype) {
  return InvalidArgument("the value {:.60} does not fit {}", word, NameOf(dtype));
}

absl::StatusOr<Number> ReadNumber(const Item& item, DType dtype) {
  const absl::string_view word = ToAbsl(item.text);
  if (item.quoted) {
    return InvalidArgument("the string '{:.60}' is not a {} value", item.text, NameOf(dtype));
  }
  if (const std::optional<bool> truth = ReadBool(item.text)) return Number(int64_t{*truth});
  const bool is_integer = kIntegerTypes.contains(dtype);
  if (int64_t value = 0; is_integer && absl::SimpleAtoi(word, &value)) return Number(value);
  if (uint64_t value = 0; is_integer && absl::SimpleAtoi(word, &value)) return Number(value);
  double value = 0;
  if (!absl::SimpleAtod(word, &value)) {
    return InvalidArgument("'{:.60}' is not a {} value", item.text, NameOf(dtype));
  }
  const bool overflowed = std::isinf(value) && !absl::ascii_isalpha(word.back());
  const bool may_have_rounded = is_integer && std::abs(value) >= 0x1p53;
  if (overflowed || may_have_rounded) return DoesNotFit(item.text, dtype);
  return Number(value);
}

absl::Status StoreItem(const Item& item, Array& array, int64_t index) {
  if (array.dtype() != DType::kString) {
    ASSIGN_OR_RETURN(const Number number, ReadNumber(item, array.dtype()));
    if (!StoreNumber(number, array, index)) return DoesNotFit(item.text, array.dtype());
    return absl::OkStatus();
  }
  std::string& element = array.mutable_elements<std::string>()[index];
  if (!item.quoted) {
    element = item.text;
  } else if (std::string error; !absl::CUnescape(ToAbsl(item.text), &element, &error)) {
    return InvalidArgument("the string '{:.60}' has a bad escape: {}", item.text, error);
  }
  return absl::OkStatus();
}

absl::StatusOr<Array> StoreItems(const std::vector<Item>& items, DType dtype, const Shape& shape) {
  ASSIGN_OR_RETURN(Array array, Allocate(dtype, shape));
  for (int64_t i = 0; i < array.size(); ++i) RETURN_IF_ERROR(StoreItem(items[i], array, i));
  return array;
}

// Whether `text` can only be meant as one string, spaces and commas included.
bool IsBareString(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  if (text.starts_with('[')) return false;
  if (text.starts_with('b')) text.remove_prefix(1);
  return !text.starts_with('\'') && !text.starts_with('"');
}

}  // namespace

absl::StatusOr<Array> ParseLiteral(std::string_view text, DType dtype) {
  if (dtype == DType::kString && IsBareString(text)) return MakeScalar(std::string(text));
  Scanner scanner(text);
  RETURN_IF_ERROR(scanner.Scan());
  if (dtype == DType::kInvalid) dtype = GuessDType(scanner.items());
  return StoreItems(scanner.items(), dtype, scanner.dims());
}

absl::StatusOr<std::vector<Array>> ParseRaggedLiteral(std::string_view text, DType dtype,
                                                      int ragged_rank) {
  Scanner scanner(text, ragged_rank);
  RETURN_IF_ERROR(scanner.Scan());
  const Dims& dims = scanner.dims();
  if (std::ssize(dims) <= ragged_rank && !scanner.items().empty()) {
    return InvalidArgument("the items of a ragged literal must be nested at least {} deep, not {}",
                           ragged_rank + 1, dims.size());
  }
  Dims shape = {scanner.splits().back().back()};
  for (int axis = ragged_rank + 1; axis < std::ssize(dims); ++axis) shape.push_back(dims[axis]);
  std::vector<Array> parts(1);
  ASSIGN_OR_RETURN(parts[0], StoreItems(scanner.items(), dtype, shape));
  for (const std::vector<int64_t>& splits : scanner.splits()) {
    parts.push_back(MakeIndexArray(DType::kInt64, {std::ssize(splits)}, splits));
  }
  return parts;
}

}  // namespace tracefn::internal
