// Fuses chains and DAGs of float32 elementwise ops into one pass over memory.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

// Takes in the ops that feed a node, as far as nothing else reads them. Bools may take part, as
// from a comparison to a selection. Exact, but for the payload of a NaN.
extern const Rule kFuseElementwise;

inline constexpr const Rule* kElementwiseRules[] = {&kFuseElementwise};

}  // namespace tracefn::internal
