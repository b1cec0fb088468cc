// Ops that combine the elements along an axis, or those that share a segment or a bin.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kAll;
extern const OpDef kAny;
extern const OpDef kMax;
extern const OpDef kMean;
extern const OpDef kMin;
extern const OpDef kProd;
extern const OpDef kSum;

extern const OpDef kArgMax;
extern const OpDef kArgMin;
extern const OpDef kTopK;
extern const OpDef kTopKV2;

extern const OpDef kCumprod;
extern const OpDef kCumsum;

extern const OpDef kSegmentMax;
extern const OpDef kSegmentMean;
extern const OpDef kSegmentMin;
extern const OpDef kSegmentProd;
extern const OpDef kSegmentSum;
extern const OpDef kUnsortedSegmentMax;
extern const OpDef kUnsortedSegmentMin;
extern const OpDef kUnsortedSegmentProd;
extern const OpDef kUnsortedSegmentSum;

extern const OpDef kBincount;
extern const OpDef kDenseBincount;

extern const OpDef kLogSoftmax;
extern const OpDef kSoftmax;

extern const OpDef kL2Loss;
extern const OpDef kSoftmaxCrossEntropyWithLogits;
extern const OpDef kSparseSoftmaxCrossEntropyWithLogits;

OpList ReduceOps();

}  // namespace tracefn::internal
