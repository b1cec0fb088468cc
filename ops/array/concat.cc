// Ops that join tensors along an axis, and those that cut one up.
#include <algorithm>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/array/copy_kernel.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/runtime/op/bands.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// Seen from the axis, the whole is a matrix and each piece is a band of its columns.
struct Bands {
  Bands(const Shape& whole, int axis)
      : rows(whole.Product(0, axis)), width(whole.Product(axis, whole.rank())) {}

  int64_t rows;
  int64_t width;
};

using InputBands = absl::InlinedVector<Band, 4>;

std::vector<CopyStep> CopiesInto(std::span<const Band> bands, DType dtype) {
  std::vector<CopyStep> steps;
  steps.reserve(bands.size());
  for (int input = 0; input < std::ssize(bands); ++input) {
    const Band& band = bands[input];
    if (band.width == 0) continue;
    const CopyAxis axes[] = {{band.rows, band.width, band.row_stride}, {band.width}};
    steps.push_back({StridedCopy(dtype, axes, 0, band.offset), input});
  }
  return steps;
}

class Join final : public JoinKernel {
 public:
  Join(KernelPtr copy, InputBands bands, DType dtype)
      : JoinKernel(copy->needs()),
        copy_(std::move(copy)),
        bands_(std::move(bands)),
        dtype_(dtype) {}

  absl::Status Run(const RunArgs& args) const override { return copy_->Run(args); }
  std::span<const OutputView> views() const override { return copy_->views(); }
  std::span<const Band> bands() const override { return bands_; }

  KernelPtr Without(const std::vector<bool>& inputs) const override {
    std::vector<CopyStep> steps = CopiesInto(bands_, dtype_);
    std::erase_if(steps, [&](const CopyStep& step) { return inputs[step.input]; });
    return MakeCopyKernel(dtype_, std::move(steps));
  }

 private:
  KernelPtr copy_;
  InputBands bands_;
  DType dtype_;
};

// The pieces are the `count` inputs from `first` on.
absl::StatusOr<KernelPtr> PrepareJoin(const PrepareContext& context, int64_t given_axis, int first,
                                      int count) {
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given_axis, context.output_shape().rank()));
  const Bands whole(context.output_shape(), axis);
  InputBands bands(first);
  int64_t offset = 0;
  for (int input = first; input < first + count; ++input) {
    const int64_t width = Bands(context.shape(input), axis).width;
    bands.push_back({offset, whole.rows, width, whole.width});
    offset += width;
  }
  KernelPtr copy = MakeCopyKernel(context, CopiesInto(bands, context.output_dtype()));
  return std::make_unique<Join>(std::move(copy), std::move(bands), context.output_dtype());
}

// The pieces are the outputs.
absl::StatusOr<KernelPtr> PrepareCut(const PrepareContext& context, int64_t given_axis, int input) {
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given_axis, context.shape(input).rank()));
  const Bands whole(context.shape(input), axis);
  std::vector<CopyStep> steps;
  steps.reserve(context.num_outputs());
  int64_t offset = 0;
  for (int output = 0; output < context.num_outputs(); ++output) {
    const int64_t width = Bands(context.output_shape(output), axis).width;
    const CopyAxis axes[] = {{whole.rows, whole.width, width}, {width}};
    steps.push_back({StridedCopy(context.dtype(input), axes, offset), input, output});
    offset += width;
  }
  return MakeCopyKernel(context, std::move(steps));
}

absl::Status InferConcatOf(InferContext& context, int axis_input, int first) {
  const int end = first + context.num_inputs() - 1;
  if (first == end) return InvalidArgument("there are no values to concatenate");
  ASSIGN_OR_RETURN(const int64_t given, ReadScalar(context, axis_input, "axis"));
  int ranked = first;
  while (ranked < end && !context.shape(ranked).has_rank()) ++ranked;
  if (ranked == end) return absl::OkStatus();
  const int rank = context.shape(ranked).rank();
  if (rank == 0) return InvalidArgument("Can't concatenate scalars (use stack instead)");
  if (!IsKnown(given)) {
    context.set_shape(Shape::OfRank(rank));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, rank));

  Shape joined = Shape::OfRank(rank);
  int64_t length = 0;
  for (int input = first; input < end; ++input) {
    const Shape piece = WithRank(context.shape(input), rank);
    if (piece.rank() != rank) {
      return InvalidArgument(
          "Ranks of all input tensors should match: shape[{}] = {} vs. shape[{}] = {}",
          ranked - first, context.shape(ranked), input - first, piece);
    }
    for (int k = 0; k < rank; ++k) {
      if (k == axis) continue;
      if (SurelyDifferent(joined[k], piece[k])) {
        return InvalidArgument(
            "Dimension {} in both shapes must be equal, but are {} and {}: shape[{}] = {} vs. "
            "shape[{}] = {}",
            k, joined[k], piece[k], ranked - first, context.shape(ranked), input - first, piece);
      }
      ASSIGN_OR_RETURN(joined[k], MergeDims(joined[k], piece[k]));
    }
    length = AddDims(length, piece[axis]);
  }
  joined[axis] = length;
  context.set_shape(std::move(joined));
  return absl::OkStatus();
}

