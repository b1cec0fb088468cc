// Ops that turn strings into numbers or other bytes, and back.
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_format.h>
#include <farmhash.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <tuple>

#include "tracefn/ops/strings/common.h"
#include "tracefn/ops/strings/string_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/text.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

static_assert(std::endian::native == std::endian::little, "hashes and DecodeRaw read whole words");

// Of AsString's width and precision. A double has no digit left far below this.
constexpr int64_t kMaxFieldWidth = 1 << 14;

// The conversion of printf that AsString's attributes spell for one element.
absl::StatusOr<std::string> PrintfFormat(const OpContext& context) {
  const DType dtype = context.dtype(0);
  const int64_t width = context.attr<int64_t>("width");
  const int64_t precision = dtype == DType::kString ? -1 : context.attr<int64_t>("precision");
  const bool scientific = context.attr<bool>("scientific");
  const bool shortest = context.attr<bool>("shortest");
  const std::string& fill = context.attr<std::string>("fill");
  const bool has_fraction = (kFloatingTypes | kComplexTypes).contains(dtype);
  if (!has_fraction && (scientific || shortest || precision >= 0)) {
    return InvalidArgument("{} not supported for datatype {}",
                           precision >= 0 ? "precision" : "scientific and shortest format",
                           NameOf(dtype));
  }
  if (scientific && shortest) {
    return InvalidArgument("Cannot select both scientific and shortest notation");
  }
  RETURN_IF_ERROR(ReadChoice(context, "fill", {"", " ", "+", "-", "0", "#"}).status());
  if (std::max(width, precision) > kMaxFieldWidth) {
    return InvalidArgument("width {} and precision {} must be at most {}", width, precision,
                           kMaxFieldWidth);
  }
  std::string format = "%" + fill;
  if (width > 0) format += std::to_string(width);
  if (precision >= 0) format += fmt::format(".{}", precision);
  if (has_fraction) return format + (shortest ? 'g' : scientific ? 'e' : 'f');
  return format + (dtype == DType::kString ? 's' : kUnsignedTypes.contains(dtype) ? 'u' : 'd');
}

// Abseil's printf, unlike the C library's, ignores the locale.
void AppendFormatted(const std::string& format, absl::FormatArg value, std::string& text) {
  // PrintfFormat suits the value, so this cannot fail.
  std::ignore = absl::FormatUntyped(&text, absl::UntypedFormatSpec(format), {value});
}

template <typename T>
void FormatElement(const std::string& format, const void* element, std::string& text) {
  const T& value = *static_cast<const T*>(element);
  text.clear();
  if constexpr (std::is_same_v<T, bool>) {
    text = value ? "true" : "false";
  } else if constexpr (std::is_integral_v<T>) {
    const std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t> wide = value;
    if (format.size() > 2) return AppendFormatted(format, absl::FormatArg(wide), text);
    char digits[20];
    text.assign(digits, std::to_chars(std::begin(digits), std::end(digits), wide).ptr);
  } else if constexpr (kComplexTypes.contains(kDTypeOf<T>)) {
    for (const double part : {value.real(), value.imag()}) {
      text += text.empty() ? '(' : ',';
      AppendFormatted(format, absl::FormatArg(part), text);
    }
    text += ')';
  } else if constexpr (std::is_same_v<T, std::string>) {
    AppendFormatted(format, absl::FormatArg(value), text);
  } else {
    AppendFormatted(format, absl::FormatArg(static_cast<double>(value)), text);
  }
}

absl::Status InferAsString(InferContext& context) {
  RETURN_IF_ERROR(PrintfFormat(context).status());
  return InferSameShape(context);
}

absl::StatusOr<KernelPtr> PrepareAsString(PrepareContext& context) {
  ASSIGN_OR_RETURN(const std::string format, PrintfFormat(context));
  const DType dtype = context.dtype(0);
  const int64_t count = context.shape(0).num_elements();
  const auto write = Visit<kAllTypes>(dtype, []<typename T>() { return &FormatElement<T>; });
  const double nanos = kIntegerTypes.contains(dtype) ? 15 : 100;
  return MakeKernel({.nanos = nanos * static_cast<double>(count)}, [=](const RunArgs& args) {
    args.parallel.ForRanges(count, nanos, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        std::string& text = args.out<std::string>()[i];
        WriteText(text, [&] { write(format, Advance(dtype, args.inputs[0], i), text); });
      }
    });
  });
}

absl::StatusOr<KernelPtr> PrepareToNumber(PrepareContext& context) {
  const DType dtype = context.output_dtype();
  return Visit<kParsedTypes>(dtype, [&]<typename T>() {
    return MapStrings<T>(
        context, 25, [parse = ParserFor(dtype)](const std::string& text, T& value) {
          if (parse(text, &value)) return absl::OkStatus();
          return InvalidArgument("StringToNumberOp could not correctly convert string: {}",
                                 Printable(text));
        });
  });
}

