#include "tracefn/ops/conv/adapters.h"

#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "tracefn/ops/elementwise/row.h"
#include "tracefn/ops/reduce/axis_split.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/core/metered.h"

namespace tracefn::internal {
namespace {

// Along one axis, the positions of a transposed convolution's output that lie a stride apart meet
// the same taps. So they are a plain convolution, with those taps in reverse.
struct Phase {
  int64_t first_output;
  int64_t first_tap;
  int64_t tap_step;
  WindowAxis window;
};

// Leaves out the positions that meet no tap.
std::vector<Phase> PhasesOf(const WindowAxis& forward) {
  const int64_t common = std::gcd(forward.stride, forward.dilation);
  const int64_t tap_step = forward.stride / common;
  std::vector<Phase> phases;
  for (int64_t tap = std::max<int64_t>(0, forward.size - tap_step); tap < forward.size; ++tap) {
    const int64_t position = forward.Position(0, tap);
    const int64_t first = (position % forward.stride + forward.stride) % forward.stride;
    if (first >= forward.input) continue;
    phases.push_back({first,
                      tap,
                      -tap_step,
                      {.input = forward.output,
                       .output = PiecesOf(forward.input - first, forward.stride),
                       .size = tap / tap_step + 1,
                       .dilation = forward.dilation / common,
                       .pad_before = (position - first) / forward.stride}});
  }
  return phases;
}

class TransposedConvolver final : public Convolver {
 public:
  TransposedConvolver(const ConvProblem& forward, const FilterSource& filter, int threads)
      : forward_(forward) {
    int64_t pixels = 0;
    const std::vector<Phase> in_height = PhasesOf(forward.height());
    const std::vector<Phase> in_width = PhasesOf(forward.width());
    for (const Phase& z : PhasesOf(forward.depth())) {
      for (const Phase& y : in_height) {
        for (const Phase& x : in_width) pixels += AddPart({z, y, x}, filter, threads);
      }
    }
    has_gaps_ = pixels < forward.input_pixels();
    size_t part_bytes = 0;
    int64_t part_size = 0;
    for (const Part& part : parts_) {
      part_bytes = std::max(part_bytes, part.convolver->scratch_bytes());
      part_size = std::max(part_size, part.interleave.num_elements());
      nanos_ += part.convolver->nanos() + part.interleave.nanos();
    }
    scratch_.Add(static_cast<int64_t>(part_bytes), 1);
    part_at_ = scratch_.Add(part_size, SizeOf(forward.dtype));
  }

  void Run(const ConvOperands& operands, std::byte* scratch, Parallel parallel) const override {
    if (has_gaps_) FillGaps(operands);
    for (const Part& part : parts_) {
      ConvOperands of_part = operands;
      const bool is_whole = part.interleave.num_elements() == forward_.input_size();
      if (!is_whole) of_part.output = scratch + part_at_;
      part.convolver->Run(of_part, scratch, parallel);
      if (!is_whole) part.interleave.Run(of_part.output, operands.output, parallel);
    }
  }

 private:
  struct Part {
    ConvolverPtr convolver;
    StridedCopy interleave;
  };

  // Returns how many pixels it computes.
  int64_t AddPart(const std::array<Phase, 3>& phases, FilterSource filter, int threads) {
    constexpr size_t kBytesPerPart = 1000;  // besides its weights
    CheckInterrupt();
    claim_.Add(kBytesPerPart);
    const ConvProblem& f = forward_;
    ConvProblem p = f;
    std::swap(p.group_inputs, p.group_outputs);
    filter.view = {{p.group_outputs, f.output_channels(), 1},
                   {p.groups, f.group_outputs, p.group_outputs},
                   {p.group_inputs, 1, p.output_channels()}};
    CopyAxis taps = {1, f.group_inputs * f.output_channels(), f.group_inputs * f.output_channels()};
    CopyAxis pixels = {p.batch, p.output_channels(), p.output_channels()};
    CopyAxes interleave = {{p.output_channels(), 1, 1}};
    int64_t first_output = 0;
    for (int i = 2; i >= 0; --i) {
      const Phase& phase = phases[i];
      const WindowAxis& window = p.axes[i] = phase.window;
      // The step of an axis that has one element may be too large to multiply.
      const int64_t tap_step = window.size > 1 ? phase.tap_step : 1;
      const int64_t output_step = window.output > 1 ? f.axes[i].stride : 1;
      filter.view.push_back({window.size, tap_step * taps.from_stride, taps.to_stride});
      filter.view_offset += phase.first_tap * taps.from_stride;
      taps.from_stride *= f.axes[i].size;
      taps.to_stride *= window.size;
      interleave.push_back({window.output, pixels.from_stride, output_step * pixels.to_stride});
      first_output += phase.first_output * pixels.to_stride;
      pixels.from_stride *= window.output;
      pixels.to_stride *= f.axes[i].input;
    }
    interleave.push_back(pixels);
    parts_.push_back({MakeConvolver(p, filter, threads), {p.dtype, interleave, 0, first_output}});
    return p.output_pixels();
  }

