// Attention as one float32 op, whose scores never leave the cache.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

// Softmax(steps(Q K')) V. Its inputs are Q [batch..., queries, depth], K [batch..., keys, depth]
// and V [batch..., keys, width], all of one rank, then an operand for each step. Those broadcast
// against the scores, and have at most that rank. The depth is not 0.
//
// `query_axes`, `key_axes`, `value_axes` and `output_axes` say for each of those axes which one of
// the array it is. An array's last axis is never one of the batch, and the output's is the width.
//
// `fused_ops` names up to kMaxEpilogueSteps sums and multiplications. After them may come a
// SelectV2, whose operand says which scores stay. The others become `fill`, and under
// `masks_weights` their weights become 0.
//
// `batchings` has the Batching of each product, and `members` has the origin to blame for the first
// product, for each step, and for the second product.
extern const OpDef kFusedAttention;

}  // namespace tracefn::internal
