// The rewrites that recognise the layers of a transformer, in float32.
#pragma once

#include "tracefn/runtime/passes/rule.h"

namespace tracefn::internal {

// (x - mean) * rsqrt(variance + epsilon) * scale + offset -> _LayerNorm(x, scale, offset), over the
// last axes, also where it is multiplied out or has no mean. Starts from the variance's Mean.
extern const Rule kFuseLayerNorm;

// A FusedBatchNorm in training, with a channel for each row of one image -> _LayerNorm. That is how
// Keras 2 writes a layer norm.
extern const Rule kBatchNormIntoLayerNorm;

// x * (1 + erf(x / sqrt(2))) / 2 -> _Gelu(x), in any arrangement, and with Erfc or Tanh. Starts
// from the last Mul.
extern const Rule kFuseGelu;

// Softmax(Q K' * scale + mask) V -> _Attention(Q, K, V, scale, mask), for BatchMatMuls and Einsums,
// with the Transposes around them. Starts from the first product.
extern const Rule kFuseAttention;

}  // namespace tracefn::internal
