// Convolutions, their transposes, and the batch normalization that follows them.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kConv2D;
extern const OpDef kConv3D;
extern const OpDef kDepthwiseConv2dNative;

extern const OpDef kConv2DBackpropInput;
extern const OpDef kConv3DBackpropInputV2;
extern const OpDef kDepthwiseConv2dNativeBackpropInput;

extern const OpDef kConv2DBackpropFilter;
extern const OpDef kConv3DBackpropFilterV2;
extern const OpDef kDepthwiseConv2dNativeBackpropFilter;

extern const OpDef kFusedBatchNorm;
extern const OpDef kFusedBatchNormV2;
extern const OpDef kFusedBatchNormV3;

OpList ConvOps();

}  // namespace tracefn::internal
