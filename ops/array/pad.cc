// Ops that surround a tensor with a border, and one that blanks all but a band of it.
#include <algorithm>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/array/copy_kernel.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/array/runs.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

absl::StatusOr<std::optional<Dims>> ReadPaddings(const InferContext& context) {
  const Shape& input = context.shape(0);
  return ReadPairs(context, 1, input.has_rank() ? input.rank() : kUnknown, "paddings");
}

absl::Status InferPad(InferContext& context) {
  if (context.num_inputs() > 2) RETURN_IF_ERROR(CheckRank(context.shape(2), 0, "constant_values"));
  ASSIGN_OR_RETURN(const std::optional<Dims> paddings, ReadPaddings(context));
  if (!paddings) return absl::OkStatus();
  Shape shape = WithRank(context.shape(0), paddings->size() / 2);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] = AddDims(shape[axis], AddDims((*paddings)[2 * axis], (*paddings)[2 * axis + 1]));
  }
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

// One side of the padding along one axis. It spans the whole output along later axes, and only the
// interior along earlier ones, so that no two overlap.
struct Border {
  CopyAxes axes;  // its sizes, and the output's strides
  int axis;
  bool leading;
  int64_t offset;  // in the output
};

// The copy of the input to the interior, and then `fill(border)` for each border,
// those of later axes first.
template <typename Fill>
std::vector<CopyStep> PaddingSteps(const PrepareContext& context, Fill fill) {
  const Shape& input = context.shape(0);
  const Shape& output = context.output_shape();
  const Dims paddings = context.ints(1);
  const Dims from = StridesOf(input);
  const Dims to = StridesOf(output);
  CopyAxes axes;
  int64_t offset = 0;
  for (int axis = 0; axis < input.rank(); ++axis) {
    axes.push_back({input[axis], from[axis], to[axis]});
    offset += paddings[2 * axis] * to[axis];
  }
  std::vector<CopyStep> steps = {{StridedCopy(context.dtype(0), axes, 0, offset)}};

  for (int axis = input.rank() - 1; axis >= 0; --axis) {
    const int64_t end = offset + input[axis] * to[axis];
    offset -= paddings[2 * axis] * to[axis];
    axes[axis].size = paddings[2 * axis];
    if (axes[axis].size > 0) steps.push_back(fill(Border{axes, axis, true, offset}));
    axes[axis].size = paddings[2 * axis + 1];
    if (axes[axis].size > 0) steps.push_back(fill(Border{axes, axis, false, end}));
    axes[axis].size = output[axis];
  }
  return steps;
}

absl::StatusOr<KernelPtr> PreparePad(PrepareContext& context) {
  const int source = context.num_inputs() > 2 ? 2 : kFromZero;
  const auto fill = [&](Border border) -> CopyStep {
    for (CopyAxis& axis : border.axes) axis.from_stride = 0;
    return {StridedCopy(context.dtype(0), border.axes, 0, border.offset), source};
  };
  return MakeCopyKernel(context, PaddingSteps(context, fill));
}

// How many elements at the edge are left out of the mirror image.
absl::StatusOr<int64_t> UnmirroredEdge(const OpContext& context) {
  const std::string& mode = context.attr<std::string>("mode");
  if (mode == "REFLECT") return 1;
  if (mode == "SYMMETRIC") return 0;
  return InvalidArgument("mode must be REFLECT or SYMMETRIC, not '{}'", mode);
}

absl::Status InferMirrorPad(InferContext& context) {
  const Shape& input = context.shape(0);
  ASSIGN_OR_RETURN(const int64_t edge, UnmirroredEdge(context));
  ASSIGN_OR_RETURN(const std::optional<Dims> paddings, ReadPaddings(context));
  for (int i = 0; i < 2 * input.rank(); ++i) {
    const int64_t dim = input[i / 2];
    if (IsKnown(dim) && (*paddings)[i] > dim - edge) {
      return InvalidArgument(
          "paddings must be {} the dimension size, but axis {} of shape {} has {}",
          edge == 1 ? "less than" : "no greater than", i / 2, input, (*paddings)[i]);
    }
  }
  return InferPad(context);
}

