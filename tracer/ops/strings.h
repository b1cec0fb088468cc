// Functions on each string of a tensor. A string is any bytes, and counts as text only where an
// option says so.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <string>

#include "tracefn/tracer/ops/arguments.h"
#include "tracefn/tracer/ragged/ragged_tensor.h"

namespace tracefn {

// As printf's %f, or %e if `scientific`, or %g if `shortest`.
struct AsStringOptions {
  int64_t precision = -1;
  bool scientific = false;
  bool shortest = false;
  int64_t width = -1;
  std::string fill = {};  // one of printf's flags: "0", "-", "+", " " or "#"
};

struct StringJoinOptions {
  std::string separator = {};
};

struct ReduceJoinOptions {
  Axes axis = none;  // all of them, in row-major order; of several, the first is joined first
  internal::StrictBool keepdims = false;
  std::string separator = {};
};

struct StringUnitOptions {
  std::string unit = "BYTE";  // or "UTF8_CHAR"
};

struct StringCaseOptions {
  std::string encoding = {};  // "utf-8" changes more than the ASCII letters
};

struct RegexReplaceOptions {
  bool replace_global = true;  // whether to replace more than the first match
};

struct ToNumberOptions {
  DType out_type = float32;
};

struct StringSplitOptions {
  Operand sep = "";       // an empty one stands for any run of white space
  int64_t maxsplit = -1;  // no limit
};

struct DecodeRawOptions {
  bool little_endian = true;
};

struct EncodeBase64Options {
  bool pad = false;
};

namespace strings {

Tensor as_string(const Operand& input, const AsStringOptions& options = {});
Tensor to_number(const Operand& input, const ToNumberOptions& options = {});
Tensor to_number(const Operand& input, std::same_as<DType> auto out_type) {
  return to_number(input, ToNumberOptions{out_type});
}

// Joins corresponding elements. The inputs have one shape, or are scalars.
Tensor join(const Operands& inputs, const StringJoinOptions& options = {});
Tensor reduce_join(const Operand& inputs, const ReduceJoinOptions& options = {});

Tensor length(const Operand& input, const StringUnitOptions& options = {});
Tensor lower(const Operand& input, const StringCaseOptions& options = {});
Tensor upper(const Operand& input, const StringCaseOptions& options = {});
// Removes ASCII white space from both ends.
Tensor strip(const Operand& input);
// `pos` and `len` have one shape, which broadcasts with the input's. A negative `pos` counts from
// the end.
Tensor substr(const Operand& input, const Operand& pos, const Operand& len,
              const StringUnitOptions& options = {});

// Adds a last dimension for the words of each string, which is ragged unless the input is a scalar.
// An input of unknown rank counts as a vector.
MaybeRagged split(const internal::RaggedOperand& input, const StringSplitOptions& options = {});
MaybeRagged split(const internal::RaggedOperand& input, const internal::OperandLike auto& sep) {
  return split(input, StringSplitOptions{.sep = sep});
}

// Patterns are in RE2's syntax. In `rewrite`, \1 to \9 stand for groups and \0 for the whole match.
Tensor regex_full_match(const Operand& input, const Operand& pattern);
Tensor regex_replace(const Operand& input, const Operand& pattern, const Operand& rewrite,
                     const RegexReplaceOptions& options = {});

// Int64 numbers in [0, num_buckets), the same as TensorFlow's. Only the strong hash resists an
// adversary, and only while its key is secret.
Tensor to_hash_bucket(const Operand& input, int64_t num_buckets);
Tensor to_hash_bucket_fast(const Operand& input, int64_t num_buckets);
Tensor to_hash_bucket_strong(const Operand& input, int64_t num_buckets,
                             const std::array<int64_t, 2>& key);

}  // namespace strings

using strings::as_string;

namespace io {

// Adds a last dimension for the numbers in each string. All strings must be equally long.
Tensor decode_raw(const Operand& input_bytes, DType out_type, const DecodeRawOptions& options = {});

// In the web-safe alphabet, which has - and _ for + and /.
Tensor encode_base64(const Operand& input, const EncodeBase64Options& options = {});
Tensor decode_base64(const Operand& input);

}  // namespace io
}  // namespace tracefn
