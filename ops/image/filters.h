// The filters that resample an image, and the weights that they give its pixels.
#pragma once

#include <string_view>

#include "tracefn/ops/simd/resample.h"
#include "tracefn/runtime/core/metered.h"
#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

// Each output along an axis is a sum of `terms` inputs.
struct AxisWeights {
  int64_t terms;
  MeteredVector<WeightedTap> taps;
};

// Keys' cubic convolution, at a distance of up to 2.
float CubicWeight(double a, double x);

struct Filter {
  std::string_view name;
  float radius;
  float (*weight)(float distance);
};

// By ScaleAndTranslate's `kernel_type`, in any case.
absl::StatusOr<const Filter*> FindFilter(std::string_view name);

// Position x of the input lands on x * scale + translation.
struct ScaledAxis {
  int64_t input;
  int64_t output;
  float scale;
  float translation;
  bool antialias;  // widens the filter as far as the image shrinks
};

// An output that lies outside the input has no weights.
absl::StatusOr<AxisWeights> FilterWeights(const Filter& filter, const ScaledAxis& axis);

}  // namespace tracefn::internal
