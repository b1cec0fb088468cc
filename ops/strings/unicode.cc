// Ops that read strings as Unicode text.
#include <absl/strings/ascii.h>
#include <utf8proc.h>

#include <algorithm>

#include "tracefn/ops/strings/common.h"
#include "tracefn/ops/strings/string_ops.h"
#include "tracefn/runtime/core/text.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

constexpr int32_t kMalformed = -1;
constexpr int32_t kReplacement = 0xfffd;
constexpr int32_t kLastCodePoint = 0x10ffff;

// Removes a character from `text`, which must have a byte. Where it is malformed, removes the
// longest start of a valid sequence, or one byte: Unicode advises one replacement for each such
// part.
int32_t TakeCodePoint(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  if (lead < 0xc2 || lead > 0xf4) return kMalformed;
  int trailing = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
  int32_t code_point = lead & 0x3f >> trailing;
  // The second byte rules out overlong forms, surrogates and numbers past the last code point.
  int low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  int high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  for (; trailing > 0; --trailing, low = 0x80, high = 0xbf) {
    const int byte = text.empty() ? 0 : static_cast<uint8_t>(text.front());
    if (byte < low || byte > high) return kMalformed;
    code_point = code_point << 6 | (byte & 0x3f);
    text.remove_prefix(1);
  }
  return code_point;
}

void AppendAsUtf8(int32_t code_point, std::string& text) {
  utf8proc_uint8_t bytes[4];
  text.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(code_point, bytes));
}

void AppendBigEndian(int32_t unit, int bytes, std::string& text) {
  while (bytes-- > 0) text.push_back(static_cast<char>(unit >> 8 * bytes));
}

void AppendAsUtf16(int32_t code_point, std::string& text) {
  if (code_point < 0x10000) return AppendBigEndian(code_point, 2, text);
  AppendBigEndian(0xd800 + ((code_point - 0x10000) >> 10), 2, text);
  AppendBigEndian(0xdc00 + (code_point & 0x3ff), 2, text);
}

void AppendAsUtf32(int32_t code_point, std::string& text) { AppendBigEndian(code_point, 4, text); }

bool IsCased(int32_t code_point) {
  const utf8proc_category_t category = utf8proc_category(code_point);
  return category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL ||
         category == UTF8PROC_CATEGORY_LT || utf8proc_tolower(code_point) != code_point ||
         utf8proc_toupper(code_point) != code_point;
}

// Marks, modifiers and the punctuation that may stand inside a word.
bool IsCaseIgnorable(int32_t code_point) {
  constexpr std::u32string_view kInsideWords =
      U"'.:\u00b7\u0387\u055f\u05f4\u2018\u2019\u2024\u2027\ufe13\ufe52\ufe55\uff07\uff0e\uff1a";
  const utf8proc_category_t category = utf8proc_category(code_point);
  return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME ||
         category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_LM ||
         category == UTF8PROC_CATEGORY_SK || kInsideWords.find(code_point) != kInsideWords.npos;
}

int32_t TakeOrReplace(std::string_view& text) {
  const int32_t code_point = TakeCodePoint(text);
  return code_point == kMalformed ? kReplacement : code_point;
}

bool StartsCased(std::string_view text) {
  while (!text.empty()) {
    const int32_t code_point = TakeOrReplace(text);
    if (!IsCaseIgnorable(code_point)) return IsCased(code_point);
  }
  return false;
}

// Unicode's full mapping, in no particular language.
void LowerUtf8(std::string_view text, std::string& result) {
  for (bool after_cased = false; !text.empty();) {
    const int32_t code_point = TakeOrReplace(text);
    if (code_point == U'\u0130') {
      result += "i\xcc\x87";  // keeps its dot, as a combining mark
    } else if (code_point == U'\u03a3' && after_cased && !StartsCased(text)) {
      AppendAsUtf8(U'\u03c2', result);  // the sigma that ends a word
    } else {
      AppendAsUtf8(utf8proc_tolower(code_point), result);
    }
    if (!IsCaseIgnorable(code_point)) after_cased = IsCased(code_point);
  }
}

// A letter whose capital is several letters, such as a ligature, also folds to several.
void UpperUtf8(std::string_view text, std::string& result) {
  while (!text.empty()) {
    const int32_t code_point = TakeOrReplace(text);
    utf8proc_int32_t folded[4];
    const utf8proc_ssize_t count =
        utf8proc_decompose_char(code_point, folded, std::ssize(folded), UTF8PROC_CASEFOLD, nullptr);
    if (count > 1 && count <= std::ssize(folded) &&
        utf8proc_category(code_point) != UTF8PROC_CATEGORY_LU) {
      for (const int32_t part : std::span(folded, count)) {
        AppendAsUtf8(utf8proc_toupper(part), result);
      }
    } else {
      AppendAsUtf8(utf8proc_toupper(code_point), result);
    }
  }
}

