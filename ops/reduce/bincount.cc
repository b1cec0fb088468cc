// Bincount, which counts all its input together, and DenseBincount, which counts each row apart.
#include <algorithm>

#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// Checks what both ops take, and gives the number of bins.
absl::StatusOr<int64_t> InferBins(const InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(1), 0, "size"));
  const Shape& weights = context.shape(2);
  if (weights.num_elements() > 0 && !Compatible(weights, context.shape(0))) {
    return InvalidArgument("weights must be empty or have the input's shape {}, but have shape {}",
                           context.shape(0), weights);
  }
  const std::optional<Dims> given = context.partial_ints(1);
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

struct Counting {
  int64_t rows;
  int64_t row_length;
  int64_t bins;
  bool weighted;
  bool binary;
};

// Values beyond the last bin are not counted.
template <typename Value, typename T>
absl::Status Count(const Counting& counting, const RunArgs& args) {
  std::fill_n(args.out<T>(), counting.rows * counting.bins, T(0));
  for (int64_t row = 0; row < counting.rows; ++row) {
    T* counts = args.out<T>() + row * counting.bins;
    for (int64_t i = row * counting.row_length; i < (row + 1) * counting.row_length; ++i) {
      const int64_t bin = args.in<Value>(0)[i];
      if (bin < 0)
        return InvalidArgument("input must be non-negative, but element {} is {}", i, bin);
      if (bin >= counting.bins) continue;
      counts[bin] = counting.binary ? 1 : counts[bin] + (counting.weighted ? args.in<T>(2)[i] : 1);
    }
  }
  return absl::OkStatus();
}

template <typename Value>
auto* ChooseCount(DType dtype) {
  if (dtype == DType::kFloat32) return &Count<Value, float>;
  if (dtype == DType::kFloat64) return &Count<Value, double>;
  // Unsigned, so that sums wrap.
  return dtype == DType::kInt32 ? &Count<Value, uint32_t> : &Count<Value, uint64_t>;
}

absl::StatusOr<KernelPtr> PrepareBincount(PrepareContext& context) {
  const int64_t values = context.shape(0).num_elements();
  const int64_t counts = context.output_shape().num_elements();
  const int64_t bins = context.output_shape().dims().back();
  const Counting counting = {
      .rows = counts / bins,
      .row_length = values / (counts / bins),
      .bins = bins,
      .weighted = context.shape(2).num_elements() > 0,
      .binary = &context.op() == &kDenseBincount && context.attr<bool>("binary_output")};
  const auto count = Visit<kIndexTypes>(
      context.dtype(0), [&]<typename Value>() { return ChooseCount<Value>(context.dtype(2)); });
  return MakeKernel({.nanos = static_cast<double>(values + counts)},
                    [=](const RunArgs& args) { return count(counting, args); });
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

}  // namespace tracefn::internal
