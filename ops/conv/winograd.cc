// Constant 3 x 3 filters by Winograd's method: for a block of tiles, one matrix product for each
// point of the transformed input.

#include "tracefn/ops/simd/winograd.h"

#include <algorithm>
#include <vector>

#include "tracefn/ops/conv/convolver.h"
#include "tracefn/ops/reduce/axis_split.h"

namespace tracefn::internal {
namespace {

// The larger tile makes a filter four times its size, so it is kept for small ones.
constexpr int64_t kMostChannelPairsForLargeTiles = int64_t{128} * 256;
constexpr int64_t kLeastChannels = 8;
// With fewer rows, a product takes as long as its weights take to arrive.
constexpr int64_t kRowsThatHideWeights = 16;
constexpr int64_t kLeastBlockTiles = int64_t{4} * kGemmTileRows;

constexpr Epilogue kNoEpilogue;

int64_t TilesInImage(const ConvProblem& p, int side) {
  return PiecesOf(p.height().output, side) * PiecesOf(p.width().output, side);
}

// In multiplications, for one image: no choice may depend on the batch size, or a new one would
// pack the filter again. A side of 1 stands for the direct method.
double CostOfImage(const ConvProblem& p, int side) {
  constexpr double kCostToTransform = 12;
  const auto inputs = static_cast<double>(p.group_inputs);
  const auto outputs = static_cast<double>(ActiveGemmKernels().PaddedColumns(p.group_outputs));
  const int64_t tiles = TilesInImage(p, side);
  const double points = (side + 2) * (side + 2);
  const double products =
      static_cast<double>(std::max(tiles, kRowsThatHideWeights)) * inputs * outputs;
  const double transforms = side == 1 ? 0 : static_cast<double>(tiles) * (inputs + outputs);
  return points * (products + kCostToTransform * transforms);
}

// An odd number of cache lines, so that the points of a tile fall into different sets.
int64_t PointStride(int64_t size) {
  constexpr int64_t kLine = 16;
  return (PiecesOf(size, kLine) | 1) * kLine;
}

class WinogradConvolver final : public Convolver {
 public:
  WinogradConvolver(const ConvProblem& problem, const FilterSource& filter, int side, int threads)
      : winograd_(ActiveWinogradKernels(side)),
        p_(problem),
        head_(p_.epilogue),
        filter_size_(winograd_.points() * p_.group_inputs * gemm_.PaddedColumns(p_.group_outputs)),
        filter_(p_, filter, scratch_, {"winograd", {gemm_.lanes, side}}, filter_size_,
                [this](const float* from, float* to) { Pack(from, to); }),
        scale_(filter.scale),
        zeros_(static_cast<size_t>(p_.group_inputs)),
        tiles_(p_.batch * TilesInImage(p_, side)),
        panels_(PiecesOf(p_.group_outputs, gemm_.panel_columns)),
        tile_stride_(gemm_.PaddedColumns(p_.group_inputs)) {
    nanos_ = 2 * static_cast<double>(p_.batch) * CostOfImage(p_, side) / gemm_.flops_per_nano;
    threads_ = Parallel(threads).ThreadsFor(nanos_);
    ChooseTasks();
    input_point_stride_ = PointStride(block_tiles_ * tile_stride_);
    sum_point_stride_ = PointStride(block_tiles_ * gemm_.panel_columns);
    worker_size_ = winograd_.points() * (input_point_stride_ + sum_point_stride_);
    workers_at_ = scratch_.Add(threads_ * worker_size_);
  }

