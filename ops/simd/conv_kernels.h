// The float32 kernels of convolutions, on images whose channels are contiguous. They see pointers
// and strides; the drivers in ops/conv pad, pack, block and share out the work.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "tracefn/ops/simd/gemm_kernels.h"

namespace tracefn::internal {

// The first steps of an epilogue, in the form that kernels keep in registers with nothing to
// interpret: a bias, perhaps a residual, and bounds.
struct EpilogueHead {
  bool adds_bias = false;  // if so, step 0 does
  int residual_step = -1;
  bool is_bounded = false;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  int size = 0;

  explicit EpilogueHead(const Epilogue& epilogue, bool takes_residual = false) {
    const auto next_is = [&](EpilogueOp op) {
      return size < epilogue.size && epilogue.steps[size].op == op;
    };
    const auto next_adds_row = [&] {
      return next_is(EpilogueOp::kAdd) && epilogue.steps[size].strides.column == 1;
    };
    adds_bias = next_adds_row() && epilogue.steps[0].strides.row == 0;
    if (adds_bias) ++size;
    if (takes_residual && next_adds_row() && epilogue.steps[size].strides.row != 0) {
      residual_step = size++;
    }
    is_bounded = next_is(EpilogueOp::kRelu) || next_is(EpilogueOp::kRelu6);
    if (!is_bounded) return;
    low = 0;
    if (next_is(EpilogueOp::kRelu6)) high = 6;
    ++size;
  }
};

// Consecutive elements of a window. The offset is from the window's first element.
struct WindowRun {
  int64_t offset = 0;
  int64_t length = 0;  // not 0
};

// A product whose row i of A is the runs of the window at `input + windows[i]`, one behind the
// other. B is some rows of one packed panel, or of the tail.
struct WindowBlock {
  const float* input = nullptr;
  const int64_t* windows = nullptr;
  std::span<const WindowRun> runs;
  int64_t depth = 0;  // of all runs
  const float* b = nullptr;
  // For at most half a panel, and runs of even lengths: each two rows of B are interleaved, and
  // padded as one. A narrow tile then has fewer empty lanes, and twice the independent sums.
  bool has_paired_rows = false;
  GemmOutput output;
  const EpilogueHead* head = nullptr;
  // Whether these are the first terms of the sums, and the last. In between, the output holds them.
  bool is_first = true;
  bool is_last = true;
  // Memory to bring into the cache meanwhile, such as the next block of B.
  const float* upcoming = nullptr;
  int64_t upcoming_size = 0;
};

// With few terms, storing a tile takes a good part of its time. Where there are 32 registers, a B
// of up to three vectors and at most this depth gets tiles that hide their stores.
inline constexpr int64_t kMostShallowDepth = 160;
// They need a first run of this length, or with paired rows twice that.
inline constexpr int64_t kLeastShallowRun = kGemmTileRows;

using MultiplyWindows = void (*)(const WindowBlock& block);
MultiplyWindows ActiveMultiplyWindows();

// Some rows of the output of a depthwise convolution, which lie one behind the other.
struct DepthwiseRows {
  // The input's rows that they meet, from top to bottom, with `zeros` for those in the padding.
  std::span<const float* const> inputs;
  // As long as a row of the input if one of `inputs` is this, and at least as a pixel.
  const float* zeros = nullptr;
  int64_t input_width = 0;
  int64_t filter_width = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_left = 0;
  const float* filter = nullptr;  // [rows, filter_width, channels]
  int64_t width = 0;
  int64_t height = 0;
  GemmOutput output;  // a row for each pixel, and a column for each channel
  const EpilogueHead* head = nullptr;
  const float** table = nullptr;  // scratch: kDepthwiseTilePixels for each tap
};

inline constexpr int kDepthwiseTilePixels = 7;
inline constexpr int kMostDepthwiseRows = 4;

struct DepthwiseKernel {
  void (*convolve)(const DepthwiseRows& rows);
  int most_rows = 1;
};

// The stride and the dilation are along the width. `is_square` says that those along the height are
// the same, and so is the filter's size.
DepthwiseKernel ChooseDepthwiseKernel(int64_t filter_width, int64_t stride, int64_t dilation,
                                      bool is_square, int64_t channels);

}  // namespace tracefn::internal
