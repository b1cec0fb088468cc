// Ops that move blocks of an image's pixels into its depth or its batch, and back.
#include <algorithm>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/array/copy_kernel.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// `dim` divided by `factor`. `what` names the dimension in the error.
absl::StatusOr<int64_t> DivideEvenly(int64_t dim, int64_t factor, std::string_view what) {
  if (factor == 1) return dim;
  if (!IsKnown(dim) || !IsKnown(factor)) return kUnknown;
  if (dim % factor != 0) return InvalidArgument("{} {} is not divisible by {}", what, dim, factor);
  return dim / factor;
}

// Which axis of an image is which, and the side of a block.
struct DepthBlocks {
  int height;
  int width;
  int depth;
  int64_t side;
};

absl::StatusOr<DepthBlocks> ReadDepthBlocks(const OpContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(0), 4, "input"));
  const int64_t side = context.attr<int64_t>("block_size");
  if (side < 2) return InvalidArgument("block_size must be at least 2, not {}", side);
  const std::string& format = context.attr<std::string>("data_format");
  if (format == "NHWC") return DepthBlocks{1, 2, 3, side};
  if (format == "NCHW") return DepthBlocks{2, 3, 1, side};
  return InvalidArgument("data_format must be NHWC or NCHW, not '{}'", format);
}