absl::StatusOr<KernelPtr> PrepareMirrorPad(PrepareContext& context) {
  ASSIGN_OR_RETURN(const int64_t edge, UnmirroredEdge(context));
  const auto mirror = [&](Border border) -> CopyStep {
    for (CopyAxis& axis : border.axes) axis.from_stride = axis.to_stride;
    CopyAxis& across = border.axes[border.axis];
    across.from_stride = -across.to_stride;
    const int64_t to_image = border.leading ? 2 * across.size - 1 + edge : -1 - edge;
    return {StridedCopy(context.dtype(0), border.axes, border.offset + to_image * across.to_stride,
                        border.offset),
            kFromOutput};
  };
  return MakeCopyKernel(context, PaddingSteps(context, mirror), StepOrder::kAsGiven);
}

absl::Status InferBandPart(InferContext& context) {
  const Shape& input = context.shape(0);
  RETURN_IF_ERROR(CheckMinRank(input, 2, "input"));
  ASSIGN_OR_RETURN(const int64_t lower, ReadScalar(context, 1, "num_lower"));
  ASSIGN_OR_RETURN(const int64_t upper, ReadScalar(context, 2, "num_upper"));
  const auto exceeds = [&](int64_t count, int axis) {
    return input.has_rank() && IsKnown(input[input.rank() + axis]) &&
           count > input[input.rank() + axis];
  };
  if (exceeds(lower, -2)) {
    return InvalidArgument("num_lower = {} is more than the rows of shape {}", lower, input);
  }
  if (exceeds(upper, -1)) {
    return InvalidArgument("num_upper = {} is more than the columns of shape {}", upper, input);
  }
  return InferSameShape(context);
}

absl::StatusOr<KernelPtr> PrepareBandPart(PrepareContext& context) {
  const Shape& shape = context.shape(0);
  const int64_t height = shape[shape.rank() - 2];
  const int64_t width = shape[shape.rank() - 1];
  const int64_t rows = shape.num_elements() / width;
  // A negative count keeps the whole triangle.
  const int64_t lower = context.ints(1)[0] < 0 ? height : context.ints(1)[0];
  const int64_t upper = context.ints(2)[0] < 0 ? width : context.ints(2)[0];
  if (lower >= height - 1 && upper >= width - 1) return MakeViews({{}});
  const double nanos_per_row = 2 * kNanosPerRun + NanosToCopyRun(context.dtype(0), width);
  const KernelNeeds needs = {.nanos = nanos_per_row * static_cast<double>(rows),
                             .overwritable_inputs = 1};

  return VisitBySize(context.dtype(0), [&]<typename T>() {
    return MakeKernel(needs, [=](const RunArgs& args) {
      args.parallel.ForRanges(rows, nanos_per_row, [&](int64_t begin, int64_t end, int) {
        for (int64_t row = begin; row < end; ++row) {
          const int64_t first = std::clamp<int64_t>(row % height - lower, 0, width);
          const int64_t stop = std::min(row % height + upper + 1, width);
          const T* from = args.in<T>(0) + row * width;
          T* to = args.out<T>() + row * width;
          FillRun(T{}, first, to);
          if (from != to) CopyRun(from + first, stop - first, to + first);
          FillRun(T{}, width - stop, to + stop);
        }
      });
    });
  });
}

}  // namespace

constinit const OpDef kPad = {.name = "Pad",
                              .inputs = "input: T, paddings: known Tpaddings",
                              .outputs = "output: T",
                              .attrs = "T: any, Tpaddings: index = int32",
                              .traits = kMovesElements,
                              .infer = InferPad,
                              .prepare = PreparePad};

constinit const OpDef kPadV2 = {.name = "PadV2",
                                .inputs = "input: T, paddings: known Tpaddings, constant_values: T",
                                .outputs = "output: T",
                                .attrs = "T: any, Tpaddings: index = int32",
                                .traits = kMovesElements,
                                .infer = InferPad,
                                .prepare = PreparePad};

constinit const OpDef kMirrorPad = {.name = "MirrorPad",
                                    .inputs = "input: T, paddings: known Tpaddings",
                                    .outputs = "output: T",
                                    .attrs = "T: any, Tpaddings: index = int32, mode: bytes",
                                    .traits = kMovesElements,
                                    .infer = InferMirrorPad,
                                    .prepare = PrepareMirrorPad};

constinit const OpDef kMatrixBandPart = {
    .name = "MatrixBandPart",
    .inputs = "input: T, num_lower: known Tindex, num_upper: known Tindex",
    .outputs = "band: T",
    .attrs = "T: any, Tindex: index = int64",
    .infer = InferBandPart,
    .prepare = PrepareBandPart};

}  // namespace tracefn::internal
