#include "tracefn/ops/conv/conv_ops.h"

namespace tracefn::internal {

OpList ConvOps() {
  static constexpr const OpDef* kOps[] = {&kConv2D,
                                          &kConv2DBackpropFilter,
                                          &kConv2DBackpropInput,
                                          &kConv3D,
                                          &kConv3DBackpropFilterV2,
                                          &kConv3DBackpropInputV2,
                                          &kDepthwiseConv2dNative,
                                          &kDepthwiseConv2dNativeBackpropFilter,
                                          &kDepthwiseConv2dNativeBackpropInput,
                                          &kFusedBatchNorm,
                                          &kFusedBatchNormV2,
                                          &kFusedBatchNormV3};
  return kOps;
}

}  // namespace tracefn::internal
