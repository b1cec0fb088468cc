// The inner loop of embedding look-ups and sparse products. Its pointers are untyped, so that one
// driver serves this float32 version and the plain ones of other dtypes.
#pragma once

#include <cstdint>

namespace tracefn::internal {

// The sum, in order, of `count` rows of a dense matrix, each times its weight, over `divisor`.
struct RowSum {
  const void* matrix;
  int64_t width;
  const int64_t* rows;
  const void* weights;  // null for ones
  int64_t count;
  double divisor;

  // If so, a loop checks for an interrupt before each pass over the rows.
  bool is_long() const { return count > 256; }
};

// Writes `width` elements.
using RowSumLoop = void (*)(const RowSum& sum, void* out);

RowSumLoop FloatRowSumLoop();

}  // namespace tracefn::internal
