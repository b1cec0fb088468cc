// Keys as text, in Python's notation.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tracefn/tracer/internal/trace_key.h"

namespace tracefn::internal {

// Of one value: "float32 Tensor, shape=(2,)", "True", "{'a': <int32 Tensor, shape=()>, 'b': 1.5}".
// `with_dtypes` tells numbers of different types apart: "int64(1)".
std::string KeyText(KeyParts value, bool with_dtypes = false);

// An entry of pretty_printed_concrete_signatures().
std::string SignatureText(std::string_view function, std::span<const std::string> parameters,
                          KeyParts arguments, KeyParts result);

// One for each tensor of a result: its key or member, if all have one, or else output_0,
// output_1...
std::vector<std::string> ResultNames(KeyParts result);

}  // namespace tracefn::internal
