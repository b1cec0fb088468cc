#include "tracefn/ops/image/image_ops.h"

namespace tracefn::internal {

OpList ImageOps() {
  static constexpr const OpDef* kOps[] = {&kCropAndResize,         &kExtractImagePatches,
                                          &kNonMaxSuppression,     &kNonMaxSuppressionV2,
                                          &kNonMaxSuppressionV3,   &kNonMaxSuppressionV4,
                                          &kNonMaxSuppressionV5,   &kResizeArea,
                                          &kResizeBicubic,         &kResizeBicubicGrad,
                                          &kResizeBilinear,        &kResizeBilinearGrad,
                                          &kResizeNearestNeighbor, &kResizeNearestNeighborGrad,
                                          &kScaleAndTranslate,     &kScaleAndTranslateGrad};
  return kOps;
}

}  // namespace tracefn::internal
