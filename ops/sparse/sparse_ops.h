// The ops on sparse tensors, which are a matrix of indices, a value for each of its rows, and a
// dense shape; and the sums of picked rows that embedding look-ups use. All take time linear in
// their inputs and outputs, whatever the dense shape; a cross also in its number of rows.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kSparseConcat;
extern const OpDef kSparseCross;
extern const OpDef kSparseCrossV2;
extern const OpDef kSparseFillEmptyRows;
extern const OpDef kSparseReorder;
extern const OpDef kSparseReshape;
extern const OpDef kSparseSlice;
extern const OpDef kSparseToDense;

extern const OpDef kSparseSegmentMean;
extern const OpDef kSparseSegmentMeanWithNumSegments;
extern const OpDef kSparseSegmentSqrtN;
extern const OpDef kSparseSegmentSqrtNWithNumSegments;
extern const OpDef kSparseSegmentSum;
extern const OpDef kSparseSegmentSumWithNumSegments;
extern const OpDef kSparseTensorDenseMatMul;

// The UnsortedSegmentSum of the float32 rows that a GatherV2 picks. `gather_origin` is the one to
// blame for an index.
extern const OpDef kGatherSegmentSum;

inline OpList SparseOps() {
  static constexpr const OpDef* kOps[] = {
      &kSparseConcat,       &kSparseCross,
      &kSparseCrossV2,      &kSparseFillEmptyRows,
      &kSparseReorder,      &kSparseReshape,
      &kSparseSegmentMean,  &kSparseSegmentMeanWithNumSegments,
      &kSparseSegmentSqrtN, &kSparseSegmentSqrtNWithNumSegments,
      &kSparseSegmentSum,   &kSparseSegmentSumWithNumSegments,
      &kSparseSlice,        &kSparseTensorDenseMatMul,
      &kSparseToDense,
  };
  return kOps;
}

}  // namespace tracefn::internal
