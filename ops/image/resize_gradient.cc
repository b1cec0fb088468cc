// The gradients of resizing. A resize is a weighted sum along each axis, so its gradient is the
// same with the weights transposed.
#include <limits>

#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/image/image_ops.h"
#include "tracefn/ops/image/resize.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// `original` is the shape of the images that were resized.
absl::Status SetOriginalShape(InferContext& context, const Shape& original) {
  RETURN_IF_ERROR(CheckRank(context.shape(0), 4, "grads"));
  RETURN_IF_ERROR(CheckRank(original, 4, "original_image"));
  if (context.attr<bool>("align_corners") && context.attr<bool>("half_pixel_centers")) {
    return InvalidArgument("If half_pixel_centers is true, align_corners must be false");
  }
  const Shape grads = WithRank(context.shape(0), 4);
  const Shape shape = WithRank(original, 4);
  for (const int64_t size : {grads[1], grads[2], shape[1], shape[2]}) {
    if (IsKnown(size) && (size <= 0 || size > std::numeric_limits<int32_t>::max())) {
      return InvalidArgument(
          "Heights and widths must be positive and fit in 32 bits, but grads has shape {} and the "
          "images {}",
          grads, shape);
    }
  }
  absl::StatusOr<Shape> merged = MergeShapes(shape, {grads[0], kUnknown, kUnknown, grads[3]});
  if (!merged.ok()) {
    return InvalidArgument("grads {} and the images {} must agree in batch size and channels",
                           grads, shape);
  }
  context.set_shape(*std::move(merged));
  return absl::OkStatus();
}

absl::Status InferFromImages(InferContext& context) {
  return SetOriginalShape(context, context.shape(1));
}

absl::Status InferFromSize(InferContext& context) {
  if (!Compatible(context.shape(1), {2})) {
    return InvalidArgument("size must have two elements, but has shape {}", context.shape(1));
  }
  const Dims size = context.partial_ints(1).value_or(Dims(2, kUnknown));
  return SetOriginalShape(context, {kUnknown, size[0], size[1], kUnknown});
}

absl::Status InferScaled(InferContext& context) {
  RETURN_IF_ERROR(FindFilter(context.attr<std::string>("kernel_type")).status());
  if (!Compatible(context.shape(2), {2}) || !Compatible(context.shape(3), {2})) {
    return InvalidArgument("scale and translation must have shape [2], but have {} and {}",
                           context.shape(2), context.shape(3));
  }
  return InferFromImages(context);
}

absl::StatusOr<AxisWeights> Transposed(const AxisWeights& forward, int64_t inputs) {
  std::vector<int64_t> counts(inputs);
  for (const WeightedTap& tap : forward.taps) {
    if (tap.weight != 0) ++counts[tap.index];
  }
  const int64_t terms = std::max<int64_t>(1, std::ranges::max(counts));
  RETURN_IF_ERROR(CheckAllocatable(DType::kUInt8, {inputs, terms, sizeof(WeightedTap)}));
  AxisWeights backward = {terms, MeteredVector<WeightedTap>(inputs * terms)};
  std::ranges::fill(counts, 0);
  for (int64_t i = 0; i < std::ssize(forward.taps); ++i) {
    const auto [index, weight] = forward.taps[i];
    if (weight == 0) continue;
    backward.taps[index * terms + counts[index]++] = {static_cast<int32_t>(i / forward.terms),
                                                      weight};
  }
  return backward;
}

// `spatial_axis` is 0 for the height.
using WeightsOf = absl::StatusOr<AxisWeights> (*)(const PrepareContext& context, int spatial_axis,
                                                  const ResizeAxis& axis);

absl::StatusOr<AxisWeights> Linear(const PrepareContext&, int, const ResizeAxis& axis) {
  AxisWeights weights = {2, {}};
  for (int64_t i = 0; i < axis.output; ++i) {
    const Lerp lerp = axis.Around(axis.Position(i));
    weights.taps.push_back({lerp.lower, 1 - lerp.fraction});
    weights.taps.push_back({lerp.upper, lerp.fraction});
  }
  return weights;
}

