#include "tracefn/ops/pool/pool_ops.h"

namespace tracefn::internal {

OpList PoolOps() {
  static constexpr const OpDef* kOps[] = {
      &kAvgPool,         &kAvgPool3D,         &kAvgPool3DGrad, &kAvgPoolGrad,       &kLRN,
      &kMaxPool,         &kMaxPool3D,         &kMaxPool3DGrad, &kMaxPool3DGradGrad, &kMaxPoolGrad,
      &kMaxPoolGradGrad, &kMaxPoolGradGradV2, &kMaxPoolGradV2, &kMaxPoolV2};
  return kOps;
}

}  // namespace tracefn::internal
