// Ops that make a ragged tensor: from rows of another, or from ranges.
#include "tracefn/ops/array/count_steps.h"
#include "tracefn/ops/array/element_mover.h"
#include "tracefn/ops/ragged/partition.h"
#include "tracefn/ops/ragged/ragged_ops.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

constexpr double kNanosPerRow = 10;

absl::Status CheckFitsSplits(DType dtype, int64_t items) {
  if (items <= MutableIndices::Highest(dtype)) return absl::OkStatus();
  return InvalidArgument("{} values are too many for row_splits of {}", items, NameOf(dtype));
}

absl::StatusOr<MutableIndices> AllocateSplits(const RunArgs& args, int output, DType dtype,
                                              int64_t rows) {
  ASSIGN_OR_RETURN(void* const elements, args.Allocate(output, {AddDims(rows, 1)}));
  const MutableIndices splits(dtype, elements);
  splits.Set(0, 0);
  return splits;
}

absl::Status InferGather(InferContext& context) {
  const int levels = context.num_inputs() - 2;
  const int output_levels = context.num_outputs() - 1;
  RETURN_IF_ERROR(CheckSplitsShapes(context, 0, levels));
  Shape values = context.shape(levels);
  RETURN_IF_ERROR(CheckMinRank(values, 1, "params_dense_values"));
  const Shape& indices = context.shape(levels + 1);
  if (indices.has_rank() && output_levels != indices.rank() - 1 + levels) {
    return InvalidArgument(
        "OUTPUT_RAGGED_RANK is {}, but indices of shape {} and PARAMS_RAGGED_RANK {} give {}",
        output_levels, indices, levels, indices.rank() - 1 + levels);
  }
  for (int level = 0; level < output_levels; ++level) {
    const int64_t rows = level < indices.rank() ? indices.Product(0, level + 1) : kUnknown;
    context.set_shape(level, {AddDims(rows, 1)});
  }
  if (values.has_rank()) values[0] = kUnknown;
  context.set_shape(output_levels, std::move(values));
  return absl::OkStatus();
}

class GatherKernel final : public Kernel {
 public:
  explicit GatherKernel(const PrepareContext& context)
      : Kernel(
            {.nanos = kNanosPerRow *
                      static_cast<double>(context.shape(0)[0] +
                                          context.shape(context.num_inputs() - 1).num_elements())}),
        levels_(context.num_inputs() - 2),
        splits_dtype_(context.dtype(0)),
        indices_dtype_(context.dtype(levels_ + 1)),
        values_(context.shape(levels_)),
        indices_(context.shape(levels_ + 1)),
        mover_(context.dtype(levels_)) {
    for (int level = 0; level < levels_; ++level) rows_.push_back(context.shape(level)[0] - 1);
    rows_.push_back(values_[0]);
  }

  absl::Status Run(const RunArgs& args) const override {
    RETURN_IF_ERROR(CheckParams(args));
    const Indices indices(indices_dtype_, args.inputs[levels_ + 1]);
    RETURN_IF_ERROR(indices.CheckBelow(rows_[0], indices_, "indices"));
    RETURN_IF_ERROR(WriteUniformSplits(args));
    int64_t picked = indices_.num_elements();
    for (int level = 0; level < levels_; ++level) {
      // A scalar index picks one row, which needs no partition around it.
      const int output = indices_.rank() - 1 + level;
      ASSIGN_OR_RETURN(picked, output < 0 ? Picked(args, indices[0], 1).size()
                                          : WriteSplits(args, indices, level, picked, output));
    }
    return WriteValues(args, indices, picked);
  }

 private:
  struct Span {
    int64_t begin;
    int64_t end;
    int64_t size() const { return end - begin; }
  };

  Indices Splits(const RunArgs& args, int level) const {
    return {splits_dtype_, args.inputs[level]};
  }

