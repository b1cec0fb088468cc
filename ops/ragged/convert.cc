// Ops that turn a ragged tensor into a sparse or a dense one.
#include <algorithm>

#include "tracefn/ops/array/element_mover.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/ragged/partition.h"
#include "tracefn/ops/ragged/ragged_ops.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

using Kind = RowPartition::Kind;

constexpr double kNanosPerRow = 8;

// The partitions among an op's inputs, which follow each other.
class PartitionInputs {
 public:
  PartitionInputs(const PrepareContext& context, int first, std::vector<Kind> kinds)
      : first_(first), dtype_(context.dtype(first)), kinds_(std::move(kinds)) {
    for (int level = 0; level < std::ssize(kinds_); ++level) {
      sizes_.push_back(context.shape(first + level)[0]);
      nanos_ += kNanosPerRow * static_cast<double>(sizes_.back());
    }
  }

  double nanos() const { return nanos_; }

  RowPartitions Read(const RunArgs& args) const {
    RowPartitions partitions;
    for (size_t level = 0; level < kinds_.size(); ++level) {
      partitions.push_back({kinds_[level], {dtype_, args.inputs[first_ + level]}, sizes_[level]});
    }
    return partitions;
  }

 private:
  int first_;
  DType dtype_;
  std::vector<Kind> kinds_;
  Dims sizes_;
  double nanos_ = 0;
};

absl::Status InferToSparse(InferContext& context) {
  const int levels = context.num_inputs() - 1;
  RETURN_IF_ERROR(CheckSplitsShapes(context, 0, levels));
  const Shape& values = context.shape(levels);
  RETURN_IF_ERROR(CheckMinRank(values, 1, "rt_dense_values"));
  const int64_t rank = values.has_rank() ? levels + values.rank() : kUnknown;
  context.set_shape(0, {values.num_elements(), rank});
  context.set_shape(1, {values.num_elements()});
  context.set_shape(2, {rank});
  return absl::OkStatus();
}

// Writes the index of every element of the values, which must have some.
void WriteSparseIndices(const RowPartitions& partitions, const Shape& values, int64_t* out) {
  const int64_t width = values.Product(1, values.rank());
  const int rank = values.rank();
  Dims inner(rank);  // the place in the row, and then in the value
  ForEachInnermostRow(partitions, values[0],
                      [&](std::span<const int64_t> row, int64_t begin, int64_t end) {
                        inner[0] = 0;
                        for (int64_t left = (end - begin) * width; left > 0; --left) {
                          for (const int64_t coordinate : row) *out++ = coordinate;
                          for (const int64_t coordinate : inner) *out++ = coordinate;
                          int axis = rank - 1;
                          for (; axis > 0 && inner[axis] + 1 == values[axis]; --axis)
                            inner[axis] = 0;
                          ++inner[axis];
                        }
                      });
}

absl::StatusOr<KernelPtr> PrepareToSparse(PrepareContext& context) {
  const int levels = context.num_inputs() - 1;
  const PartitionInputs inputs(context, 0, std::vector(levels, Kind::kRowSplits));
  const Shape& values = context.shape(levels);
  const ElementMover mover(context.dtype(levels));
  const double nanos = inputs.nanos() + static_cast<double>(context.output_shape(0).num_elements());
  return MakeKernel({.nanos = nanos}, [=](const RunArgs& args) -> absl::Status {
    const RowPartitions partitions = inputs.Read(args);
    ASSIGN_OR_RETURN(Dims bounds, CheckPartitions(partitions, partitions[0].size - 1, values[0]));
    AppendDims(bounds, values, 1, values.rank());
    std::ranges::copy(bounds, args.out<int64_t>(2));
    if (values.num_elements() == 0) return absl::OkStatus();
    WriteSparseIndices(partitions, values, args.out<int64_t>(0));
    mover.copy(args.inputs[levels], 0, values.num_elements(), args.outputs[1], 0);
    return absl::OkStatus();
  });
}

// The inputs of RaggedTensorToTensor.
enum ToTensorInput { kShapeInput, kValuesInput, kDefaultInput, kFirstPartitionInput };

// The kind of each partition. One more input comes before them if it holds the number of rows.
absl::StatusOr<std::vector<Kind>> ReadKinds(const OpContext& context) {
  const auto& names = context.attr<std::vector<std::string>>("row_partition_types");
  if (std::ssize(names) != context.num_inputs() - kFirstPartitionInput) {
    return InvalidArgument("there are {} row_partition_types for {} row_partition_tensors",
                           names.size(), context.num_inputs() - kFirstPartitionInput);
  }
  const bool counts_rows = names[0] == "FIRST_DIM_SIZE" && names.size() > 1;
  std::vector<Kind> kinds;
  for (size_t i = counts_rows ? 1 : 0; i < names.size(); ++i) {
    if (names[i] != "ROW_SPLITS" && (names[i] != "VALUE_ROWIDS" || i == 0)) {
      return InvalidArgument(
          "row_partition_types[{}] is '{}', but they must be ROW_SPLITS or FIRST_DIM_SIZE and a "
          "partition, followed by any of ROW_SPLITS and VALUE_ROWIDS",
          i, names[i]);
    }
    kinds.push_back(names[i] == "ROW_SPLITS" ? Kind::kRowSplits : Kind::kValueRowIds);
  }
  return kinds;
}

