// A ragged tensor's parts, and the factories that check them.
#include "tracefn/tracer/ragged/ragged_tensor.h"

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/gather.h"
#include "tracefn/tracer/ops/generate.h"
#include "tracefn/tracer/ops/internal/checks.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"
#include "tracefn/tracer/ops/reduce.h"
#include "tracefn/tracer/ragged/internal/rows.h"

namespace tracefn {

using namespace internal;

namespace {

// The arguments of one factory.
class Factory {
 public:
  Factory(std::string_view name, const RaggedOperand& values, const Operand& partition)
      : scope_(fmt::format("RaggedFrom_{}", name), values.location()),
        name_(name),
        values_(values.Get()) {
    if (StaticShapeOf(values_) == Shape()) Fail("values must have rank 1 or more, not 0");
    given_ = ToTensor(partition, SplitsDTypeOf(values_), name);
    if (!kIndexTypes.contains(given_.dtype())) {
      Fail("{} must have dtype int32 or int64, not {}", name, given_.dtype());
    }
    if (const Shape& known = StaticShape(given_); !known.has_rank()) {
      given_ = ensure_shape(given_, {none});
    } else if (known.rank() != 1) {
      Fail("{} must be a vector, but has shape {}", name, given_.shape());
    }
  }

  const Tensor& given() const { return given_; }
  Tensor numbers() const { return cast(given_, int64); }
  Tensor items() const { return CountRows(values_); }

  // With the partition's name for each $.
  std::string Problem(std::string_view what) const {
    std::string text =
        fmt::format("Arguments to from_{} do not form a valid RaggedTensor: ", name_);
    for (const char c : what) text += c == '$' ? name_ : std::string_view(&c, 1);
    return text;
  }

  void CheckSorted() const {
    const Tensor before = given_[Slice{.stop = -1}];
    const Tensor after = given_[Slice{.start = 1}];
    const FirstFailure bad(before <= after);
    bad.Report(Problem("$ must be sorted, but $[{}] = {} follows {}"),
               {bad.position() + 1, bad.In(after), bad.In(before)});
  }

  // All must be in [0, limit), or with `closed` in [0, limit].
  void CheckBelow(const Tensor& limit, bool closed) const {
    const Tensor all = numbers();
    const Tensor not_negative = all >= 0;
    const FirstFailure bad(not_negative & (closed ? all <= limit : all < limit));
    bad.Report(Problem(closed ? "$[{}] = {} is not in [0, {}]" : "$[{}] = {} is not in [0, {})"),
               {bad.position(), bad.In(all), limit});
  }

  void CheckStartsAtZero() const {
    const Tensor first = reduce_sum(given_[Slice{.stop = 1}]);
    Check(equal(first, 0), Problem("$ must start at 0, but $[0] = {}"), {first});
  }

  void CheckCovers(const Tensor& described) const {
    const Tensor count = items();
    Check(equal(described, count), Problem("$ describe {} values, but there are {}"),
          {described, count});
  }
  Tensor last() const { return reduce_sum(numbers()[Slice{.start = -1}]); }

  RaggedTensor Make(const Tensor& splits) const {
    if (splits.dtype() == given_.dtype()) return Partitioned(values_, {splits});
    const MaybeRagged rows = RaggedAccess::Make(values_.flat_values(), {{splits}});
    return Partitioned(values_, RowsOf(WithSplitsDType(rows, given_.dtype())));
  }

