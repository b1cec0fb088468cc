// Broadcasting of ragged tensors, in time linear in the result.
#include "tracefn/tracer/ragged/elementwise.h"

#include <algorithm>
#include <utility>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/tracer/ops/internal/checks.h"
#include "tracefn/tracer/ragged/internal/rows.h"

namespace tracefn::internal {
namespace {

constexpr std::string_view kProblem = "Unable to broadcast";

// An operand on its way from the outermost axis to the innermost ragged one.
struct Side {
  // Its items at the present axis, as rows.
  MaybeRagged items = {};
  // How many more axes it lacks, which count as 1.
  int missing_axes = 0;
  bool has_started = false;  // on its own first axis
  // For each item of the result, its own. None while they are the same.
  Tensor index = {};

  // Whether it is one item until the result's flat values, and so broadcasts with those as it is.
  bool is_constant = false;
};

// The rows of one side along the next axis, for each item of the result.
struct Extent {
  Partition rows = {};  // none if all have `length`
  Tensor length = {};   // a scalar; none if it is ragged
  int64_t known = kUnknown;
};

// Finds the result's rows axis by axis. The first axis counts as the only row of an earlier one.
class Broadcaster {
 public:
  // The operands' flat values, of which the result's are an elementwise function.
  std::vector<Operand> Align(std::span<const RaggedOperand> operands) {
    std::vector<Operand> flat;
    for (const RaggedOperand& operand : operands) flat.push_back(operand.flat());
    Start(operands, flat);
    if (depth_ == 0 || TakeSharedRows()) return flat;
    for (int axis = 0; axis <= depth_; ++axis) Descend(axis);
    for (size_t i = 0; i < flat.size(); ++i) {
      const Side& side = sides_[i];
      if (side.is_constant) continue;
      const Tensor values = side.items;
      flat[i] = side.index.has_value() ? gather(values, side.index) : values;
    }
    return flat;
  }

  MaybeRagged Result(const Tensor& values) const {
    return WithSplitsDType(Partitioned(MaybeRagged(values), partitions_), splits_dtype_);
  }

 private:
  void Start(std::span<const RaggedOperand> operands, const std::vector<Operand>& flat) {
    const auto is_scalar = [](const Operand& operand) { return StaticShapeOf(operand) == Shape(); };
    const bool all_scalars_but_one = std::ranges::count_if(flat, is_scalar) + 1 >= std::ssize(flat);
    const bool any_ragged = std::ranges::any_of(operands, &RaggedOperand::is_ragged);
    if (!any_ragged) return;
    int rank = 0;
    bool all_int32 = true;
    for (size_t i = 0; i < operands.size(); ++i) {
      Side& side = sides_.emplace_back(Side{.is_constant = is_scalar(flat[i])});
      if (side.is_constant) continue;
      side.items = operands[i].Get(DTypeFor(flat, i));
      if (side.items.is_ragged()) all_int32 &= SplitsDTypeOf(side.items) == int32;
      if (!all_scalars_but_one) rank = std::max(rank, RankOf(side.items, "broadcasting"));
    }
    splits_dtype_ = all_int32 ? int32 : int64;
    for (Side& side : sides_) {
      if (side.is_constant) continue;
      if (!all_scalars_but_one) side.missing_axes = rank - RankOf(side.items, "broadcasting");
      if (side.items.is_ragged()) {
        depth_ = std::max(depth_, side.missing_axes + side.items.ragged_rank());
      }
    }
    for (Side& side : sides_) side.is_constant |= side.missing_axes > depth_;
  }

  // Plain data takes the dtype of a tensor beside it. A condition and its values stay apart.
  static DType DTypeFor(const std::vector<Operand>& flat, size_t operand) {
    if (flat[operand].literal() == nullptr || DTypeOf(flat[operand]) == bool_)
      return DType::kInvalid;
    return SharedDType(absl::MakeConstSpan(flat).last(std::min<size_t>(flat.size(), 2)));
  }

  // The usual case, in which the rows of all sides are one and the same.
  bool TakeSharedRows() {
    const MaybeRagged* first = nullptr;
    const auto same = [](const Partition& a, const Partition& b) {
      return AreSame(a.splits, b.splits);
    };
    for (const Side& side : sides_) {
      if (side.is_constant) continue;
      if (first == nullptr) first = &side.items;
      if (side.missing_axes > 0 ||
          !std::ranges::equal(PartitionsOf(side.items), PartitionsOf(*first), same)) {
        return false;
      }
    }
    partitions_ = PartitionsOf(*first);
    return true;
  }

  // Moves the side on to its items along the next axis.
  static Extent Open(Side& side) {
    const auto uniform = [](Tensor length) {
      const Array known = ConstantValueOf(length);
      return Extent{.length = std::move(length), .known = known ? ReadIndices(known)[0] : kUnknown};
    };
    if (side.missing_axes > 0) {
      --side.missing_axes;
      return uniform(Int64(1));
    }
    if (!std::exchange(side.has_started, true)) return uniform(CountRows(side.items));
    Extent extent;
    if (!side.items.is_ragged()) {
      extent = uniform(SizeOfAxis(side.items.flat_values(), 1));
    } else if (const Partition& rows = RowsOf(side.items); rows.uniform_length >= 0) {
      extent = uniform(Int64(rows.uniform_length));
    } else {
      extent.rows = rows;
    }
    side.items = MergeOuterAxes(side.items);
    return extent;
  }