absl::Status InferConcat(InferContext& context) { return InferConcatOf(context, 0, 1); }

absl::StatusOr<KernelPtr> PrepareConcat(PrepareContext& context) {
  return PrepareJoin(context, context.ints(0)[0], 1, context.num_inputs() - 1);
}

absl::Status InferConcatV2(InferContext& context) {
  return InferConcatOf(context, context.num_inputs() - 1, 0);
}

absl::StatusOr<KernelPtr> PrepareConcatV2(PrepareContext& context) {
  const int count = context.num_inputs() - 1;
  return PrepareJoin(context, context.ints(count)[0], 0, count);
}

absl::Status InferPack(InferContext& context) {
  if (context.num_inputs() == 0) return InvalidArgument("there are no values to stack");
  Shape piece = context.shape(0);
  for (int input = 1; input < context.num_inputs(); ++input) {
    if (!Compatible(piece, context.shape(input))) {
      return InvalidArgument("Shapes of all inputs must match: {} vs. values[{}].shape = {}", piece,
                             input, context.shape(input));
    }
    ASSIGN_OR_RETURN(piece, MergeShapes(piece, context.shape(input)));
  }
  if (!piece.has_rank()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(context.attr<int64_t>("axis"), piece.rank() + 1));
  Dims dims = piece.dims();
  dims.insert(dims.begin() + axis, context.num_inputs());
  context.set_shape(std::move(dims));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PreparePack(PrepareContext& context) {
  return PrepareJoin(context, context.attr<int64_t>("axis"), 0, context.num_inputs());
}

absl::Status InferUnpack(InferContext& context) {
  const Shape& whole = context.shape(0);
  RETURN_IF_ERROR(CheckMinRank(whole, 1, "value"));
  if (!whole.has_rank()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(context.attr<int64_t>("axis"), whole.rank()));
  if (SurelyDifferent(whole[axis], context.num_outputs())) {
    return InvalidArgument("Input shape axis {} must equal {}, got shape {}", axis,
                           context.num_outputs(), whole);
  }
  Dims dims = whole.dims();
  dims.erase(dims.begin() + axis);
  for (int output = 0; output < context.num_outputs(); ++output) context.set_shape(output, dims);
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareUnpack(PrepareContext& context) {
  return PrepareCut(context, context.attr<int64_t>("axis"), 0);
}

// The axis of a split. If that is not known yet, gives the outputs what shape they surely have.
absl::StatusOr<std::optional<int>> SplitAxis(InferContext& context, int value, int split_dim) {
  if (context.num_outputs() == 0) return InvalidArgument("num_split must be at least 1, not 0");
  const Shape& whole = context.shape(value);
  RETURN_IF_ERROR(CheckMinRank(whole, 1, "value"));
  ASSIGN_OR_RETURN(const int64_t given, ReadScalar(context, split_dim, "split_dim"));
  if (!whole.has_rank()) return std::nullopt;
  if (!IsKnown(given)) {
    for (int output = 0; output < context.num_outputs(); ++output) {
      context.set_shape(output, Shape::OfRank(whole.rank()));
    }
    return std::nullopt;
  }
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, whole.rank(), "split_dim"));
  return axis;
}

