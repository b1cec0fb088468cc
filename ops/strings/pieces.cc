// Ops that measure strings and cut them up.
#include <absl/strings/ascii.h>

#include <algorithm>
#include <numeric>

#include "tracefn/ops/strings/common.h"
#include "tracefn/ops/strings/string_ops.h"
#include "tracefn/runtime/core/text.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// Whether the op counts UTF-8 characters and not bytes.
absl::StatusOr<bool> CountsCharacters(const OpContext& context) {
  ASSIGN_OR_RETURN(const int unit, ReadChoice(context, "unit", {"BYTE", "UTF8_CHAR"}));
  return unit == 1;
}

bool IsTrailByte(char byte) { return (byte & 0xc0) == 0x80; }

absl::Status InferLength(InferContext& context) {
  RETURN_IF_ERROR(CountsCharacters(context).status());
  return InferSameShape(context);
}

absl::StatusOr<KernelPtr> PrepareLength(PrepareContext& context) {
  ASSIGN_OR_RETURN(const bool characters, CountsCharacters(context));
  return MapStrings<int32_t>(
      context, characters ? 10 : 1, [characters](const std::string& text, int32_t& length) {
        const int64_t trailing = characters ? std::ranges::count_if(text, IsTrailByte) : 0;
        length = static_cast<int32_t>(std::ssize(text) - trailing);
      });
}

absl::StatusOr<KernelPtr> PrepareStrip(PrepareContext& context) {
  return MapStrings<std::string>(context, 12, [](const std::string& text, std::string& result) {
    const absl::string_view stripped = absl::StripAsciiWhitespace(text);
    result.assign(stripped.data(), stripped.size());
  });
}

// None if `position` is out of range. A negative one counts from the end.
std::optional<std::string_view> SliceBytes(std::string_view text, int64_t position,
                                           int64_t length) {
  const int64_t size = std::ssize(text);
  if (position < -size || position > size) return std::nullopt;
  return text.substr(position < 0 ? size + position : position, length < 0 ? size : length);
}

// The same in characters, except that TensorFlow takes none for a negative length.
std::optional<std::string_view> SliceCharacters(std::string_view text, int64_t position,
                                                int64_t length) {
  const auto next = [&](size_t at) {
    for (++at; at < text.size() && IsTrailByte(text[at]);) ++at;
    return at;
  };
  size_t begin = position < 0 ? text.size() : 0;
  for (; position > 0 && begin < text.size(); --position) begin = next(begin);
  for (; position < 0 && begin > 0; ++position) {
    for (--begin; begin > 0 && IsTrailByte(text[begin]);) --begin;
  }
  if (position != 0) return std::nullopt;
  size_t end = begin;
  for (; length > 0 && end < text.size(); --length) end = next(end);
  return text.substr(begin, end - begin);
}

absl::Status InferSubstr(InferContext& context) {
  RETURN_IF_ERROR(CountsCharacters(context).status());
  if (!Compatible(context.shape(1), context.shape(2))) {
    return InvalidArgument("pos and len should have the same shape, got: {} vs. {}",
                           context.shape(1), context.shape(2));
  }
  ASSIGN_OR_RETURN(const Shape ranges, MergeShapes(context.shape(1), context.shape(2)));
  ASSIGN_OR_RETURN(Shape shape, BroadcastShapes(context.shape(0), ranges));
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

// The element of an operand that broadcasts to element `index` of `output`.
class BroadcastIndex {
 public:
  BroadcastIndex(const Shape& operand, const Shape& output)
      : operand_(operand),
        output_(output),
        is_whole_(operand.num_elements() == output.num_elements()) {}

  int64_t operator()(int64_t index) const {
    if (is_whole_) return index;
    int64_t offset = 0;
    int64_t stride = 1;
    for (int from_end = 1; from_end <= operand_.rank(); ++from_end) {
      const int64_t size = operand_[operand_.rank() - from_end];
      offset += index % size * stride;
      stride *= size;
      index /= output_[output_.rank() - from_end];
    }
    return offset;
  }

 private:
  Shape operand_;
  Shape output_;
  bool is_whole_;
};

absl::StatusOr<KernelPtr> PrepareSubstr(PrepareContext& context) {
  ASSIGN_OR_RETURN(const bool characters, CountsCharacters(context));
  const auto slice = characters ? SliceCharacters : SliceBytes;
  const int64_t count = context.output_shape().num_elements();
  const BroadcastIndex text_index(context.shape(0), context.output_shape());
  const BroadcastIndex range_index(context.shape(1), context.output_shape());
  const bool wide = context.dtype(1) == DType::kInt64;
  return MakeKernel({.nanos = 15 * static_cast<double>(count)}, [=](const RunArgs& args) {
    for (int64_t i = 0; i < count; ++i) {
      const auto number = [&, at = range_index(i)](int input) -> int64_t {
        return wide ? args.in<int64_t>(input)[at] : args.in<int32_t>(input)[at];
      };
      const std::string& text = args.in<std::string>(0)[text_index(i)];
      CheckInterruptIfLong(text);
      const std::optional<std::string_view> part = slice(text, number(1), number(2));
      if (!part) {
        return InvalidArgument("pos {} out of range for string b'{}' at index {}", number(1),
                               Printable(text), i);
      }
      SetText(args.out<std::string>()[i], *part);
    }
    return absl::OkStatus();
  });
}

// These call emit(token) for each token of `text`.

// Each byte of `delimiters` parts tokens. With none, each byte is a token.
void SplitAtAny(std::string_view text, std::string_view delimiters, bool skip_empty,
                const auto& emit) {
  if (delimiters.empty()) {
    for (const char& byte : text) emit(std::string_view(&byte, 1));
    return;
  }
  for (size_t begin = 0; !text.empty() && begin <= text.size();) {
    const size_t found = delimiters.size() == 1 ? text.find(delimiters[0], begin)
                                                : text.find_first_of(delimiters, begin);
    const size_t end = std::min(found, text.size());
    if (end > begin || !skip_empty) emit(text.substr(begin, end - begin));
    begin = end + 1;
  }
}

// As Python's str.split, but white space at the end leaves an empty token after the last split.
void SplitAtSpaces(std::string_view text, int64_t splits, const auto& emit) {
  const auto is_space = [](char c) { return absl::ascii_isspace(c); };
  const char* const end = text.data() + text.size();
  const char* begin = std::find_if_not(text.data(), end, is_space);
  while (begin != end) {
    const char* const space = std::find_if(begin, end, is_space);
    emit(std::string_view(begin, space));
    begin = std::find_if_not(space, end, is_space);
    if (splits > 0 && --splits == 0) return emit(std::string_view(begin, end));
  }
}

// A negative number of splits sets no limit.
void SplitAt(std::string_view text, std::string_view separator, int64_t splits, const auto& emit) {
  if (separator.empty() && splits != 0) return SplitAtSpaces(text, splits, emit);
  for (size_t at = 0; splits != 0 && (at = text.find(separator)) != text.npos;) {
    emit(text.substr(0, at));
    text.remove_prefix(at + separator.size());
    if (splits > 0) --splits;
  }
  emit(text);
}

absl::Status InferSplit(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(0), 1, "input"));
  RETURN_IF_ERROR(CheckRank(context.shape(1), 0, "the separator"));
  context.set_shape(0, {kUnknown, 2});
  context.set_shape(1, {kUnknown});
  context.set_shape(2, {2});
  return absl::OkStatus();
}