absl::Status CheckPartitionShapes(const InferContext& context, const std::vector<Kind>& kinds) {
  int input = context.num_inputs() - static_cast<int>(kinds.size());
  if (input > kFirstPartitionInput) {
    RETURN_IF_ERROR(CheckOneElement(context.shape(kFirstPartitionInput), "FIRST_DIM_SIZE"));
  }
  for (const Kind kind : kinds) {
    RETURN_IF_ERROR(kind == Kind::kRowSplits ? CheckSplitsShapes(context, input, 1)
                                             : CheckRank(context.shape(input), 1, "value_rowids"));
    ++input;
  }
  return absl::OkStatus();
}

// The `shape` input, in which -1 leaves a dimension open, and a scalar -1 all of them.
absl::StatusOr<Shape> RequestedShape(const InferContext& context) {
  const Shape& given = context.shape(kShapeInput);
  if (given.rank() > 1) return InvalidArgument("shape must be a vector, but has shape {}", given);
  std::optional<Dims> dims = context.partial_ints(kShapeInput);
  if (!dims || !given.has_rank()) return Shape::UnknownRank();
  if (given.rank() == 0) {
    if (!SurelyDifferent(dims->front(), -1)) return Shape::UnknownRank();
    return InvalidArgument("a scalar shape must be -1, but is {}", dims->front());
  }
  std::ranges::replace(*dims, -1, kUnknown);
  return Shape(*std::move(dims));
}

absl::Status CheckDefaultShape(const Shape& padding, const Shape& values) {
  if (!padding.has_rank() || !values.has_rank()) return absl::OkStatus();
  const int extra = values.rank() - padding.rank();
  bool fits = extra > 0;
  for (int axis = 0; fits && axis < padding.rank(); ++axis) {
    fits = padding[axis] == 1 || !SurelyDifferent(padding[axis], values[extra + axis]);
  }
  if (fits) return absl::OkStatus();
  return InvalidArgument(
      "default_value.shape={} and rt_input.flat_values.shape={} are incompatible", padding, values);
}

