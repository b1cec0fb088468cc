// Ragged tensors as TensorFlow prints them.
#pragma once

#include <span>
#include <string>

#include "tracefn/runtime/core/array.h"

namespace tracefn::internal {

// "[[1, 2], [3]]". The splits are int64, outermost first, and must cut exactly the values into
// rows.
std::string RaggedText(const Array& values, std::span<const Array> nested_splits);

}  // namespace tracefn::internal
