// A convolution as a matrix product whose rows are the windows, read where they lie.

#include <algorithm>
#include <utility>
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

// Some columns of a group's filter, which are packed with all their rows.
struct Panel {
  int64_t column = 0;
  int64_t columns = 0;
  bool is_paired = false;  // each two rows are interleaved
};

// Whether the kernels have tiles that hide their stores for this problem.
bool IsShallow(const ConvProblem& p, const GemmKernels& kernels) {
  const bool joins_taps = p.groups == 1 && p.width().dilation == 1;
  return kernels.panel_columns == 4 * kernels.lanes &&
         p.taps() * p.group_inputs <= kMostShallowDepth &&
         (joins_taps ? p.width().size : 1) * p.group_inputs >= kLeastShallowRun;
}

std::vector<Panel> PanelsOfGroup(const ConvProblem& p, const GemmKernels& kernels, bool may_pair) {
  const bool is_shallow = IsShallow(p, kernels);
  std::vector<Panel> panels;
  for (int64_t column = 0; column < p.group_outputs; column += panels.back().columns) {
    const int64_t left = p.group_outputs - column;
    // Shallow panels have three vectors or two, and leave no single one over.
    const int64_t vectors = PiecesOf(left, kernels.lanes) == 4 ? 2 : 3;
    const int64_t most = is_shallow ? vectors * kernels.lanes : kernels.panel_columns;
    panels.push_back({column, std::min(left, most)});
  }
  const int64_t tail = panels.back().columns;
  const bool is_narrow = tail <= kernels.lanes || 2 * tail <= kernels.panel_columns - kernels.lanes;
  panels.back().is_paired = may_pair && is_narrow && kernels.lanes > 1 && p.group_inputs % 2 == 0 &&
                            p.taps() * p.group_inputs >= kLeastDepthForPairs;
  return panels;
}

class DirectConvolver final : public Convolver, BandConvolver {
 public:
  DirectConvolver(const ConvProblem& problem, const FilterSource& filter, int threads)
      : p_(problem),
        head_(p_.epilogue, /*takes_residual=*/true),
        depth_(p_.taps() * p_.group_inputs),
        group_size_(depth_ * kernels_.PaddedColumns(p_.group_outputs)),
        panels_(PanelsOfGroup(p_, kernels_, static_cast<bool>(filter.constant))),
        pads_(std::ranges::any_of(p_.axes, MeetsPadding)),
        scale_(filter.scale),
        filter_(p_, {filter.constant, {}, filter.view, filter.view_offset}, scratch_,
                {"direct", {kernels_.lanes, IsShallow(p_, kernels_)}, scale_},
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
    if (p_.is_pointwise()) {
      even_windows_.resize(static_cast<size_t>(std::min(chunk_pixels_, p_.output_pixels())));
      FindWindows(0, {0, std::ssize(even_windows_)}, even_windows_.data());
    }
  }

  void Run(const ConvOperands& operands, std::byte* scratch, Parallel parallel) const override {
    ConvOperands whole = operands;
    whole.filter = filter_.Get(operands.filter, scratch);
    if (pads_) {
      constexpr double kNanosPerElement = 0.1;
      float* const padded = PartAt<float>(scratch, padded_at_);
      parallel.ForRanges(p_.batch * Covered(p_.depth()) * Covered(p_.height()),
                         kNanosPerElement * static_cast<double>(strides_[1]),
                         [&](int64_t begin, int64_t end, int) {
                           Pad(operands, 0, begin, end, padded + begin * strides_[1]);
                         });
      whole.input = padded;
    }
    Parallel(parallel.ThreadsFor(nanos_)).For(chunks_ * parts_, [&](int64_t task, int) {
      RunChunk(whole, origin_, PieceOf({0, p_.output_pixels()}, chunks_, task / parts_), 0,
               PieceOf(AllPanels(), parts_, task % parts_));
    });
  }

  const BandConvolver* by_bands() const override {
    return p_.is_flat() && filter_.is_ready() ? this : nullptr;
  }

 private:
  struct Range {
    int64_t begin;
    int64_t size;
  };

  static Range PieceOf(Range range, int64_t pieces, int64_t index) {
    const int64_t start = StartOfPiece(range.size, pieces, index);
    return {range.begin + start, StartOfPiece(range.size, pieces, index + 1) - start};
  }

