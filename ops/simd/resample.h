// The float32 loops that resize images. Channels come last.
#pragma once

#include <cstdint>
#include <span>

namespace tracefn::internal {

// A position between two neighbours: lower + (upper - lower) * fraction.
struct Lerp {
  int32_t lower;
  int32_t upper;
  float fraction;
};

// One term of a weighted sum.
struct WeightedTap {
  int32_t index;
  float weight;
};

// How many floats `lerp_pixels` may write behind its last pixel.
inline constexpr int64_t kLerpOverhang = 16;

struct ResampleKernels {
  // Writes a pixel for each of `columns`, from those of `row`.
  void (*lerp_pixels)(const float* row, std::span<const Lerp> columns, int64_t channels,
                      float* out);
  void (*lerp_rows)(const float* lower, const float* upper, float fraction, int64_t size,
                    float* out);
  // `in` and `out` consist of runs of `size` floats. Each run of `out` is the sum of the next
  // `terms` of `taps`, without those of weight 0.
  void (*weigh_runs)(const float* in, std::span<const WeightedTap> taps, int64_t terms,
                     int64_t size, float* out);
};

const ResampleKernels& ActiveResampleKernels();

}  // namespace tracefn::internal
