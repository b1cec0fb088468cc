// The rewrites that start from convolutions and batch normalization.
#pragma once

#include "tracefn/runtime/passes/rule.h"

namespace tracefn::internal {

// Conv2D(Pad(x, paddings), filter) -> Conv2D(x, filter, explicit_paddings), for zeros.
extern const Rule kPadIntoConv;

// BatchToSpaceND(Conv2D(SpaceToBatchND(x), filter)) -> Conv2D(x, filter, dilations), also with the
// reshapes that make a one-dimensional convolution. Where the sizes are open, a _PadAndCrop stays
// ahead of it.
extern const Rule kBlocksIntoDilations;

// FusedBatchNorm(x, ...) -> (x - mean) * factor + offset, in inference. A convolution can take
// those in, and else they fuse with their neighbours.
extern const Rule kExpandBatchNorm;

// Relu(Conv2D(x, filter) * scale + bias + residual) -> _FusedConv(x, filter, bias, residual). Any
// number of sums and multiplications by constants become one bias and a scale for the filter. After
// those comes the same short chain as after a product.
extern const Rule kFuseConvEpilogue;

}  // namespace tracefn::internal
