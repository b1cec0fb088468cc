// Convolutions around a depthwise one, run a band of rows at a time, so that what one hands to the
// next stays in the cache and needs no barrier.
#pragma once

#include <vector>

#include "tracefn/ops/conv/convolution.h"

namespace tracefn::internal {

inline constexpr int kMostChainLinks = 3;

struct ChainLink {
  // Two-dimensional, float32 and with the channels last. No convolver if its output is empty.
  PreparedConv conv;
  // Where its op's inputs begin among the kernel's. The image of a later link is not read there.
  int first_input = 0;
};

// Each link reads the output of the one before. Link `depthwise` has at most one on either side.
// The result has the bits of running them one by one, which it does where bands would not pay.
KernelPtr MakeChainKernel(std::vector<ChainLink> links, int depthwise, int threads);

}  // namespace tracefn::internal
