// Slice, and StridedSlice with its gradient.
#include "tracefn/ops/array/slice.h"

#include <algorithm>
#include <bit>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/array/copy_kernel.h"
#include "tracefn/ops/array/indices.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/array/simplify.h"
#include "tracefn/runtime/op/shape_rules.h"
#include "tracefn/runtime/op/structural.h"

namespace tracefn::internal {
namespace {

absl::StatusOr<int64_t> SliceLength(int axis, int64_t dim, int64_t begin, int64_t size) {
  const bool bounded = IsKnown(dim) && IsKnown(begin);
  if (SurelyNegative(begin) || (bounded && begin > dim)) {
    if (!IsKnown(dim)) return InvalidArgument("Expected begin[{}] >= 0, but got {}", axis, begin);
    return InvalidArgument("Expected begin[{}] in [0, {}], but got {}", axis, dim, begin);
  }
  if (size == -1) return begin == 0 ? dim : bounded ? dim - begin : kUnknown;
  if (SurelyNegative(size)) {
    return InvalidArgument("Expected size[{}] >= -1, but got {}", axis, size);
  }
  if (bounded && size > dim - begin) {
    return InvalidArgument("Expected size[{}] in [0, {}], but got {}: it begins at {} of {}", axis,
                           dim - begin, size, begin, dim);
  }
  return size;
}

absl::Status InferSlice(InferContext& context) {
  ASSIGN_OR_RETURN(const auto begin, ReadPerAxis(context, 1, context.shape(0), "begin"));
  Shape shape = begin ? WithRank(context.shape(0), begin->size()) : context.shape(0);
  ASSIGN_OR_RETURN(const auto size, ReadPerAxis(context, 2, shape, "size"));
  if (!size) return absl::OkStatus();
  shape = WithRank(shape, size->size());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    ASSIGN_OR_RETURN(shape[axis], SliceLength(axis, shape[axis], begin ? (*begin)[axis] : kUnknown,
                                              (*size)[axis]));
  }
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareSlice(PrepareContext& context) {
  const Dims strides = StridesOf(context.shape(0));
  const Dims begin = context.ints(1);
  int64_t offset = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) offset += begin[axis] * strides[axis];
  return MakeCopyKernel(
      StridedCopy::ToDense(context.dtype(0), context.output_shape(), strides, offset));
}

// Each mask has a bit for each entry.
constexpr int kMaxEntries = 32;

// What a strided slice takes along one axis of its input.
struct Walk {
  int64_t first = 0;
  int64_t count = kUnknown;
  int64_t stride = 1;
};

// One entry `begin:end:stride` of a strided slice.
struct Entry {
  int64_t begin;
  int64_t end;
  int64_t stride;
  bool open_begin;
  bool open_end;
};

absl::StatusOr<Walk> WalkIndex(const Entry& entry, int axis, int64_t dim) {
  if (SurelyNegative(entry.stride)) {
    return InvalidArgument("only stride 1 allowed on non-range indexing, not {}", entry.stride);
  }
  if (!IsKnown(entry.begin) || !IsKnown(dim)) return Walk{kUnknown, 1};
  if (entry.begin < -dim || entry.begin >= dim) {
    return InvalidArgument("slice index {} of dimension {} out of bounds. Its size is {}.",
                           entry.begin, axis, dim);
  }
  return Walk{entry.begin < 0 ? entry.begin + dim : entry.begin, 1};
}

Walk WalkRange(const Entry& entry, int64_t dim) {
  const int64_t stride = entry.stride;
  if (!IsKnown(dim)) {
    const bool whole = stride == 1 ? (entry.open_begin || entry.begin == 0) &&
                                         (entry.open_end || SurelyEqual(entry.end, dim))
                                   : stride == -1 && entry.open_begin && entry.open_end;
    return {kUnknown, whole ? dim : kUnknown};
  }
  if (!IsKnown(stride) || !(entry.open_begin || IsKnown(entry.begin)) ||
      !(entry.open_end || IsKnown(entry.end))) {
    return {};
  }
  const bool forward = stride > 0;
  const int64_t low = forward ? 0 : -1;
  const int64_t high = low + dim;
  const auto clamp = [&](int64_t i) { return std::clamp(i < 0 ? i + dim : i, low, high); };
  const int64_t first = !entry.open_begin ? clamp(entry.begin) : forward ? low : high;
  const int64_t stop = !entry.open_end ? clamp(entry.end) : forward ? high : low;
  const int64_t distance = forward ? stop - first : first - stop;
  const int64_t count = distance <= 0 ? 0 : (distance - 1) / std::abs(stride) + 1;
  // A stride that is never taken may be large enough to overflow a product.
  return {first, count, count > 1 ? stride : 1};
}

// read(input) gives the three vectors, which have one length.
SliceSpec SpecOf(const OpContext& context, const auto& read) {
  const Dims begin = read(1);
  const auto mask = [&](std::string_view name) {
    return static_cast<uint64_t>(context.attr<int64_t>(name)) & ((uint64_t{1} << begin.size()) - 1);
  };
  return {begin,
          read(2),
          read(3),
          mask("begin_mask"),
          mask("end_mask"),
          mask("ellipsis_mask"),
          mask("new_axis_mask"),
          mask("shrink_axis_mask")};
}

struct ResolvedSlice {
  absl::InlinedVector<Walk, 6> walks;  // by axis of the input
  Dims output;
};

// The input's rank is known, and the three vectors have one length. Any size may be unknown.
absl::StatusOr<ResolvedSlice> Resolve(const Shape& input, const SliceSpec& spec) {
  const int entries = static_cast<int>(spec.begin.size());
  if (std::popcount(spec.ellipses) > 1) {
    return InvalidArgument("Multiple ellipses in slice spec not allowed");
  }
  const int sliced = entries - std::popcount(spec.ellipses | spec.new_axes);
  if (sliced > input.rank()) {
    return InvalidArgument(
        "Index out of range using input dim {0}; input has only {0} dims (shape {1})", input.rank(),
        input);
  }

  ResolvedSlice slice;
  const auto next_axis = [&] { return static_cast<int>(slice.walks.size()); };
  const auto take_whole_axes = [&](int count) {
    for (int i = 0; i < count; ++i) {
      slice.output.push_back(input[next_axis()]);
      slice.walks.push_back({.count = slice.output.back()});
    }
  };
  for (int i = 0; i < entries; ++i) {
    const auto in = [i](uint64_t bits) { return (bits >> i & 1) != 0; };
    const Entry entry = {spec.begin[i], spec.end[i], spec.strides[i], in(spec.open_begins),
                         in(spec.open_ends)};
    if (in(spec.ellipses)) {
      take_whole_axes(input.rank() - sliced);
    } else if (in(spec.new_axes)) {
      slice.output.push_back(1);
    } else if (entry.stride == 0) {
      return InvalidArgument("strides[{}] must be non-zero", i);
    } else if (in(spec.indices)) {
      ASSIGN_OR_RETURN(const Walk walk, WalkIndex(entry, next_axis(), input[next_axis()]));
      slice.walks.push_back(walk);
    } else {
      slice.walks.push_back(WalkRange(entry, input[next_axis()]));
      slice.output.push_back(slice.walks.back().count);
    }
  }
  take_whole_axes(input.rank() - next_axis());
  return slice;
}

absl::Status InferStridedSlice(InferContext& context) {
  ASSIGN_OR_RETURN(Shape shape, SlicedShape(context, context.shape(0)));
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::Status InferStridedSliceGrad(InferContext& context) {
  ASSIGN_OR_RETURN(Shape whole, ShapeFromInput(context, 0));
  RETURN_IF_ERROR(Validate(whole));
  ASSIGN_OR_RETURN(const Shape part, SlicedShape(context, whole));
  if (!Compatible(context.shape(4), part)) {
    return InvalidArgument("shape of dy was {} instead of {}", context.shape(4), part);
  }
  context.set_shape(std::move(whole));
  return absl::OkStatus();
}

// Where the elements of a slice lie in the whole.
struct SliceLayout {
  SliceLayout(const ResolvedSlice& slice, const Shape& whole) : strides(StridesOf(whole)) {
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      const Walk& walk = slice.walks[axis];
      offset += walk.first * strides[axis];
      strides[axis] *= walk.stride;
      counts.push_back(walk.count);
    }
  }

  Dims counts;
  Dims strides;
  int64_t offset = 0;
};

absl::StatusOr<KernelPtr> PrepareStridedSlice(PrepareContext& context) {
  const Shape& whole = context.shape(0);
  ASSIGN_OR_RETURN(const ResolvedSlice resolved, Resolve(whole, SliceSpec::Of(context)));
  const SliceLayout slice(resolved, whole);
  return MakeCopyKernel(
      StridedCopy::ToDense(context.dtype(0), slice.counts, slice.strides, slice.offset));
}

absl::StatusOr<KernelPtr> PrepareMovingSlice(PrepareContext& context) {
  const int64_t entries = context.shape(1)[0];
  const SliceSpec masks = SpecOf(context, [&](int) { return Dims(entries); });
  return MakeKernel({},
                    [masks, dtype = context.dtype(0), whole = context.shape(0),
                     index_dtype = context.dtype(1)](const RunArgs& args) -> absl::Status {
                      SliceSpec spec = masks;
                      int input = 1;
                      for (Dims* bounds : {&spec.begin, &spec.end, &spec.strides}) {
                        const Indices given(index_dtype, args.inputs[input++]);
                        for (int i = 0; i < std::ssize(*bounds); ++i)
                          (*bounds)[i] = std::max(given[i], kLowestKnown);
                      }
                      ASSIGN_OR_RETURN(const ResolvedSlice resolved, Resolve(whole, spec));
                      const Shape shape = resolved.output;
                      ASSIGN_OR_RETURN(void* const output, args.Allocate(0, shape));
                      if (shape.num_elements() == 0) return absl::OkStatus();
                      const SliceLayout slice(resolved, whole);
                      StridedCopy::ToDense(dtype, slice.counts, slice.strides, slice.offset)
                          .Run(args.inputs[0], output, args.parallel);
                      return absl::OkStatus();
                    });
}

// A strided slice that reads its bounds in each run, so that `x[i]` in a loop is prepared once.
constinit const OpDef kMovingSlice = {
    .name = "_MovingSlice",
    .inputs = "input: T, begin: Index, end: Index, strides: Index",
    .outputs = "output: T",
    .attrs = kStridedSliceAttrs,
    .traits = kSizesOutputs,
    .infer = InferStridedSlice,
    .prepare = PrepareMovingSlice};

absl::StatusOr<KernelPtr> PrepareStridedSliceGrad(PrepareContext& context) {
  const DType dtype = context.output_dtype();
  const int64_t size = context.output_shape().num_elements();
  ASSIGN_OR_RETURN(const StridedCopy copy, CopyIntoSlice(dtype, context.output_shape(),
                                                         SliceSpec::Of(context), context.shape(4)));
  std::vector<CopyStep> steps;
  if (copy.num_elements() < size) steps.push_back({StridedCopy::Filling(dtype, size), kFromZero});
  if (copy.num_elements() > 0) steps.push_back({copy, 4});
  return MakeCopyKernel(context, std::move(steps), StepOrder::kAsGiven);
}

// From any other start, a slice of the whole length is an error.
bool DropWholeSlice(Graph& graph, Node& node) {
  return IsConstantOf(node.input(1), 0) && node.input(2).shape().is_static() &&
         BypassIfSameShape(graph, node);
}

// A reversal keeps the shape too, and so may an index next to a new axis.
bool DropWholeStridedSlice(Graph& graph, Node& node) {
  return node.attr<int64_t>("shrink_axis_mask") == 0 && IsConstantOf(node.input(3), 1) &&
         node.input(1).shape().is_static() && node.input(2).shape().is_static() &&
         BypassIfSameShape(graph, node);
}

// Whether the elements of an input or of a state are among its near sources. A value that follows
// from shapes alone is a constant in each plan, where a slice by it may be a view.
bool FollowsData(Value value) {
  constexpr size_t kMaxVisits = 64;
  std::vector<const Node*> sources = {value.node};
  for (size_t i = 0; i < std::min(sources.size(), kMaxVisits); ++i) {
    const Node& node = *sources[i];
    if (node.Is(kPlaceholder) || node.op().Has(kStateful)) return true;
    if (node.Is(kShape) || node.Is(kShapeN) || node.Is(kSize) || node.Is(kRank)) continue;
    for (Value input : node.inputs()) sources.push_back(input.node);
  }
  return false;
}

bool ReadBoundsInEachRun(Graph& graph, Node& node) {
  if (std::ranges::none_of(node.inputs().subspan(1), FollowsData)) {
    return false;
  }
  NodeSpec spec = {&kMovingSlice, node.attrs()};
  spec.inputs.assign(node.inputs().begin(), node.inputs().end());
  return graph.Redefine(node, std::move(spec)).ok();
}

constexpr Rule kReadBoundsInEachRun = {
    .name = "read-bounds-in-each-run", .phase = Phase::kFuseAnchored, .apply = ReadBoundsInEachRun};
constexpr Rule kDropWholeSlice = {.name = "drop-whole-slice", .apply = DropWholeSlice};
constexpr Rule kDropWholeStridedSlice = {.name = "drop-whole-strided-slice",
                                         .apply = DropWholeStridedSlice};
constexpr const Rule* kSliceRules[] = {&kDropWholeSlice};
constexpr const Rule* kStridedSliceRules[] = {&kDropWholeStridedSlice, &kReadBoundsInEachRun};

}  // namespace

