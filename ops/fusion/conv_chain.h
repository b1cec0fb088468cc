// A depthwise convolution and its neighbours as one step. ops/conv/chain.h runs it.
#pragma once

#include "tracefn/runtime/passes/rule.h"

namespace tracefn::internal {

// Conv2D(Depthwise(Conv2D(x, f), g), h) -> _ConvChain(x, f, g, h), where h is 1 x 1. Either
// neighbour may be missing, and each of the three may have its epilogue.
extern const Rule kChainConvs;

}  // namespace tracefn::internal
