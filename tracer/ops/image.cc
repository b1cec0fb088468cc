#include "tracefn/tracer/ops/image.h"

#include <algorithm>

#include "tracefn/ops/image/image_ops.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/generate.h"
#include "tracefn/tracer/ops/internal/window.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"
#include "tracefn/tracer/ops/reduce.h"

namespace tracefn::image {

using namespace internal;

namespace {

const OpDef& ResizeOpFor(const ResizeOptions& options) {
  const std::string& method = options.method;
  if (method == "bilinear") return options.antialias ? kScaleAndTranslate : kResizeBilinear;
  if (method == "nearest") return kResizeNearestNeighbor;
  if (method == "bicubic") return options.antialias ? kScaleAndTranslate : kResizeBicubic;
  if (method == "area") return kResizeArea;
  for (const std::string_view filter : {"lanczos3", "lanczos5", "gaussian", "mitchellcubic"}) {
    if (method == filter) return kScaleAndTranslate;
  }
  Fail(
      "method must be 'bilinear', 'nearest', 'bicubic', 'area', 'lanczos3', 'lanczos5', 'gaussian' "
      "or 'mitchellcubic', but is '{}'",
      method);
}

Tensor FloatSizeOf(const Tensor& images) {
  return cast(Packed({DimensionOf(images, 1), DimensionOf(images, 2)}, "size"), float32);
}

Tensor Filtered(const Tensor& images, const Operand& size, const ResizeOptions& options) {
  std::string filter = options.method;
  if (filter == "bilinear") filter = "triangle";
  if (filter == "bicubic") filter = "keyscubic";
  return Apply(kScaleAndTranslate,
               {images, size, cast(size, float32) / FloatSizeOf(images), zeros({2})},
               {{"kernel_type", filter}, {"antialias", options.antialias}});
}

// The largest size within `bounds` that has the images' proportions.
Tensor FittedSize(const Tensor& images, const Operand& bounds) {
  const Tensor size = FloatSizeOf(images);
  return cast(round(size * reduce_min(cast(bounds, float32) / size)), int32);
}

// The ops take no float64, which is what a C++ literal would give.
DType SuppressionDType(absl::Span<const Operand> operands) {
  return std::ranges::any_of(operands, &Operand::tensor) ? SharedDType(operands) : float32;
}

}  // namespace

Tensor resize(const Operand& images, const IntList& size, const ResizeOptions& options) {
  const NameScope scope("resize", images.location());
  const OpDef& op = ResizeOpFor(options);
  const int rank = RequireRank(images, "resize");
  if (rank != 3 && rank != 4) Fail("images must have 3 or 4 dimensions, but have {}", rank);
  const Tensor batch = rank == 3 ? expand_dims(images, 0) : ToTensor(images);
  Operand wanted = PackedInt32(size, "size");
  if (options.preserve_aspect_ratio) wanted = FittedSize(batch, wanted);
  const Attrs attrs = &op == &kResizeArea ? Attrs() : Attrs{{"half_pixel_centers", true}};
  const Tensor resized = &op == &kScaleAndTranslate ? Filtered(batch, wanted, options)
                                                    : Apply(op, {batch, wanted}, attrs);
  return rank == 3 ? squeeze(resized, {.axis = 0}) : resized;
}

Tensor crop_and_resize(const Operand& image, const Operand& boxes, const IntList& box_indices,
                       const IntList& crop_size, const CropAndResizeOptions& options) {
  const CallSite site(image.location());
  return Apply(
      kCropAndResize,
      {image, boxes, PackedInt32(box_indices, "box_ind"), PackedInt32(crop_size, "crop_size")},
      {{"method", options.method},
       {"extrapolation_value", static_cast<float>(options.extrapolation_value)}});
}

Tensor extract_patches(const Operand& images, const IntList& sizes, const IntList& strides,
                       const IntList& rates, const std::string& padding) {
  const CallSite site(images.location());
  return Apply(kExtractImagePatches, {images},
               {{"ksizes", ForEachAxis(sizes, {}, "sizes")},
                {"strides", ForEachAxis(strides, {}, "strides")},
                {"rates", ForEachAxis(rates, {}, "rates")},
                {"padding", padding}});
}

Tensor non_max_suppression(const Operand& boxes, const Operand& scores,
                           const Operand& max_output_size,
                           const NonMaxSuppressionOptions& options) {
  const NameScope scope("non_max_suppression", boxes.location());
  return Apply(
      kNonMaxSuppressionV3,
      {boxes, scores, max_output_size, options.iou_threshold, options.score_threshold},
      {{"T", SuppressionDType({boxes, scores})},
       {"T_threshold", SuppressionDType({options.iou_threshold, options.score_threshold})}});
}

NonMaxSuppressionWithScoresResult non_max_suppression_with_scores(
    const Operand& boxes, const Operand& scores, const Operand& max_output_size,
    const NonMaxSuppressionWithScoresOptions& options) {
  const NameScope scope("non_max_suppression_with_scores", boxes.location());
  const std::vector<Tensor> outputs =
      ApplyAll(kNonMaxSuppressionV5,
               {boxes, scores, max_output_size, options.iou_threshold, options.score_threshold,
                options.soft_nms_sigma},
               {{"T", SuppressionDType({boxes, scores})}});
  return {outputs[0], outputs[1]};
}

}  // namespace tracefn::image
