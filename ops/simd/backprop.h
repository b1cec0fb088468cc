// The inner loops of the gradients of pooling and of depthwise convolution. Channels come last.
// Pointers are untyped, so that one driver serves float32 and float64.
#pragma once

#include <cstdint>

#include "tracefn/runtime/core/dtype.h"

namespace tracefn::internal {

// The pixels under one window, of which there is at least one. Sizes are in elements.
struct PoolWindow {
  int64_t planes;
  int64_t rows;
  int64_t columns;
  int64_t plane_size;
  int64_t row_size;
  int64_t channels;
};

// Each points at the window's first pixel, or at the one pixel that the window became.
struct PoolWindowOperands {
  const void* input;
  const void* output;
  const void* gradient;
  void* result;
};

using PoolWindowLoop = void (*)(const PoolWindow& window, const PoolWindowOperands& operands);

struct BackpropKernels {
  // These add a pixel of the gradient into a window of the result: where the input is largest
  // first, wherever it is within 1e-5 of the output, or in equal shares.
  PoolWindowLoop add_to_first_maximum;
  PoolWindowLoop add_to_every_maximum;
  PoolWindowLoop add_shares;
  // Writes a pixel of the result, from a window of the gradient.
  PoolWindowLoop take_first_maximum;

  // sums[c] += x[i * x_stride + c] * y[i * channels + c], for each i below `count`.
  void (*add_products)(const void* x, int64_t x_stride, const void* y, int64_t count,
                       int64_t channels, void* sums);
};

// For float32 or float64.
const BackpropKernels& ActiveBackpropKernels(DType dtype);

}  // namespace tracefn::internal