  // The rows of partition `level`, or past the last one the values, inside outermost row `index`.
  Span Picked(const RunArgs& args, int64_t index, int level) const {
    Span span = {index, index + 1};
    for (int outer = 0; outer < level; ++outer) {
      const Indices splits = Splits(args, outer);
      span = {splits[span.begin], splits[span.end]};
    }
    return span;
  }

  // As in TensorFlow, the splits may leave out items at both ends.
  absl::Status CheckParams(const RunArgs& args) const {
    for (int level = 0; level < levels_; ++level) {
      const Indices splits = Splits(args, level);
      const int64_t last = rows_[level];
      RETURN_IF_ERROR(CheckSplitsAscend(splits, last + 1, level));
      if (splits[last] > rows_[level + 1]) {
        return InvalidArgument("row_splits[{}] = {} points past the {} values of partition {}",
                               last, splits[last], rows_[level + 1], level);
      }
    }
    return absl::OkStatus();
  }

  // Each axis of the indices but the first becomes a partition whose rows are equally long.
  absl::Status WriteUniformSplits(const RunArgs& args) const {
    for (int axis = 1; axis < indices_.rank(); ++axis) {
      const int64_t rows = indices_.Product(0, axis);
      RETURN_IF_ERROR(CheckFitsSplits(splits_dtype_, rows * indices_[axis]));
      ASSIGN_OR_RETURN(const auto splits, AllocateSplits(args, axis - 1, splits_dtype_, rows));
      for (int64_t row = 1; row <= rows; ++row) splits.Set(row, row * indices_[axis]);
    }
    return absl::OkStatus();
  }

  // Gives the number of items in the `rows` picked rows of partition `level`.
  absl::StatusOr<int64_t> WriteSplits(const RunArgs& args, const Indices& indices, int level,
                                      int64_t rows, int output) const {
    ASSIGN_OR_RETURN(const auto written, AllocateSplits(args, output, splits_dtype_, rows));
    const Indices splits = Splits(args, level);
    const int64_t most = std::min(MutableIndices::Highest(splits_dtype_), kMaxElements);
    int64_t items = 0;
    for (int64_t i = 0, done = 0; done < rows; ++i) {
      const Span span = Picked(args, indices[i], level);
      for (int64_t row = span.begin; row < span.end; ++row) {
        items += splits[row + 1] - splits[row];
        if (items > most) {
          return InvalidArgument("the gathered rows have too many values for row_splits of {}",
                                 NameOf(splits_dtype_));
        }
        written.Set(++done, items);
      }
    }
    return items;
  }

  absl::Status WriteValues(const RunArgs& args, const Indices& indices, int64_t count) const {
    Shape shape = values_;
    shape[0] = count;
    ASSIGN_OR_RETURN(void* const output, args.Allocate(indices_.rank() - 1 + levels_, shape));
    const int64_t width = values_.Product(1, values_.rank());
    for (int64_t i = 0, done = 0; done < count; ++i) {
      const Span span = Picked(args, indices[i], levels_);
      mover_.copy(args.inputs[levels_], span.begin * width, span.size() * width, output,
                  done * width);
      done += span.size();
    }
    return absl::OkStatus();
  }

  int levels_;
  DType splits_dtype_;
  DType indices_dtype_;
  Shape values_;
  Shape indices_;
  ElementMover mover_;
  Dims rows_;  // of each partition, and then of the values
};

absl::StatusOr<KernelPtr> PrepareGather(PrepareContext& context) {
  return KernelPtr(new GatherKernel(context));
}

constexpr DTypeSet kRangeTypes = kIndexTypes | DTypeSet{DType::kFloat32, DType::kFloat64};