absl::Status InferCase(InferContext& context) {
  RETURN_IF_ERROR(ReadChoice(context, "encoding", {"", "utf-8"}).status());
  return InferSameShape(context);
}

template <void kMapAscii(std::string*), void kMapUtf8(std::string_view, std::string&)>
absl::StatusOr<KernelPtr> PrepareCase(PrepareContext& context) {
  const bool is_utf8 = !context.attr<std::string>("encoding").empty();
  return MapStrings<std::string>(context, 30, [=](const std::string& text, std::string& result) {
    if (is_utf8 && !std::ranges::all_of(text, absl::ascii_isascii)) {
      result.clear();
      kMapUtf8(text, result);
    } else {
      result = text;
      kMapAscii(&result);
    }
  });
}

// What to do with a malformed sequence, or with a number that is no character.
struct ErrorPolicy {
  enum Action { kStrict, kReplace, kIgnore };

  static absl::StatusOr<ErrorPolicy> Of(const OpContext& context) {
    ASSIGN_OR_RETURN(const int action,
                     ReadChoice(context, "errors", {"strict", "replace", "ignore"}));
    const int64_t replacement = context.attr<int64_t>("replacement_char");
    if (replacement < 0 || replacement > kLastCodePoint) {
      return InvalidArgument("replacement_char {} is not a Unicode code point", replacement);
    }
    return ErrorPolicy{static_cast<Action>(action), static_cast<int32_t>(replacement)};
  }

  Action action;
  int32_t replacement;
};

absl::Status InferDecode(InferContext& context) {
  const std::string& encoding = context.attr<std::string>("input_encoding");
  std::string letters = absl::AsciiStrToLower(encoding);
  std::erase_if(letters, [](char c) { return !absl::ascii_isalnum(c); });
  if (letters != "utf8") {
    return Unimplemented("input_encoding '{}' is not supported: only UTF-8 is", encoding);
  }
  context.set_shape(0, {AddDims(context.shape(0).num_elements(), 1)});
  for (int i = 1; i < context.num_outputs(); ++i) context.set_shape(i, {kUnknown});
  return ErrorPolicy::Of(context).status();
}

absl::StatusOr<KernelPtr> PrepareDecode(PrepareContext& context) {
  ASSIGN_OR_RETURN(const ErrorPolicy policy, ErrorPolicy::Of(context));
  const int32_t first_kept = context.attr<bool>("replace_control_characters") ? ' ' : 0;
  const int64_t rows = context.shape(0).num_elements();
  const DType splits_dtype = context.output_dtype(0);
  const bool with_offsets = context.num_outputs() == 3;
  const KernelNeeds needs = {.nanos = 100 * static_cast<double>(rows)};
  return MakeKernel(needs, [=](const RunArgs& args) -> absl::Status {
    RowSplits splits(rows + 1);
    std::vector<int32_t> code_points;
    std::vector<int64_t> offsets;
    for (int64_t row = 0; row < rows; ++row) {
      const std::string& text = args.in<std::string>(0)[row];
      for (std::string_view rest = text; !rest.empty();) {
        const int64_t offset = rest.data() - text.data();
        const int32_t code_point = TakeCodePoint(rest);
        if (code_point == kMalformed && policy.action == ErrorPolicy::kStrict) {
          return InvalidArgument("Invalid formatting on input string {}: byte {} is not UTF-8", row,
                                 offset);
        }
        if (code_point < first_kept && policy.action == ErrorPolicy::kIgnore) continue;
        code_points.push_back(code_point < first_kept ? policy.replacement : code_point);
        if (with_offsets) offsets.push_back(offset);
      }
      splits[row + 1] = std::ssize(code_points);
    }
    ASSIGN_OR_RETURN(int32_t* const values, AllocateAs<int32_t>(args, 1, {splits.back()}));
    std::ranges::copy(code_points, values);
    if (with_offsets) {
      ASSIGN_OR_RETURN(int64_t* const starts, AllocateAs<int64_t>(args, 2, {splits.back()}));
      std::ranges::copy(offsets, starts);
    }
    return WriteSplits(splits, splits_dtype, args, 0);
  });
}

// Neither a surrogate nor one of the 66 noncharacters.
bool IsCharacter(int32_t code_point) {
  return code_point >= 0 && utf8proc_codepoint_valid(code_point) &&
         (code_point & 0xfffe) != 0xfffe && (code_point < 0xfdd0 || code_point > 0xfdef);
}