// split(text, separator, emit) finds the tokens of one string. It runs once to count them and once
// to store them, which costs less than keeping them in between, and lets threads share the rows.
KernelPtr MakeSplitKernel(const PrepareContext& context, auto split) {
  constexpr double kNanosPerRow = 100;
  const int64_t rows = context.shape(0)[0];
  const KernelNeeds needs = {.nanos = 2 * kNanosPerRow * static_cast<double>(rows)};
  return MakeKernel(needs, [=](const RunArgs& args) -> absl::Status {
    const auto* texts = args.in<std::string>(0);
    const std::string_view separator = *args.in<std::string>(1);
    RowSplits splits(rows + 1);
    args.parallel.ForRanges(rows, kNanosPerRow, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        CheckInterruptIfLong(texts[row]);
        CheckInterruptIfLong(separator);
        int64_t count = 0;
        split(texts[row], separator, [&](std::string_view) { ++count; });
        splits[row + 1] = count;
      }
    });
    std::partial_sum(splits.begin(), splits.end(), splits.begin());
    ASSIGN_OR_RETURN(std::string* const values, AllocateAs<std::string>(args, 1, {splits.back()}));
    args.parallel.ForRanges(rows, kNanosPerRow, [&](int64_t begin, int64_t end, int) {
      std::string* next = values + splits[begin];
      for (int64_t row = begin; row < end; ++row) {
        CheckInterruptIfLong(texts[row]);
        CheckInterruptIfLong(separator);
        split(texts[row], separator, [&](std::string_view token) { SetText(*next++, token); });
      }
    });
    return WriteSparseRows(splits, args, 0, 2);
  });
}

absl::StatusOr<KernelPtr> PrepareSplit(PrepareContext& context) {
  return MakeSplitKernel(context,
                         [skip_empty = context.attr<bool>("skip_empty")](
                             std::string_view text, std::string_view set, const auto& emit) {
                           SplitAtAny(text, set, skip_empty, emit);
                         });
}

absl::StatusOr<KernelPtr> PrepareSplitV2(PrepareContext& context) {
  return MakeSplitKernel(context, [splits = context.attr<int64_t>("maxsplit")](
                                      std::string_view text, std::string_view sep,
                                      const auto& emit) { SplitAt(text, sep, splits, emit); });
}

constexpr std::string_view kSparseTokens = "indices: int64, values: string, shape: int64";

}  // namespace

constinit const OpDef kStringLength = {.name = "StringLength",
                                       .inputs = "input: string",
                                       .outputs = "output: int32",
                                       .attrs = "unit: bytes = 'BYTE'",
                                       .infer = InferLength,
                                       .prepare = PrepareLength};

constinit const OpDef kStringStrip = {.name = "StringStrip",
                                      .inputs = "input: string",
                                      .outputs = "output: string",
                                      .infer = InferSameShape,
                                      .prepare = PrepareStrip};

constinit const OpDef kSubstr = {.name = "Substr",
                                 .inputs = "input: string, pos: T, len: T",
                                 .outputs = "output: string",
                                 .attrs = "T: index, unit: bytes = 'BYTE'",
                                 .infer = InferSubstr,
                                 .prepare = PrepareSubstr};

constinit const OpDef kStringSplit = {.name = "StringSplit",
                                      .inputs = "input: string, delimiter: string",
                                      .outputs = kSparseTokens,
                                      .attrs = "skip_empty: bool = true",
                                      .traits = kSizesOutputs,
                                      .infer = InferSplit,
                                      .prepare = PrepareSplit};

constinit const OpDef kStringSplitV2 = {.name = "StringSplitV2",
                                        .inputs = "input: string, sep: string",
                                        .outputs = kSparseTokens,
                                        .attrs = "maxsplit: int = -1",
                                        .traits = kSizesOutputs,
                                        .infer = InferSplit,
                                        .prepare = PrepareSplitV2};

}  // namespace tracefn::internal
