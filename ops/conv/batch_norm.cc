#include <algorithm>
#include <cmath>
#include <string>

#include "tracefn/ops/conv/conv_ops.h"
#include "tracefn/ops/conv/convolver.h"
#include "tracefn/ops/elementwise/row.h"
#include "tracefn/ops/fusion/conv_rules.h"
#include "tracefn/ops/fusion/layer_rules.h"
#include "tracefn/ops/reduce/axis_split.h"
#include "tracefn/ops/simd/reduce.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

enum Input { kX, kScale, kOffset, kMean, kVariance };
enum Output { kY, kNewMean, kNewVariance, kUsedMean, kUsedVariance, kUnused };

absl::StatusOr<DataFormat> FormatOf(const OpContext& context) {
  const auto& name = context.attr<std::string>("data_format");
  const bool takes_volumes = context.num_outputs() > kUnused;
  return ParseDataFormat(name, takes_volumes && name.size() == 5 ? 3 : 2);
}

absl::Status InferBatchNorm(InferContext& context) {
  ASSIGN_OR_RETURN(const DataFormat format, FormatOf(context));
  Shape shape = context.shape(kX);
  RETURN_IF_ERROR(CheckRank(shape, format.rank(), "x"));
  if (!shape.has_rank()) shape = Shape::OfRank(format.rank());
  const bool reads_statistics =
      !context.attr<bool>("is_training") || context.attr<float>("exponential_avg_factor") != 1;
  static constexpr std::string_view kNames[] = {"x", "scale", "offset", "mean", "variance"};
  int64_t& channels = shape[format.channel_axis()];
  for (int input = kScale; input <= (reads_statistics ? kVariance : kOffset); ++input) {
    const Shape& vector = context.shape(input);
    RETURN_IF_ERROR(CheckRank(vector, 1, kNames[input]));
    if (!vector.has_rank()) continue;
    if (SurelyDifferent(vector[0], channels)) {
      return InvalidArgument(
          "{} must have the same number of elements as the channels of x, got {} and {}",
          kNames[input], vector[0], channels);
    }
    if (IsKnown(vector[0])) channels = vector[0];
  }
  for (int output = kNewMean; output < context.num_outputs(); ++output) {
    context.set_shape(output, output == kUnused ? Shape() : Shape{channels});
  }
  context.set_shape(kY, shape);
  return absl::OkStatus();
}

// Works on a strip of channels at a time: many if they are contiguous, else one.
class BatchNorm {
 public:
  BatchNorm(const PrepareContext& context, DataFormat format)
      : split_(AxisSplit::At(context.shape(kX), format.channel_axis())),
        epsilon_(context.attr<float>("epsilon")),
        weight_(context.attr<float>("exponential_avg_factor")),
        is_training_(context.attr<bool>("is_training")) {
    if (split_.inner == 0) split_.outer = 0;  // there may be any number of empty rows
  }

  double nanos() const { return (is_training_ ? 0.4 : 0.2) * split_.size() + 10; }

  void Run(const RunArgs& args, const float* x, float* y) const {
    const int64_t width = split_.inner == 1 ? kStripWidth : 1;
    const int64_t strips = PiecesOf(split_.length, width);
    if (strips == 0) return;
    const double nanos_each = nanos() / static_cast<double>(strips);
    args.parallel.ForRanges(strips, nanos_each, [&](int64_t begin, int64_t end, int) {
      for (int64_t first = begin * width; first < end * width; first += width) {
        RunStrip(args, {x + first * split_.inner, y + first * split_.inner, first,
                        std::min(width, split_.length - first)});
      }
    });
  }

 private:
  static constexpr int64_t kStripWidth = 64;
  // Sums of this many rows are added up as doubles.
  static constexpr int64_t kRowsPerSum = 64;

  struct Strip {
    const float* x;
    float* y;
    int64_t first;
    int64_t width;
  };

  int64_t row_stride() const { return split_.length * split_.inner; }
  double count() const { return static_cast<double>(split_.outer * split_.inner); }

  // For row `i` of the strip: y = operation(from, by_channel).
  void Apply(const Row& operation, const Strip& strip, int64_t i, const float* from,
             const float* by_channel) const {
    const void* const inputs[] = {from + i * row_stride(), by_channel};
    operation(inputs, strip.y + i * row_stride(), static_cast<size_t>(strip.width * split_.inner),
              split_.inner == 1 ? 0 : 2);
  }

  void Average(const Strip& strip, const float* from, float* means) const {
    double totals[kStripWidth];
    std::fill_n(totals, strip.width, 0);
    for (int64_t i = 0; i < split_.outer;) {
      const int64_t rows = split_.inner == 1 ? std::min(kRowsPerSum, split_.outer - i) : 1;
      if (split_.inner == 1) {
        sum_.start(strip.width, means);
        sum_.columns(from + i * row_stride(), rows, row_stride(), strip.width, means);
      } else {
        sum_.rows(from + i * row_stride(), 1, split_.inner, means);
      }
      for (int64_t j = 0; j < strip.width; ++j) totals[j] += means[j];
      i += rows;
    }
    for (int64_t j = 0; j < strip.width; ++j) means[j] = static_cast<float>(totals[j] / count());
  }

