// The windows of the pooling ops and of their gradients.
#pragma once

#include "tracefn/ops/conv/window.h"

namespace tracefn::internal {

enum class PoolFold { kMax, kAverage };

struct Pooling {
  Window window;
  // How many neighbouring channels become one. If more than 1, the window is one pixel.
  int64_t channel_group = 1;
};

// The input is [batch, depth, height, width, channels].
struct PoolVolumes {
  int64_t batch = 1;
  WindowAxis depth = {};
  WindowAxis height = {};
  WindowAxis width = {};
  int64_t channels = 1;
};

// `ksize` and `strides` are attributes, or else the op's last two inputs. Those must be known here.
absl::StatusOr<Pooling> MakePooling(const OpContext& context, PoolFold fold, int spatial_rank,
                                    const Shape& input);

// What becomes of `input`, as far as that is known. It always has a rank.
absl::StatusOr<Shape> PooledShape(const OpContext& context, PoolFold fold, int spatial_rank,
                                  const Shape& input);

PoolVolumes VolumesOf(const Pooling& pooling, const Shape& input);

}  // namespace tracefn::internal
