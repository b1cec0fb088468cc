// TopK and TopKV2. Results are always sorted: NaN first, and of equal values the earlier one.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "tracefn/ops/reduce/axis_split.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

absl::StatusOr<int64_t> ReadK(const InferContext& context) {
  if (context.num_inputs() == 1) return std::max(context.attr<int64_t>("k"), kLowestKnown);
  RETURN_IF_ERROR(CheckRank(context.shape(1), 0, "k"));
  if (context.dtype(1) == DType::kInt16) {
    return context.value(1) ? context.value(1).elements<int16_t>()[0] : kUnknown;
  }
  const std::optional<Dims> given = context.partial_ints(1);
  return given ? given->front() : kUnknown;
}

absl::Status InferTopK(InferContext& context) {
  ASSIGN_OR_RETURN(const int64_t k, ReadK(context));
  RETURN_IF_ERROR(CheckMinRank(context.shape(0), 1, "input"));
  if (IsKnown(k) && k < 0) return InvalidArgument("Need k >= 0, got {}", k);
  Shape shape = context.shape(0);
  if (!shape.has_rank()) return absl::OkStatus();
  int64_t& length = shape[shape.rank() - 1];
  if (IsKnown(length) && length < k) {
    return InvalidArgument("input must have at least k columns. Had {}, needed {}", length, k);
  }
  const DType index_dtype = context.output_dtype(1);
  if (index_dtype != DType::kInt64 && length > int64_t{1}
                                                   << (index_dtype == DType::kInt16 ? 15 : 31)) {
    return InvalidArgument("{} cannot index the last axis of shape {}", NameOf(index_dtype), shape);
  }
  length = k;
  context.set_shape(0, shape);
  context.set_shape(1, shape);
  return absl::OkStatus();
}

// An integer that orders as `value` does, so that one sort serves every dtype.
template <typename T>
int64_t RankOf(T value) {
  constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return kHighest;
    const auto magnitude = std::bit_cast<int64_t>(std::abs(static_cast<double>(value)));
    return value < 0 ? -magnitude : magnitude;
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    return static_cast<int64_t>(value ^ ~uint64_t{kHighest});
  } else {
    return value;
  }
}

struct Candidate {
  int64_t rank;
  int64_t index;

  // Whether it comes earlier in the result.
  bool operator<(const Candidate& other) const {
    return rank != other.rank ? rank > other.rank : index < other.index;
  }
};

// Moves the best k to the front, the worst of them last.
void KeepBest(Candidate* candidates, int64_t count, int64_t k) {
  std::nth_element(candidates, candidates + k - 1, candidates + count);
}

// Room for as many again keeps the time linear even if the row ascends.
int64_t CapacityFor(int64_t length, int64_t k) { return std::min(length, 2 * k + 8); }

constexpr int64_t kBlock = 32;

// Skips whole blocks in which nothing beats `bar`. Their fixed size lets the compiler vectorize.
int64_t SkipLosers(const float* row, int64_t at, int64_t length, float bar) {
  for (; at + kBlock <= length; at += kBlock) {
    int32_t losers = 0;
    for (int64_t i = 0; i < kBlock; ++i) losers += row[at + i] <= bar ? 1 : 0;
    if (losers < kBlock) break;
  }
  return at;
}

// Leaves the best k candidates in order.
template <typename T>
void SelectInRow(const void* elements, int64_t length, int64_t k, Candidate* candidates,
                 void* values) {
  const auto* row = static_cast<const T*>(elements);
  const int64_t capacity = CapacityFor(length, k);
  int64_t count = 0;
  int64_t i = 0;
  for (; i < capacity; ++i) candidates[count++] = {RankOf<Widened<T>>(row[i]), i};
  while (i < length) {
    KeepBest(candidates, count, k);
    count = k;
    const Widened<T> bar = row[candidates[k - 1].index];
    while (i < length && count < capacity) {
      if constexpr (std::is_same_v<T, float>) i = SkipLosers(row, i, length, bar);
      for (const int64_t end = std::min(i + kBlock, length); i < end; ++i) {
        const Widened<T> x = row[i];
        if (x <= bar) [[likely]]
          continue;
        if (count == capacity) break;
        candidates[count++] = {RankOf(x), i};
      }
    }
  }
  if (count > k) KeepBest(candidates, count, k);
  std::sort(candidates, candidates + k);
  for (int64_t place = 0; place < k; ++place) {
    static_cast<T*>(values)[place] = row[candidates[place].index];
  }
}

template <typename Index>
void WriteIndices(const Candidate* best, int64_t k, void* indices, int64_t row) {
  std::transform(best, best + k, static_cast<Index*>(indices) + row * k,
                 [](const Candidate& candidate) { return static_cast<Index>(candidate.index); });
}

absl::StatusOr<KernelPtr> PrepareTopK(PrepareContext& context) {
  const Shape& input = context.shape(0);
  const AxisSplit split = AxisSplit::At(input, input.rank() - 1);
  const int64_t k = context.output_shape().dims().back();
  const int64_t capacity = CapacityFor(split.length, k);
  const size_t bytes = SizeOf(context.dtype(0));
  const auto select =
      Visit<kRealTypes>(context.dtype(0), []<typename T>() { return &SelectInRow<T>; });
  constexpr DTypeSet kPlaceTypes = kIndexTypes | DTypeSet{DType::kInt16};
  const auto write =
      Visit<kPlaceTypes>(context.output_dtype(1), []<typename T>() { return &WriteIndices<T>; });
  const double row_nanos = 0.5 * static_cast<double>(split.length) + 50 * static_cast<double>(k);
  const int threads = static_cast<int>(std::min<int64_t>(context.threads(), split.outer));
  const KernelNeeds needs = {.nanos = row_nanos * static_cast<double>(split.outer),
                             .scratch_bytes = threads * capacity * sizeof(Candidate)};
  return MakeKernel(needs, [=](const RunArgs& args) {
    const Parallel parallel(std::min(threads, args.parallel.threads()));
    parallel.ForRanges(split.outer, row_nanos, [&](int64_t begin, int64_t end, int worker) {
      Candidate* candidates = reinterpret_cast<Candidate*>(args.scratch) + worker * capacity;
      for (int64_t row = begin; row < end; ++row) {
        select(ElementAt(args.inputs[0], row * split.length, bytes), split.length, k, candidates,
               ElementAt(args.outputs[0], row * k, bytes));
        write(candidates, k, args.outputs[1], row);
      }
    });
  });
}

}  // namespace

constinit const OpDef kTopK = {.name = "TopK",
                               .inputs = "input: T",
                               .outputs = "values: T, indices: int32",
                               .attrs = "k: int, sorted: bool = true, T: real",
                               .infer = InferTopK,
                               .prepare = PrepareTopK};

constinit const OpDef kTopKV2 = {
    .name = "TopKV2",
    .inputs = "input: T, k: known Tk",
    .outputs = "values: T, indices: index_type",
    .attrs =
        "sorted: bool = true, T: real, Tk: int16|index = int32, index_type: int16|index = int32",
    .infer = InferTopK,
    .prepare = PrepareTopK};

}  // namespace tracefn::internal