absl::StatusOr<int> OutputEncoding(const OpContext& context) {
  return ReadChoice(context, "output_encoding", {"UTF-8", "UTF-16-BE", "UTF-32-BE"});
}

absl::Status InferEncode(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(0), 1, "input_values"));
  RETURN_IF_ERROR(CheckRank(context.shape(1), 1, "input_splits"));
  RETURN_IF_ERROR(OutputEncoding(context).status());
  const int64_t splits = context.shape(1).num_elements();
  if (splits == 0) return InvalidArgument("input_splits must not be empty");
  context.set_shape({IsKnown(splits) ? splits - 1 : kUnknown});
  return ErrorPolicy::Of(context).status();
}

absl::StatusOr<KernelPtr> PrepareEncode(PrepareContext& context) {
  ASSIGN_OR_RETURN(const ErrorPolicy policy, ErrorPolicy::Of(context));
  ASSIGN_OR_RETURN(const int encoding, OutputEncoding(context));
  const auto append = encoding == 0 ? AppendAsUtf8 : encoding == 1 ? AppendAsUtf16 : AppendAsUtf32;
  const int32_t replacement =
      utf8proc_codepoint_valid(policy.replacement) ? policy.replacement : kReplacement;
  const int64_t count = context.shape(0)[0];
  const int64_t rows = context.output_shape()[0];
  const DType splits_dtype = context.dtype(1);
  const KernelNeeds needs = {.nanos = 5 * static_cast<double>(count + rows)};
  return MakeKernel(needs, [=](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(const RowSplits splits,
                     ReadSplits(splits_dtype, args.inputs[1], rows + 1, count, "input_splits"));
    for (int64_t row = 0; row < rows; ++row) {
      std::string& text = args.out<std::string>()[row];
      text.clear();
      const size_t capacity = text.capacity();
      for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
        const int32_t code_point = args.in<int32_t>(0)[i];
        if (IsCharacter(code_point)) {
          append(code_point, text);
        } else if (policy.action == ErrorPolicy::kReplace) {
          append(replacement, text);
        } else if (policy.action == ErrorPolicy::kStrict) {
          return InvalidArgument(
              "input_values[{}] = {} is out of range for Unicode, or a noncharacter", i,
              code_point);
        } else if (code_point >= 0 && code_point <= kLastCodePoint) {
          // TensorFlow ignores the error, and drops only what it cannot encode.
          const bool fits = append != AppendAsUtf8 || utf8proc_codepoint_valid(code_point);
          append(fits ? code_point : kReplacement, text);
        }
      }
      SettleText(text, capacity);
    }
    return absl::OkStatus();
  });
}

constexpr std::string_view kDecodeAttrs =
    "input_encoding: bytes, errors: bytes = 'replace', replacement_char: int = 65533, "
    "replace_control_characters: bool = false, Tsplits: index = int64";

}  // namespace

constinit const OpDef kStringLower = {.name = "StringLower",
                                      .inputs = "input: string",
                                      .outputs = "output: string",
                                      .attrs = "encoding: bytes = ''",
                                      .infer = InferCase,
                                      .prepare = PrepareCase<absl::AsciiStrToLower, LowerUtf8>};

constinit const OpDef kStringUpper = {.name = "StringUpper",
                                      .inputs = "input: string",
                                      .outputs = "output: string",
                                      .attrs = "encoding: bytes = ''",
                                      .infer = InferCase,
                                      .prepare = PrepareCase<absl::AsciiStrToUpper, UpperUtf8>};

constinit const OpDef kUnicodeDecode = {.name = "UnicodeDecode",
                                        .inputs = "input: string",
                                        .outputs = "row_splits: Tsplits, char_values: int32",
                                        .attrs = kDecodeAttrs,
                                        .traits = kSizesOutputs,
                                        .infer = InferDecode,
                                        .prepare = PrepareDecode};

constinit const OpDef kUnicodeDecodeWithOffsets = {
    .name = "UnicodeDecodeWithOffsets",
    .inputs = "input: string",
    .outputs = "row_splits: Tsplits, char_values: int32, char_to_byte_starts: int64",
    .attrs = kDecodeAttrs,
    .traits = kSizesOutputs,
    .infer = InferDecode,
    .prepare = PrepareDecode};

constinit const OpDef kUnicodeEncode = {
    .name = "UnicodeEncode",
    .inputs = "input_values: int32, input_splits: Tsplits",
    .outputs = "output: string",
    .attrs =
        "errors: bytes = 'replace', output_encoding: bytes, replacement_char: int = 65533, "
        "Tsplits: index = int64",
    .infer = InferEncode,
    .prepare = PrepareEncode};

}  // namespace tracefn::internal
