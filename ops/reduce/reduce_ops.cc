#include "tracefn/ops/reduce/reduce_ops.h"

#include "tracefn/ops/reduce/bincount.h"

namespace tracefn::internal {

OpList ReduceOps() {
  static constexpr const OpDef* kOps[] = {&kAll,
                                          &kAny,
                                          &kArgMax,
                                          &kArgMin,
                                          &kBincount,
                                          &kCumprod,
                                          &kCumsum,
                                          &kDenseBincount,
                                          &kL2Loss,
                                          &kLogSoftmax,
                                          &kMax,
                                          &kMean,
                                          &kMin,
                                          &kProd,
                                          &kRaggedBincount,
                                          &kSegmentMax,
                                          &kSegmentMean,
                                          &kSegmentMin,
                                          &kSegmentProd,
                                          &kSegmentSum,
                                          &kSoftmax,
                                          &kSoftmaxCrossEntropyWithLogits,
                                          &kSparseBincount,
                                          &kSparseSoftmaxCrossEntropyWithLogits,
                                          &kSum,
                                          &kTopK,
                                          &kTopKV2,
                                          &kUnsortedSegmentMax,
                                          &kUnsortedSegmentMin,
                                          &kUnsortedSegmentProd,
                                          &kUnsortedSegmentSum};
  return kOps;
}

}  // namespace tracefn::internal
