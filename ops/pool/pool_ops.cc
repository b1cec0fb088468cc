#include "tracefn/ops/pool/pool_ops.h"

namespace tracefn::internal {

OpList PoolOps() {
  static constexpr const OpDef* kOps[] = {&kAvgPool, &kAvgPool3D, &kLRN,
                                          &kMaxPool, &kMaxPool3D, &kMaxPoolV2};
  return kOps;
}

}  // namespace tracefn::internal
