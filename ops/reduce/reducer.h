// The loops of one reduction for one dtype.
#pragma once

#include <cstddef>

#include "tracefn/ops/simd/reduce.h"
#include "tracefn/runtime/core/dtype.h"

namespace tracefn::internal {

// Totals are float for the 16-bit floats, 128 bits wide for the mean of integers, and else of the
// elements' dtype.
struct Reducer {
  size_t element_bytes = 0;
  size_t total_bytes = 0;
  double nanos_per_element = 0;
  ReduceLoops of_elements = {};
  ReduceLoops of_totals = {};
  FinishLoop finish = nullptr;  // null if the totals are the results

  // Whether totals may lie where their results go.
  bool totals_fit_results() const { return total_bytes == element_bytes; }
};

// Sums, means and products take numbers. The extremes take real numbers, and bool.
Reducer ChooseReducer(Reduction reduction, DType dtype);

}  // namespace tracefn::internal
