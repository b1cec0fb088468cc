// Ops that deal rows out to several tensors by index, and collect them again.
#include <algorithm>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/array/copy_kernel.h"
#include "tracefn/ops/array/indices.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/array/runs.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// Each index stands for one row of the data. Gives the shape of an unknown number of such rows.
absl::StatusOr<Shape> ShapeOfRows(const Shape& data, const Shape& indices, std::string_view what) {
  if (!data.has_rank() || !indices.has_rank()) return Shape::UnknownRank();
  if (data.rank() < indices.rank() ||
      !Compatible(Shape(std::span(data.dims().data(), indices.rank())), indices)) {
    return InvalidArgument("the data's shape {} must start with the shape of its {}, {}", data,
                           what, indices);
  }
  Dims dims = {kUnknown};
  AppendDims(dims, data, indices.rank(), data.rank());
  return Shape(std::move(dims));
}

Shape WithRows(Shape shape, int64_t rows) {
  shape[0] = rows;
  return shape;
}

absl::Status InferPartition(InferContext& context) {
  if (context.num_outputs() == 0)
    return InvalidArgument("num_partitions must be at least 1, not 0");
  ASSIGN_OR_RETURN(const Shape shape,
                   ShapeOfRows(context.shape(0), context.shape(1), "partitions"));
  for (int output = 0; output < context.num_outputs(); ++output) context.set_shape(output, shape);
  return absl::OkStatus();
}

struct Partition {
  int64_t rows = 0;
  void* next = nullptr;
};

absl::StatusOr<KernelPtr> PreparePartition(PrepareContext& context) {
  const DType dtype = context.dtype(0);
  const Shape& index_shape = context.shape(1);
  const Shape& shape = context.output_shape();
  const int count = context.num_outputs();
  const int64_t rows = index_shape.num_elements();
  const int64_t width = shape.Product(1, shape.rank());
  const KernelNeeds needs = {.nanos = 3 * NanosToCopyRun(dtype, width) * static_cast<double>(rows),
                             .scratch_bytes = count * sizeof(Partition)};

  return MakeKernel(needs, [=](const RunArgs& args) -> absl::Status {
    const Indices indices(DType::kInt32, args.inputs[1]);
    RETURN_IF_ERROR(indices.CheckBelow(count, index_shape, "partitions"));
    auto* partitions = reinterpret_cast<Partition*>(args.scratch);
    std::uninitialized_fill_n(partitions, count, Partition{});
    for (int64_t row = 0; row < rows; ++row) ++partitions[indices[row]].rows;
    for (int i = 0; i < count; ++i) {
      ASSIGN_OR_RETURN(partitions[i].next, args.Allocate(i, WithRows(shape, partitions[i].rows)));
    }
    for (int64_t row = 0; row < rows; ++row) {
      void*& next = partitions[indices[row]].next;
      CopyElements(dtype, Advance(dtype, args.inputs[0], row * width), width, next);
      next = Advance(dtype, next, width);
    }
    return absl::OkStatus();
  });
}

// The first half of the inputs are the indices, and the second their data.
absl::Status InferStitch(InferContext& context) {
  const int count = context.num_inputs() / 2;
  if (count == 0) return InvalidArgument("there is no data to stitch");
  Shape merged = Shape::UnknownRank();
  for (int i = 0; i < count; ++i) {
    ASSIGN_OR_RETURN(const Shape rows,
                     ShapeOfRows(context.shape(count + i), context.shape(i), "indices"));
    if (!Compatible(merged, rows)) {
      return InvalidArgument("data[{}] has rows of shape {}, but the data before it has {}", i,
                             rows, merged);
    }
    ASSIGN_OR_RETURN(merged, MergeShapes(merged, rows));
  }
  context.set_shape(std::move(merged));
  return absl::OkStatus();
}

// Rows that no index names are zero. Where an index repeats, its last row wins.
absl::StatusOr<KernelPtr> PrepareStitch(PrepareContext& context) {
  const DType dtype = context.output_dtype();
  const Shape& shape = context.output_shape();
  const int64_t width = shape.Product(1, shape.rank());
  const int count = context.num_inputs() / 2;
  const Array zero = ZeroOf(dtype);
  Dims sizes;
  double nanos = 0;
  for (int i = 0; i < count; ++i) {
    sizes.push_back(context.shape(i).num_elements());
    nanos += 3 * NanosToCopyRun(dtype, width) * static_cast<double>(sizes.back());
  }

  return MakeKernel({.nanos = nanos}, [=](const RunArgs& args) -> absl::Status {
    int64_t rows = 0;
    for (int i = 0; i < count; ++i) {
      for (const int64_t index : std::span(args.in<int32_t>(i), sizes[i])) {
        if (index < 0) return InvalidArgument("indices[{}] holds {}, which is negative", i, index);
        rows = std::max(rows, index + 1);
      }
    }
    ASSIGN_OR_RETURN(void* const merged, args.Allocate(0, WithRows(shape, rows)));
    StridedCopy::Filling(dtype, rows * width).Run(zero.data(), merged, args.parallel);
    for (int i = 0; i < count; ++i) {
      for (int64_t row = 0; row < sizes[i]; ++row) {
        CopyElements(dtype, Advance(dtype, args.inputs[count + i], row * width), width,
                     Advance(dtype, merged, args.in<int32_t>(i)[row] * width));
      }
    }
    return absl::OkStatus();
  });
}

}  // namespace

constinit const OpDef kDynamicPartition = {.name = "DynamicPartition",
                                           .inputs = "data: T, partitions: int32",
                                           .outputs = "outputs: num_partitions*T",
                                           .attrs = "num_partitions: int, T: any",
                                           .traits = kSizesOutputs,
                                           .infer = InferPartition,
                                           .prepare = PreparePartition};

constinit const OpDef kDynamicStitch = {.name = "DynamicStitch",
                                        .inputs = "indices: N*int32, data: N*T",
                                        .outputs = "merged: T",
                                        .attrs = "N: int, T: any",
                                        .traits = kSizesOutputs,
                                        .infer = InferStitch,
                                        .prepare = PrepareStitch};

constinit const OpDef kParallelDynamicStitch = {.name = "ParallelDynamicStitch",
                                                .inputs = "indices: N*int32, data: N*T",
                                                .outputs = "merged: T",
                                                .attrs = "N: int, T: any",
                                                .traits = kSizesOutputs,
                                                .infer = InferStitch,
                                                .prepare = PrepareStitch};

}  // namespace tracefn::internal