absl::Status InferDepthToSpace(InferContext& context) {
  ASSIGN_OR_RETURN(const DepthBlocks blocks, ReadDepthBlocks(context));
  const int64_t area = MultiplyDims(blocks.side, blocks.side);
  Shape shape = WithRank(context.shape(0), 4);
  ASSIGN_OR_RETURN(shape[blocks.depth], DivideEvenly(shape[blocks.depth], area, "the depth"));
  for (const int axis : {blocks.height, blocks.width}) {
    shape[axis] = MultiplyDims(shape[axis], blocks.side);
  }
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::Status InferSpaceToDepth(InferContext& context) {
  ASSIGN_OR_RETURN(const DepthBlocks blocks, ReadDepthBlocks(context));
  Shape shape = WithRank(context.shape(0), 4);
  ASSIGN_OR_RETURN(shape[blocks.height],
                   DivideEvenly(shape[blocks.height], blocks.side, "the height"));
  ASSIGN_OR_RETURN(shape[blocks.width],
                   DivideEvenly(shape[blocks.width], blocks.side, "the width"));
  shape[blocks.depth] = MultiplyDims(shape[blocks.depth], MultiplyDims(blocks.side, blocks.side));
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

void SwapDirection(CopyAxes& axes) {
  for (CopyAxis& axis : axes) std::swap(axis.from_stride, axis.to_stride);
}

template <bool kToDepth>
absl::StatusOr<KernelPtr> PrepareDepthBlocks(PrepareContext& context) {
  ASSIGN_OR_RETURN(const DepthBlocks blocks, ReadDepthBlocks(context));
  const auto [height, width, depth, side] = blocks;
  const Shape& space = kToDepth ? context.shape(0) : context.output_shape();
  const Shape& deep = kToDepth ? context.output_shape() : context.shape(0);
  const Dims from = StridesOf(space);
  const Dims to = StridesOf(deep);
  const int64_t pixel = space[depth] * to[depth];
  CopyAxes axes = {{space[0], from[0], to[0]},
                   {deep[height], side * from[height], to[height]},
                   {deep[width], side * from[width], to[width]},
                   {side, from[height], side * pixel},
                   {side, from[width], pixel},
                   {space[depth], from[depth], to[depth]}};
  if (!kToDepth) SwapDirection(axes);
  return MakeCopyKernel(StridedCopy(context.dtype(0), axes));
}

// TensorFlow's limit. Each such axis triples the number of copies.
constexpr int kMaxBlockedAxes = 4;

// The block's side along each of axes 1, 2..., and the pairs of paddings or crops that go with
// them.
struct BatchBlocks {
  int64_t margin(int i) const { return AddDims(margins[2 * i], margins[2 * i + 1]); }

  Shape block;
  Dims margins;
};

// None if the output's rank is not known.
absl::StatusOr<std::optional<BatchBlocks>> ReadBatchBlocks(const InferContext& context,
                                                           std::string_view margins_name) {
  ASSIGN_OR_RETURN(const auto sides, ReadPerAxis(context, 1, Shape::UnknownRank(), "block_shape"));
  ASSIGN_OR_RETURN(const auto margins,
                   ReadPairs(context, 2, sides ? std::ssize(*sides) : kUnknown, margins_name));
  if (!sides || !context.shape(0).has_rank()) return std::nullopt;
  const Shape block = *sides;
  RETURN_IF_ERROR(CheckMinRank(context.shape(0), block.rank() + 1, "input"));
  if (std::ranges::any_of(*sides, [](int64_t side) { return IsKnown(side) && side < 1; })) {
    return InvalidArgument("block_shape {} must be positive", block);
  }
  if (std::ranges::count_if(*sides, [](int64_t side) { return side > 1; }) > kMaxBlockedAxes) {
    return InvalidArgument("block_shape {} has more than {} sides above 1", block, kMaxBlockedAxes);
  }
  return BatchBlocks{block, *margins};
}

absl::Status InferSpaceToBatch(InferContext& context) {
  ASSIGN_OR_RETURN(const auto blocks, ReadBatchBlocks(context, "paddings"));
  if (!blocks) return absl::OkStatus();
  Shape shape = context.shape(0);
  shape[0] = MultiplyDims(shape[0], blocks->block.num_elements());
  for (int i = 0; i < blocks->block.rank(); ++i) {
    const int64_t padded = AddDims(shape[i + 1], blocks->margin(i));
    if (padded > kMaxElements) {
      return InvalidArgument("paddings {} are too large", Shape(blocks->margins));
    }
    ASSIGN_OR_RETURN(shape[i + 1], DivideEvenly(padded, blocks->block[i], "the padded size"));
  }
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::Status InferBatchToSpace(InferContext& context) {
  ASSIGN_OR_RETURN(const auto blocks, ReadBatchBlocks(context, "crops"));
  if (!blocks) return absl::OkStatus();
  Shape shape = context.shape(0);
  ASSIGN_OR_RETURN(shape[0],
                   DivideEvenly(shape[0], blocks->block.num_elements(), "the batch size"));
  for (int i = 0; i < blocks->block.rank(); ++i) {
    const int64_t whole = MultiplyDims(shape[i + 1], blocks->block[i]);
    const int64_t cropped = blocks->margin(i);
    if (IsKnown(whole) && cropped > whole) {
      return InvalidArgument("crops {} take {} from axis {}, which has only {}",
                             Shape(blocks->margins), cropped, i + 1, whole);
    }
    shape[i + 1] = IsKnown(cropped) ? AddDims(whole, -cropped) : kUnknown;
  }
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

// A box of the spatial tensor, and where it lies in the batched one.
struct Region {
  CopyAxes axes;
  int64_t space_offset = 0;
  int64_t batch_offset = 0;
};

// The padding cuts into blocks, so along each axis there is up to a part of a block, then whole
// blocks, and a part again. Each combination of those is one copy.
std::vector<Region> CutIntoRegions(const Shape& space, const Shape& batched, const Shape& block,
                                   const Dims& margins) {
  const Dims from = StridesOf(space);
  const Dims to = StridesOf(batched);
  const Dims within_block = StridesOf(block);
  std::vector<Region> regions = {{.axes = {{space[0], from[0], to[0]}, {from[block.rank()]}}}};
  for (int i = 0; i < block.rank(); ++i) {
    const int axis = i + 1;
    const int64_t side = block[i];
    const int64_t to_next_phase = within_block[i] * space[0] * to[0];
    std::vector<Region> finer;
    for (int64_t done = 0; done < space[axis];) {
      const int64_t padded = margins[2 * i] + done;
      const int64_t phases = std::min(side - padded % side, space[axis] - done);
      const int64_t count = phases == side ? (space[axis] - done) / side : 1;
      for (Region region : regions) {
        region.axes.push_back({count, phases * from[axis], to[axis]});
        region.axes.push_back({phases, from[axis], to_next_phase});
        region.space_offset += done * from[axis];
        region.batch_offset += padded / side * to[axis] + padded % side * to_next_phase;
        finer.push_back(std::move(region));
      }
      done += count * phases;
    }
    regions = std::move(finer);
  }
  return regions;
}

absl::StatusOr<KernelPtr> PrepareSpaceToBatch(PrepareContext& context) {
  const DType dtype = context.dtype(0);
  const Shape& space = context.shape(0);
  const Shape& batched = context.output_shape();
  std::vector<CopyStep> steps;
  if (batched.num_elements() > space.num_elements()) {
    steps.push_back({StridedCopy::Filling(dtype, batched.num_elements()), kFromZero});
  }
  for (const Region& region : CutIntoRegions(space, batched, context.ints(1), context.ints(2))) {
    steps.push_back({StridedCopy(dtype, region.axes, region.space_offset, region.batch_offset)});
  }
  return MakeCopyKernel(context, std::move(steps), StepOrder::kAsGiven);
}

absl::StatusOr<KernelPtr> PrepareBatchToSpace(PrepareContext& context) {
  std::vector<CopyStep> steps;
  for (Region& region :
       CutIntoRegions(context.output_shape(), context.shape(0), context.ints(1), context.ints(2))) {
    SwapDirection(region.axes);
    steps.push_back(
        {StridedCopy(context.dtype(0), region.axes, region.batch_offset, region.space_offset)});
  }
  return MakeCopyKernel(context, std::move(steps));
}

absl::Status InferPadAndCrop(InferContext& context) {
  RETURN_IF_ERROR(InferSpaceToBatch(context));
  ASSIGN_OR_RETURN(const auto padded, ReadBatchBlocks(context, "paddings"));
  if (!padded) return absl::OkStatus();
  const absl::StatusOr<std::optional<Dims>> crops =
      ReadPairs(context, 3, padded->block.rank(), "crops");
  if (!crops.ok()) return Blame(1, crops.status());
  const BatchBlocks cropped = {padded->block, **crops};
  Shape shape = context.shape(0);
  for (int i = 0; i < padded->block.rank(); ++i) {
    const int64_t whole = AddDims(shape[i + 1], padded->margin(i));
    if (IsKnown(whole) && cropped.margin(i) > whole) {
      return Blame(1, InvalidArgument("crops {} take {} from axis {}, which has only {}",
                                      Shape(cropped.margins), cropped.margin(i), i + 1, whole));
    }
    shape[i + 1] = IsKnown(cropped.margin(i)) ? AddDims(whole, -cropped.margin(i)) : kUnknown;
  }
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PreparePadAndCrop(PrepareContext& context) {
  const Shape& input = context.shape(0);
  const Shape& output = context.output_shape();
  const Dims paddings = context.ints(2);
  const Dims crops = context.ints(3);
  const Dims from = StridesOf(input);
  const Dims to = StridesOf(output);
  Region kept;
  int64_t count = 1;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const size_t pair = 2 * static_cast<size_t>(axis) - 2;
    const int64_t shift = axis > 0 && pair < crops.size() ? paddings[pair] - crops[pair] : 0;
    const int64_t begin = std::clamp<int64_t>(shift, 0, output[axis]);
    const int64_t size = std::clamp(shift + input[axis], begin, output[axis]) - begin;
    kept.axes.push_back({size, from[axis], to[axis]});
    kept.space_offset += size > 0 ? (begin - shift) * from[axis] : 0;
    kept.batch_offset += begin * to[axis];
    count *= size;
  }
  std::vector<CopyStep> steps;
  if (count < output.num_elements()) {
    steps.push_back({StridedCopy::Filling(context.dtype(0), output.num_elements()), kFromZero});
  }
  if (count > 0) {
    steps.push_back(
        {StridedCopy(context.dtype(0), kept.axes, kept.space_offset, kept.batch_offset)});
  }
  return MakeCopyKernel(context, std::move(steps), StepOrder::kAsGiven);
}

constexpr std::string_view kDepthAttrs = "T: any, block_size: int, data_format: bytes = 'NHWC'";

}  // namespace

constinit const OpDef kDepthToSpace = {.name = "DepthToSpace",
                                       .inputs = "input: T",
                                       .outputs = "output: T",
                                       .attrs = kDepthAttrs,
                                       .traits = kMovesElements,
                                       .infer = InferDepthToSpace,
                                       .prepare = PrepareDepthBlocks<false>};

constinit const OpDef kSpaceToDepth = {.name = "SpaceToDepth",
                                       .inputs = "input: T",
                                       .outputs = "output: T",
                                       .attrs = kDepthAttrs,
                                       .traits = kMovesElements,
                                       .infer = InferSpaceToDepth,
                                       .prepare = PrepareDepthBlocks<true>};

constinit const OpDef kSpaceToBatchND = {
    .name = "SpaceToBatchND",
    .inputs = "input: T, block_shape: known Tblock_shape, paddings: known Tpaddings",
    .outputs = "output: T",
    .attrs = "T: any, Tblock_shape: index = int32, Tpaddings: index = int32",
    .traits = kMovesElements,
    .infer = InferSpaceToBatch,
    .prepare = PrepareSpaceToBatch};

constinit const OpDef kBatchToSpaceND = {
    .name = "BatchToSpaceND",
    .inputs = "input: T, block_shape: known Tblock_shape, crops: known Tcrops",
    .outputs = "output: T",
    .attrs = "T: any, Tblock_shape: index = int32, Tcrops: index = int32",
    .traits = kMovesElements,
    .infer = InferBatchToSpace,
    .prepare = PrepareBatchToSpace};

constinit const OpDef kPadAndCrop = {
    .name = "_PadAndCrop",
    .inputs =
        "input: T, block_shape: known Tblock_shape, paddings: known Tpaddings, crops: known Tcrops",
    .outputs = "output: T",
    .attrs = "T: any, Tblock_shape: index, Tpaddings: index, Tcrops: index",
    .infer = InferPadAndCrop,
    .prepare = PreparePadAndCrop};

}  // namespace tracefn::internal
