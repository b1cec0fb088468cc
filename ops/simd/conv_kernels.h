// The float32 kernels of convolutions, on images whose channels are contiguous. They see pointers
// and strides; the drivers in ops/conv pad, pack, block and share out the work.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "tracefn/ops/simd/gemm_kernels.h"

namespace tracefn::internal {

// Consecutive elements of a window. The offset is from the window's first element.
struct WindowRun {
  int64_t offset = 0;
  int64_t length = 0;  // not 0
};

// A product whose row i of A is the runs of the window at `input + windows[i]`, one behind the
// other. B is packed.
struct WindowBlock {
  const float* input = nullptr;
  const int64_t* windows = nullptr;
  std::span<const WindowRun> runs;
  int64_t depth = 0;  // of all runs
  GemmPanels b;
  GemmOutput output;
  bool accumulate = false;  // whether to add what the output holds, ahead of the epilogue
  // Memory to bring into the cache meanwhile, such as the next block of B.
  const float* upcoming = nullptr;
  int64_t upcoming_size = 0;
};

using MultiplyWindows = void (*)(const WindowBlock& block);
MultiplyWindows ActiveMultiplyWindows();

// The first steps of an epilogue, in the form that kernels with few terms keep in registers.
struct EpilogueHead {
  bool adds_bias = false;  // if so, step 0 does
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  int size = 0;

  explicit EpilogueHead(const Epilogue& epilogue) {
    const auto next_is = [&](EpilogueOp op) {
      return size < epilogue.size && epilogue.steps[size].op == op;
    };
    adds_bias = next_is(EpilogueOp::kAdd) && epilogue.steps[0].strides == MatrixStrides{0, 1};
    if (adds_bias) ++size;
    if (next_is(EpilogueOp::kRelu6)) high = 6;
    if (next_is(EpilogueOp::kRelu6) || next_is(EpilogueOp::kRelu)) {
      low = 0;
      ++size;
    }
  }
};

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
