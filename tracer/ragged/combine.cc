// Joining and reducing ragged tensors, and making one of ranges.
#include <algorithm>
#include <functional>

#include "tracefn/ops/ragged/ragged_ops.h"
#include "tracefn/tracer/ragged/elementwise.h"
#include "tracefn/tracer/ragged/internal/rows.h"

namespace tracefn {

using namespace internal;

namespace {

using Values = std::vector<MaybeRagged>;

constexpr std::string_view kUnjoinable = "Input tensors have incompatible shapes";

// Of one dtype and one rank.
Values ValuesOf(const RaggedOperands& operands, std::string_view function) {
  std::vector<Operand> flat;
  for (const RaggedOperand& operand : operands.items()) flat.push_back(operand.flat());
  if (flat.empty()) Fail("values must hold at least one tensor");
  const DType dtype = SharedDType(flat);
  Values values;
  for (const RaggedOperand& operand : operands.items()) {
    const MaybeRagged& value = values.emplace_back(operand.Get(dtype));
    if (RankOf(value, function) == RankOf(values[0], function)) continue;
    Fail("{} needs values of one rank, but value 0 has shape {} and value {} has shape {}",
         function, values[0].shape(), values.size() - 1, value.shape());
  }
  return values;
}

Values InnerValues(const Values& values) {
  Values inner;
  inner.reserve(values.size());
  for (const MaybeRagged& value : values) inner.push_back(value.values());
  return inner;
}

// Of values of one ragged rank, whose rows lie along axis `depth` of the whole.
MaybeRagged Concat(const Values& values, int axis, int depth = 0) {
  if (values.size() == 1) return values[0];
  if (!values[0].is_ragged()) {
    return MaybeRagged(concat(std::vector<Tensor>(values.begin(), values.end()), axis));
  }
  const Partition& first = RowsOf(values[0]);
  if (axis > 1) {
    for (const MaybeRagged& value : values) {
      CheckSameRows(first, RowsOf(value), depth + 1, kUnjoinable);
    }
    return Partitioned(Concat(InnerValues(values), axis - 1, depth + 1), first);
  }

  std::vector<Tensor> lengths;
  bool are_alike = true;
  int64_t joined_length = 0;
  for (const MaybeRagged& value : values) {
    const Partition& rows = RowsOf(value);
    lengths.push_back(LengthsOf(rows));
    are_alike &= rows.uniform_length == first.uniform_length;
    joined_length =
        AddDims(joined_length, rows.uniform_length < 0 ? kUnknown : rows.uniform_length);
  }
  Partition listed = RowsOfLengths(concat(lengths, 0));
  if (are_alike) listed.uniform_length = first.uniform_length;
  MaybeRagged all_rows = Partitioned(Concat(InnerValues(values), 0), listed);
  if (axis == 0) return all_rows;

  // Takes a row of each in turn, and then keeps only the splits between the turns.
  const Tensor count = CountRows(values[0]);
  for (size_t i = 1; i < values.size(); ++i) {
    CheckSameCount(count, CountRows(values[i]),
                   fmt::format("{}: inputs 0 and {} differ in their rows", kUnjoinable, i));
  }
  const Tensor offsets = range(Int64(std::ssize(values))) * count;
  const MaybeRagged in_turn =
      GatherRows(all_rows, reshape(expand_dims(range(count), 1) + offsets, {-1}));
  return Partitioned(in_turn.values(), {RowsOf(in_turn).splits[Slice{.step = values.size()}],
                                        std::max<int64_t>(joined_length, -1)});
}

// Splits stay int32 if all are.
MaybeRagged ConcatAny(Values values, int axis) {
  int ragged_rank = 0;
  bool all_int32 = true;
  for (const MaybeRagged& value : values) {
    ragged_rank = std::max(ragged_rank, value.ragged_rank());
    all_int32 &= !value.is_ragged() || SplitsDTypeOf(value) == int32;
  }
  for (MaybeRagged& value : values) value = WithRaggedRank(value, ragged_rank);
  return WithSplitsDType(Concat(values, axis), all_int32 ? int32 : int64);
}

struct Reducer {
  Tensor (*dense)(const Operand& input, const ReduceOptions& options);
  Tensor (*segments)(const Operand& data, const Operand& segment_ids, const Operand& num_segments);
};

// Combines the rows that have the same id, item by item. Each result is as long as its longest row.
MaybeRagged ReduceSegments(const Reducer& reducer, const MaybeRagged& data, const Tensor& ids,
                           const Tensor& count) {
  if (!data.is_ragged()) return MaybeRagged(reducer.segments(data.flat_values(), ids, count));
  const Tensor lengths = LengthsOf(RowsOf(data));
  const Partition rows = RowsOfLengths(maximum(math::unsorted_segment_max(lengths, ids, count), 0));
  const Tensor starts = gather(rows.splits, ids);
  const Tensor places = Ranges(starts, starts + lengths).flat_values();
  return Partitioned(ReduceSegments(reducer, data.values(), places, rows.splits[-1]),
                     {cast(rows.splits, SplitsDTypeOf(data))});
}

MaybeRagged ReduceAxis(const Reducer& reducer, const MaybeRagged& x, int axis) {
  if (!x.is_ragged()) return MaybeRagged(reducer.dense(x.flat_values(), {.axis = axis}));
  if (axis == 0) return ReduceSegments(reducer, x, zeros({CountRows(x)}, int64), Int64(1)).values();
  if (axis == 1) return ReduceSegments(reducer, x.values(), RowIdsOf(x), CountRows(x));
  return Partitioned(ReduceAxis(reducer, x.values(), axis - 1), RowsOf(x));
}

// One reduction of a ragged tensor, which may take several passes over it.
class Reduction {
 public:
  Reduction(const MaybeRagged& x, const ReduceOptions& options)
      : rank_(RankOf(x, "a reduction")), keepdims_(options.keepdims) {
    if (!options.axis.has_value()) {
      for (int axis = rank_; axis-- > 0;) axes_.push_back(axis);
      return;
    }
    for (const int64_t axis : RequireInts(*options.axis, "axis")) {
      axes_.push_back(RequireAxis(axis, rank_));
    }
    std::ranges::sort(axes_, std::greater());
    if (const auto twice = std::ranges::adjacent_find(axes_); twice != axes_.end()) {
      Fail("axis {} is given more than once", *twice);
    }
  }

