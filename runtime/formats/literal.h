// Arrays typed as text: "[[1, 2], [3, 4]]", "[1. 2.]", "-inf", "['a', \"b\"]".
#pragma once

#include <string_view>
#include <vector>

#include "tracefn/runtime/core/array.h"
#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

// Items are parted by commas or white space. A value that does not fit `dtype` is an error that
// names it. With kInvalid the items decide: bool, int32 (int64 if too big), float32 or string.
absl::StatusOr<Array> ParseLiteral(std::string_view text, DType dtype = DType::kInvalid);

// The same with rows of any lengths in the `ragged_rank` dimensions after the first. Gives the flat
// values, and then the int64 row splits of each of those dimensions.
absl::StatusOr<std::vector<Array>> ParseRaggedLiteral(std::string_view text, DType dtype,
                                                      int ragged_rank);

}  // namespace tracefn::internal