absl::Status InferSplit(InferContext& context) {
  ASSIGN_OR_RETURN(const std::optional<int> axis, SplitAxis(context, 1, 0));
  if (!axis) return absl::OkStatus();
  const int count = context.num_outputs();
  Shape piece = context.shape(1);
  int64_t& length = piece[*axis];
  if (IsKnown(length) && length % count != 0) {
    return InvalidArgument(
        "Number of ways to split should evenly divide the split dimension, but got split_dim {} "
        "(size = {}) and num_split {}",
        *axis, length, count);
  }
  if (count > 1) length = IsKnown(length) ? length / count : kUnknown;
  for (int output = 0; output < count; ++output) context.set_shape(output, piece);
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareSplit(PrepareContext& context) {
  return PrepareCut(context, context.ints(0)[0], 1);
}

// Checks that the sizes add up to `length`, and gives a -1 among them what is left.
absl::Status CompleteSizes(Dims& sizes, int64_t length) {
  const auto rest = std::ranges::find(sizes, -1);
  int64_t sum = 0;
  for (auto size = sizes.begin(); size != sizes.end(); ++size) {
    if (size == rest) continue;
    if (SurelyNegative(*size)) {
      return InvalidArgument("size_splits {} may hold one -1 and no other negative size",
                             Shape(sizes));
    }
    sum = AddDims(sum, *size);
  }
  const bool both_known = IsKnown(sum) && IsKnown(length);
  if (both_known && (rest == sizes.end() ? sum != length : sum > length)) {
    return InvalidArgument("size_splits {} do not add up to the split dimension's size {}",
                           Shape(sizes), length);
  }
  if (rest != sizes.end()) *rest = both_known ? length - sum : sum == 0 ? length : kUnknown;
  return absl::OkStatus();
}

absl::Status InferSplitV(InferContext& context) {
  const int count = context.num_outputs();
  if (!Compatible(context.shape(1), {count})) {
    return InvalidArgument("size_splits must be a vector of num_split = {} sizes, but has shape {}",
                           count, context.shape(1));
  }
  ASSIGN_OR_RETURN(const std::optional<int> axis, SplitAxis(context, 0, 2));
  if (!axis) return absl::OkStatus();
  Shape piece = context.shape(0);
  Dims sizes = context.partial_ints(1).value_or(Dims(count, kUnknown));
  RETURN_IF_ERROR(CompleteSizes(sizes, piece[*axis]));
  for (int output = 0; output < count; ++output) {
    piece[*axis] = sizes[output];
    context.set_shape(output, piece);
  }
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareSplitV(PrepareContext& context) {
  return PrepareCut(context, context.ints(2)[0], 0);
}

}  // namespace

constinit const OpDef kConcat = {.name = "Concat",
                                 .inputs = "concat_dim: known int32, values: N*T",
                                 .outputs = "output: T",
                                 .attrs = "N: int, T: any",
                                 .traits = kMovesElements,
                                 .infer = InferConcat,
                                 .prepare = PrepareConcat};

constinit const OpDef kConcatV2 = {.name = "ConcatV2",
                                   .inputs = "values: N*T, axis: known Tidx",
                                   .outputs = "output: T",
                                   .attrs = "N: int, T: any, Tidx: index = int32",
                                   .traits = kMovesElements,
                                   .infer = InferConcatV2,
                                   .prepare = PrepareConcatV2};

constinit const OpDef kPack = {.name = "Pack",
                               .inputs = "values: N*T",
                               .outputs = "output: T",
                               .attrs = "N: int, T: any, axis: int = 0",
                               .traits = kMovesElements,
                               .infer = InferPack,
                               .prepare = PreparePack};

constinit const OpDef kUnpack = {.name = "Unpack",
                                 .inputs = "value: T",
                                 .outputs = "output: num*T",
                                 .attrs = "num: int, T: any, axis: int = 0",
                                 .traits = kMovesElements,
                                 .infer = InferUnpack,
                                 .prepare = PrepareUnpack};

constinit const OpDef kSplit = {.name = "Split",
                                .inputs = "split_dim: known int32, value: T",
                                .outputs = "output: num_split*T",
                                .attrs = "num_split: int, T: any",
                                .traits = kMovesElements,
                                .infer = InferSplit,
                                .prepare = PrepareSplit};

constinit const OpDef kSplitV = {
    .name = "SplitV",
    .inputs = "value: T, size_splits: known Tlen, split_dim: known int32",
    .outputs = "output: num_split*T",
    .attrs = "num_split: int, T: any, Tlen: index = int64",
    .traits = kMovesElements,
    .infer = InferSplitV,
    .prepare = PrepareSplitV};

}  // namespace tracefn::internal
