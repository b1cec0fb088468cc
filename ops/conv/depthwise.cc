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

class DepthwiseConvolver final : public Convolver {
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
    const WindowAxis& width = p_.width();
    const int64_t channels = p_.output_channels();
    const int64_t bands = PiecesOf(height.output, kernel_.most_rows);  // of an image
    const auto run_bands = [&](int64_t begin, int64_t end, int worker) {
      const float** const inputs =
          PartAt<const float*>(scratch, pointers_at_) + worker * pointers_each_;
      for (int64_t band = begin; band < end; ++band) {
        const int64_t image = band / bands;
        const int64_t top = StartOfPiece(height.output, bands, band % bands);
        const int64_t count = StartOfPiece(height.output, bands, band % bands + 1) - top;
        const int64_t taps = (count - 1) * height.stride + height.size;
        for (int64_t tap = 0; tap < taps; ++tap) {
          const int64_t y = height.Position(top, tap);
          inputs[tap] = y < 0 || y >= height.input
                            ? zeros_.data()
                            : input + (image * height.input + y) * width.input * channels;
        }
        const int64_t pixel = (image * height.output + top) * width.output;
        kernel_.convolve(
            {.inputs = {inputs, static_cast<size_t>(taps)},
             .zeros = zeros_.data(),
             .input_width = width.input,
             .filter_width = width.size,
             .stride = width.stride,
             .dilation = width.dilation,
             .pad_left = width.pad_before,
             .filter = filter,
             .width = width.output,
             .height = count,
             .output = {static_cast<float*>(operands.output) + pixel * channels, channels,
                        count * width.output, channels, pixel, 0, &p_.epilogue, &operands.epilogue},
             .head = &head_,
             .table = inputs + taps});
      }
    };
    parallel.ForRanges(p_.batch * bands, nanos_ / static_cast<double>(p_.batch * bands), run_bands);
  }

 private:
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
  if (p.group_inputs > 1 || p.group_outputs >= ActiveGemmKernels().panel_columns / 2 ||
      !p.is_flat() || p.input_size() == 0) {
    return nullptr;
  }
  return std::make_unique<DepthwiseConvolver>(p, filter, threads);
}

}  // namespace tracefn::internal