  void RunStrip(const RunArgs& args, const Strip& strip) const {
    float* const mean = args.out<float>(kUsedMean) + strip.first;
    float* const variance = args.out<float>(kUsedVariance) + strip.first;
    if (is_training_) {
      Average(strip, strip.x, mean);
      for (int64_t i = 0; i < split_.outer; ++i)
        Apply(squared_difference_, strip, i, strip.x, mean);
      Average(strip, strip.y, variance);
    } else {
      std::copy_n(args.in<float>(kMean) + strip.first, strip.width, mean);
      std::copy_n(args.in<float>(kVariance) + strip.first, strip.width, variance);
    }
    const auto unbias =
        static_cast<float>(is_training_ && count() > 1 ? count() / (count() - 1) : 1);
    float factors[kStripWidth];
    for (int64_t j = 0; j < strip.width; ++j) {
      const int64_t channel = strip.first + j;
      const auto update = [&](Input old, float measured) {
        if (!is_training_ || weight_ == 1) return measured;
        return (1 - weight_) * args.in<float>(old)[channel] + weight_ * measured;
      };
      args.out<float>(kNewMean)[channel] = update(kMean, mean[j]);
      args.out<float>(kNewVariance)[channel] = update(kVariance, variance[j] * unbias);
      factors[j] = 1 / std::sqrt(variance[j] + epsilon_) * args.in<float>(kScale)[channel];
    }
    for (int64_t i = 0; i < split_.outer; ++i) {
      Apply(subtract_, strip, i, strip.x, mean);
      Apply(multiply_, strip, i, strip.y, factors);
      Apply(add_, strip, i, strip.y, args.in<float>(kOffset) + strip.first);
    }
  }

  AxisSplit split_;
  float epsilon_;
  float weight_;  // of the batch's statistics in the new ones
  bool is_training_;
  ReduceLoops sum_ = FloatReduceLoops(Reduction::kSum);
  Row add_ = {Operation::kAdd, DType::kFloat32};
  Row subtract_ = {Operation::kSub, DType::kFloat32};
  Row multiply_ = {Operation::kMul, DType::kFloat32};
  Row squared_difference_ = {Operation::kSquaredDifference, DType::kFloat32};
};

absl::StatusOr<KernelPtr> PrepareBatchNorm(PrepareContext& context) {
  ASSIGN_OR_RETURN(const DataFormat format, FormatOf(context));
  const BatchNorm norm(context, format);
  const bool has_unused = context.num_outputs() > kUnused;
  const DType dtype = context.dtype(kX);
  const int64_t size = context.shape(kX).num_elements();
  if (dtype == DType::kFloat32 || size == 0) {
    return MakeKernel({.nanos = norm.nanos()}, [norm, has_unused](const RunArgs& args) {
      norm.Run(args, args.in<float>(kX), args.out<float>(kY));
      if (has_unused) *args.out<float>(kUnused) = 0;
    });
  }
  ScratchLayout scratch;
  scratch.Add(size);
  const size_t y_at = scratch.Add(size);
  return MakeKernel({.nanos = 2 * norm.nanos(), .scratch_bytes = scratch.bytes()},
                    [norm, has_unused, y_at, size = static_cast<size_t>(size),
                     widen = CastRow(dtype, DType::kFloat32),
                     narrow = CastRow(DType::kFloat32, dtype)](const RunArgs& args) {
                      widen(&args.inputs[kX], args.scratch, size, 0);
                      norm.Run(args, PartAt<float>(args.scratch, 0),
                               PartAt<float>(args.scratch, y_at));
                      const void* const y = args.scratch + y_at;
                      narrow(&y, args.outputs[kY], size, 0);
                      if (has_unused) *args.out<float>(kUnused) = 0;
                    });
}

constexpr const Rule* kRules[] = {&kExpandBatchNorm, &kBatchNormIntoLayerNorm};

constexpr char kMixedInputs[] = "x: T, scale: U, offset: U, mean: U, variance: U";
constexpr char kMixedAttrs[] =
    "T: float16|bfloat16|float32, U: float32, epsilon: float = 0.0001, "
    "exponential_avg_factor: float = 1, data_format: bytes = 'NHWC', is_training: bool = true";

}  // namespace

constinit const OpDef kFusedBatchNorm = {
    .name = "FusedBatchNorm",
    .inputs = "x: T, scale: T, offset: T, mean: T, variance: T",
    .outputs = "y: T, batch_mean: T, batch_variance: T, reserve_space_1: T, reserve_space_2: T",
    .attrs =
        "T: float32, epsilon: float = 0.0001, exponential_avg_factor: float = 1, "
        "data_format: bytes = 'NHWC', is_training: bool = true",
    .infer = InferBatchNorm,
    .prepare = PrepareBatchNorm,
    .rules = kRules};

constinit const OpDef kFusedBatchNormV2 = {
    .name = "FusedBatchNormV2",
    .inputs = kMixedInputs,
    .outputs = "y: T, batch_mean: U, batch_variance: U, reserve_space_1: U, reserve_space_2: U",
    .attrs = kMixedAttrs,
    .infer = InferBatchNorm,
    .prepare = PrepareBatchNorm,
    .rules = kRules};

constinit const OpDef kFusedBatchNormV3 = {
    .name = "FusedBatchNormV3",
    .inputs = kMixedInputs,
    .outputs =
        "y: T, batch_mean: U, batch_variance: U, reserve_space_1: U, reserve_space_2: U, "
        "reserve_space_3: U",
    .attrs = kMixedAttrs,
    .infer = InferBatchNorm,
    .prepare = PrepareBatchNorm,
    .rules = kRules};

}  // namespace tracefn::internal
