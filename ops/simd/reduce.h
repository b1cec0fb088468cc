// The inner loops of reductions. Their pointers are untyped, so that one driver serves these
// float32 versions and the plain ones of other dtypes. No loop takes an empty extent.
#pragma once

#include <cstdint>

namespace tracefn::internal {

enum class Reduction {
  kSum,
  kMean,  // a sum, until it is finished
  kProd,
  kMax,  // NaN if any element is
  kMin,
  kMaxSkippingNaN,
  kMinSkippingNaN,
};

// These read elements and write totals, whose type may be wider.
struct ReduceLoops {
  // Sets each total to the result for no elements.
  void (*start)(int64_t count, void* totals);
  // Sets totals[r] from row r of a dense matrix.
  void (*rows)(const void* in, int64_t rows, int64_t length, void* totals);
  // Takes column c of a matrix into totals[c]. Its rows lie `stride` elements apart.
  void (*columns)(const void* in, int64_t rows, int64_t stride, int64_t width, void* totals);
};

ReduceLoops FloatReduceLoops(Reduction reduction);

// Turns `count` totals of `terms` elements each into results, perhaps in place.
using FinishLoop = void (*)(const void* totals, int64_t count, int64_t terms, void* out);

FinishLoop FloatMeanFinish();

enum class Extreme { kLargest, kSmallest };

// Where the first extreme element lies in each row or column. NaN never wins, and if nothing beats
// the lowest value of the dtype (for kSmallest, the highest) the place is 0.
struct ArgLoops {
  void (*rows)(const void* in, int64_t rows, int64_t length, int64_t* places);
  void (*columns)(const void* in, int64_t rows, int64_t stride, int64_t width, int64_t* places);
};

// `columns` takes fewer than 2^31 rows.
ArgLoops FloatArgLoops(Extreme extreme);

}  // namespace tracefn::internal
