// What resizing and its gradients share.
#pragma once

#include <algorithm>
#include <cmath>

#include "tracefn/ops/image/filters.h"
#include "tracefn/runtime/core/metered.h"
#include "tracefn/runtime/op/context.h"

namespace tracefn::internal {

struct ResizeAxis {
  int64_t input;
  int64_t output;
  bool align_corners;
  bool half_pixel_centers;

  float scale() const {
    const int64_t less = align_corners && input > 1 && output > 1 ? 1 : 0;
    return static_cast<float>(input - less) / static_cast<float>(output - less);
  }
  // Where output `at` lies in the input.
  float Position(int64_t at) const {
    const auto x = static_cast<float>(at);
    return half_pixel_centers ? std::fma(x + 0.5F, scale(), -0.5F) : x * scale();
  }
  // The pixel closest to a whole position.
  int32_t Clamp(double position) const {
    return static_cast<int32_t>(std::clamp(position, 0.0, static_cast<double>(input - 1)));
  }
  Lerp Around(float position) const {
    const float lower = std::floor(position);
    return {Clamp(lower), Clamp(std::ceil(position)), position - lower};
  }
};

struct Resize {
  int64_t batch;
  ResizeAxis y;
  ResizeAxis x;
  int64_t channels;

  static Resize Of(const PrepareContext& context) {
    const Shape& in = context.shape(0);
    const Shape& out = context.output_shape();
    const bool align = context.attr<bool>("align_corners");
    const bool half = context.attr<bool>("half_pixel_centers");
    return {out[0], {in[1], out[1], align, half}, {in[2], out[2], align, half}, in[3]};
  }

  bool keeps_size() const { return y.input == y.output && x.input == x.output; }
  int64_t input_row_size() const { return x.input * channels; }
  int64_t input_image_size() const { return y.input * input_row_size(); }
  int64_t row_size() const { return x.output * channels; }
  int64_t rows() const { return batch * y.output; }
  double row_nanos() const {
    return static_cast<double>(x.output) * (1 + 0.2 * static_cast<double>(channels));
  }
  double nanos() const { return static_cast<double>(rows()) * row_nanos(); }
};

// The input that each output repeats.
MeteredVector<int32_t> NearestOf(const ResizeAxis& axis);
AxisWeights CubicWeights(const ResizeAxis& axis);

// Mixes the rows of input 0 by `ys`, and then its columns by `xs`.
absl::StatusOr<KernelPtr> MakeWeighingKernel(const PrepareContext& context, const Resize& r,
                                             AxisWeights ys, AxisWeights xs);

}  // namespace tracefn::internal
