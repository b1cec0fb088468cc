#include "tracefn/tracer/ragged/internal/rows.h"

#include <algorithm>

#include "tracefn/ops/ragged/ragged_ops.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/gather.h"
#include "tracefn/tracer/ops/generate.h"
#include "tracefn/tracer/ops/internal/checks.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"
#include "tracefn/tracer/ops/reduce.h"

namespace tracefn::internal {
namespace {

int64_t KnownNumber(const Tensor& scalar) {
  const Array known = ConstantValueOf(scalar);
  return known ? ReadIndices(known)[0] : kUnknown;
}

int64_t KnownLength(const Tensor& tensor, int64_t axis = 0) {
  const Shape& known = StaticShape(tensor);
  return axis < known.rank() && IsKnown(known[axis]) ? known[axis] : kUnknown;
}

Tensor CountRows(const Partition& rows) {
  const int64_t splits = KnownLength(rows.splits);
  return IsKnown(splits) ? Int64(splits - 1) : SizeOfAxis(rows.splits, 0) - 1;
}

// How often each number below `bins` occurs.
Tensor Histogram(const Tensor& numbers, const Tensor& bins) {
  return Apply(kDenseBincount, {numbers, bins, zeros({0}, int64)});
}

// The first two axes as one. Unlike a -1, their product suits empty tensors too.
Tensor MergeDenseAxes(const Tensor& tensor) {
  std::vector<Tensor> sizes = {SizeOfAxis(tensor, 0) * SizeOfAxis(tensor, 1)};
  const int rank = RequireRank(tensor, "a ragged op");
  for (int axis = 2; axis < rank; ++axis) sizes.push_back(SizeOfAxis(tensor, axis));
  return reshape(tensor, sizes);
}

}  // namespace

const Partition& RowsOf(const MaybeRagged& x) {
  if (!x.is_ragged()) Fail("A dense tensor of shape {} has no ragged rows", x.shape());
  return PartitionsOf(x).front();
}

DType SplitsDTypeOf(const MaybeRagged& x) {
  return x.is_ragged() ? RowsOf(x).splits.dtype() : int64;
}

Shape StaticShapeOf(const MaybeRagged& x) {
  Shape values = WithoutSymbols(StaticShape(RaggedAccess::flat_values(x)));
  if (!x.is_ragged() || !values.has_rank()) return values;
  const int64_t splits = KnownLength(RowsOf(x).splits);
  Dims dims = {IsKnown(splits) ? splits - 1 : kUnknown};
  for (const Partition& rows : PartitionsOf(x)) {
    dims.push_back(rows.uniform_length < 0 ? kUnknown : rows.uniform_length);
  }
  for (int axis = 1; axis < values.rank(); ++axis) dims.push_back(values[axis]);
  return dims;
}

int RankOf(const MaybeRagged& x, std::string_view function) {
  return RequireRank(x.flat_values(), function) + x.ragged_rank();
}

MaybeRagged Partitioned(const MaybeRagged& values, std::span<const Partition> outer) {
  if (outer.empty()) return values;
  const Shape& flat = StaticShape(RaggedAccess::flat_values(values));
  if (flat == Shape()) Fail("The values of a RaggedTensor must have rank 1 or more, not 0");
  std::vector<Partition> partitions(outer.begin(), outer.end());
  partitions.insert(partitions.end(), PartitionsOf(values).begin(), PartitionsOf(values).end());
  if (const int64_t rank = std::ssize(partitions) + flat.rank(); rank > kMaxRank) {
    Fail("A RaggedTensor of rank {} exceeds the limit of {}", rank, kMaxRank);
  }
  const DType dtype = partitions[0].splits.dtype();
  const bool agree = std::ranges::all_of(
      partitions, [&](const Partition& rows) { return rows.splits.dtype() == dtype; });
  const MaybeRagged result = RaggedAccess::Make(values.flat_values(), std::move(partitions));
  return agree ? result : WithSplitsDType(result, int64);
}

MaybeRagged WithSplitsDType(const MaybeRagged& x, DType dtype) {
  if (!kIndexTypes.contains(dtype)) Fail("row_splits must be int32 or int64, not {}", dtype);
  std::vector<Partition> partitions = PartitionsOf(x);
  for (Partition& rows : partitions) {
    if (rows.splits.dtype() == dtype) continue;
    if (dtype == int32) {
      const Tensor last = reduce_max(rows.splits);
      Check(last <= INT32_MAX, "{} values are too many for row_splits of int32", {last});
    }
    rows.splits = cast(rows.splits, dtype);
  }
  return RaggedAccess::Make(x.flat_values(), std::move(partitions));
}

Tensor Int64(int64_t value) { return Constant(MakeScalar(value)); }

Tensor SizeOfAxis(const Tensor& tensor, int64_t axis) {
  const int64_t known = KnownLength(tensor, axis);
  return IsKnown(known) ? Int64(known) : shape(tensor, {.out_type = int64})[axis];
}

Tensor CountRows(const MaybeRagged& x) {
  if (x.is_ragged()) return CountRows(RowsOf(x));
  if (StaticShapeOf(x) == Shape()) Fail("A scalar has no rows");
  return SizeOfAxis(x.flat_values(), 0);
}

Tensor SplitsOf(const Partition& rows) { return cast(rows.splits, int64); }

Tensor StartsOf(const Partition& rows) { return SplitsOf(rows)[Slice{.stop = -1}]; }

Tensor LengthsOf(const Partition& rows) {
  const Tensor limits = SplitsOf(rows)[Slice{.start = 1}];
  return limits - StartsOf(rows);
}

// The id goes up by one wherever a row ends.
Tensor RowIdsOf(const Partition& rows, const Tensor& items) {
  return cumsum(Histogram(SplitsOf(rows)[Slice{.start = 1}], items));
}

Tensor RowIdsOf(const MaybeRagged& x) { return RowIdsOf(RowsOf(x), CountRows(x.values())); }

Partition RowsOfLengths(const Tensor& lengths) {
  return {concat({zeros({1}, int64), cumsum(lengths)}, 0)};
}

Partition RowsOfIds(const Tensor& ids, const Tensor& count) {
  return RowsOfLengths(Histogram(ids, count));
}

Partition EqualRows(const Tensor& count, const Tensor& length) {
  const int64_t known_count = KnownNumber(count);
  const int64_t known_length = KnownNumber(length);
  const Tensor splits = range(IsKnown(known_count) ? Int64(AddDims(known_count, 1)) : count + 1);
  return {splits * length, IsKnown(known_length) ? known_length : -1};
}

MaybeRagged Ranges(const Operand& starts, const Operand& limits, const Operand& deltas) {
  const std::vector<Tensor> parts = ApplyAll(kRaggedRange, {starts, limits, deltas});
  return RaggedAccess::Make(parts[1], {{parts[0]}});
}

MaybeRagged WithRaggedRank(const MaybeRagged& x, int ragged_rank) {
  if (x.ragged_rank() >= ragged_rank) return x;
  Tensor values = x.flat_values();
  std::vector<Partition> added;
  while (x.ragged_rank() + std::ssize(added) < ragged_rank) {
    added.push_back(EqualRows(SizeOfAxis(values, 0), SizeOfAxis(values, 1)));
    values = MergeDenseAxes(values);
  }
  const MaybeRagged inner = Partitioned(MaybeRagged(values), added);
  return Partitioned(WithSplitsDType(inner, SplitsDTypeOf(x)), PartitionsOf(x));
}

MaybeRagged MergeOuterAxes(const MaybeRagged& x) {
  return x.is_ragged() ? x.values() : MaybeRagged(MergeDenseAxes(x.flat_values()));
}

MaybeRagged ExpandDims(const MaybeRagged& x, int axis) {
  if (!x.is_ragged()) return MaybeRagged(expand_dims(x.flat_values(), axis));
  if (axis > 1) return Partitioned(ExpandDims(x.values(), axis - 1), RowsOf(x));
  Partition added =
      axis == 0 ? EqualRows(Int64(1), CountRows(x)) : EqualRows(CountRows(x), Int64(1));
  added.splits = cast(added.splits, SplitsDTypeOf(x));
  return Partitioned(x, added);
}

MaybeRagged GatherRows(const MaybeRagged& x, const Tensor& indices) {
  if (!x.is_ragged()) return MaybeRagged(gather(x.flat_values(), indices));
  const int rank = RequireRank(indices, "gather from a RaggedTensor");
  std::vector<Input> inputs;
  for (const Partition& rows : PartitionsOf(x)) inputs.emplace_back(rows.splits);
  inputs.emplace_back(RaggedAccess::flat_values(x));
  inputs.emplace_back(indices);
  const int64_t levels = x.ragged_rank() + rank - 1;
  const std::vector<Tensor> parts =
      ApplyAll(kRaggedGather, inputs,
               {{"PARAMS_RAGGED_RANK", int64_t{x.ragged_rank()}}, {"OUTPUT_RAGGED_RANK", levels}});
  std::vector<Partition> partitions;
  for (int level = 0; level < levels; ++level) {
    const int64_t length = level + 1 < rank ? KnownLength(indices, level + 1)
                                            : PartitionsOf(x)[level + 1 - rank].uniform_length;
    partitions.push_back({parts[level], std::max<int64_t>(length, -1)});
  }
  return Partitioned(MaybeRagged(parts.back()), partitions);
}

bool AreSame(const Tensor& a, const Tensor& b) {
  if (a.is_symbolic() || b.is_symbolic()) return TensorAccess::symbol(a) == TensorAccess::symbol(b);
  const Array& first = EagerArray(a);
  const Array& second = EagerArray(b);
  return first.data() == second.data() && first.dtype() == second.dtype() &&
         first.shape() == second.shape();
}

void CheckSameCount(const Tensor& a, const Tensor& b, std::string_view problem) {
  const int64_t first = KnownNumber(a);
  const int64_t second = KnownNumber(b);
  if (SurelyEqual(first, second)) return;
  if (SurelyDifferent(first, second)) {
    Fail<InvalidArgumentError>("{}: {} vs. {}", problem, first, second);
  }
  Check(equal(a, b), std::string(problem) + ": {} vs. {}", {a, b});
}

void CheckSameLengths(const Tensor& a, const Tensor& b, int axis, std::string_view problem) {
  const FirstFailure bad(equal(a, b));
  bad.Report(fmt::format("{}: along axis {}, row {{}} has length {{}} vs. {{}}", problem, axis),
             {bad.position(), bad.In(a), bad.In(b)});
}

void CheckSameRows(const Partition& a, const Partition& b, int axis, std::string_view problem) {
  if (AreSame(a.splits, b.splits)) return;
  const Tensor count = CountRows(a);
  const Tensor other_count = CountRows(b);
  CheckSameCount(count, other_count, fmt::format("{}: the numbers of rows differ", problem));
  // Cut to one size, so that the comparison cannot fail before the check above has.
  const Slice shared = {.stop = minimum(count, other_count)};
  const Tensor lengths = LengthsOf(a)[shared];
  CheckSameLengths(lengths, LengthsOf(b)[shared], axis, problem);
}

}  // namespace tracefn::internal
