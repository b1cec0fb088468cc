// The float32 loops of pooling and of local response normalization. Channels come last.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tracefn/ops/conv/window.h"

namespace tracefn::internal {

// The part of a window that is not padding.
struct Taps {
  int64_t first;
  int64_t count;

  static Taps Of(const WindowAxis& axis, int64_t at) {
    const int64_t start = axis.Position(at, 0);
    const int64_t first = std::clamp<int64_t>(start, 0, axis.input);
    return {first, std::clamp(start + axis.size, first, axis.input) - first};
  }
};

// One row of the output, whose windows cover `planes` times `rows` rows of the input.
struct PoolRow {
  const void* input;  // the first of them
  int64_t planes;
  int64_t rows;
  int64_t plane_size;  // in elements
  WindowAxis width;
  int64_t channels;
  void* output;
};

using PoolRowFunction = void (*)(const PoolRow& row);

// As in TensorFlow, the maximum skips NaN, and is at least the lowest finite number.
PoolRowFunction ChooseMaxPoolRow();
// Padding does not count.
PoolRowFunction ChooseAveragePoolRow();

// out = in / (bias + alpha * the sum of the squares within `radius` channels) ^ beta
struct LocalResponse {
  int64_t channels;
  int64_t radius;
  float bias;
  float alpha;
  float beta;

  // In floats, with room for a vector to overhang.
  int64_t scratch_size() const { return channels + 2 * radius + 16; }
};

// `out` may be `in`.
using NormalizePixels = void (*)(const LocalResponse& response, const float* in, int64_t pixels,
                                 float* scratch, float* out);
NormalizePixels ChooseNormalizePixels();

}  // namespace tracefn::internal
