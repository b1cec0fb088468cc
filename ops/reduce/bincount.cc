// Bincount, which counts all its input together, and the ops that count each row of a dense,
// ragged or sparse matrix apart.
#include "tracefn/ops/reduce/bincount.h"

#include <cstring>

#include "tracefn/ops/ragged/partition.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/ops/sparse/entries.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// Checks the values, and the size and weights that every op takes last. Gives the number of bins.
absl::StatusOr<int64_t> InferBins(const InferContext& context, int values = 0) {
  const int size = context.num_inputs() - 2;
  RETURN_IF_ERROR(CheckRank(context.shape(size), 0, "size"));
  const Shape& weights = context.shape(size + 1);
  if (weights.num_elements() > 0 && !Compatible(weights, context.shape(values))) {
    return InvalidArgument("weights must be empty or have the input's shape {}, but have shape {}",
                           context.shape(values), weights);
  }
  const std::optional<Dims> given = context.partial_ints(size);
  const int64_t bins = given ? given->front() : kUnknown;
  if (IsKnown(bins) && bins < 0) return InvalidArgument("size ({}) must be non-negative", bins);
  return bins;
}

absl::Status InferBincount(InferContext& context) {
  ASSIGN_OR_RETURN(const int64_t bins, InferBins(context));
  context.set_shape({bins});
  return absl::OkStatus();
}

absl::Status InferDenseBincount(InferContext& context) {
  ASSIGN_OR_RETURN(const int64_t bins, InferBins(context));
  const Shape& input = context.shape(0);
  if (!input.has_rank()) return absl::OkStatus();
  if (input.rank() > 2)
    return InvalidArgument("input must be at most rank 2, but has shape {}", input);
  context.set_shape(input.rank() == 2 ? Shape{input[0], bins} : Shape{bins});
  return absl::OkStatus();
}

absl::Status InferRaggedBincount(InferContext& context) {
  RETURN_IF_ERROR(CheckSplitsShapes(context, 0, 1));
  RETURN_IF_ERROR(CheckRank(context.shape(1), 1, "values"));
  ASSIGN_OR_RETURN(const int64_t bins, InferBins(context, 1));
  const int64_t splits = context.shape(0).is_static() ? context.shape(0)[0] : kUnknown;
  context.set_shape({IsKnown(splits) ? splits - 1 : kUnknown, bins});
  return absl::OkStatus();
}

absl::Status InferSparseBincount(InferContext& context) {
  ASSIGN_OR_RETURN(const SparseSize size,
                   CheckSparseShapes(context.shape(0), context.shape(1), context.shape(2)));
  ASSIGN_OR_RETURN(const int64_t bins, InferBins(context, 1));
  if (!IsKnown(size.rank)) return absl::OkStatus();
  if (size.rank != 1 && size.rank != 2) {
    return InvalidArgument("input must have rank 1 or 2, but has rank {}", size.rank);
  }
  const std::optional<Dims> dense_shape = context.ints(2);
  if (dense_shape) RETURN_IF_ERROR(CheckNotNegative(*dense_shape, "dense_shape"));
  const int64_t rows = dense_shape ? dense_shape->front() : kUnknown;
  context.set_shape(size.rank == 2 ? Shape{rows, bins} : Shape{bins});
  return absl::OkStatus();
}

class Counter {
 public:
  Counter(const PrepareContext& context, int values_input)
      : values_input_(values_input),
        weights_input_(context.num_inputs() - 1),
        values_(context.shape(values_input).num_elements()),
        bins_(context.output_shape().dims().back()),
        rows_(context.output_shape().num_elements() / bins_),
        bytes_(rows_ * bins_ * SizeOf(context.output_dtype())),
        weighted_(context.shape(weights_input_).num_elements() > 0),
        binary_(&context.op() != &kBincount && context.attr<bool>("binary_output")),
        count_(Visit<kIndexTypes>(context.dtype(values_input), [&]<typename Value>() {
          return ChooseCount<Value>(context.output_dtype());
        })) {}

  int64_t values() const { return values_; }
  int64_t rows() const { return rows_; }
  KernelNeeds needs() const { return {.nanos = static_cast<double>(values_ + rows_ * bins_)}; }

  void Clear(const RunArgs& args) const { std::memset(args.outputs[0], 0, bytes_); }

  // Adds the values [begin, end) to a row. Those beyond the last bin are not counted.
  absl::Status Add(const RunArgs& args, int64_t row, int64_t begin, int64_t end) const {
    return (this->*count_)(args, row, begin, end);
  }

 private:
  using CountFunction = absl::Status (Counter::*)(const RunArgs&, int64_t, int64_t, int64_t) const;

