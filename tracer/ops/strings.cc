#include "tracefn/tracer/ops/strings.h"

#include <numeric>

#include "tracefn/ops/strings/string_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/tracer/index.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/generate.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/operators.h"
#include "tracefn/tracer/ragged/internal/rows.h"

namespace tracefn {

using namespace internal;

namespace {

// ReduceJoin gives row-major order when it starts from the last axis.
Tensor AxesFromLast(const Operand& input) {
  const Shape known = StaticShapeOf(input);
  if (!known.has_rank()) return range(rank(input) - 1, -1, -1);
  Dims axes(known.rank());
  std::iota(axes.rbegin(), axes.rend(), 0);
  return Constant(MakeIndexArray(int32, {known.rank()}, axes));
}

// The text of a plain string. TensorFlow makes an attribute of such a pattern.
std::optional<std::string> PlainString(const Operand& operand) {
  if (operand.literal() == nullptr) return std::nullopt;
  const Array value = ConstantValueOf(operand);
  if (value.dtype() != DType::kString || value.shape().rank() != 0) return std::nullopt;
  return value.elements<std::string>()[0];
}

}  // namespace

namespace strings {

Tensor as_string(const Operand& input, const AsStringOptions& options) {
  return Apply(kAsString, {input},
               {{"precision", options.precision},
                {"scientific", options.scientific},
                {"shortest", options.shortest},
                {"width", options.width},
                {"fill", options.fill}});
}

Tensor to_number(const Operand& input, const ToNumberOptions& options) {
  return Apply(kStringToNumber, {input}, {{"out_type", options.out_type}});
}

Tensor join(const Operands& inputs, const StringJoinOptions& options) {
  const CallSite site(inputs.location());
  return Apply(kStringJoin, InputsOf(inputs, "inputs"), {{"separator", options.separator}});
}

Tensor reduce_join(const Operand& inputs, const ReduceJoinOptions& options) {
  const NameScope scope("ReduceJoin", inputs.location());
  const Operand axes = options.axis.has_value() ? Packed(*options.axis, "reduction_indices")
                                                : Operand(AxesFromLast(inputs));
  return Apply(kReduceJoin, {inputs, axes},
               {{"keep_dims", options.keepdims.value}, {"separator", options.separator}});
}

Tensor length(const Operand& input, const StringUnitOptions& options) {
  return Apply(kStringLength, {input}, {{"unit", options.unit}});
}

Tensor lower(const Operand& input, const StringCaseOptions& options) {
  return Apply(kStringLower, {input}, {{"encoding", options.encoding}});
}

Tensor upper(const Operand& input, const StringCaseOptions& options) {
  return Apply(kStringUpper, {input}, {{"encoding", options.encoding}});
}

Tensor strip(const Operand& input) { return Apply(kStringStrip, {input}); }

Tensor substr(const Operand& input, const Operand& pos, const Operand& len,
              const StringUnitOptions& options) {
  return Apply(kSubstr, {input, pos, len}, {{"unit", options.unit}});
}

MaybeRagged split(const RaggedOperand& input, const StringSplitOptions& options) {
  const NameScope scope("StringSplit", input.location());
  MaybeRagged texts = input.Get(DType::kString);
  const Shape known = StaticShapeOf(texts);
  if (known.rank() > 1) texts = WithRaggedRank(texts, known.rank() - 1);
  const bool is_scalar = known.has_rank() && known.rank() == 0;
  const Tensor flat = is_scalar ? stack({texts.flat_values()}) : texts.flat_values();
  const std::vector<Tensor> sparse =
      ApplyAll(kStringSplitV2, {flat, options.sep}, {{"maxsplit", options.maxsplit}});
  MaybeRagged words(sparse[1]);
  if (is_scalar) return words;
  words = Partitioned(words, RowsOfIds(sparse[0][{all, 0}], SizeOfAxis(flat, 0)));
  return Partitioned(WithSplitsDType(words, SplitsDTypeOf(texts)), PartitionsOf(texts));
}

Tensor regex_full_match(const Operand& input, const Operand& pattern) {
  const std::optional<std::string> plain = PlainString(pattern);
  if (plain) return Apply(kStaticRegexFullMatch, {input}, {{"pattern", *plain}});
  return Apply(kRegexFullMatch, {input, pattern});
}

Tensor regex_replace(const Operand& input, const Operand& pattern, const Operand& rewrite,
                     const RegexReplaceOptions& options) {
  const std::optional<std::string> plain_pattern = PlainString(pattern);
  const std::optional<std::string> plain_rewrite = PlainString(rewrite);
  Attrs attrs = {{"replace_global", options.replace_global}};
  if (!plain_pattern || !plain_rewrite) {
    return Apply(kRegexReplace, {input, pattern, rewrite}, attrs);
  }
  attrs.Set("pattern", *plain_pattern);
  attrs.Set("rewrite", *plain_rewrite);
  return Apply(kStaticRegexReplace, {input}, attrs);
}

Tensor to_hash_bucket(const Operand& input, int64_t num_buckets) {
  return Apply(kStringToHashBucket, {input}, {{"num_buckets", num_buckets}});
}

Tensor to_hash_bucket_fast(const Operand& input, int64_t num_buckets) {
  return Apply(kStringToHashBucketFast, {input}, {{"num_buckets", num_buckets}});
}

Tensor to_hash_bucket_strong(const Operand& input, int64_t num_buckets,
                             const std::array<int64_t, 2>& key) {
  return Apply(kStringToHashBucketStrong, {input},
               {{"num_buckets", num_buckets}, {"key", Ints(key.begin(), key.end())}});
}

}  // namespace strings

namespace io {

Tensor decode_raw(const Operand& input_bytes, DType out_type, const DecodeRawOptions& options) {
  return Apply(kDecodeRaw, {input_bytes},
               {{"out_type", out_type}, {"little_endian", options.little_endian}});
}

Tensor encode_base64(const Operand& input, const EncodeBase64Options& options) {
  return Apply(kEncodeBase64, {input}, {{"pad", options.pad}});
}

Tensor decode_base64(const Operand& input) { return Apply(kDecodeBase64, {input}); }

}  // namespace io
}  // namespace tracefn
