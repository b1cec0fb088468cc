// Resizing, cropping and cutting up images, and choosing among boxes.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kCropAndResize;
extern const OpDef kResizeArea;
extern const OpDef kResizeBicubic;
extern const OpDef kResizeBilinear;
extern const OpDef kResizeNearestNeighbor;
extern const OpDef kScaleAndTranslate;

extern const OpDef kResizeBicubicGrad;
extern const OpDef kResizeBilinearGrad;
extern const OpDef kResizeNearestNeighborGrad;
extern const OpDef kScaleAndTranslateGrad;

extern const OpDef kExtractImagePatches;

extern const OpDef kNonMaxSuppression;
extern const OpDef kNonMaxSuppressionV2;
extern const OpDef kNonMaxSuppressionV3;
extern const OpDef kNonMaxSuppressionV4;
extern const OpDef kNonMaxSuppressionV5;

OpList ImageOps();

}  // namespace tracefn::internal