  Range AllPanels() const { return {0, p_.groups * std::ssize(panels_)}; }

  int64_t LinesUnder(int64_t rows) const {
    return (rows - 1) * p_.height().stride + p_.height().extent();
  }

  void RunBand(const ConvOperands& operands, const ConvBand& band,
               std::byte* scratch) const override {
    const WindowAxis& height = p_.height();
    ConvOperands part = operands;
    part.filter = filter_.Get(operands.filter, nullptr);
    // The line that `part.input` starts with, counted through all images.
    int64_t line = band.image * height.input + band.first_input_row;
    if (pads_) {
      const int64_t first = band.image * Covered(height) + band.top * height.stride;
      Pad(operands, line, first, first + LinesUnder(band.rows), PartAt<float>(scratch, 0));
      part.input = scratch;
      line = first;
    }
    const Range pixels = {(band.image * height.output + band.top) * p_.width().output,
                          band.rows * p_.width().output};
    const int64_t chunks = PiecesOf(pixels.size, chunk_pixels_);
    for (int64_t chunk = 0; chunk < chunks; ++chunk) {
      RunChunk(part, origin_ - line * strides_[1], PieceOf(pixels, chunks, chunk), pixels.begin,
               AllPanels());
    }
  }

  size_t BandScratchBytes(int64_t most_rows) const override {
    return pads_ ? static_cast<size_t>(LinesUnder(most_rows) * strides_[1]) * sizeof(float) : 0;
  }

  void Pack(const float* filter, float* packed) const {
    for (int64_t group = 0; group < p_.groups; ++group) {
      for (const Panel& panel : panels_) {
        const int64_t channel = group * p_.group_outputs + panel.column;
        PackPanel(panel, filter + channel,
                  scale_ ? scale_.elements<float>().data() + channel : nullptr,
                  packed + group * group_size_ + panel.column * depth_);
      }
    }
  }

