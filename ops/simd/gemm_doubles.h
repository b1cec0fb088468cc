// Float64 matrix products whose B has contiguous rows. It is read where it lies.
#pragma once

#include <cstdint>

namespace tracefn::internal {

struct DoubleProduct {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  const double* a;
  int64_t a_row_stride;
  int64_t a_column_stride;
  const double* b;
  int64_t b_row_stride;
  double* c;
  int64_t c_row_stride;
};

// Every target's tiles divide this.
inline constexpr int64_t kDoubleStripColumns = 32;

// Sums each element in the order of depth.
using MultiplyDoubles = void (*)(const DoubleProduct& product);

MultiplyDoubles ActiveMultiplyDoubles();

}  // namespace tracefn::internal