absl::Status InferToTensor(InferContext& context) {
  ASSIGN_OR_RETURN(const std::vector<Kind> kinds, ReadKinds(context));
  RETURN_IF_ERROR(CheckPartitionShapes(context, kinds));
  const Shape& values = context.shape(kValuesInput);
  RETURN_IF_ERROR(CheckMinRank(values, 1, "values"));
  RETURN_IF_ERROR(CheckDefaultShape(context.shape(kDefaultInput), values));
  ASSIGN_OR_RETURN(Shape shape, RequestedShape(context));
  if (values.has_rank()) {
    Dims dims(kinds.size() + 1, kUnknown);
    AppendDims(dims, values, 1, values.rank());
    const Shape ragged(std::move(dims));
    if (!Compatible(ragged, shape)) {
      return InvalidArgument("rt_input.shape={} and shape={} are incompatible", ragged, shape);
    }
    ASSIGN_OR_RETURN(shape, MergeShapes(ragged, shape));
  }
  // With a requested size that is not known yet, the number of rows is not known either.
  const bool starts_with_splits = std::ssize(kinds) == context.num_inputs() - kFirstPartitionInput;
  if (shape.rank() > 0 && shape[0] == kUnknown && starts_with_splits && context.ints(kShapeInput)) {
    const int64_t splits = context.shape(kFirstPartitionInput).num_elements();
    if (IsKnown(splits)) shape[0] = splits - 1;
  }
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

// Writes a dense tensor from front to back, in units of one value of `width` elements.
class DenseWriter {
 public:
  DenseWriter(const ElementMover& mover, const Shape& values, const Shape& padding,
              const RunArgs& args, void* output)
      : mover_(mover),
        values_(values),
        padding_(padding),
        args_(args),
        output_(output),
        width_(values.Product(1, values.rank())),
        pads_with_scalar_(padding.num_elements() == 1) {}

  void PadUpTo(int64_t position) {
    if (pads_with_scalar_) {
      mover_.fill(args_.inputs[kDefaultInput], (position - written_) * width_, output_,
                  written_ * width_);
      written_ = position;
      return;
    }
    for (; written_ < position; ++written_) {
      if (first_padding_ < 0) {
        first_padding_ = written_;
        BroadcastPadding();
      } else {
        mover_.copy(output_, first_padding_ * width_, width_, output_, written_ * width_);
      }
    }
  }

  void CopyValues(int64_t first, int64_t count) {
    mover_.copy(args_.inputs[kValuesInput], first * width_, count * width_, output_,
                written_ * width_);
    written_ += count;
  }

 private:
  void BroadcastPadding() const {
    for (int64_t i = 0; i < width_; ++i) {
      int64_t source = 0;
      int64_t rest = i;
      int64_t stride = 1;
      for (int back = 1; back <= padding_.rank(); ++back) {
        const int64_t length = values_[values_.rank() - back];
        const int64_t own_length = padding_[padding_.rank() - back];
        if (own_length != 1) source += rest % length * stride;
        rest /= length;
        stride *= own_length;
      }
      mover_.copy(args_.inputs[kDefaultInput], source, 1, output_, written_ * width_ + i);
    }
  }

  const ElementMover& mover_;
  const Shape& values_;
  const Shape& padding_;
  const RunArgs& args_;
  void* output_;
  int64_t width_;
  bool pads_with_scalar_;
  int64_t written_ = 0;
  int64_t first_padding_ = -1;  // which later ones copy
};

// Rows and values beyond `shape` are cut off.
void WriteRows(const RowPartitions& partitions, int64_t values, const Shape& shape,
               DenseWriter& writer) {
  const int levels = static_cast<int>(partitions.size());
  ForEachInnermostRow(partitions, values,
                      [&](std::span<const int64_t> row, int64_t begin, int64_t end) {
                        int64_t position = 0;
                        for (int axis = 0; axis < levels; ++axis) {
                          if (row[axis] >= shape[axis]) return;
                          position = (position + row[axis]) * shape[axis + 1];
                        }
                        writer.PadUpTo(position);
                        writer.CopyValues(begin, std::min(end - begin, shape[levels]));
                      });
  writer.PadUpTo(shape.Product(0, levels + 1));
}

absl::StatusOr<KernelPtr> PrepareToTensor(PrepareContext& context) {
  ASSIGN_OR_RETURN(std::vector<Kind> kinds, ReadKinds(context));
  const int first = context.num_inputs() - static_cast<int>(kinds.size());
  const PartitionInputs inputs(context, first, std::move(kinds));
  const DType index_dtype = context.dtype(first);
  const Shape& values = context.shape(kValuesInput);
  const Shape& padding = context.shape(kDefaultInput);
  const Shape& requested = context.output_shape();
  const ElementMover mover(context.dtype(kValuesInput));
  const double nanos =
      inputs.nanos() + NanosToCopyRun(context.output_dtype(), values.num_elements());
  return MakeKernel({.nanos = nanos}, [=](const RunArgs& args) -> absl::Status {
    const RowPartitions partitions = inputs.Read(args);
    const int64_t rows = first == kFirstPartitionInput
                             ? partitions[0].size - 1
                             : Indices(index_dtype, args.inputs[kFirstPartitionInput])[0];
    ASSIGN_OR_RETURN(const Dims bounds, CheckPartitions(partitions, rows, values[0]));
    Shape shape = requested;
    for (int axis = 0; axis < std::ssize(bounds); ++axis) {
      if (!IsKnown(shape[axis])) shape[axis] = bounds[axis];
    }
    ASSIGN_OR_RETURN(void* const output, args.Allocate(0, shape));
    if (shape.num_elements() == 0) return absl::OkStatus();
    DenseWriter writer(mover, values, padding, args, output);
    WriteRows(partitions, values[0], shape, writer);
    return absl::OkStatus();
  });
}

}  // namespace

constinit const OpDef kRaggedTensorToSparse = {
    .name = "RaggedTensorToSparse",
    .inputs = "rt_nested_splits: RAGGED_RANK*Tsplits, rt_dense_values: T",
    .outputs = "sparse_indices: int64, sparse_values: T, sparse_dense_shape: int64",
    .attrs = "RAGGED_RANK: int, T: any, Tsplits: index = int64",
    .infer = InferToSparse,
    .prepare = PrepareToSparse};

constinit const OpDef kRaggedTensorToTensor = {
    .name = "RaggedTensorToTensor",
    .inputs =
        "shape: known Tshape, values: T, default_value: T, "
        "row_partition_tensors: num_row_partition_tensors*Tindex",
    .outputs = "result: T",
    .attrs =
        "T: any, Tindex: index, Tshape: index, num_row_partition_tensors: int, "
        "row_partition_types: strings",
    .traits = kSizesOutputs,
    .infer = InferToTensor,
    .prepare = PrepareToTensor};

}  // namespace tracefn::internal