absl::StatusOr<AxisWeights> Nearest(const PrepareContext&, int, const ResizeAxis& axis) {
  AxisWeights weights = {1, {}};
  for (const int32_t index : NearestOf(axis)) weights.taps.push_back({index, 1});
  return weights;
}

absl::StatusOr<AxisWeights> Cubic(const PrepareContext&, int, const ResizeAxis& axis) {
  return CubicWeights(axis);
}

absl::StatusOr<AxisWeights> Filtered(const PrepareContext& context, int spatial_axis,
                                     const ResizeAxis& axis) {
  ASSIGN_OR_RETURN(const Filter* filter, FindFilter(context.attr<std::string>("kernel_type")));
  return FilterWeights(*filter, {.input = axis.input,
                                 .output = axis.output,
                                 .scale = context.value(2).elements<float>()[spatial_axis],
                                 .translation = context.value(3).elements<float>()[spatial_axis],
                                 .antialias = context.attr<bool>("antialias")});
}

absl::StatusOr<KernelPtr> MakeGradientKernel(const PrepareContext& context, WeightsOf weights_of) {
  const Resize r = Resize::Of(context);  // from the resized images back to the original ones
  RETURN_IF_ERROR(CheckAllocatable(context.output_dtype(), context.output_shape()));
  RETURN_IF_ERROR(CheckAllocatable(
      DType::kUInt8, {r.y.input + r.x.input + r.y.output + r.x.output, 4 * sizeof(WeightedTap)}));
  AxisWeights weights[2];
  for (const int i : {0, 1}) {
    ResizeAxis axis = i == 0 ? r.y : r.x;
    std::swap(axis.input, axis.output);
    ASSIGN_OR_RETURN(const AxisWeights forward, weights_of(context, i, axis));
    ASSIGN_OR_RETURN(weights[i], Transposed(forward, axis.input));
  }
  return MakeWeighingKernel(context, r, std::move(weights[0]), std::move(weights[1]));
}

template <WeightsOf kWeightsOf>
absl::StatusOr<KernelPtr> PrepareGradient(PrepareContext& context) {
  return MakeGradientKernel(context, kWeightsOf);
}

constexpr OpDef Interpolation(std::string_view name, decltype(OpDef::prepare) prepare) {
  return {.name = name,
          .inputs = "grads: float32, original_image: T",
          .outputs = "output: T",
          .attrs = "T: floating, align_corners: bool = false, half_pixel_centers: bool = false",
          .infer = InferFromImages,
          .prepare = prepare};
}

}  // namespace

constinit const OpDef kResizeBilinearGrad =
    Interpolation("ResizeBilinearGrad", PrepareGradient<Linear>);
constinit const OpDef kResizeBicubicGrad =
    Interpolation("ResizeBicubicGrad", PrepareGradient<Cubic>);

constinit const OpDef kResizeNearestNeighborGrad = {
    .name = "ResizeNearestNeighborGrad",
    .inputs = "grads: T, size: known int32",
    .outputs = "output: T",
    .attrs =
        "T: float16|bfloat16|float32, align_corners: bool = false, half_pixel_centers: bool = "
        "false",
    .infer = InferFromSize,
    .prepare = PrepareGradient<Nearest>};

constinit const OpDef kScaleAndTranslateGrad = {
    .name = "ScaleAndTranslateGrad",
    .inputs = "grads: T, original_image: T, scale: known float32, translation: known float32",
    .outputs = "output: T",
    .attrs = "T: float32, kernel_type: bytes = 'lanczos3', antialias: bool = true",
    .infer = InferScaled,
    .prepare = PrepareGradient<Filtered>};

}  // namespace tracefn::internal