  void Run(const ConvOperands& operands, std::byte* scratch, Parallel parallel) const override {
    const float* const filter = filter_.Floats(operands.filter, scratch);
    const int64_t parts = PiecesOf(panels_, task_panels_);
    const auto run_task = [&](int64_t task, int worker) {
      const int64_t first_tile = task / parts * block_tiles_;
      float* const inputs = PartAt<float>(scratch, workers_at_) + worker * worker_size_;
      const Block block = {first_tile, std::min(block_tiles_, tiles_ - first_tile), inputs,
                           inputs + winograd_.points() * input_point_stride_};
      TransformInputs(operands, block);
      const int64_t first_panel = task % parts * task_panels_;
      for (int64_t n = first_panel; n < std::min(panels_, first_panel + task_panels_); ++n) {
        Multiply(filter, block, n * gemm_.panel_columns);
        TransformOutputs(operands, block, n * gemm_.panel_columns);
      }
    };
    Parallel(std::min(threads_, parallel.threads()))
        .For(PiecesOf(tiles_, block_tiles_) * parts, run_task);
  }

 private:
  // Some tiles, with their transformed inputs and, for one panel of the filter, their sums.
  struct Block {
    int64_t first_tile;
    int64_t tiles;
    float* inputs;
    float* sums;
  };

  // A tile's first pixel in the output.
  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  int64_t PanelWidth(int64_t column) const {
    return std::min<int64_t>(gemm_.panel_columns, p_.group_outputs - column);
  }

  // By panel and then by point, which is the order of use.
  void Pack(const float* filter, float* packed) const {
    const int64_t inputs = p_.group_inputs;
    for (int64_t column = 0; column < p_.group_outputs; column += gemm_.panel_columns) {
      const int64_t padded = gemm_.PaddedColumns(PanelWidth(column));
      float* const panel = packed + column * inputs * winograd_.points();
      for (int64_t k = 0; k < inputs; ++k) {
        winograd_.transform_filter(filter + k * p_.group_outputs + column,
                                   inputs * p_.group_outputs, PanelWidth(column),
                                   panel + k * padded, inputs * padded);
      }
    }
  }

  void ChooseTasks() {
    const int64_t tile_size = winograd_.points() * (tile_stride_ + gemm_.panel_columns);
    const int64_t fitting = std::max(kLeastBlockTiles, 4 * gemm_.block_size / tile_size);
    int64_t blocks = std::max<int64_t>(1, (tiles_ + fitting / 2) / fitting);
    // Threads that take different panels each transform the input, but read only their weights.
    int64_t parts = 1;
    if (blocks < int64_t{4} * threads_ && panels_ % threads_ == 0 && blocks % threads_ != 0) {
      parts = threads_;
    } else {
      blocks = PiecesOf(blocks, threads_) * threads_;
    }
    block_tiles_ = PiecesOf(tiles_, blocks);
    task_panels_ = PiecesOf(panels_, parts);
  }

  Corner CornerOf(int64_t tile) const {
    const int side = winograd_.tile_side;
    const int64_t across = PiecesOf(p_.width().output, side);
    const int64_t down = PiecesOf(p_.height().output, side);
    return {tile / across / down, tile / across % down * side, tile % across * side};
  }

  void Advance(Corner& corner) const {
    if ((corner.x += winograd_.tile_side) < p_.width().output) return;
    corner.x = 0;
    if ((corner.y += winograd_.tile_side) < p_.height().output) return;
    corner = {corner.image + 1, 0, 0};
  }

  void FindPixels(const ConvOperands& operands, Corner corner, const float** pixels) const {
    const auto* const input = static_cast<const float*>(operands.input);
    const int64_t height = p_.height().input;
    const int64_t width = p_.width().input;
    const int64_t channels = p_.group_inputs;
    const int64_t top = corner.y - p_.height().pad_before;
    const int64_t left = corner.x - p_.width().pad_before;
    const int side = winograd_.input_side();
    const float* const zeros = zeros_.data();
    for (int64_t y = top; y < top + side; ++y) {
      const int64_t row = (corner.image * height + y) * width;
      const auto limit = static_cast<uint64_t>(y >= 0 && y < height ? width : 0);
      for (int64_t x = left; x < left + side; ++x) {
        *pixels++ = static_cast<uint64_t>(x) < limit ? input + (row + x) * channels : zeros;
      }
    }
  }

