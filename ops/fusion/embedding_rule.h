// Sums of looked-up rows, which is what the mean of a ragged tensor of embeddings comes to.
#pragma once

#include "tracefn/runtime/passes/rule.h"

namespace tracefn::internal {

// UnsortedSegmentSum(GatherV2(table, indices), ids, count) -> _GatherSegmentSum, which never holds
// the gathered rows.
extern const Rule kFuseGatherIntoSum;

}  // namespace tracefn::internal