// Removes up to eight bytes from `bytes`, and returns them as a little-endian word.
uint64_t TakeWord(std::string_view& bytes) {
  uint64_t word = 0;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&word), sizeof word));
  return word;
}

// MurmurHash64A, with TensorFlow's seed.
uint64_t MurmurHash(std::string_view bytes) {
  constexpr uint64_t kMultiplier = 0xc6a4a7935bd1e995;
  const auto mix = [](uint64_t word) { return word ^ word >> 47; };
  uint64_t hash = 0xdecafcaffe ^ bytes.size() * kMultiplier;
  while (bytes.size() >= 8) {
    hash = (hash ^ mix(TakeWord(bytes) * kMultiplier) * kMultiplier) * kMultiplier;
  }
  if (!bytes.empty()) hash = (hash ^ TakeWord(bytes)) * kMultiplier;
  return mix(mix(hash) * kMultiplier);
}

// SipHash-2-4.
uint64_t SipHash(uint64_t key0, uint64_t key1, std::string_view bytes) {
  uint64_t a = key0 ^ 0x736f6d6570736575;
  uint64_t b = key1 ^ 0x646f72616e646f6d;
  uint64_t c = key0 ^ 0x6c7967656e657261;
  uint64_t d = key1 ^ 0x7465646279746573;
  const auto rounds = [&](int count) {
    const auto step = [](uint64_t& sum, uint64_t& other, int turn) {
      sum += other;
      other = std::rotl(other, turn) ^ sum;
    };
    for (int i = 0; i < count; ++i) {
      step(a, b, 13);
      step(c, d, 16);
      a = std::rotl(a, 32);
      step(c, b, 17);
      step(a, d, 21);
      c = std::rotl(c, 32);
    }
  };
  const auto absorb = [&](uint64_t word) {
    d ^= word;
    rounds(2);
    a ^= word;
  };
  const uint64_t length = bytes.size();
  while (bytes.size() >= 8) absorb(TakeWord(bytes));
  absorb(TakeWord(bytes) | length << 56);
  c ^= 0xff;
  rounds(4);
  return a ^ b ^ c ^ d;
}

absl::Status InferBuckets(InferContext& context) {
  const int64_t buckets = context.attr<int64_t>("num_buckets");
  if (buckets < 1) return InvalidArgument("num_buckets must be at least 1, but is {}", buckets);
  return InferSameShape(context);
}

absl::Status InferKeyedBuckets(InferContext& context) {
  const size_t words = context.attr<Ints>("key").size();
  if (words != 2) return InvalidArgument("Key must have 2 elements, but has {}", words);
  return InferBuckets(context);
}

KernelPtr MakeBucketKernel(const PrepareContext& context, auto hash) {
  const auto buckets = static_cast<uint64_t>(context.attr<int64_t>("num_buckets"));
  return MapStrings<int64_t>(context, 12, [=](const std::string& text, int64_t& bucket) {
    bucket = static_cast<int64_t>(hash(text) % buckets);
  });
}

absl::StatusOr<KernelPtr> PrepareMurmurBuckets(PrepareContext& context) {
  return MakeBucketKernel(context, MurmurHash);
}

absl::StatusOr<KernelPtr> PrepareFastBuckets(PrepareContext& context) {
  return MakeBucketKernel(
      context, [](std::string_view text) { return util::Fingerprint64(text.data(), text.size()); });
}

absl::StatusOr<KernelPtr> PrepareKeyedBuckets(PrepareContext& context) {
  const Ints& key = context.attr<Ints>("key");
  return MakeBucketKernel(context, [low = key[0], high = key[1]](std::string_view text) {
    return SipHash(low, high, text);
  });
}

absl::Status InferDecodeRaw(InferContext& context) {
  if (!context.shape(0).has_rank()) return absl::OkStatus();
  Dims dims = context.shape(0).dims();
  dims.push_back(kUnknown);
  context.set_shape(std::move(dims));
  return absl::OkStatus();
}

// The size that all of `texts` must have.
absl::StatusOr<size_t> CommonSize(std::span<const std::string> texts, DType dtype) {
  const size_t size = texts.empty() ? 0 : texts[0].size();
  for (size_t i = 1; i < texts.size(); ++i) {
    if (texts[i].size() == size) continue;
    return InvalidArgument(
        "DecodeRaw requires input strings to all be the same size, but element {} has size {} != "
        "{}",
        i, texts[i].size(), size);
  }
  if (size % SizeOf(dtype) == 0) return size;
  return InvalidArgument(
      "Input to DecodeRaw has length {} that is not a multiple of {}, the size of {}", size,
      SizeOf(dtype), NameOf(dtype));
}