  void PackPanel(const Panel& panel, const float* from, const float* scale, float* to) const {
    const int64_t stride = p_.output_channels();
    if (!panel.is_paired) {
      kernels_.pack(from, {stride, 1}, depth_, panel.columns, to);
      if (scale == nullptr) return;
      static constexpr Epilogue kScaling = {1, {{{.op = EpilogueOp::kMul, .strides = {0, 1}}}}};
      const EpilogueOperands factors = {scale};
      return kernels_.finish({to, kernels_.PaddedColumns(panel.columns), depth_, panel.columns, 0,
                              0, &kScaling, &factors});
    }
    const int64_t pair_size = kernels_.PaddedColumns(2 * panel.columns);
    std::fill_n(to, depth_ / 2 * pair_size, 0.F);
    for (int64_t k = 0; k < depth_; ++k) {
      for (int64_t j = 0; j < panel.columns; ++j) {
        to[k / 2 * pair_size + 2 * j + k % 2] =
            from[k * stride + j] * (scale != nullptr ? scale[j] : 1);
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
    chunk_pixels_ = std::clamp(kernels_.block_size / (p_.input_channels() + p_.output_channels()),
                               kLeastChunkPixels, kMostChunkPixels);
    chunks_ = PiecesOf(pixels, chunk_pixels_);
    if (threads == 1) return;
    const int64_t tasks = threads * static_cast<int64_t>(std::clamp<double>(
                                        nanos_ / threads / kNanosPerTask, 1, kMostTasksPerThread));
    // Threads share the smaller of the input and the filter, if that leaves them equal work.
    const int64_t panels = AllPanels().size;
    const bool cuts_evenly =
        panels >= int64_t{4} * threads || p_.group_outputs % (threads * panels_[0].columns) == 0;
    if (pixels < p_.output_channels() && cuts_evenly) {
      parts_ = std::min(panels, threads * PiecesOf(tasks, threads * chunks_));
    } else {
      chunks_ = std::min(std::max(tasks, PiecesOf(chunks_, threads) * threads),
                         PiecesOf(pixels, kGemmTileRows));
    }
  }

  // Writes some lines of the padded copy at `to`. The input starts with its line `first_line`.
  void Pad(const ConvOperands& operands, int64_t first_line, int64_t begin, int64_t end,
           float* to) const {
    const auto& [depth, height, width] = p_.axes;
    const auto* const input = static_cast<const float*>(operands.input);
    const int64_t channels = p_.input_channels();
    const int64_t length = strides_[1];
    const int64_t first = std::clamp<int64_t>(width.pad_before * channels, 0, length);
    const int64_t last = std::clamp((width.pad_before + width.input) * channels, first, length);
    for (int64_t line = begin; line < end; ++line, to += length) {
      const int64_t plane = line / Covered(height);
      const int64_t y = line % Covered(height) - height.pad_before;
      const int64_t z = plane % Covered(depth) - depth.pad_before;
      if (y < 0 || y >= height.input || z < 0 || z >= depth.input || first == last) {
        std::fill_n(to, length, 0.F);
        continue;
      }
      const int64_t row =
          (plane / Covered(depth) * depth.input + z) * height.input + y - first_line;
      std::fill_n(to, first, 0.F);
      std::copy_n(input + ((row * width.input - width.pad_before) * channels + first), last - first,
                  to + first);
      std::fill(to + last, to + length, 0.F);
    }
  }

  void FindWindows(int64_t origin, Range pixels, int64_t* windows) const {
    const auto& [depth, height, width] = p_.axes;
    const int64_t step = width.stride * strides_[2];
    const int64_t line = pixels.begin / width.output;
    int64_t x = pixels.begin % width.output;
    int64_t y = line % height.output;
    int64_t plane = line / height.output;
    for (const int64_t* const end = windows + pixels.size; windows != end; ++plane, y = 0) {
      const int64_t corner = origin + plane / depth.output * image_stride_ +
                             plane % depth.output * depth.stride * strides_[0];
      for (; y < height.output && windows != end; ++y, x = 0) {
        int64_t offset = corner + y * height.stride * strides_[1] + x * step;
        for (int64_t left = std::min(end - windows, width.output - x); left > 0; --left) {
          *windows++ = std::exchange(offset, offset + step);
        }
      }
    }
  }

  // The operands are the padded input, the packed filter, and the output from `first_pixel` on.
  void RunChunk(const ConvOperands& operands, int64_t origin, Range pixels, int64_t first_pixel,
                Range panels) const {
    const auto* input = static_cast<const float*>(operands.input);
    int64_t found[kMostChunkPixels];
    if (even_windows_.empty()) {
      FindWindows(origin, pixels, found);
    } else {
      input += origin + pixels.begin * p_.input_channels();
    }
    const int64_t* const windows = even_windows_.empty() ? found : even_windows_.data();
    const int64_t channels = p_.output_channels();
    const auto* const filter = static_cast<const float*>(operands.filter);
    const float* const filter_end = filter + p_.groups * group_size_;
    float* const output =
        static_cast<float*>(operands.output) + (pixels.begin - first_pixel) * channels;
    for (int64_t n = panels.begin; n < panels.begin + panels.size; ++n) {
      const int64_t group = n / std::ssize(panels_);
      const auto [column, columns, is_paired] = panels_[n % std::ssize(panels_)];
      const int64_t channel = group * p_.group_outputs + column;
      const int64_t row_size =
          is_paired ? kernels_.PaddedColumns(2 * columns) / 2 : kernels_.PaddedColumns(columns);
      for (const DepthBlock& block : blocks_) {
        if (block.begin > 0) CheckInterrupt();
        const float* const b =
            filter + group * group_size_ + column * depth_ + block.begin * row_size;
        const float* const upcoming = b + block.size * row_size;
        multiply_({.input = input + group * p_.group_inputs,
                   .windows = windows,
                   .runs = block.runs,
                   .depth = block.size,
                   .b = b,
                   .has_paired_rows = is_paired,
                   .output = {output + channel, channels, pixels.size, columns, pixels.begin,
                              channel, &p_.epilogue, &operands.epilogue},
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
  int64_t group_size_;         // of the packed filter
  std::vector<Panel> panels_;  // of one group
  bool pads_;                  // if so, the windows lie in a padded copy of the input
  Array scale_;                // applied while packing, which spares a copy of the filter
  PackedFilter filter_;
  size_t padded_at_ = 0;
  // Where the windows lie.
  int64_t origin_ = 0;
  int64_t image_stride_ = 0;
  std::array<int64_t, 3> strides_ = {};
  std::vector<int64_t> even_windows_;  // if they are the pixels, those of any chunk

  std::vector<DepthBlock> blocks_;
  int64_t chunk_pixels_ = 0;  // at most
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
