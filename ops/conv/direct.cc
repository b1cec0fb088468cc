// A convolution as a matrix product whose rows are the windows, read where they lie.

#include <algorithm>
#include <vector>

#include "tracefn/ops/conv/convolver.h"
#include "tracefn/ops/reduce/axis_split.h"
#include "tracefn/ops/simd/conv_kernels.h"

namespace tracefn::internal {
namespace {

constexpr int64_t kLeastChunkPixels = int64_t{36} * kGemmTileRows;
constexpr int64_t kMostChunkPixels = int64_t{64} * kGemmTileRows;
// Below this, joining pairs costs more than they save.
constexpr int64_t kLeastDepthForPairs = 24;
// Several tasks a thread, so that one that starts late does not hold up a long convolution.
constexpr double kNanosPerTask = 100'000;
constexpr int kMostTasksPerThread = 4;

// The positions that the windows cover, padding included.
int64_t Covered(const WindowAxis& axis) { return (axis.output - 1) * axis.stride + axis.extent(); }

bool MeetsPadding(const WindowAxis& axis) {
  return axis.pad_before > 0 || Covered(axis) - axis.pad_before > axis.input;
}

// Some runs of the window, and the rows of the filter that they meet.
struct DepthBlock {
  int64_t begin = 0;
  int64_t size = 0;
  std::vector<WindowRun> runs = {};
};

class DirectConvolver final : public Convolver {
 public:
  DirectConvolver(const ConvProblem& problem, const FilterSource& filter, int threads)
      : p_(problem),
        head_(p_.epilogue, /*takes_residual=*/true),
        depth_(p_.taps() * p_.group_inputs),
        group_size_(depth_ * kernels_.PaddedColumns(p_.group_outputs)),
        paired_columns_(filter.constant ? ColumnsToPair() : 0),
        pads_(std::ranges::any_of(p_.axes, MeetsPadding)),
        filter_(p_, filter, scratch_, {"direct", {kernels_.lanes, paired_columns_}},
                p_.groups * group_size_, [this](const float* from, float* to) { Pack(from, to); }) {
    int64_t stride = p_.input_channels();
    for (int i = 2; i >= 0; --i) {
      strides_[i] = stride;
      if (!pads_) origin_ -= p_.axes[i].pad_before * stride;
      stride *= pads_ ? Covered(p_.axes[i]) : p_.axes[i].input;
    }
    image_stride_ = stride;
    if (pads_) padded_at_ = scratch_.Add(p_.batch * image_stride_);
    nanos_ = 2 * static_cast<double>(p_.output_pixels()) *
             static_cast<double>(p_.groups * group_size_) / kernels_.flops_per_nano;
    ChooseBlocks();
    if (blocks_.size() == 1) overwritable_step_ = head_.residual_step;
    ChooseTasks(Parallel(threads).ThreadsFor(nanos_));
  }

  void Run(const ConvOperands& operands, std::byte* scratch, Parallel parallel) const override {
    const float* const filter = filter_.Floats(operands.filter, scratch);
    const auto* input = static_cast<const float*>(operands.input);
    if (pads_) {
      Pad(input, PartAt<float>(scratch, padded_at_), parallel);
      input = PartAt<float>(scratch, padded_at_);
    }
    Parallel(parallel.ThreadsFor(nanos_)).For(chunks_ * parts_, [&](int64_t task, int) {
      RunTask(input, filter, operands, task / parts_, task % parts_);
    });
  }

 private:
  int64_t ColumnsToPair() const {
    const int64_t tail = p_.group_outputs % kernels_.panel_columns;
    const bool is_narrow =
        tail <= kernels_.lanes || 2 * tail <= kernels_.panel_columns - kernels_.lanes;
    const bool can_pair = kernels_.lanes > 1 && p_.group_inputs % 2 == 0;
    return is_narrow && can_pair && depth_ >= kLeastDepthForPairs ? tail : 0;
  }

  // Each group's panels hold all rows.
  void Pack(const float* filter, float* packed) const {
    const int64_t stride = p_.output_channels();
    const int64_t plain = p_.group_outputs - paired_columns_;
    const int64_t pair_size = kernels_.PaddedColumns(2 * paired_columns_);
    for (int64_t group = 0; group < p_.groups; ++group) {
      const float* const from = filter + group * p_.group_outputs;
      kernels_.pack(from, {stride, 1}, depth_, plain, packed + group * group_size_);
      float* const pairs = packed + group * group_size_ + plain * depth_;
      std::fill_n(pairs, depth_ / 2 * pair_size, 0.F);
      for (int64_t k = 0; k < depth_; ++k) {
        for (int64_t j = 0; j < paired_columns_; ++j) {
          pairs[k / 2 * pair_size + 2 * j + k % 2] = from[k * stride + plain + j];
        }
      }
    }
  }