absl::StatusOr<KernelPtr> PrepareDecodeRaw(PrepareContext& context) {
  const DType dtype = context.output_dtype();
  const Shape& shape = context.shape(0);
  const int64_t count = shape.num_elements();
  const bool reversed = !context.attr<bool>("little_endian");
  const size_t word = SizeOf(dtype) / (kComplexTypes.contains(dtype) ? 2 : 1);
  const KernelNeeds needs = {.nanos = 50 * static_cast<double>(count)};
  return MakeKernel(needs, [=](const RunArgs& args) -> absl::Status {
    const std::span<const std::string> texts(args.in<std::string>(0), count);
    ASSIGN_OR_RETURN(const size_t size, CommonSize(texts, dtype));
    Dims dims = shape.dims();
    dims.push_back(static_cast<int64_t>(size / SizeOf(dtype)));
    ASSIGN_OR_RETURN(char* const begin, AllocateAs<char>(args, 0, dims));
    char* end = begin;
    for (const std::string& text : texts) end = std::ranges::copy(text, end).out;
    if (dtype == DType::kBool) std::transform(begin, end, begin, [](char c) { return c != 0; });
    for (char* at = begin; reversed && at != end; at += word) std::reverse(at, at + word);
    return absl::OkStatus();
  });
}

absl::StatusOr<KernelPtr> PrepareEncodeBase64(PrepareContext& context) {
  const bool pad = context.attr<bool>("pad");
  return MapStrings<std::string>(context, 50, [pad](const std::string& bytes, std::string& text) {
    text = absl::WebSafeBase64Escape(bytes);
    if (pad) text.resize((text.size() + 3) / 4 * 4, '=');
  });
}

absl::Status DecodeBase64(const std::string& text, std::string& bytes) {
  std::string_view digits = text;
  for (int i = 0; i < 2 && text.size() % 4 == 0 && digits.ends_with('='); ++i) {
    digits.remove_suffix(1);
  }
  // Abseil would also skip white space and take dots for padding.
  const auto* stray = std::ranges::find_if_not(
      digits, [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; });
  if (stray != digits.end()) {
    return InvalidArgument("Invalid character found in base64: '{}' at offset {} is not web-safe",
                           Printable({stray, 1}), stray - digits.begin());
  }
  if (absl::WebSafeBase64Unescape(ToAbsl(digits), &bytes)) return absl::OkStatus();
  return InvalidArgument("Base64 string length cannot be 1 modulo 4, but is {}", digits.size());
}

absl::StatusOr<KernelPtr> PrepareDecodeBase64(PrepareContext& context) {
  return MapStrings<std::string>(context, 50, DecodeBase64);
}

}  // namespace

constinit const OpDef kAsString = {
    .name = "AsString",
    .inputs = "input: T",
    .outputs = "output: string",
    .attrs =
        "T: any, precision: int = -1, scientific: bool = false, shortest: bool = false, "
        "width: int = -1, fill: bytes = ''",
    .infer = InferAsString,
    .prepare = PrepareAsString};

constinit const OpDef kStringToNumber = {
    .name = "StringToNumber",
    .inputs = "string_tensor: string",
    .outputs = "output: out_type",
    .attrs = "out_type: float32|float64|index|uint32|uint64 = float32",
    .infer = InferSameShape,
    .prepare = PrepareToNumber};

constinit const OpDef kStringToHashBucket = {.name = "StringToHashBucket",
                                             .inputs = "string_tensor: string",
                                             .outputs = "output: int64",
                                             .attrs = "num_buckets: int",
                                             .infer = InferBuckets,
                                             .prepare = PrepareMurmurBuckets};

constinit const OpDef kStringToHashBucketFast = {.name = "StringToHashBucketFast",
                                                 .inputs = "input: string",
                                                 .outputs = "output: int64",
                                                 .attrs = "num_buckets: int",
                                                 .infer = InferBuckets,
                                                 .prepare = PrepareFastBuckets};

constinit const OpDef kStringToHashBucketStrong = {.name = "StringToHashBucketStrong",
                                                   .inputs = "input: string",
                                                   .outputs = "output: int64",
                                                   .attrs = "num_buckets: int, key: ints",
                                                   .infer = InferKeyedBuckets,
                                                   .prepare = PrepareKeyedBuckets};

constinit const OpDef kDecodeRaw = {
    .name = "DecodeRaw",
    .inputs = "bytes: string",
    .outputs = "output: out_type",
    .attrs = "out_type: floating|signed|uint8|uint16|complex|bool, little_endian: bool = true",
    .traits = kSizesOutputs,
    .infer = InferDecodeRaw,
    .prepare = PrepareDecodeRaw};

constinit const OpDef kEncodeBase64 = {.name = "EncodeBase64",
                                       .inputs = "input: string",
                                       .outputs = "output: string",
                                       .attrs = "pad: bool = false",
                                       .infer = InferSameShape,
                                       .prepare = PrepareEncodeBase64};

constinit const OpDef kDecodeBase64 = {.name = "DecodeBase64",
                                       .inputs = "input: string",
                                       .outputs = "output: string",
                                       .infer = InferSameShape,
                                       .prepare = PrepareDecodeBase64};

}  // namespace tracefn::internal
