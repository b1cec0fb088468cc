// Images are [batch, height, width, channels], and sizes {height, width}.
#pragma once

#include <limits>
#include <string>

#include "tracefn/tracer/ops/arguments.h"

namespace tracefn {

struct ResizeOptions {
  // Or "nearest", "bicubic", "area", "lanczos3", "lanczos5", "gaussian" or "mitchellcubic".
  std::string method = "bilinear";
  bool preserve_aspect_ratio = false;  // makes `size` a bound to fit in
  bool antialias = false;              // smooths before it shrinks, but for "nearest" and "area"
};

struct CropAndResizeOptions {
  std::string method = "bilinear";  // or "nearest"
  double extrapolation_value = 0;   // for what lies outside the image
};

struct NonMaxSuppressionOptions {
  Operand iou_threshold = 0.5;
  Operand score_threshold = -std::numeric_limits<double>::infinity();
};

struct NonMaxSuppressionWithScoresOptions {
  Operand iou_threshold = 0.5;
  Operand score_threshold = -std::numeric_limits<double>::infinity();
  Operand soft_nms_sigma = 0.0;  // above 0, an overlap lowers a score instead of dropping the box
};
struct NonMaxSuppressionWithScoresResult {
  Tensor selected_indices;
  Tensor selected_scores;
};

namespace image {

// Also takes one image without a batch axis. Pixels lie at their centers. The result is float32,
// but "nearest" keeps the dtype.
Tensor resize(const Operand& images, const IntList& size, const ResizeOptions& options = {});

// Cuts each box from the image that `box_indices` names, and resizes it, to float32. A box is a row
// {top, left, bottom, right}, in which 0 and 1 stand for the first and the last pixel.
Tensor crop_and_resize(const Operand& image, const Operand& boxes, const IntList& box_indices,
                       const IntList& crop_size, const CropAndResizeOptions& options = {});

// Each window becomes the channels of one pixel. The lists have one number, one for each spatial
// axis, or one for each axis. The padding is "SAME" or "VALID".
Tensor extract_patches(const Operand& images, const IntList& sizes, const IntList& strides,
                       const IntList& rates, const std::string& padding);

// The int32 indices of the boxes with the best scores, the best first. It skips a box whose
// intersection over union with an earlier pick is above the threshold.
Tensor non_max_suppression(const Operand& boxes, const Operand& scores,
                           const Operand& max_output_size,
                           const NonMaxSuppressionOptions& options = {});
NonMaxSuppressionWithScoresResult non_max_suppression_with_scores(
    const Operand& boxes, const Operand& scores, const Operand& max_output_size,
    const NonMaxSuppressionWithScoresOptions& options = {});

}  // namespace image
}  // namespace tracefn