  void FillGaps(const ConvOperands& operands) const {
    std::memset(operands.output, 0,
                static_cast<size_t>(forward_.input_size()) * SizeOf(forward_.dtype));
    if (forward_.epilogue.size == 0) return;
    const int64_t channels = forward_.input_channels();
    kernels_.finish({static_cast<float*>(operands.output), channels, forward_.input_pixels(),
                     channels, 0, 0, &forward_.epilogue, &operands.epilogue});
  }

  const GemmKernels& kernels_ = ActiveGemmKernels();
  ConvProblem forward_;
  MemoryClaim claim_;
  std::vector<Part> parts_;
  bool has_gaps_ = false;
  size_t part_at_ = 0;
};

class ChannelsFirstConvolver final : public Convolver {
 public:
  ChannelsFirstConvolver(ConvolverPtr inner, DType dtype, ImageSizes input, ImageSizes output)
      : inner_(std::move(inner)),
        before_(SwapLastAxes(dtype, {input.batch, input.channels, input.pixels})),
        after_(SwapLastAxes(dtype, {output.batch, output.pixels, output.channels})) {
    scratch_.Add(static_cast<int64_t>(inner_->scratch_bytes()), 1);
    input_at_ = scratch_.Add(input.size(), SizeOf(dtype));
    output_at_ = scratch_.Add(output.size(), SizeOf(dtype));
    nanos_ = before_.nanos() + inner_->nanos() + after_.nanos();
  }

  void Run(const ConvOperands& operands, std::byte* scratch, Parallel parallel) const override {
    before_.Run(operands.input, scratch + input_at_, parallel);
    inner_->Run({scratch + input_at_, operands.filter, scratch + output_at_}, scratch, parallel);
    after_.Run(scratch + output_at_, operands.output, parallel);
  }

 private:
  static StridedCopy SwapLastAxes(DType dtype, const Shape& from) {
    constexpr int64_t kPermutation[] = {0, 2, 1};
    return StridedCopy::Transposing(dtype, from, kPermutation);
  }

  ConvolverPtr inner_;
  StridedCopy before_;
  StridedCopy after_;
  size_t input_at_ = 0;
  size_t output_at_ = 0;
};

class NarrowFloatConvolver final : public Convolver {
 public:
  NarrowFloatConvolver(ConvolverPtr inner, DType dtype, const std::array<int64_t, 3>& sizes)
      : inner_(std::move(inner)),
        widen_(CastRow(dtype, DType::kFloat32)),
        narrow_(CastRow(DType::kFloat32, dtype)) {
    scratch_.Add(static_cast<int64_t>(inner_->scratch_bytes()), 1);
    nanos_ = inner_->nanos();
    for (int i = 0; i < 3; ++i) {
      wide_[i] = {scratch_.Add(sizes[i]), static_cast<size_t>(sizes[i])};
      nanos_ += widen_.nanos_per_element() * static_cast<double>(sizes[i]);
    }
  }

  void Run(const ConvOperands& operands, std::byte* scratch, Parallel parallel) const override {
    const auto& [input, filter, output] = wide_;
    widen_(&operands.input, scratch + input.at, input.size, 0);
    widen_(&operands.filter, scratch + filter.at, filter.size, 0);
    inner_->Run({scratch + input.at, scratch + filter.at, scratch + output.at}, scratch, parallel);
    const void* const result = scratch + output.at;
    narrow_(&result, operands.output, output.size, 0);
  }

 private:
  struct WideCopy {
    size_t at;
    size_t size;
  };

  ConvolverPtr inner_;
  Row widen_;
  Row narrow_;
  std::array<WideCopy, 3> wide_ = {};
};

}  // namespace

ConvolverPtr MakeTransposedConvolver(const ConvProblem& forward, const FilterSource& filter,
                                     int threads) {
  return std::make_unique<TransposedConvolver>(forward, filter, threads);
}

ConvolverPtr WithChannelsFirst(ConvolverPtr inner, DType dtype, ImageSizes input,
                               ImageSizes output) {
  return std::make_unique<ChannelsFirstConvolver>(std::move(inner), dtype, input, output);
}

ConvolverPtr WithNarrowFloats(ConvolverPtr inner, DType dtype, int64_t input_size,
                              int64_t filter_size, int64_t output_size) {
  return std::make_unique<NarrowFloatConvolver>(std::move(inner), dtype,
                                                std::array{input_size, filter_size, output_size});
}

}  // namespace tracefn::internal