SliceSpec SliceSpec::Of(const PrepareContext& context) {
  return SpecOf(context, [&](int input) { return context.ints(input); });
}

absl::StatusOr<Shape> SlicedShape(const InferContext& context, const Shape& whole) {
  Shape vector = {kUnknown};
  for (int input = 1; input <= 3; ++input) {
    if (!Compatible(vector, context.shape(input))) {
      return InvalidArgument(
          "Expected begin, end, and strides to be 1D equal size tensors, but got shapes {}, {}, "
          "and "
          "{} instead.",
          context.shape(1), context.shape(2), context.shape(3));
    }
    ASSIGN_OR_RETURN(vector, MergeShapes(vector, context.shape(input)));
  }
  if (vector[0] > kMaxEntries) {
    return InvalidArgument("a slice has at most {} entries, not {}", kMaxEntries, vector[0]);
  }
  if (!whole.has_rank() || !IsKnown(vector[0])) return Shape::UnknownRank();
  const auto read = [&](int input) {
    return context.partial_ints(input).value_or(Dims(vector[0], kUnknown));
  };
  ASSIGN_OR_RETURN(ResolvedSlice slice, Resolve(whole, SpecOf(context, read)));
  return Shape(std::move(slice.output));
}

absl::StatusOr<StridedCopy> CopyIntoSlice(DType dtype, const Shape& whole, const SliceSpec& spec,
                                          const Shape& from) {
  ASSIGN_OR_RETURN(const ResolvedSlice resolved, Resolve(whole, spec));
  // Axes of one element aside, the slice has the same axes as its walks, in the same order.
  const Dims dense = StridesOf(from);
  const int skipped = static_cast<int>(resolved.output.size()) - from.rank();
  bool broadcasts = skipped >= 0;
  Dims from_strides;
  for (int axis = 0; broadcasts && axis < std::ssize(resolved.output); ++axis) {
    const int64_t size = axis < skipped ? 1 : from[axis - skipped];
    broadcasts = size == 1 || size == resolved.output[axis];
    if (resolved.output[axis] != 1) from_strides.push_back(size == 1 ? 0 : dense[axis - skipped]);
  }
  if (!broadcasts) {
    return InvalidArgument("Cannot broadcast input shape {} into final shape {}", from,
                           Shape(resolved.output));
  }
  SliceLayout slice(resolved, whole);
  CopyAxes axes;
  int64_t from_offset = 0;
  for (size_t axis = 0; axis < slice.counts.size(); ++axis) {
    if (slice.counts[axis] == 1) continue;
    CopyAxis& walk = axes.emplace_back(
        CopyAxis{slice.counts[axis], from_strides[axes.size()], slice.strides[axis]});
    if (walk.to_stride > 0) continue;
    // Only a source may be walked backwards.
    from_offset += (walk.size - 1) * walk.from_stride;
    slice.offset += (walk.size - 1) * walk.to_stride;
    walk = {walk.size, -walk.from_stride, -walk.to_stride};
  }
  return StridedCopy(dtype, axes, from_offset, slice.offset);
}

constinit const OpDef kSlice = {.name = "Slice",
                                .inputs = "input: T, begin: known Index, size: known Index",
                                .outputs = "output: T",
                                .attrs = "T: any, Index: index",
                                .traits = kMovesElements,
                                .infer = InferSlice,
                                .prepare = PrepareSlice,
                                .rules = kSliceRules};

constinit const OpDef kStridedSlice = {
    .name = "StridedSlice",
    .inputs = "input: T, begin: known Index, end: known Index, strides: known Index",
    .outputs = "output: T",
    .attrs = kStridedSliceAttrs,
    .traits = kMovesElements,
    .infer = InferStridedSlice,
    .prepare = PrepareStridedSlice,
    .rules = kStridedSliceRules};

constinit const OpDef kStridedSliceGrad = {
    .name = "StridedSliceGrad",
    .inputs =
        "shape: known Index, begin: known Index, end: known Index, strides: known Index, dy: T",
    .outputs = "output: T",
    .attrs = kStridedSliceAttrs,
    .infer = InferStridedSliceGrad,
    .prepare = PrepareStridedSliceGrad};

}  // namespace tracefn::internal