  void TransformInputs(const ConvOperands& operands, const Block& block) const {
    Corner corner = CornerOf(block.first_tile);
    for (int64_t i = 0; i < block.tiles; ++i, Advance(corner)) {
      const float* pixels[kMostWinogradPoints];
      FindPixels(operands, corner, pixels);
      winograd_.transform_input(pixels, p_.group_inputs, block.inputs + i * tile_stride_,
                                input_point_stride_);
    }
  }

  void Multiply(const float* filter, const Block& block, int64_t column) const {
    const int64_t depth = p_.group_inputs;
    const int64_t columns = gemm_.PaddedColumns(PanelWidth(column));
    const float* b = filter + column * depth * winograd_.points();
    for (int64_t point = 0; point < winograd_.points(); ++point) {
      const float* const upcoming = b + depth * columns;
      gemm_.multiply({.depth = depth,
                      .a = block.inputs + point * input_point_stride_,
                      .a_strides = {tile_stride_, 1},
                      .b = gemm_.PackedPanels(b, depth, columns),
                      .output = {.c = block.sums + point * sum_point_stride_,
                                 .row_stride = columns,
                                 .rows = block.tiles,
                                 .columns = columns,
                                 .epilogue = &kNoEpilogue},
                      .upcoming = upcoming,
                      .upcoming_size = std::min(upcoming - b, filter + filter_size_ - upcoming)});
      b = upcoming;
    }
  }

  void TransformOutputs(const ConvOperands& operands, const Block& block, int64_t column) const {
    const int64_t side = winograd_.tile_side;
    const int64_t height = p_.height().output;
    const int64_t width = p_.width().output;
    const int64_t columns = PanelWidth(column);
    Corner corner = CornerOf(block.first_tile);
    for (int64_t i = 0; i < block.tiles; ++i, Advance(corner)) {
      const int64_t pixel = (corner.image * height + corner.y) * width + corner.x;
      const WinogradOutput output = {
          {static_cast<float*>(operands.output) + pixel * p_.group_outputs + column,
           p_.group_outputs, std::min(side, width - corner.x), columns, pixel, column, &p_.epilogue,
           &operands.epilogue},
          std::min(side, height - corner.y),
          width,
          &head_};
      const float* const sums = block.sums + i * gemm_.PaddedColumns(columns);
      if (winograd_.transform_output(sums, sum_point_stride_, output)) continue;
      const float* pixels[kMostWinogradPoints];
      FindPixels(operands, corner, pixels);
      winograd_.convolve_directly(
          pixels, p_.group_inputs, static_cast<const float*>(operands.filter) + column,
          scale_ ? scale_.elements<float>().data() + column : nullptr, output);
    }
  }

  const GemmKernels& gemm_ = ActiveGemmKernels();
  const WinogradKernels& winograd_;
  ConvProblem p_;
  EpilogueHead head_;
  int64_t filter_size_;
  PackedFilter filter_;
  Array scale_;
  std::vector<float> zeros_;
  int64_t tiles_;
  int64_t panels_;
  int64_t tile_stride_;  // within a point of the transformed inputs
  int threads_ = 1;
  int64_t block_tiles_ = 0;
  int64_t task_panels_ = 0;
  int64_t input_point_stride_ = 0;
  int64_t sum_point_stride_ = 0;
  int64_t worker_size_ = 0;
  size_t workers_at_ = 0;
};

}  // namespace

ConvolverPtr MakeWinogradConvolver(const ConvProblem& p, const FilterSource& filter, int threads) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!filter.constant || !filter.view.empty() || p.groups > 1 || !p.is_flat() ||
      !is_plain(p.height()) || !is_plain(p.width()) || p.group_inputs < kLeastChannels) {
    return nullptr;
  }
  const bool may_be_large = p.group_inputs * p.group_outputs <= kMostChannelPairsForLargeTiles;
  const int side = may_be_large && CostOfImage(p, 4) < CostOfImage(p, 2) ? 4 : 2;
  constexpr double kWorthTheMemory = 0.85;
  if (CostOfImage(p, side) > kWorthTheMemory * CostOfImage(p, 1)) return nullptr;
  return std::make_unique<WinogradConvolver>(p, filter, side, threads);
}

}  // namespace tracefn::internal