  // Taps that lie side by side make one run, which keeps the loops long where channels are few.
  std::vector<WindowRun> Runs() const {
    std::vector<WindowRun> runs;
    for (int64_t tap = 0; tap < p_.taps(); ++tap) {
      int64_t offset = 0;
      for (int64_t i = 2, rest = tap; i >= 0; rest /= p_.axes[i--].size) {
        offset += rest % p_.axes[i].size * p_.axes[i].dilation * strides_[i];
      }
      if (runs.empty() || runs.back().offset + runs.back().length != offset)
        runs.push_back({offset});
      runs.back().length += p_.group_inputs;
    }
    return runs;
  }

  void ChooseBlocks() {
    const int64_t panel = kernels_.panel_columns;
    const int64_t block_depth =
        2 * PiecesOf(depth_, 2 * PiecesOf(depth_, kernels_.block_size / panel));
    for (WindowRun run : Runs()) {
      while (run.length > 0) {
        if (blocks_.empty() || blocks_.back().size == block_depth) {
          blocks_.push_back({std::ssize(blocks_) * block_depth});
        }
        const int64_t length = std::min(run.length, block_depth - blocks_.back().size);
        blocks_.back().runs.push_back({run.offset, length});
        blocks_.back().size += length;
        run = {run.offset + length, run.length - length};
      }
    }
  }

  void ChooseTasks(int threads) {
    const int64_t pixels = p_.output_pixels();
    const int64_t most =
        std::clamp(kernels_.block_size / (p_.input_channels() + p_.output_channels()),
                   kLeastChunkPixels, kMostChunkPixels);
    chunks_ = PiecesOf(pixels, most);
    panels_ = p_.groups * PiecesOf(p_.group_outputs, kernels_.panel_columns);
    if (threads == 1) return;
    const int64_t tasks = threads * static_cast<int64_t>(std::clamp<double>(
                                        nanos_ / threads / kNanosPerTask, 1, kMostTasksPerThread));
    // Threads share the smaller of the input and the filter, if that leaves them equal work.
    const bool cuts_evenly = panels_ >= int64_t{4} * threads ||
                             p_.group_outputs % (int64_t{threads} * kernels_.panel_columns) == 0;
    if (pixels < p_.output_channels() && cuts_evenly) {
      parts_ = std::min(panels_, threads * PiecesOf(tasks, threads * chunks_));
    } else {
      chunks_ = std::min(std::max(tasks, PiecesOf(chunks_, threads) * threads),
                         PiecesOf(pixels, kGemmTileRows));
    }
  }

  void Pad(const float* input, float* padded, Parallel parallel) const {
    constexpr double kNanosPerElement = 0.1;
    const auto& [depth, height, width] = p_.axes;
    const int64_t channels = p_.input_channels();
    const int64_t length = strides_[1];
    const int64_t first = std::clamp<int64_t>(width.pad_before * channels, 0, length);
    const int64_t last = std::clamp((width.pad_before + width.input) * channels, first, length);
    const auto pad_lines = [&, &depth = depth, &height = height, &width = width](int64_t begin,
                                                                                 int64_t end, int) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t plane = line / Covered(height);
        const int64_t y = line % Covered(height) - height.pad_before;
        const int64_t z = plane % Covered(depth) - depth.pad_before;
        float* const to = padded + line * length;
        if (y < 0 || y >= height.input || z < 0 || z >= depth.input || first == last) {
          std::fill_n(to, length, 0.F);
          continue;
        }
        const int64_t row = (plane / Covered(depth) * depth.input + z) * height.input + y;
        std::fill_n(to, first, 0.F);
        std::copy_n(input + ((row * width.input - width.pad_before) * channels + first),
                    last - first, to + first);
        std::fill(to + last, to + length, 0.F);
      }
    };
    parallel.ForRanges(p_.batch * Covered(depth) * Covered(height),
                       kNanosPerElement * static_cast<double>(length), pad_lines);
  }

