// A float32 matrix product with the elementwise ops that follow it.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

// Its inputs are A, B, and an operand for each step that takes one, which broadcasts to the
// product's shape. `fused_ops` names the ops that its steps stand for, and `alphas` has one number
// for each. `batching` is a Batching.
extern const OpDef kFusedMatMul;

}  // namespace tracefn::internal
