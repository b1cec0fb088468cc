// The ops that make, reshape, cut, join and index tensors.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kBatchToSpaceND;
extern const OpDef kBroadcastArgs;
extern const OpDef kBroadcastGradientArgs;
extern const OpDef kBroadcastTo;
extern const OpDef kBucketize;
extern const OpDef kConcat;
extern const OpDef kConcatV2;
extern const OpDef kDepthToSpace;
extern const OpDef kDynamicPartition;
extern const OpDef kDynamicStitch;
extern const OpDef kEnsureShape;
extern const OpDef kExpandDims;
extern const OpDef kFill;
extern const OpDef kGather;
extern const OpDef kGatherNd;
extern const OpDef kGatherV2;
extern const OpDef kInvertPermutation;
extern const OpDef kListDiff;
extern const OpDef kLowerBound;
extern const OpDef kMatrixBandPart;
extern const OpDef kMatrixDiagPartV3;
extern const OpDef kMatrixDiagV3;
extern const OpDef kMatrixSetDiagV3;
extern const OpDef kMirrorPad;
extern const OpDef kOneHot;
extern const OpDef kOnesLike;
extern const OpDef kPack;
extern const OpDef kPad;
extern const OpDef kPadV2;
extern const OpDef kParallelDynamicStitch;
extern const OpDef kPreventGradient;
extern const OpDef kRange;
extern const OpDef kRank;
extern const OpDef kReshape;
extern const OpDef kReverseSequence;
extern const OpDef kReverseV2;
extern const OpDef kRoll;
extern const OpDef kScatterNd;
extern const OpDef kShape;
extern const OpDef kShapeN;
extern const OpDef kSize;
extern const OpDef kSlice;
extern const OpDef kSnapshot;
extern const OpDef kSpaceToBatchND;
extern const OpDef kSpaceToDepth;
extern const OpDef kSplit;
extern const OpDef kSplitV;
extern const OpDef kSqueeze;
extern const OpDef kStopGradient;
extern const OpDef kStridedSlice;
extern const OpDef kStridedSliceGrad;
extern const OpDef kTensorScatterAdd;
extern const OpDef kTensorScatterSub;
extern const OpDef kTensorScatterUpdate;
extern const OpDef kTile;
extern const OpDef kTranspose;
extern const OpDef kUnique;
extern const OpDef kUniqueWithCounts;
extern const OpDef kUnpack;
extern const OpDef kUpperBound;
extern const OpDef kWhere;
extern const OpDef kZerosLike;

// BatchToSpaceND(SpaceToBatchND(input, block_shape, paddings), block_shape, crops) in one copy.
// Only rules make it, and its first two origins are those two.
extern const OpDef kPadAndCrop;

OpList ArrayOps();

}  // namespace tracefn::internal