  static Tensor Picked(const Side& side, const Tensor& of_own_items) {
    return side.index.has_value() ? gather(of_own_items, side.index) : of_own_items;
  }

  void Descend(int axis) {
    std::vector<std::pair<Side*, Extent>> open;
    for (Side& side : sides_) {
      if (!side.is_constant) open.emplace_back(&side, Open(side));
    }
    const Partition rows = RowsFor(open, axis);
    const Tensor count = SplitsOf(rows)[-1];
    for (auto& [side, extent] : open) side->index = IndexFor(*side, extent, rows, count);
    if (axis > 0) partitions_.push_back(rows);
    count_ = count;
  }

  // The result's rows along `axis`, against which it checks those of each side.
  Partition RowsFor(const std::vector<std::pair<Side*, Extent>>& open, int axis) const {
    Partition rows;
    Tensor lengths;
    for (const auto& [side, extent] : open) {
      if (extent.length.has_value()) continue;
      const Tensor own = Picked(*side, LengthsOf(extent.rows));
      if (lengths.has_value()) {
        CheckSameLengths(lengths, own, axis, kProblem);
      } else {
        lengths = own;
        rows = side->index.has_value() ? RowsOfLengths(own) : extent.rows;
      }
    }
    Tensor shared;
    for (const auto& [side, extent] : open) {
      if (!extent.length.has_value() || extent.known == 1) continue;
      if (lengths.has_value()) {
        CheckSameLengths(lengths, where(equal(extent.length, 1), lengths, extent.length), axis,
                         kProblem);
      } else {
        shared = shared.has_value() ? CommonLength(shared, extent.length, axis) : extent.length;
      }
    }
    if (lengths.has_value()) return rows;
    return EqualRows(axis == 0 ? Int64(1) : count_, shared.has_value() ? shared : Int64(1));
  }

  static Tensor CommonLength(const Tensor& a, const Tensor& b, int axis) {
    const std::string problem = fmt::format("{}: the sizes of axis {} differ", kProblem, axis);
    if (ConstantValueOf(a) && ConstantValueOf(b)) {
      CheckSameCount(a, b, problem);
      return a;
    }
    const Tensor common = where(equal(a, 1), b, a);
    Check(logical_or(equal(b, 1), equal(b, common)), problem + ": {} vs. {}", {a, b});
    return common;
  }

  static Tensor IndexFor(const Side& side, const Extent& extent, const Partition& rows,
                         const Tensor& count) {
    const bool is_ragged = !extent.length.has_value();
    const bool may_stretch =
        !is_ragged && (!IsKnown(extent.known) || (extent.known == 1 && rows.uniform_length != 1));
    if (!may_stretch && !side.index.has_value()) return {};
    if (is_ragged) {
      const Tensor starts = Picked(side, StartsOf(extent.rows));
      return Ranges(starts, starts + LengthsOf(rows)).flat_values();
    }
    const Tensor row_ids = RowIdsOf(rows, count);
    Tensor own_rows = side.index.has_value() ? gather(side.index, row_ids) : row_ids;
    if (extent.known == 1) return own_rows;
    const Tensor places = range(count) - gather(StartsOf(rows), row_ids);
    return own_rows * extent.length + where(equal(extent.length, 1), 0, places);
  }

  std::vector<Side> sides_;
  int depth_ = 0;  // the result's ragged rank
  DType splits_dtype_ = int64;
  std::vector<Partition> partitions_;
  Tensor count_;  // of the result's items at the axis before
};

}  // namespace

MaybeRagged RaggedBinary(BinaryFunction function, const RaggedOperand& x, const RaggedOperand& y,
                         SourceLocation location) {
  const CallSite site(location);
  Broadcaster broadcaster;
  const std::vector<Operand> flat = broadcaster.Align(std::array{x, y});
  return broadcaster.Result(function(flat[0], flat[1]));
}

MaybeRagged RaggedWhere(const RaggedOperand& condition, const RaggedOperand& x,
                        const RaggedOperand& y, SourceLocation location) {
  const NameScope scope("RaggedWhere", location);
  Broadcaster broadcaster;
  const std::vector<Operand> flat = broadcaster.Align(std::array{condition, x, y});
  return broadcaster.Result(where(flat[0], flat[1], flat[2]));
}

MaybeRagged RaggedJoin(const RaggedOperands& inputs, const StringJoinOptions& options) {
  const NameScope scope("RaggedJoin", inputs.location());
  Broadcaster broadcaster;
  return broadcaster.Result(strings::join(broadcaster.Align(inputs.items()), options));
}

MaybeRagged SharedRows(std::span<const MaybeRagged* const> values, SourceLocation location) {
  const NameScope scope("RaggedMapFlatValues", location);
  MaybeRagged first;
  for (const MaybeRagged* value : values) {
    if (value == nullptr || !value->is_ragged()) continue;
    if (!first.is_ragged()) first = *value;
    if (value->ragged_rank() != first.ragged_rank()) {
      Fail("All ragged inputs must have the same ragged_rank, but have {} and {}",
           first.ragged_rank(), value->ragged_rank());
    }
    for (int level = 0; level < first.ragged_rank(); ++level) {
      CheckSameRows(PartitionsOf(first)[level], PartitionsOf(*value)[level], level + 1,
                    "Inputs must have identical ragged splits");
    }
  }
  return first;
}

}  // namespace tracefn::internal
