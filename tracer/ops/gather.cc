#include "tracefn/tracer/ops/gather.h"

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/state/variable_ops.h"
#include "tracefn/tracer/index.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/generate.h"
#include "tracefn/tracer/ops/internal/compose.h"

namespace tracefn {

using namespace internal;

namespace {

// Returns the axis, counted from the front.
int64_t CheckMaskShape(const Shape& tensor, const Shape& mask, int64_t axis) {
  if (mask.rank() == 0) Fail("mask cannot be a scalar, and its rank must be known");
  if (!tensor.has_rank()) {
    if (axis < 0 || axis > kMaxRank) Fail("axis {} needs a tensor of known rank", axis);
    return axis;
  }
  const int first = RequireAxis(axis, tensor.rank());
  if (first + mask.rank() > tensor.rank() ||
      !Compatible(Shape(std::span(tensor.dims()).subspan(first, mask.rank())), mask)) {
    Fail("a mask of shape {} does not suit a tensor of shape {} at axis {}", mask, tensor, axis);
  }
  return first;
}

}  // namespace

Tensor gather(const Operand& params, const Operand& indices, const GatherOptions& options) {
  const CallSite site(params.location());
  int64_t axis = options.axis.value_or(options.batch_dims);
  if (!options.axis && axis < 0) axis += RequireRank(indices, "gather with negative batch_dims");
  // This spares a copy of the whole variable.
  if (const Input table(params); table.read != nullptr && axis == 0 && options.batch_dims == 0) {
    return Apply(kResourceGather, {*table.tensor, indices}, {{"dtype", DTypeOf(params)}}, "Gather");
  }
  return Apply(kGatherV2, {params, indices, IntOperand(axis)},
               options.batch_dims == 0 ? Attrs() : Attrs{{"batch_dims", options.batch_dims}});
}

Tensor gather_nd(const Operand& params, const Operand& indices) {
  return Apply(kGatherNd, {params, indices});
}

Tensor slice(const Operand& input, const IntList& begin, const IntList& size) {
  const NameScope scope("Slice", input.location());
  return Apply(kSlice, {input, Packed(begin, "begin"), Packed(size, "size")}, {}, scope.name());
}

Tensor strided_slice(const Operand& input, const IntList& begin, const IntList& end,
                     const StridedSliceOptions& options) {
  const NameScope scope("StridedSlice", input.location());
  const Operand from = Packed(begin, "begin");
  const Operand to = Packed(end, "end");
  const Operand strides = options.strides.has_value()
                              ? Packed(*options.strides, "strides")
                              : ones_like(from, {.dtype = SharedDType({from, to})});
  return Apply(kStridedSlice, {input, from, to, strides},
               {{"begin_mask", options.begin_mask},
                {"ellipsis_mask", options.ellipsis_mask},
                {"end_mask", options.end_mask},
                {"new_axis_mask", options.new_axis_mask},
                {"shrink_axis_mask", options.shrink_axis_mask}},
               scope.name());
}

Tensor where(const Operand& condition) { return Apply(kWhere, {condition}); }

Tensor where(const Operand& condition, const Operand& x, const Operand& y) {
  return Apply(kSelectV2, {condition, x, y});
}

Tensor boolean_mask(const Operand& tensor, const Operand& mask, const BooleanMaskOptions& options) {
  const NameScope scope("boolean_mask", tensor.location());
  const Tensor items = ToTensor(tensor, DType::kInvalid, "tensor");
  const Tensor chosen = convert_to_tensor(mask, bool_);
  const Shape& mask_shape = StaticShape(chosen);
  const int64_t axis = CheckMaskShape(StaticShapeOf(items), mask_shape, options.axis);
  const Tensor sizes = shape(items);
  // With the mask's own size here, Reshape refuses a mask that turns out too small.
  const Tensor merged = reshape(items, concat({sizes[Slice{.stop = axis}], stack({size(chosen)}),
                                               sizes[Slice{.start = axis + mask_shape.rank()}]},
                                              0));
  return gather(merged, squeeze(where(reshape(chosen, {-1})), {.axis = 1}), {.axis = axis});
}

Tensor scatter_nd(const Operand& indices, const Operand& updates, const IntList& shape) {
  const NameScope scope("ScatterNd", indices.location());
  return Apply(kScatterNd, {indices, updates, Packed(shape, "shape")}, {}, scope.name());
}

Tensor tensor_scatter_nd_update(const Operand& tensor, const Operand& indices,
                                const Operand& updates) {
  return Apply(kTensorScatterUpdate, {tensor, indices, updates});
}

Tensor tensor_scatter_nd_add(const Operand& tensor, const Operand& indices,
                             const Operand& updates) {
  return Apply(kTensorScatterAdd, {tensor, indices, updates});
}

Tensor tensor_scatter_nd_sub(const Operand& tensor, const Operand& indices,
                             const Operand& updates) {
  return Apply(kTensorScatterSub, {tensor, indices, updates});
}

std::vector<Tensor> dynamic_partition(const Operand& data, const Operand& partitions,
                                      int64_t num_partitions) {
  return ApplyAll(kDynamicPartition, {data, partitions}, {{"num_partitions", num_partitions}});
}

Tensor dynamic_stitch(const Operands& indices, const Operands& data) {
  const CallSite site(indices.location());
  if (indices.items().size() != data.items().size()) {
    Fail("indices has {} tensors, but data has {}", indices.items().size(), data.items().size());
  }
  std::vector<Input> inputs = InputsOf(indices, "indices");
  inputs.insert(inputs.end(), data.items().begin(), data.items().end());
  return Apply(kDynamicStitch, inputs);
}

UniqueResult unique(const Operand& x, const UniqueOptions& options) {
  const std::vector<Tensor> results = ApplyAll(kUnique, {x}, {{"out_idx", options.out_idx}});
  return {results[0], results[1]};
}

UniqueWithCountsResult unique_with_counts(const Operand& x, const UniqueOptions& options) {
  const std::vector<Tensor> results =
      ApplyAll(kUniqueWithCounts, {x}, {{"out_idx", options.out_idx}});
  return {results[0], results[1], results[2]};
}

}  // namespace tracefn
