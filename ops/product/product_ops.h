// Matrix products.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kBatchMatMul;
extern const OpDef kBatchMatMulV2;
extern const OpDef kBatchMatMulV3;
extern const OpDef kEinsum;
extern const OpDef kMatMul;

OpList ProductOps();

}  // namespace tracefn::internal
