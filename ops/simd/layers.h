// The float32 loops of normalization, GELU and attention. In each, `out` may be `in`, and a result
// does not depend on how the rows or elements are shared out among calls.
#pragma once

#include <cstdint>

namespace tracefn::internal {

// (x - mean) / sqrt(variance + epsilon) * scale + offset, along each row.
struct RowNorm {
  int64_t length = 1;  // not 0
  float epsilon = 0;
  bool centers = true;            // if not, the mean is taken to be 0
  const float* scale = nullptr;   // null, or one for each column
  const float* offset = nullptr;  // likewise
};

using MapLoop = void (*)(const float* in, int64_t count, float* out);

struct LayerKernels {
  // Takes the mean off before it squares, so a large one costs no accuracy.
  void (*normalize)(const RowNorm& norm, const float* in, int64_t rows, float* out);

  // x times the normal distribution's function, and the approximation of that by tanh. Both are
  // within 1e-7 + 2e-6 |result|, and give NaN for -infinity, as their formulas do.
  MapLoop gelu;
  MapLoop tanh_gelu;

  // Sets row[i] to `fill` where keep[i] is false.
  void (*mask)(const bool* keep, float fill, int64_t length, float* row);
};

const LayerKernels& ActiveLayerKernels();

}  // namespace tracefn::internal
