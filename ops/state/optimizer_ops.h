// The steps of optimizers that keep slots: variables of the shape of the one that they train.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

// Each changes the variable and its slots in place, all at once, and none of them if it fails.
extern const OpDef kResourceApplyAdam;
extern const OpDef kResourceApplyKerasMomentum;

OpList OptimizerOps();

}  // namespace tracefn::internal