 private:
  NameScope scope_;
  std::string_view name_;
  MaybeRagged values_;
  Tensor given_;
};

// The axes [outer, inner] as one.
MaybeRagged MergeAxes(const MaybeRagged& x, int outer, int inner) {
  if (outer == inner) return x;
  if (outer == 0) return MergeAxes(MergeOuterAxes(x), 0, inner - 1);
  if (!x.is_ragged()) {
    const Tensor sizes = shape(x.flat_values(), {.out_type = int64});
    const Tensor merged = reduce_prod(sizes[Slice{outer, inner + 1}], {.keepdims = true});
    return MaybeRagged(reshape(
        x.flat_values(),
        concat({sizes[Slice{.stop = outer}], merged, sizes[Slice{.start = inner + 1}]}, 0)));
  }
  if (outer > 1) return Partitioned(MergeAxes(x.values(), outer - 1, inner - 1), RowsOf(x));
  const MaybeRagged nested = WithRaggedRank(x, 2);
  const Partition& rows = PartitionsOf(nested)[0];
  const Partition& items = PartitionsOf(nested)[1];
  const bool is_uniform = rows.uniform_length >= 0 && items.uniform_length >= 0;
  const Partition merged = {
      gather(items.splits, rows.splits),
      is_uniform ? MultiplyDims(rows.uniform_length, items.uniform_length) : -1};
  return MergeAxes(Partitioned(nested.values().values(), merged), 1, inner - 1);
}

}  // namespace

MaybeRagged RaggedOperand::Get(DType dtype) const {
  return dense_ ? MaybeRagged(ToTensor(*dense_, dtype)) : value_;
}

MaybeRagged::operator Tensor() const {
  if (is_ragged()) {
    Fail("A RaggedTensor of shape {} is not a dense tensor: use its to_tensor() or flat_values()",
         shape());
  }
  return flat_values_;
}

bool MaybeRagged::is_symbolic() const noexcept {
  return flat_values_.is_symbolic() ||
         std::ranges::any_of(partitions_, &Tensor::is_symbolic, &Partition::splits);
}

TensorShape MaybeRagged::shape() const { return ToTensorShape(StaticShapeOf(*this)); }

std::vector<Tensor> MaybeRagged::nested_row_splits() const {
  std::vector<Tensor> splits;
  splits.reserve(partitions_.size());
  for (const Partition& rows : partitions_) splits.push_back(rows.splits);
  return splits;
}

MaybeRagged MaybeRagged::values() const {
  RowsOf(*this);
  return RaggedAccess::Make(flat_values_, {partitions_.begin() + 1, partitions_.end()});
}

Tensor MaybeRagged::row_splits() const { return RowsOf(*this).splits; }

Tensor MaybeRagged::row_starts(SourceLocation location) const {
  const NameScope scope("RaggedRowStarts", location);
  return row_splits()[Slice{.stop = -1}];
}

Tensor MaybeRagged::row_limits(SourceLocation location) const {
  const NameScope scope("RaggedRowLimits", location);
  return row_splits()[Slice{.start = 1}];
}

Tensor MaybeRagged::row_lengths(SourceLocation location) const {
  const NameScope scope("RaggedRowLengths", location);
  return cast(LengthsOf(RowsOf(*this)), SplitsDTypeOf(*this));
}

Tensor MaybeRagged::value_rowids(SourceLocation location) const {
  const NameScope scope("RaggedValueRowIds", location);
  return cast(RowIdsOf(*this), SplitsDTypeOf(*this));
}

Tensor MaybeRagged::nrows(SourceLocation location) const {
  const NameScope scope("RaggedNRows", location);
  return cast(CountRows(*this), SplitsDTypeOf(*this));
}

Tensor MaybeRagged::bounding_shape(SourceLocation location) const {
  const NameScope scope("RaggedBoundingBox", location);
  Tensor sizes = tracefn::shape(flat_values_, {.out_type = int64});
  if (!is_ragged()) return sizes;
  std::vector<Tensor> outer = {CountRows(*this)};
  for (const Partition& rows : partitions_) {
    outer.push_back(rows.uniform_length >= 0 ? Int64(rows.uniform_length)
                                             : maximum(reduce_max(LengthsOf(rows)), 0));
  }
  return cast(concat({stack(outer), sizes[Slice{.start = 1}]}, 0), SplitsDTypeOf(*this));
}

RaggedTensor MaybeRagged::with_values(const RaggedOperand& new_values) const {
  const CallSite site(new_values.location());
  const MaybeRagged given = new_values.Get();
  CheckSameCount(CountRows(given), CountRows(values()),
                 "The new values must be as many as the old ones");
  return Partitioned(given, RowsOf(*this));
}

RaggedTensor MaybeRagged::with_flat_values(const RaggedOperand& new_values) const {
  const CallSite site(new_values.location());
  const MaybeRagged given = new_values.Get();
  const Shape& before = StaticShape(flat_values_);
  const Shape& after = StaticShape(given.flat_values_);
  if (given.is_ragged() || before.rank() == 0 || after.rank() == 0 ||
      !SurelyEqual(before[0], after[0])) {
    CheckSameCount(CountRows(given), SizeOfAxis(flat_values_, 0),
                   "The new flat values must be as many as the old ones");
  }
  return Partitioned(given, partitions_);
}

RaggedTensor MaybeRagged::with_row_splits_dtype(DType dtype, SourceLocation location) const {
  const CallSite site(location);
  return WithSplitsDType(*this, dtype);
}

MaybeRagged MaybeRagged::merge_dims(int64_t outer_axis, int64_t inner_axis,
                                    SourceLocation location) const {
  const NameScope scope("RaggedMergeDims", location);
  const int rank = RankOf(*this, "merge_dims");
  const int outer = RequireAxis(outer_axis, rank);
  const int inner = RequireAxis(inner_axis, rank);
  if (outer > inner) Fail("outer_axis ({}) must not be after inner_axis ({})", outer, inner);
  return MergeAxes(*this, outer, inner);
}

RaggedTensor::RaggedTensor(MaybeRagged value) : MaybeRagged(std::move(value)) {
  if (has_value() && !is_ragged()) {
    Fail("A dense tensor of shape {} is not a RaggedTensor: use RaggedTensor::from_tensor",
         shape());
  }
}

RaggedTensor RaggedTensor::from_row_splits(const RaggedOperand& values, const Operand& row_splits,
                                           const RaggedOptions& options) {
  const Factory factory("row_splits", values, row_splits);
  const int64_t splits = StaticShape(factory.given())[0];
  if (splits == 0) Fail("row_splits may not be empty: a tensor without rows has the splits [0]");
  if (options.validate) {
    if (!IsKnown(splits)) {
      const Tensor count = size(factory.given());
      Check(count > 0, factory.Problem("$ may not have {} elements"), {count});
    }
    factory.CheckStartsAtZero();
    factory.CheckSorted();
    factory.CheckCovers(factory.last());
  }
  return factory.Make(factory.given());
}

RaggedTensor RaggedTensor::from_row_lengths(const RaggedOperand& values, const Operand& row_lengths,
                                            const RaggedOptions& options) {
  const Factory factory("row_lengths", values, row_lengths);
  const Tensor lengths = factory.numbers();
  const Tensor splits = RowsOfLengths(lengths).splits;
  if (options.validate) {
    // A sum that overflows turns negative, unless a length has done so before.
    const FirstFailure bad(minimum(lengths, splits[Slice{.start = 1}]) >= 0);
    bad.Report(factory.Problem("$[{}] = {} is negative or too large"),
               {bad.position(), bad.In(lengths)});
    factory.CheckCovers(splits[-1]);
  }
  return factory.Make(splits);
}

RaggedTensor RaggedTensor::from_value_rowids(const RaggedOperand& values,
                                             const Operand& value_rowids,
                                             const FromValueRowidsOptions& options) {
  const Factory factory("value_rowids", values, value_rowids);
  const Tensor ids = factory.numbers();
  Tensor count;
  if (options.nrows.has_value()) {
    count = ToTensor(*options.nrows, int64, "nrows");
    if (!kIndexTypes.contains(count.dtype()) || StaticShape(count).rank() != 0) {
      Fail("nrows must be an int32 or int64 scalar, but is {} of shape {}", count.dtype(),
           count.shape());
    }
    count = cast(count, int64);
    if (options.validate) Check(count >= 0, factory.Problem("nrows = {} is negative"), {count});
  } else {
    count = clip_by_value(reduce_max(ids), -1, INT64_MAX - 1) + 1;
  }
  if (!options.validate) return factory.Make(RowsOfIds(ids, count).splits);
  factory.CheckCovers(SizeOfAxis(ids, 0));
  factory.CheckSorted();
  factory.CheckBelow(count, false);
  // Clamped, so that the counting cannot fail before the checks have.
  return factory.Make(RowsOfIds(maximum(ids, 0), count).splits);
}

RaggedTensor RaggedTensor::from_row_starts(const RaggedOperand& values, const Operand& row_starts,
                                           const RaggedOptions& options) {
  const Factory factory("row_starts", values, row_starts);
  const Tensor splits = concat({factory.numbers(), stack({factory.items()})}, 0);
  if (options.validate) {
    factory.CheckStartsAtZero();
    factory.CheckSorted();
    factory.CheckBelow(factory.items(), true);
    factory.CheckCovers(factory.items() - splits[0]);  // no rows hold no values
  }
  return factory.Make(splits);
}

RaggedTensor RaggedTensor::from_row_limits(const RaggedOperand& values, const Operand& row_limits,
                                           const RaggedOptions& options) {
  const Factory factory("row_limits", values, row_limits);
  if (options.validate) {
    factory.CheckSorted();
    factory.CheckBelow(factory.items(), true);
    factory.CheckCovers(factory.last());
  }
  return factory.Make(concat({zeros({1}, int64), factory.numbers()}, 0));
}

RaggedTensor RaggedTensor::from_nested_row_splits(const RaggedOperand& flat_values,
                                                  const Operands& nested_row_splits,
                                                  const RaggedOptions& options) {
  const CallSite site(flat_values.location());
  const std::span<const Operand> splits = nested_row_splits.items();
  if (splits.empty()) Fail("nested_row_splits must hold at least one tensor");
  MaybeRagged result = flat_values.Get();
  for (size_t i = splits.size(); i-- > 0;) result = from_row_splits(result, splits[i], options);
  return result;
}

RaggedTensor RaggedTensor::from_uniform_row_length(const RaggedOperand& values,
                                                   int64_t uniform_row_length) {
  const NameScope scope("RaggedFrom_uniform_row_length", values.location());
  if (uniform_row_length < 0) Fail("uniform_row_length = {} is negative", uniform_row_length);
  const MaybeRagged items = values.Get();
  const Tensor count = CountRows(items);
  const Tensor rows =
      uniform_row_length == 0 ? Int64(0) : math::floordiv(count, uniform_row_length);
  const Tensor length = Int64(uniform_row_length);
  Check(equal(rows * length, count),
        "Arguments to from_uniform_row_length do not form a valid RaggedTensor: {} values do not "
        "fill rows of {}",
        {count, length});
  return WithSplitsDType(Partitioned(items, EqualRows(rows, length)), SplitsDTypeOf(items));
}

}  // namespace tracefn
