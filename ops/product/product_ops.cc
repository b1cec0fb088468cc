#include "tracefn/ops/product/product_ops.h"

namespace tracefn::internal {

OpList ProductOps() {
  static constexpr const OpDef* kOps[] = {&kBatchMatMul, &kBatchMatMulV2, &kBatchMatMulV3, &kEinsum,
                                          &kMatMul};
  return kOps;
}

}  // namespace tracefn::internal