  void FindWindows(int64_t pixel, int64_t count, int64_t* windows) const {
    const WindowAxis& width = p_.width();
    for (const int64_t end = pixel + count; pixel < end;) {
      int64_t offset = origin_;
      int64_t rest = pixel;
      for (int i = 2; i >= 0; rest /= p_.axes[i--].output) {
        offset += rest % p_.axes[i].output * p_.axes[i].stride * strides_[i];
      }
      offset += rest * image_stride_;
      const int64_t in_line = std::min(end - pixel, width.output - pixel % width.output);
      for (int64_t x = 0; x < in_line; ++x) *windows++ = offset + x * width.stride * strides_[2];
      pixel += in_line;
    }
  }

  void RunTask(const float* input, const float* filter, const ConvOperands& operands, int64_t chunk,
               int64_t part) const {
    const int64_t pixel = StartOfPiece(p_.output_pixels(), chunks_, chunk);
    const int64_t pixels = StartOfPiece(p_.output_pixels(), chunks_, chunk + 1) - pixel;
    int64_t windows[kMostChunkPixels];
    FindWindows(pixel, pixels, windows);
    const int64_t channels = p_.output_channels();
    const int64_t group_panels = panels_ / p_.groups;
    const float* const filter_end = filter + p_.groups * group_size_;
    const int64_t end = StartOfPiece(panels_, parts_, part + 1);
    for (int64_t n = StartOfPiece(panels_, parts_, part); n < end; ++n) {
      const int64_t group = n / group_panels;
      const int64_t column = n % group_panels * kernels_.panel_columns;
      const int64_t columns = std::min<int64_t>(kernels_.panel_columns, p_.group_outputs - column);
      const int64_t channel = group * p_.group_outputs + column;
      const bool is_paired = columns == paired_columns_;
      const int64_t row_size =
          is_paired ? kernels_.PaddedColumns(2 * columns) / 2 : kernels_.PaddedColumns(columns);
      for (const DepthBlock& block : blocks_) {
        const float* const b =
            filter + group * group_size_ + column * depth_ + block.begin * row_size;
        const float* const upcoming = b + block.size * row_size;
        multiply_(
            {.input = input + group * p_.group_inputs,
             .windows = windows,
             .runs = block.runs,
             .depth = block.size,
             .b = b,
             .has_paired_rows = is_paired,
             .output = {static_cast<float*>(operands.output) + pixel * channels + channel, channels,
                        pixels, columns, pixel, channel, &p_.epilogue, &operands.epilogue},
             .head = &head_,
             .is_first = block.begin == 0,
             .is_last = &block == &blocks_.back(),
             .upcoming = upcoming,
             .upcoming_size = std::min(upcoming - b, filter_end - upcoming)});
      }
    }
  }

  const GemmKernels& kernels_ = ActiveGemmKernels();
  MultiplyWindows multiply_ = ActiveMultiplyWindows();
  ConvProblem p_;
  EpilogueHead head_;
  int64_t depth_;
  int64_t group_size_;      // of the packed filter
  int64_t paired_columns_;  // the last ones of each group, whose rows are interleaved
  bool pads_;               // if so, the windows lie in a padded copy of the input
  PackedFilter filter_;
  size_t padded_at_ = 0;
  // Where the windows lie.
  int64_t origin_ = 0;
  int64_t image_stride_ = 0;
  std::array<int64_t, 3> strides_ = {};

  std::vector<DepthBlock> blocks_;
  int64_t panels_ = 0;  // of all groups
  // A task is a chunk of the pixels and a part of the panels.
  int64_t chunks_ = 1;
  int64_t parts_ = 1;
};

}  // namespace

ConvolverPtr MakeDirectConvolver(const ConvProblem& p, const FilterSource& filter, int threads) {
  // Large strides and dilations can make a padded copy far larger than all that is read of it.
  constexpr double kMostCopiesPerRead = 16;
  double covered = 1;
  double read = 1;
  for (const WindowAxis& axis : p.axes) {
    covered *= static_cast<double>(Covered(axis));
    read *= static_cast<double>(std::max(axis.input, axis.output * axis.size));
  }
  const double size = covered * static_cast<double>(p.batch * p.input_channels());
  if (covered > kMostCopiesPerRead * read || size > static_cast<double>(kMaxElements))
    return nullptr;
  return std::make_unique<DirectConvolver>(p, filter, threads);
}

}  // namespace tracefn::internal