  MaybeRagged By(const Reducer& reducer, MaybeRagged x) const {
    if (std::ssize(axes_) == rank_) return MaybeRagged(reducer.dense(x.flat_values(), {}));
    for (const int axis : axes_) x = ReduceAxis(reducer, x, axis);
    return x;
  }

  MaybeRagged Sum(const MaybeRagged& x) const {
    return By({math::reduce_sum, math::unsorted_segment_sum}, x);
  }

  MaybeRagged Mean(const MaybeRagged& x) const {
    const MaybeRagged sum = Sum(x);
    return InRowsOf(sum, truediv(sum.flat_values(), cast(Counts(x), sum.dtype())));
  }

  MaybeRagged Variance(const MaybeRagged& x) const {
    const MaybeRagged mean = Mean(x);
    const Tensor of_squares = Mean(square(x)).flat_values();
    return InRowsOf(mean, maximum(of_squares - square(mean.flat_values()), 0));
  }

  MaybeRagged Finish(MaybeRagged result) const {
    if (!keepdims_) return result;
    for (size_t i = axes_.size(); i-- > 0;) result = ExpandDims(result, axes_[i]);
    return result;
  }

 private:
  // How many elements each of the result's takes in. It broadcasts with the result's flat values.
  Tensor Counts(const MaybeRagged& x) const {
    const Tensor values = x.flat_values();
    const int ragged_rank = x.ragged_rank();
    if (std::ssize(axes_) == rank_) return size(values, {.out_type = int64});
    if (axes_ == std::vector{ragged_rank}) {
      Ints column(rank_ - ragged_rank, 1);
      column[0] = -1;
      return reshape(LengthsOf(PartitionsOf(x).back()), column);
    }
    std::vector<Tensor> sizes = {SizeOfAxis(values, 0)};
    for (int axis = ragged_rank + 1; axis < rank_; ++axis) {
      const bool is_reduced = std::ranges::find(axes_, axis) != axes_.end();
      sizes.push_back(is_reduced ? SizeOfAxis(values, axis - ragged_rank) : Int64(1));
    }
    return Sum(InRowsOf(x, ones(sizes, int64))).flat_values();
  }