  template <typename Value, typename T>
  absl::Status Count(const RunArgs& args, int64_t row, int64_t begin, int64_t end) const {
    T* const counts = args.out<T>() + row * bins_;
    for (int64_t i = begin; i < end; ++i) {
      const int64_t bin = args.in<Value>(values_input_)[i];
      if (bin < 0)
        return InvalidArgument("input must be non-negative, but element {} is {}", i, bin);
      if (bin >= bins_) continue;
      counts[bin] = binary_ ? 1 : counts[bin] + (weighted_ ? args.in<T>(weights_input_)[i] : 1);
    }
    return absl::OkStatus();
  }

  template <typename Value>
  static CountFunction ChooseCount(DType dtype) {
    if (dtype == DType::kFloat32) return &Counter::Count<Value, float>;
    if (dtype == DType::kFloat64) return &Counter::Count<Value, double>;
    // Unsigned, so that sums wrap.
    return dtype == DType::kInt32 ? &Counter::Count<Value, uint32_t>
                                  : &Counter::Count<Value, uint64_t>;
  }

  int values_input_;
  int weights_input_;
  int64_t values_;
  int64_t bins_;
  int64_t rows_;
  size_t bytes_;
  bool weighted_;
  bool binary_;
  CountFunction count_;
};

absl::StatusOr<KernelPtr> PrepareBincount(PrepareContext& context) {
  const Counter counter(context, 0);
  const int64_t length = counter.values() / counter.rows();
  return MakeKernel(counter.needs(), [=](const RunArgs& args) -> absl::Status {
    counter.Clear(args);
    for (int64_t row = 0; row < counter.rows(); ++row) {
      RETURN_IF_ERROR(counter.Add(args, row, row * length, (row + 1) * length));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<KernelPtr> PrepareRaggedBincount(PrepareContext& context) {
  const Counter counter(context, 1);
  return MakeKernel(counter.needs(), [=](const RunArgs& args) -> absl::Status {
    const auto* splits = args.in<int64_t>(0);
    const RowPartition partition = {
        RowPartition::Kind::kRowSplits, {DType::kInt64, splits}, counter.rows() + 1};
    RETURN_IF_ERROR(CheckPartitions({partition}, counter.rows(), counter.values()).status());
    counter.Clear(args);
    for (int64_t row = 0; row < counter.rows(); ++row) {
      RETURN_IF_ERROR(counter.Add(args, row, splits[row], splits[row + 1]));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<KernelPtr> PrepareSparseBincount(PrepareContext& context) {
  const Counter counter(context, 1);
  return MakeKernel(
      counter.needs(), [=, shape = context.ints(2)](const RunArgs& args) -> absl::Status {
        const auto* indices = args.in<int64_t>(0);
        RETURN_IF_ERROR(CheckInBounds({DType::kInt64, indices}, counter.values(), shape));
        counter.Clear(args);
        for (int64_t i = 0; i < counter.values(); ++i) {
          RETURN_IF_ERROR(counter.Add(args, shape.size() == 2 ? indices[2 * i] : 0, i, i + 1));
        }
        return absl::OkStatus();
      });
}

}  // namespace

constinit const OpDef kBincount = {.name = "Bincount",
                                   .inputs = "arr: int32, size: known int32, weights: T",
                                   .outputs = "bins: T",
                                   .attrs = "T: index|float32|float64",
                                   .infer = InferBincount,
                                   .prepare = PrepareBincount};

constinit const OpDef kDenseBincount = {
    .name = "DenseBincount",
    .inputs = "input: Tidx, size: known Tidx, weights: T",
    .outputs = "output: T",
    .attrs = "Tidx: index, T: index|float32|float64, binary_output: bool = false",
    .infer = InferDenseBincount,
    .prepare = PrepareBincount};

constinit const OpDef kRaggedBincount = {
    .name = "RaggedBincount",
    .inputs = "splits: int64, values: Tidx, size: known Tidx, weights: T",
    .outputs = "output: T",
    .attrs = "Tidx: index, T: index|float32|float64, binary_output: bool = false",
    .infer = InferRaggedBincount,
    .prepare = PrepareRaggedBincount};

constinit const OpDef kSparseBincount = {
    .name = "SparseBincount",
    .inputs =
        "indices: int64, values: Tidx, dense_shape: known int64, size: known Tidx, weights: T",
    .outputs = "output: T",
    .attrs = "Tidx: index, T: index|float32|float64, binary_output: bool = false",
    .infer = InferSparseBincount,
    .prepare = PrepareSparseBincount};

}  // namespace tracefn::internal
