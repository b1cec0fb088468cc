#include "tracefn/ops/conv/convolver.h"

#include <algorithm>
#include <utility>

#include "tracefn/ops/elementwise/row.h"
#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

// Plain loops, for other dtypes and for windows that lie mostly in the padding.
template <typename T>
class GenericConvolver final : public Convolver {
 public:
  GenericConvolver(const ConvProblem& problem, const FilterSource& filter)
      : p_(problem), filter_(problem, filter, scratch_) {
    constexpr double kNanosPerTerm = 0.4;
    nanos_ = kNanosPerTerm * p_.terms();
  }

  void Run(const ConvOperands& operands, std::byte* scratch, Parallel parallel) const override {
    const auto* const filter = static_cast<const T*>(filter_.Get(operands.filter, scratch));
    T* const output = static_cast<T*>(operands.output);
    const int64_t pixels = p_.output_pixels();
    const int64_t channels = p_.output_channels();
    const double nanos_each = nanos_ / static_cast<double>(pixels);
    parallel.ForRanges(pixels, nanos_each, [&](int64_t begin, int64_t end, int) {
      for (int64_t pixel = begin; pixel < end; ++pixel) {
        ConvolvePixel(static_cast<const T*>(operands.input), filter, pixel,
                      output + pixel * channels);
      }
      if constexpr (std::is_same_v<T, float>) {
        kernels_.finish({output + begin * channels, channels, end - begin, channels, begin, 0,
                         &p_.epilogue, &operands.epilogue});
      }
    });
  }

 private:
  // The index of the input's pixel, or -1 in the padding.
  int64_t PixelUnder(int64_t output_pixel, int64_t tap) const {
    int64_t index = 0;
    int64_t stride = 1;
    for (auto axis = p_.axes.rbegin(); axis != p_.axes.rend(); ++axis) {
      const int64_t position = axis->Position(output_pixel % axis->output, tap % axis->size);
      if (position < 0 || position >= axis->input) return -1;
      index += position * stride;
      stride *= axis->input;
      output_pixel /= axis->output;
      tap /= axis->size;
    }
    return index + output_pixel * stride;
  }

  void ConvolvePixel(const T* input, const T* filter, int64_t pixel, T* sums) const {
    const int64_t inputs = p_.group_inputs;
    const int64_t outputs = p_.group_outputs;
    std::fill_n(sums, p_.output_channels(), T{0});
    for (int64_t tap = 0; tap < p_.taps(); ++tap) {
      const int64_t under = PixelUnder(pixel, tap);
      for (int64_t i = 0; i < inputs; ++i) {
        for (int64_t group = 0; group < p_.groups; ++group) {
          const T x = under < 0 ? T{0} : input[(under * p_.groups + group) * inputs + i];
          for (int64_t j = 0; j < outputs; ++j) sums[group * outputs + j] += x * *filter++;
        }
      }
    }
  }

  const GemmKernels& kernels_ = ActiveGemmKernels();
  ConvProblem p_;
  PackedFilter filter_;
};

// The direct method spends less on each tile of a 1 x 1 convolution. A plain product is the better
// one where it can spare the packing, and for a few rows or a single column.
bool SuitsGemm(const ConvProblem& p, const FilterSource& filter) {
  return p.groups == 1 && p.is_pointwise() &&
         (!filter.constant || p.output_pixels() <= p.batch * kGemmTileRows || p.group_outputs == 1);
}

GemmProblem AsProduct(const ConvProblem& p) {
  return {.rows = p.output_pixels(),
          .depth = p.group_inputs,
          .columns = p.group_outputs,
          .a = {p.group_inputs, 1},
          .b = {p.group_outputs, 1},
          .c_row_stride = p.group_outputs,
          .epilogue = p.epilogue};
}

class PointwiseConvolver final : public Convolver {
 public:
  PointwiseConvolver(const ConvProblem& problem, const FilterSource& filter, int threads)
      : gemm_(AsProduct(problem), static_cast<bool>(filter.constant), threads),
        filter_(FilterFor(problem, filter)),
        gemm_at_(scratch_.Add(static_cast<int64_t>(gemm_.scratch_bytes()), 1)) {
    nanos_ = Gemm::Nanos(AsProduct(problem));
  }

  void Run(const ConvOperands& operands, std::byte* scratch, Parallel parallel) const override {
    gemm_.Run({static_cast<const float*>(operands.input), filter_.Floats(operands.filter, scratch),
               static_cast<float*>(operands.output), operands.epilogue},
              scratch + gemm_at_, parallel);
  }

