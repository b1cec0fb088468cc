// What the ragged ops share. All of it expects an open CallSite, takes dense values as ragged ones
// without partitions, and gives row numbers and lengths as int64.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ragged/ragged_tensor.h"

namespace tracefn::internal {

inline const std::vector<Partition>& PartitionsOf(const MaybeRagged& x) {
  return RaggedAccess::partitions(x);
}
// The outermost one. ValueError if it is dense.
const Partition& RowsOf(const MaybeRagged& x);
// Int64 if it is dense.
DType SplitsDTypeOf(const MaybeRagged& x);

// With kUnknown for what is ragged or open.
Shape StaticShapeOf(const MaybeRagged& x);
// ValueError if it is not known.
int RankOf(const MaybeRagged& x, std::string_view function);

// `values` cut by more partitions, outermost first. Splits of two dtypes become int64.
MaybeRagged Partitioned(const MaybeRagged& values, std::span<const Partition> outer);
inline MaybeRagged Partitioned(const MaybeRagged& values, const Partition& outer) {
  return Partitioned(values, std::span(&outer, 1));
}
MaybeRagged WithSplitsDType(const MaybeRagged& x, DType dtype);

// Scalars.
Tensor Int64(int64_t value);
Tensor SizeOfAxis(const Tensor& tensor, int64_t axis);
Tensor CountRows(const MaybeRagged& x);

Tensor SplitsOf(const Partition& rows);
Tensor StartsOf(const Partition& rows);
Tensor LengthsOf(const Partition& rows);
// For each of the `items` items, its row.
Tensor RowIdsOf(const Partition& rows, const Tensor& items);
Tensor RowIdsOf(const MaybeRagged& x);

Partition RowsOfLengths(const Tensor& lengths);
// The ids must not decrease.
Partition RowsOfIds(const Tensor& ids, const Tensor& count);
// It is uniform if `length` is known now.
Partition EqualRows(const Tensor& count, const Tensor& length);

// A row for each range.
MaybeRagged Ranges(const Operand& starts, const Operand& limits, const Operand& deltas = 1);

// Turns dense dimensions into partitions until there are at least `ragged_rank`.
MaybeRagged WithRaggedRank(const MaybeRagged& x, int ragged_rank);
// Joins the first two axes.
MaybeRagged MergeOuterAxes(const MaybeRagged& x);
// `axis` counts from the front.
MaybeRagged ExpandDims(const MaybeRagged& x, int axis);
// As tf::gather on axis 0.
MaybeRagged GatherRows(const MaybeRagged& x, const Tensor& indices);

// Whether two tensors are one, so that they need not be compared.
bool AreSame(const Tensor& a, const Tensor& b);

// These throw InvalidArgumentError, eagerly or in each call. `problem` starts its message. `axis`
// is that of the rows' items.
void CheckSameCount(const Tensor& a, const Tensor& b, std::string_view problem);
void CheckSameLengths(const Tensor& a, const Tensor& b, int axis, std::string_view problem);
void CheckSameRows(const Partition& a, const Partition& b, int axis, std::string_view problem);

}  // namespace tracefn::internal
