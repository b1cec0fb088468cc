// NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "tracefn/runtime/core/array.h"
#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

// Reads every version, byte order and layout. `U` strings become UTF-8. A header that does not
// match the data is refused before anything is allocated.
absl::StatusOr<Array> ParseNpy(std::string_view content);

// Little-endian and in C order. NumPy has no bfloat16, which is written as float32. Strings are an
// `S` array, whose padding hides any zero bytes at the end of a string.
absl::StatusOr<std::string> NpyBytes(const Array& array);

}  // namespace tracefn::internal