  int rank_;
  bool keepdims_;
  std::vector<int> axes_;  // descending
};

// The bools' least or greatest, as numbers. That of none is beyond both, and so comes out right.
MaybeRagged ReduceBools(const Reduction& reduction, const Reducer& reducer, const MaybeRagged& x) {
  if (x.dtype() != bool_) Fail<TypeError>("the input must be bool, but is {}", x.dtype());
  return reduction.By(reducer, cast(x, int32)) > 0;
}

}  // namespace

MaybeRagged internal::RaggedConcat(const RaggedOperands& values, const Operand& axis) {
  const NameScope scope("RaggedConcat", values.location());
  const Values items = ValuesOf(values, "concat");
  const Ints axes = RequireInts(axis, "axis");
  if (axes.size() != 1) Fail("axis must be one number, but is {}", axes.size());
  return ConcatAny(items, RequireAxis(axes[0], RankOf(items[0], "concat")));
}

MaybeRagged internal::RaggedStack(const RaggedOperands& values, const StackOptions& options,
                                  bool always_ragged) {
  const NameScope scope("RaggedStack", values.location());
  Values items = ValuesOf(values, "stack");
  const int rank = RankOf(items[0], "stack");
  if (always_ragged && rank == 0)
    Fail("ragged::stack needs values of rank 1 or more: use tf::stack");
  const int axis = RequireAxis(options.axis, rank + 1);
  for (MaybeRagged& item : items) {
    if (!always_ragged || item.is_ragged()) {
      item = ExpandDims(item, axis);
    } else {
      item = WithRaggedRank(ExpandDims(WithRaggedRank(item, std::min(rank - 1, 1)), axis), 1);
    }
  }
  return ConcatAny(std::move(items), axis);
}

RaggedTensor ragged::stack(const RaggedOperands& values, const StackOptions& options) {
  return RaggedStack(values, options, true);
}

MaybeRagged internal::RaggedExpandDims(const MaybeRagged& input, const Operand& axis) {
  const CallSite site(axis.location());
  if (!input.is_ragged()) return MaybeRagged(expand_dims(input.flat_values(), axis));
  const NameScope scope("RaggedExpandDims", {});
  const Ints axes = RequireInts(axis, "axis");
  if (axes.size() != 1) Fail("axis must be one number, but is {}", axes.size());
  return ExpandDims(input, RequireAxis(axes[0], RankOf(input, "expand_dims") + 1));
}

RaggedTensor internal::RaggedRange(const Operand& starts, const Operand& limits,
                                   const RaggedRangeOptions& options) {
  const NameScope scope("RaggedRange", starts.location());
  const DType dtype = options.dtype != DType::kInvalid
                          ? options.dtype
                          : RangeDType({starts, limits, options.deltas});
  const auto converted = [&](const Operand& bound) { return cast(ToTensor(bound, dtype), dtype); };
  const std::array bounds = {converted(starts), converted(limits), converted(options.deltas)};
  const std::vector<Tensor> parts = ApplyAll(kRaggedRange, {bounds[0], bounds[1], bounds[2]},
                                             {{"Tsplits", options.row_splits_dtype}});
  return RaggedAccess::Make(parts[1], {{parts[0]}});
}

RaggedTensor ragged::range(const Operand& limits, const RaggedRangeOptions& options) {
  return RaggedRange(Operand(0, limits.location()), limits, options);
}

template <RaggedReduction kReduction>
MaybeRagged internal::RaggedReduce(const RaggedOperand& input, const ReduceOptions& options) {
  using enum RaggedReduction;
  using DenseFunction = Tensor (*)(const Operand&, const ReduceOptions&);
  constexpr DenseFunction kDense = std::array<DenseFunction, 9>{
      math::reduce_sum, math::reduce_prod,     math::reduce_mean,
      math::reduce_max, math::reduce_min,      math::reduce_all,
      math::reduce_any, math::reduce_variance, math::reduce_std}[static_cast<size_t>(kReduction)];
  if (!input.is_ragged()) return MaybeRagged(kDense(input.flat(), options));

  const NameScope scope("RaggedReduce", input.location());
  constexpr Reducer kLargest = {math::reduce_max, math::unsorted_segment_max};
  constexpr Reducer kSmallest = {math::reduce_min, math::unsorted_segment_min};
  const MaybeRagged x = input.Get();
  const Reduction reduction(x, options);
  MaybeRagged result;
  if constexpr (kReduction == kSum) result = reduction.Sum(x);
  if constexpr (kReduction == kProd)
    result = reduction.By({kDense, math::unsorted_segment_prod}, x);
  if constexpr (kReduction == kMean) result = reduction.Mean(x);
  if constexpr (kReduction == kMax) result = reduction.By(kLargest, x);
  if constexpr (kReduction == kMin) result = reduction.By(kSmallest, x);
  if constexpr (kReduction == kAll) result = ReduceBools(reduction, kSmallest, x);
  if constexpr (kReduction == kAny) result = ReduceBools(reduction, kLargest, x);
  if constexpr (kReduction == kVariance) result = reduction.Variance(x);
  if constexpr (kReduction == kStd) result = sqrt(reduction.Variance(x));
  return reduction.Finish(result);
}

#define INSTANTIATE(reduction)                                                                  \
  template MaybeRagged internal::RaggedReduce<RaggedReduction::reduction>(const RaggedOperand&, \
                                                                          const ReduceOptions&)

INSTANTIATE(kSum);
INSTANTIATE(kProd);
INSTANTIATE(kMean);
INSTANTIATE(kMax);
INSTANTIATE(kMin);
INSTANTIATE(kAll);
INSTANTIATE(kAny);
INSTANTIATE(kVariance);
INSTANTIATE(kStd);

MaybeRagged internal::RaggedSoftmax(const RaggedOperand& logits, const SoftmaxOptions& options) {
  if (!logits.is_ragged()) return MaybeRagged(nn::softmax(logits.flat(), options));
  const NameScope scope("RaggedSoftmax", logits.location());
  const MaybeRagged x = logits.Get();
  const int axis = RequireAxis(options.axis, RankOf(x, "softmax"));
  if (axis < x.ragged_rank()) {
    Fail("softmax needs the last ragged axis or a later one, but has axis {} of shape {}", axis,
         x.shape());
  }
  const ReduceOptions along = {.axis = axis, .keepdims = true};
  const MaybeRagged powers = exp(x - stop_gradient(reduce_max(x, along)));
  return InRowsOf(x, (powers / reduce_sum(powers, along)).flat_values());
}

}  // namespace tracefn
