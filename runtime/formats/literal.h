// Arrays typed as text: "[[1, 2], [3, 4]]", "[1. 2.]", "-inf", "['a', \"b\"]".
#pragma once

#include <string_view>

#include "tracefn/runtime/core/array.h"
#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

// Items are parted by commas or white space. A value that does not fit `dtype` is an error that
// names it. With kInvalid the items decide: bool, int32 (int64 if too big), float32 or string.
absl::StatusOr<Array> ParseLiteral(std::string_view text, DType dtype = DType::kInvalid);

}  // namespace tracefn::internal
