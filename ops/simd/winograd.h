// The transforms of Winograd's method for 3 x 3 filters, which turn a tile's convolution into one
// multiplication for each point of its input.
#pragma once

#include <cstdint>

#include "tracefn/ops/simd/conv_kernels.h"

namespace tracefn::internal {

inline constexpr int kMostWinogradPoints = 36;

// Some channels of a tile of the output.
struct WinogradOutput {
  GemmOutput first_row;  // a row for each of its pixels
  int64_t height = 0;
  int64_t image_width = 0;
  const EpilogueHead* head = nullptr;
};

// In all of these, transformed points lie `point_stride` apart, and their channels are padded to a
// whole number of vectors. `pixels` points to the input under each point, row by row.
struct WinogradKernels {
  int tile_side;

  int input_side() const { return tile_side + 2; }
  int points() const { return input_side() * input_side(); }

  // For `channels` output channels of one input channel.
  void (*transform_filter)(const float* filter, int64_t tap_stride, int64_t channels, float* points,
                           int64_t point_stride);

  void (*transform_input)(const float* const* pixels, int64_t channels, float* points,
                          int64_t point_stride);

  // Applies the epilogue too. Returns false if a sum is not finite: the transforms would spread an
  // infinity or a NaN to pixels that never read it, so the output is then not valid.
  bool (*transform_output)(const float* points, int64_t point_stride, const WinogradOutput& output);

  // The same output from the plain filter, times `scale` unless that is null. Both start at the
  // output's first channel.
  void (*convolve_directly)(const float* const* pixels, int64_t input_channels, const float* filter,
                            const float* scale, const WinogradOutput& output);
};

// For tiles with a side of 2 or 4.
const WinogradKernels& ActiveWinogradKernels(int tile_side);

}  // namespace tracefn::internal
