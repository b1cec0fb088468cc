// The text of a tensor in what a graph prints. Neither form is NumPy's.
#pragma once

#include <string>

#include "tracefn/runtime/core/array.h"

namespace tracefn::internal {

// As tf.print shows it: "[[0 1 ... 8 9]\n [1 2 ... 9 0]]", with `edge` entries at either end of
// each axis, or all if it is negative.
std::string SummarizeEdges(const Array& array, int64_t edge);

// As a failed Assert shows it: "[1 2][3...]...", with the first `limit` elements, or all if it is
// negative.
std::string SummarizeStart(const Array& array, int64_t limit);

}  // namespace tracefn::internal
