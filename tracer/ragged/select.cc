// Picking from ragged tensors: subscripts, gather, boolean_mask, tile and reverse.
#include <algorithm>
#include <variant>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/tracer/ops/generate.h"
#include "tracefn/tracer/ops/internal/checks.h"
#include "tracefn/tracer/ops/internal/subscript.h"
#include "tracefn/tracer/ops/operators.h"
#include "tracefn/tracer/ragged/internal/rows.h"
#include "tracefn/tracer/ragged/ops.h"

namespace tracefn {

using namespace internal;

namespace {

using Keys = std::span<const Index>;

bool Is(const Index& key, IndexMarker marker) {
  const auto* given = std::get_if<IndexMarker>(&key.value());
  return given != nullptr && *given == marker;
}

bool IsAbsent(const Slice::Bound& bound) {
  return std::holds_alternative<std::monostate>(bound.value);
}

bool TakesAll(const Index& key) {
  const auto* slice = std::get_if<Slice>(&key.value());
  if (slice == nullptr) return Is(key, all);
  return IsAbsent(slice->start) && IsAbsent(slice->stop) && IsAbsent(slice->step);
}

// A number or a tensor, as an int64 scalar.
Tensor NumberOf(const auto& value) {
  const auto* number = std::get_if<int64_t>(&value);
  return number != nullptr ? Int64(*number) : cast(CheckedIndex(std::get<Tensor>(value)), int64);
}

// The key as a position in [0, count). IndexError if that is known now to fail.
Tensor PositionOf(const Index& key, const Tensor& count, std::string_view what) {
  const Tensor given = NumberOf(key.value());
  const Array known = ConstantValueOf(given);
  if (const Array known_count = ConstantValueOf(count); known && known_count) {
    const int64_t number = known.elements<int64_t>()[0];
    const int64_t size = known_count.elements<int64_t>()[0];
    if (number < -size || number >= size) {
      Fail<IndexError>("{} key {} out of bounds for size {}", what, number, size);
    }
    return Int64(number < 0 ? number + size : number);
  }
  const Tensor position = where(given < 0, given + count, given);
  Check(logical_and(position >= 0, position < count),
        std::string(what) + " key {} out of bounds for size {}", {given, count});
  return position;
}

// The rows from `begin` to `end`, in time that does not depend on the others.
MaybeRagged RowsBetween(const MaybeRagged& x, const Tensor& begin, const Tensor& end) {
  if (!x.is_ragged()) return MaybeRagged(x.flat_values()[Slice{begin, end}]);
  const Partition& rows = RowsOf(x);
  const Tensor splits = rows.splits[Slice{begin, end + 1}];
  const Tensor first = splits[0];
  return Partitioned(RowsBetween(x.values(), first, splits[-1]),
                     {splits - first, rows.uniform_length});
}

// The values at `picked.flat_values()`, in the rows of `picked`.
MaybeRagged PickValues(const MaybeRagged& x, const MaybeRagged& picked, int64_t uniform_length) {
  const Partition rows = {cast(RowsOf(picked).splits, SplitsDTypeOf(x)), uniform_length};
  return Partitioned(GatherRows(x.values(), picked.flat_values()), rows);
}

// What a slice leaves of a uniform dimension, or -1.
int64_t SlicedLength(int64_t length, const Slice& slice) {
  if (length < 0) return -1;
  return range(Int64(length))[slice].shape()[0];
}

// Python's rules for a slice, applied to each row.
MaybeRagged SliceEachRow(const MaybeRagged& x, const Slice& slice) {
  const auto* known_step = std::get_if<int64_t>(&slice.step.value);
  if (known_step != nullptr && *known_step == 0) Fail("slice step cannot be zero");
  const Partition& rows = RowsOf(x);
  const Tensor step = IsAbsent(slice.step) ? Int64(1) : NumberOf(slice.step.value);
  const Tensor backward = step < 0;
  const Tensor lengths = LengthsOf(rows);
  const Tensor lowest = -cast(backward, int64);
  const Tensor highest = lengths + lowest;
  const auto place = [&](const Slice::Bound& bound, const Tensor& ahead, const Tensor& behind) {
    if (IsAbsent(bound)) return where(backward, behind, ahead);
    const Tensor given = NumberOf(bound.value);
    return clip_by_value(given + lengths * cast(given < 0, int64), lowest, highest);
  };
  const Tensor starts = StartsOf(rows);
  const Tensor first = starts + place(slice.start, lowest, highest);
  const Tensor last = starts + place(slice.stop, highest, lowest);
  return PickValues(x, Ranges(first, last, step), SlicedLength(rows.uniform_length, slice));
}

// x[all, keys...].
MaybeRagged SubscriptRows(const MaybeRagged& x, Keys keys) {
  if (keys.empty()) return x;
  if (!x.is_ragged()) {
    std::vector<Index> whole = {all};
    whole.insert(whole.end(), keys.begin(), keys.end());
    return MaybeRagged(Subscripted(x.flat_values(), whole));
  }
  const Index& key = keys[0];
  const Keys rest = keys.subspan(1);
  if (Is(key, newaxis)) return ExpandDims(SubscriptRows(x, rest), 1);
  if (Is(key, all) || std::holds_alternative<Slice>(key.value())) {
    const MaybeRagged kept = TakesAll(key) ? x : SliceEachRow(x, std::get<Slice>(key.value()));
    return Partitioned(SubscriptRows(kept.values(), rest), RowsOf(kept));
  }
  const Partition& rows = RowsOf(x);
  if (rows.uniform_length < 0) Fail("Cannot index into an inner ragged dimension.");
  const Tensor column = PositionOf(key, Int64(rows.uniform_length), "Column");
  return SubscriptRows(GatherRows(x.values(), StartsOf(rows) + column), rest);
}

// x[keys...], none of which is an ellipsis.
MaybeRagged Subscript(const MaybeRagged& x, Keys keys) {
  if (keys.empty()) return x;
  if (!x.is_ragged()) return MaybeRagged(Subscripted(x.flat_values(), keys));
  const Index& key = keys[0];
  const Keys rest = keys.subspan(1);
  if (Is(key, newaxis)) return ExpandDims(Subscript(x, rest), 0);
  if (TakesAll(key)) return SubscriptRows(x, rest);
  if (const auto* slice = std::get_if<Slice>(&key.value())) {
    return SubscriptRows(GatherRows(x, range(CountRows(x))[*slice]), rest);
  }
  const Tensor row = PositionOf(key, CountRows(x), "Row");
  const Tensor splits = RowsOf(x).splits;
  return Subscript(RowsBetween(x.values(), splits[row], splits[row + 1]), rest);
}

// Each row of `indices` picks items from its own row of `params`.
MaybeRagged GatherWithinRows(const MaybeRagged& params, const MaybeRagged& indices) {
  const MaybeRagged rows = WithRaggedRank(params, 1);
  const int rank = RankOf(indices, "gather");
  const MaybeRagged nested = WithRaggedRank(indices, rank - 1);
  const Tensor places = cast(nested.flat_values(), int64);
  const Tensor row_ids = rank == 1 ? range(CountRows(rows)) : RowIdsOf(nested.merge_dims(1, -1));
  const Tensor lengths = gather(LengthsOf(RowsOf(rows)), row_ids);
  const FirstFailure bad(logical_and(places >= 0, places < lengths));
  bad.Report("index {} is not in [0, {}), the length of row {}",
             {bad.In(places), bad.In(lengths), bad.In(row_ids)});
  const Tensor picked = gather(StartsOf(RowsOf(rows)), row_ids) + places;
  return Partitioned(GatherRows(rows.values(), picked), PartitionsOf(nested));
}

MaybeRagged Gather(const MaybeRagged& params, const MaybeRagged& indices, int axis,
                   int batch_dims) {
  if (!params.is_ragged() && !indices.is_ragged()) {
    return MaybeRagged(gather(params.flat_values(), indices.flat_values(), {axis, batch_dims}));
  }
  if (axis == 0)
    return Partitioned(GatherRows(params, indices.flat_values()), PartitionsOf(indices));
  if (batch_dims == 0) {
    const Tensor same_for_each = zeros({CountRows(params)}, int64);
    return Gather(params, GatherRows(ExpandDims(indices, 0), same_for_each), axis, 1);
  }
  constexpr std::string_view kProblem = "The batch dimensions of params and indices must agree";
  CheckSameCount(CountRows(params), CountRows(indices), kProblem);
  if (axis == 1) return GatherWithinRows(params, indices);
  const MaybeRagged rows = WithRaggedRank(params, 1);
  if (batch_dims == 1) {
    const MaybeRagged repeated = GatherRows(indices, RowIdsOf(rows));
    return Partitioned(Gather(rows.values(), repeated, axis - 1, 1), RowsOf(rows));
  }
  const MaybeRagged index_rows = WithRaggedRank(indices, 1);
  CheckSameRows(RowsOf(rows), RowsOf(index_rows), 1, kProblem);
  return Partitioned(Gather(rows.values(), index_rows.values(), axis - 1, batch_dims - 1),
                     RowsOf(rows));
}

// `axis` is that of the rows of `data` within the whole.
MaybeRagged Mask(const MaybeRagged& data, const MaybeRagged& mask, int axis) {
  constexpr std::string_view kProblem = "The mask must have the shape of the data";
  const int rank = RankOf(mask, "boolean_mask");
  if (rank == 1) {
    if (axis == 0) CheckSameCount(CountRows(data), CountRows(mask), kProblem);
    return GatherRows(data, reshape(where(mask.flat_values()), {-1}));
  }
  const MaybeRagged rows = WithRaggedRank(data, 1);
  const MaybeRagged mask_rows = WithRaggedRank(mask, 1);
  CheckSameRows(RowsOf(rows), RowsOf(mask_rows), axis + 1, kProblem);
  const MaybeRagged values = Mask(rows.values(), mask_rows.values(), axis + 1);
  if (rank > 2) return Partitioned(values, RowsOf(rows));
  const Tensor kept_before = RowsOfLengths(cast(mask_rows.flat_values(), int64)).splits;
  return Partitioned(values,
                     {cast(gather(kept_before, RowsOf(mask_rows).splits), SplitsDTypeOf(rows))});
}

// Tiles the axes after the first.
MaybeRagged TileRows(const MaybeRagged& x, const Tensor& multiples, const Ints& known) {
  if (!x.is_ragged()) return MaybeRagged(tile(x.flat_values(), concat({Ints{1}, multiples}, 0)));
  const Partition& rows = RowsOf(x);
  MaybeRagged inner = Partitioned(
      TileRows(x.values(), multiples[Slice{.start = 1}], {known.begin() + 1, known.end()}), rows);
  if (known[0] == 1) return inner;
  // Each row as often as asked, and then so many of them joined.
  const Tensor times = multiples[0];
  const Tensor row_ids = reshape(tile(expand_dims(range(CountRows(x)), 1), {1, times}), {-1});
  const bool is_uniform = rows.uniform_length >= 0 && IsKnown(known[0]);
  const MaybeRagged joined = Partitioned(
      GatherRows(inner, row_ids).values(),
      {SplitsOf(rows) * times, is_uniform ? MultiplyDims(rows.uniform_length, known[0]) : -1});
  return WithSplitsDType(joined, SplitsDTypeOf(x));
}

}  // namespace

MaybeRagged MaybeRagged::operator[](const Index& index) const {
  const CallSite site(index.location());
  const auto* mask = std::get_if<Tensor>(&index.value());
  if (mask == nullptr || mask->dtype() != bool_) return operator[]({index, ellipsis});
  return is_ragged() ? ragged::boolean_mask(*this, *mask) : MaybeRagged(flat_values_[index]);
}

MaybeRagged MaybeRagged::operator[](std::initializer_list<Index> indices) const {
  const CallSite site(indices.size() != 0 ? indices.begin()->location() : SourceLocation());
  if (!is_ragged()) return MaybeRagged(flat_values_[indices]);
  const NameScope scope("RaggedGetItem", {});
  const auto count = [&](IndexMarker marker) {
    return std::ranges::count_if(indices, [&](const Index& key) { return Is(key, marker); });
  };
  if (count(ellipsis) > 1) Fail<IndexError>("an index can only have a single ellipsis");
  const int rank = RankOf(*this, "a subscript");
  const int64_t used = std::ssize(indices) - count(ellipsis) - count(newaxis);
  if (used > rank) {
    Fail<IndexError>("Too many indices for RaggedTensor: {} for shape {}", used, shape());
  }
  std::vector<Index> keys;
  for (const Index& key : indices) {
    keys.insert(keys.end(), Is(key, ellipsis) ? rank - used : 1, Is(key, ellipsis) ? all : key);
  }
  while (!keys.empty() && TakesAll(keys.back())) keys.pop_back();
  return Subscript(*this, keys);
}

MaybeRagged internal::RaggedGather(const RaggedOperand& params, const RaggedOperand& indices,
                                   const GatherOptions& options) {
  const CallSite site(params.location());
  if (!params.is_ragged() && !indices.is_ragged()) {
    return MaybeRagged(gather(params.flat(), indices.flat(), options));
  }
  const NameScope scope("RaggedGather", {});
  const MaybeRagged source = params.Get();
  const MaybeRagged places = indices.Get(int64);
  if (!kIndexTypes.contains(places.dtype())) {
    Fail<TypeError>("indices must be int32 or int64, but are {}", places.dtype());
  }
  if (options.batch_dims == 0 && options.axis.value_or(0) == 0) return Gather(source, places, 0, 0);
  const int index_rank = RankOf(places, "gather");
  const int64_t batch_dims = options.batch_dims + (options.batch_dims < 0 ? index_rank : 0);
  const int axis = RequireAxis(options.axis.value_or(batch_dims), RankOf(source, "gather"));
  if (batch_dims < 0 || batch_dims > std::min(axis, index_rank)) {
    Fail("batch_dims = {} does not suit axis {} and indices of shape {}", options.batch_dims, axis,
         places.shape());
  }
  return Gather(source, places, axis, static_cast<int>(batch_dims));
}

MaybeRagged ragged::boolean_mask(const RaggedOperand& data, const RaggedOperand& mask) {
  const NameScope scope("RaggedMask", data.location());
  const MaybeRagged items = data.Get();
  const MaybeRagged chosen = mask.Get(bool_);
  if (chosen.dtype() != bool_) Fail<TypeError>("mask must be bool, but is {}", chosen.dtype());
  const int rank = RankOf(chosen, "boolean_mask");
  if (rank == 0 || rank > RankOf(items, "boolean_mask")) {
    Fail("a mask of shape {} does not suit data of shape {}", chosen.shape(), items.shape());
  }
  return Mask(items, chosen, 0);
}

MaybeRagged internal::RaggedTile(const MaybeRagged& input, const IntList& multiples) {
  const CallSite site(multiples.location());
  if (!input.is_ragged()) return MaybeRagged(tile(input.flat_values(), multiples));
  const NameScope scope("RaggedTile", {});
  const int rank = RankOf(input, "tile");
  const Operand packed = Packed(multiples, "multiples");
  if (!kIndexTypes.contains(DTypeOf(packed)) || !Compatible(StaticShapeOf(packed), {rank})) {
    Fail("multiples must be {} integers, but are {} of shape {}", rank, DTypeOf(packed),
         ToTensorShape(StaticShapeOf(packed)));
  }
  const Tensor times = cast(ensure_shape(packed, {rank}), int64);
  const Ints known =
      ConstantValueOf(packed) ? RequireInts(packed, "multiples") : Ints(rank, kUnknown);
  MaybeRagged tiled = TileRows(input, times[Slice{.start = 1}], {known.begin() + 1, known.end()});
  if (known[0] == 1) return tiled;
  return GatherRows(tiled, tile(range(CountRows(tiled)), {times[0]}));
}

MaybeRagged internal::RaggedReverse(const MaybeRagged& tensor, const IntList& axis) {
  const CallSite site(axis.location());
  if (!tensor.is_ragged()) return MaybeRagged(reverse(tensor.flat_values(), axis));
  const NameScope scope("RaggedReverse", {});
  const int rank = RankOf(tensor, "reverse");
  std::vector<Index> keys(rank, all);
  for (const int64_t given : RequireInts(axis, "axis")) {
    Index& key = keys[RequireAxis(given, rank)];
    if (!TakesAll(key)) Fail("axis {} is given more than once", given);
    key = Slice{.step = -1};
  }
  return Subscript(tensor, keys);
}

}  // namespace tracefn
