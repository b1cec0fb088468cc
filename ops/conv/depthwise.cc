// Convolutions in which each output channel reads a single input channel.

#include <vector>

#include "tracefn/ops/conv/convolver.h"
#include "tracefn/ops/reduce/axis_split.h"
#include "tracefn/ops/simd/conv_kernels.h"

namespace tracefn::internal {
namespace {

DepthwiseKernel KernelFor(const ConvProblem& p) {
  const WindowAxis& y = p.height();
  const WindowAxis& x = p.width();
  const bool is_square = y.size == x.size && y.stride == x.stride && y.dilation == x.dilation;
  return ChooseDepthwiseKernel(x.size, x.stride, x.dilation, is_square, p.output_channels());
}

class DepthwiseConvolver final : public Convolver, BandConvolver {
 public:
  DepthwiseConvolver(const ConvProblem& problem, const FilterSource& filter, int threads)
      : p_(problem),
        head_(p_.epilogue),
        filter_(p_, filter, scratch_),
        kernel_(KernelFor(p_)),
        // A whole number of cache lines, so that workers share none.
        pointers_each_(
            (kMostDepthwiseRows * p_.height().size + kDepthwiseTilePixels * p_.taps() + 7) / 8 * 8),
        pointers_at_(scratch_.Add(threads * pointers_each_, sizeof(float*))) {
    const WindowAxis& height = p_.height();
    const int64_t channels = p_.output_channels();
    const bool pads_rows = height.Position(0, 0) < 0 ||
                           height.Position(height.output - 1, height.size - 1) >= height.input;
    zeros_.resize(static_cast<size_t>(channels * (1 + (pads_rows ? p_.width().input : 0))));
    constexpr double kNanosPerElement = 0.03;
    nanos_ = 3 * p_.terms() / ActiveGemmKernels().flops_per_nano +
             kNanosPerElement * static_cast<double>(p_.input_size() + p_.output_size());
    if (p_.group_outputs > 1) {
      const CopyAxis axes[] = {{p_.input_size(), 1, p_.group_outputs}, {p_.group_outputs, 0, 1}};
      repeat_.emplace(DType::kFloat32, axes);
      repeated_at_ = scratch_.Add(p_.input_size() * p_.group_outputs);
    }
  }

  void Run(const ConvOperands& operands, std::byte* scratch, Parallel parallel) const override {
    const float* const filter = filter_.Floats(operands.filter, scratch);
    const auto* input = static_cast<const float*>(operands.input);
    if (repeat_) {
      repeat_->Run(input, scratch + repeated_at_, parallel);
      input = PartAt<float>(scratch, repeated_at_);
    }
    const WindowAxis& height = p_.height();
    const int64_t channels = p_.output_channels();
    const int64_t bands = PiecesOf(height.output, kernel_.most_rows);  // of an image
    const auto run_bands = [&](int64_t begin, int64_t end, int worker) {
      for (int64_t band = begin; band < end; ++band) {
        const int64_t image = band / bands;
        const int64_t top = StartOfPiece(height.output, bands, band % bands);
        const int64_t rows = StartOfPiece(height.output, bands, band % bands + 1) - top;
        Convolve({input + image * height.input * p_.width().input * channels, filter,
                  static_cast<float*>(operands.output) +
                      (image * height.output + top) * p_.width().output * channels,
                  operands.epilogue},
                 {image, top, rows},
                 PartAt<const float*>(scratch, pointers_at_) + worker * pointers_each_);
      }
    };
    parallel.ForRanges(p_.batch * bands, nanos_ / static_cast<double>(p_.batch * bands), run_bands);
  }

  const BandConvolver* by_bands() const override {
    return filter_.is_ready() && !repeat_ ? this : nullptr;
  }

 private:
  void RunBand(const ConvOperands& operands, const ConvBand& band,
               std::byte* scratch) const override {
    ConvOperands part = operands;
    part.filter = filter_.Get(operands.filter, nullptr);
    const int64_t pieces = PiecesOf(band.rows, kernel_.most_rows);
    for (int64_t piece = 0, done = 0; piece < pieces; ++piece) {
      const int64_t rows = StartOfPiece(band.rows, pieces, piece + 1) - done;
      part.output =
          static_cast<float*>(operands.output) + done * p_.width().output * p_.output_channels();
      Convolve(part, {band.image, band.top + done, rows, band.first_input_row, band.ring_rows},
               PartAt<const float*>(scratch, 0));
      done += rows;
    }
  }

  bool reads_rings() const override { return true; }

  size_t BandScratchBytes(int64_t /*most_rows*/) const override {
    return static_cast<size_t>(pointers_each_) * sizeof(float*);
  }

  // For as many rows as the kernel takes, and the problem's filter.
  void Convolve(const ConvOperands& operands, const ConvBand& band, const float** pointers) const {
    const WindowAxis& height = p_.height();
    const WindowAxis& width = p_.width();
    const int64_t channels = p_.output_channels();
    const int64_t taps = (band.rows - 1) * height.stride + height.size;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t y = height.Position(band.top, tap);
      pointers[tap] = y < 0 || y >= height.input ? zeros_.data()
                                                 : static_cast<const float*>(operands.input) +
                                                       (y - band.first_input_row) % band.ring_rows *
                                                           width.input * channels;
    }
    const int64_t pixel = (band.image * height.output + band.top) * width.output;
    kernel_.convolve(
        {.inputs = {pointers, static_cast<size_t>(taps)},
         .zeros = zeros_.data(),
         .input_width = width.input,
         .filter_width = width.size,
         .stride = width.stride,
         .dilation = width.dilation,
         .pad_left = width.pad_before,
         .filter = static_cast<const float*>(operands.filter),
         .width = width.output,
         .height = band.rows,
         .output = {static_cast<float*>(operands.output), channels, band.rows * width.output,
                    channels, pixel, 0, &p_.epilogue, &operands.epilogue},
         .head = &head_,
         .table = pointers + taps});
  }

  ConvProblem p_;
  EpilogueHead head_;
  PackedFilter filter_;
  DepthwiseKernel kernel_;
  int64_t pointers_each_;
  size_t pointers_at_;
  std::vector<float> zeros_;
  // With a multiplier, gives each output channel a copy of its input channel.
  std::optional<StridedCopy> repeat_;
  size_t repeated_at_ = 0;
};

}  // namespace

ConvolverPtr MakeDepthwiseConvolver(const ConvProblem& p, const FilterSource& filter, int threads) {
  // A multiplier that fills a vector makes each group a product of its own.
  // So does a smaller one on a single channel, whose taps lie side by side.
  constexpr int64_t kLeastOutputsOfOneChannel = 4;
  const int64_t least_for_product =
      p.groups == 1 ? kLeastOutputsOfOneChannel : ActiveGemmKernels().panel_columns / 2;
  if (p.group_inputs > 1 || p.group_outputs >= least_for_product || !p.is_flat() ||
      p.input_size() == 0) {
    return nullptr;
  }
  // Nothing interrupts a row, so one that is long and has a vast window is left to the others.
  constexpr int64_t kMostTaps = 256;
  constexpr double kMostTermsOfARow = 1e7;
  const auto rows = static_cast<double>(p.batch * p.height().output);
  if (p.taps() > kMostTaps && p.terms() > kMostTermsOfARow * rows) return nullptr;
  return std::make_unique<DepthwiseConvolver>(p, filter, threads);
}

}  // namespace tracefn::internal