 private:
  PackedFilter FilterFor(const ConvProblem& problem, const FilterSource& filter) {
    if (!gemm_.takes_packed_b()) return {problem, filter, scratch_};
    const PackedLayout layout = gemm_.packed_layout();
    return {problem,       filter,
            scratch_,      {"pointwise", {layout.kernels->lanes}},
            layout.size(), [layout](const float* from, float* to) { layout.Pack(from, to); }};
  }

  Gemm gemm_;
  PackedFilter filter_;
  size_t gemm_at_;
};

}  // namespace

size_t ScratchLayout::Add(int64_t count, size_t element_bytes) {
  constexpr size_t kMoreThanAnyMemory = size_t{1} << 56;
  const size_t offset = bytes_;
  const size_t size = std::min(static_cast<size_t>(count), kMoreThanAnyMemory) * element_bytes;
  bytes_ = std::min((offset + size + kAlignment - 1) / kAlignment * kAlignment, kMoreThanAnyMemory);
  return offset;
}

PackedFilter::PackedFilter(const ConvProblem& problem, const FilterSource& source,
                           ScratchLayout& scratch, PackingRecipe layout, int64_t size, Pack pack)
    : filter_size_(problem.filter_size()), scale_(source.scale), pack_(std::move(pack)) {
  if (!source.view.empty()) view_.emplace(problem.dtype, source.view, source.view_offset);
  const bool derives = view_ || scale_;
  if (!derives && !pack_) return;
  if (!source.constant || problem.dtype != DType::kFloat32) {
    if (derives) derived_at_ = scratch.Add(filter_size_, SizeOf(problem.dtype));
    if (pack_) packed_at_ = scratch.Add(size);
    return;
  }

  if (scale_) layout.scale = scale_;
  layout.numbers.insert(layout.numbers.end(), {problem.taps(), problem.groups, problem.group_inputs,
                                               problem.group_outputs, source.view_offset});
  for (const CopyAxis& axis : source.view) {
    layout.numbers.insert(layout.numbers.end(), {axis.size, axis.from_stride, axis.to_stride});
  }
  const auto fill = [&](float* packed) {
    const float* const op_filter = source.constant.elements<float>().data();
    if (!pack_) {
      Derive(op_filter, packed);
    } else if (derives) {
      Array filter(DType::kFloat32, {filter_size_});
      Derive(op_filter, filter.mutable_data());
      pack_(filter.elements<float>().data(), packed);
    } else {
      pack_(op_filter, packed);
    }
    return false;
  };
  shared_ =
      SharePackedWeights(source.constant, std::move(layout), pack_ ? size : filter_size_, fill);
}

const void* PackedFilter::Get(const void* op_filter, std::byte* scratch) const {
  if (shared_) return shared_->elements;
  const void* filter = op_filter;
  if (view_ || scale_) {
    Derive(op_filter, scratch + derived_at_);
    filter = scratch + derived_at_;
  }
  if (!pack_) return filter;
  pack_(static_cast<const float*>(filter), PartAt<float>(scratch, packed_at_));
  return scratch + packed_at_;
}

void PackedFilter::Derive(const void* op_filter, void* filter) const {
  if (view_) view_->Run(op_filter, filter);
  if (!scale_) return;
  const auto* const from = static_cast<const float*>(view_ ? filter : op_filter);
  const Row multiply(Operation::kMul, DType::kFloat32);
  for (int64_t i = 0; i < filter_size_; i += scale_.size()) {
    const void* const factors[] = {from + i, scale_.data()};
    multiply(factors, static_cast<float*>(filter) + i, static_cast<size_t>(scale_.size()), 0);
  }
}

ConvolverPtr MakeConvolver(const ConvProblem& problem, const FilterSource& filter, int threads) {
  // Unsigned, so that sums wrap.
  if (problem.dtype == DType::kInt32)
    return std::make_unique<GenericConvolver<uint32_t>>(problem, filter);
  if (problem.dtype == DType::kFloat64)
    return std::make_unique<GenericConvolver<double>>(problem, filter);
  if (SuitsGemm(problem, filter))
    return std::make_unique<PointwiseConvolver>(problem, filter, threads);
  for (const auto make : {MakeDepthwiseConvolver, MakeWinogradConvolver, MakeDirectConvolver}) {
    if (ConvolverPtr convolver = make(problem, filter, threads)) return convolver;
  }
  return std::make_unique<GenericConvolver<float>>(problem, filter);
}

}  // namespace tracefn::internal