absl::Status InferRange(InferContext& context) {
  int64_t rows = kUnknown;
  bool all_scalars = true;
  for (int input = 0; input < 3; ++input) {
    const Shape& shape = context.shape(input);
    all_scalars = all_scalars && shape == Shape();
    if (shape.rank() == 0) continue;
    if (shape.rank() > 1 || SurelyDifferent(rows, shape[0])) {
      return InvalidArgument(
          "starts, limits and deltas must be scalars or vectors of one length, but have shapes {}, "
          "{} and {}",
          context.shape(0), context.shape(1), context.shape(2));
    }
    ASSIGN_OR_RETURN(rows, MergeDims(rows, shape[0]));
  }
  context.set_shape(0, {AddDims(all_scalars ? 1 : rows, 1)});
  context.set_shape(1, {kUnknown});
  return absl::OkStatus();
}

struct Ranges {
  int64_t rows;
  DType splits_dtype;
  int64_t strides[3];  // of the inputs: 0 for a scalar, else 1
};

template <typename T>
absl::Status WriteRanges(const Ranges& ranges, const RunArgs& args) {
  const auto read = [&](int input, int64_t row) {
    return args.in<T>(input)[row * ranges.strides[input]];
  };
  ASSIGN_OR_RETURN(void* const elements, args.Allocate(0, {ranges.rows + 1}));
  const MutableIndices written(ranges.splits_dtype, elements);
  written.Set(0, 0);
  int64_t total = 0;
  for (int64_t row = 0; row < ranges.rows; ++row) {
    const T start = read(0, row);
    const T limit = read(1, row);
    const T delta = read(2, row);
    // Unlike Range, a step away from the limit gives an empty row.
    if (!(delta > 0 && limit < start) && !(delta < 0 && limit > start)) {
      const absl::StatusOr<int64_t> steps = CountSteps(start, limit, delta);
      if (!steps.ok()) return WithContext(steps.status(), fmt::format("row {}", row));
      total = AddDims(total, *steps);
      RETURN_IF_ERROR(CheckFitsSplits(ranges.splits_dtype, total));
    }
    written.Set(row + 1, total);
  }

  ASSIGN_OR_RETURN(void* const values, args.Allocate(1, {total}));
  const Indices splits(ranges.splits_dtype, elements);
  for (int64_t row = 0, i = 0; row < ranges.rows; ++row) {
    // Repeated adding rounds as TensorFlow does. No step passes the limit, so none overflows.
    const T delta = read(2, row);
    T value = read(0, row);
    for (const int64_t end = splits[row + 1]; i < end; value += delta) {
      static_cast<T*>(values)[i] = value;
      if (++i == end) break;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareRange(PrepareContext& context) {
  const Ranges ranges = {
      .rows = context.output_shape(0)[0] - 1,
      .splits_dtype = context.output_dtype(0),
      .strides = {context.shape(0).rank(), context.shape(1).rank(), context.shape(2).rank()}};
  const auto write =
      Visit<kRangeTypes>(context.dtype(0), []<typename T>() { return &WriteRanges<T>; });
  return MakeKernel({.nanos = kNanosPerRow * static_cast<double>(ranges.rows)},
                    [=](const RunArgs& args) { return write(ranges, args); });
}

}  // namespace

constinit const OpDef kRaggedGather = {
    .name = "RaggedGather",
    .inputs =
        "params_nested_splits: PARAMS_RAGGED_RANK*Tsplits, params_dense_values: Tvalues, "
        "indices: Tindices",
    .outputs = "output_nested_splits: OUTPUT_RAGGED_RANK*Tsplits, output_dense_values: Tvalues",
    .attrs =
        "Tvalues: any, Tindices: index, Tsplits: index = int64, PARAMS_RAGGED_RANK: int, "
        "OUTPUT_RAGGED_RANK: int",
    .traits = kSizesOutputs,
    .infer = InferGather,
    .prepare = PrepareGather};

constinit const OpDef kRaggedRange = {
    .name = "RaggedRange",
    .inputs = "starts: T, limits: T, deltas: T",
    .outputs = "rt_nested_splits: Tsplits, rt_dense_values: T",
    .attrs = "T: float32|float64|index = int32, Tsplits: index = int64",
    .traits = kSizesOutputs,
    .infer = InferRange,
    .prepare = PrepareRange};

}  // namespace tracefn::internal
