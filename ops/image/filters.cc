#include "tracefn/ops/image/filters.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

template <int kRadius>
float Lanczos(float x) {
  if (x > kRadius) return 0;
  if (x <= 1e-3F) return 1;
  const float angle = std::numbers::pi_v<float> * x;
  return kRadius * std::sin(angle) * std::sin(angle / kRadius) / (angle * angle);
}

// Its standard deviation is half a pixel.
float Gaussian(float x) { return x < 1.5F ? std::exp(-2 * x * x) : 0; }

float Box(float x) { return x < 0.5F ? 1.0F : x == 0.5F ? 0.5F : 0.0F; }

float Triangle(float x) { return std::max(1 - x, 0.0F); }

float KeysCubic(float x) { return x < 2 ? CubicWeight(-0.5, x) : 0; }

// Mitchell and Netravali's, with B = C = 1/3.
float MitchellCubic(float x) {
  if (x >= 2) return 0;
  return (x < 1 ? (21 * x - 36) * x * x + 16 : ((-7 * x + 36) * x - 60) * x + 32) / 18;
}

constexpr Filter kFilters[] = {{"lanczos1", 1, Lanczos<1>},
                               {"lanczos3", 3, Lanczos<3>},
                               {"lanczos5", 5, Lanczos<5>},
                               {"gaussian", 1.5F, Gaussian},
                               {"box", 1, Box},
                               {"triangle", 1, Triangle},
                               {"keyscubic", 2, KeysCubic},
                               {"mitchellcubic", 2, MitchellCubic}};

}  // namespace

float CubicWeight(double a, double x) {
  return static_cast<float>(x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1
                                   : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a);
}

absl::StatusOr<const Filter*> FindFilter(std::string_view name) {
  for (const Filter& filter : kFilters) {
    if (absl::EqualsIgnoreCase(std::string(filter.name), std::string(name))) return &filter;
  }
  return InvalidArgument("Unrecognized kernel type: '{}'", name);
}

absl::StatusOr<AxisWeights> FilterWeights(const Filter& filter, const ScaledAxis& axis) {
  if (!std::isnormal(axis.scale) || axis.scale < 0 || !std::isfinite(axis.translation)) {
    return InvalidArgument("scale must be positive and translation finite, but they are {} and {}",
                           axis.scale, axis.translation);
  }
  const auto step = static_cast<float>(1.0 / axis.scale);
  const float origin = -step * axis.translation;
  const float stretch = axis.antialias ? std::max(step, 1.0F) : 1;
  const float reach = filter.radius * stretch;
  const auto last = static_cast<double>(axis.input - 1);
  const auto terms = static_cast<int64_t>(std::min(2.0 * std::ceil(reach), last)) + 1;
  RETURN_IF_ERROR(CheckAllocatable(DType::kUInt8, {axis.output, terms, sizeof(WeightedTap)}));
  AxisWeights weights = {terms, MeteredVector<WeightedTap>(terms * axis.output)};
  for (int64_t i = 0; i < axis.output; ++i) {
    const float center = (static_cast<float>(i) + 0.5F) * step + origin;
    if (!(center >= 0 && center <= static_cast<float>(axis.input))) continue;
    const auto first =
        static_cast<int64_t>(std::clamp<double>(std::ceil(center - reach - 0.5F), 0, last));
    const std::span<WeightedTap> taps(&weights.taps[i * terms],
                                      std::min(terms, axis.input - first));
    float total = 0;
    for (int64_t pixel = first; WeightedTap & tap : taps) {
      const float distance = std::abs((static_cast<float>(pixel) + 0.5F - center) * (1 / stretch));
      tap = {static_cast<int32_t>(pixel++), filter.weight(distance)};
      total += tap.weight;
    }
    const bool vanishes = std::abs(total) < 1000 * std::numeric_limits<float>::min();
    for (WeightedTap& tap : taps) tap.weight = vanishes ? 0 : tap.weight / total;
  }
  return weights;
}

}  // namespace tracefn::internal
