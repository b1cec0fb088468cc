// Pooling, and local response normalization.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kAvgPool;
extern const OpDef kAvgPool3D;
extern const OpDef kMaxPool;
extern const OpDef kMaxPool3D;
extern const OpDef kMaxPoolV2;

extern const OpDef kAvgPool3DGrad;
extern const OpDef kAvgPoolGrad;
extern const OpDef kMaxPool3DGrad;
extern const OpDef kMaxPool3DGradGrad;
extern const OpDef kMaxPoolGrad;
extern const OpDef kMaxPoolGradGrad;
extern const OpDef kMaxPoolGradGradV2;
extern const OpDef kMaxPoolGradV2;

extern const OpDef kLRN;

OpList PoolOps();

}  // namespace tracefn::internal
