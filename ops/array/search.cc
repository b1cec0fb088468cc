// Ops that find elements by value: the true ones, the distinct ones, or their places in an order.
#include <absl/hash/hash.h>

#include <algorithm>
#include <bit>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/array/indices.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

absl::Status InferWhere(InferContext& context) {
  const Shape& input = context.shape(0);
  context.set_shape({kUnknown, input.has_rank() ? input.rank() : kUnknown});
  return absl::OkStatus();
}

// Writes the positions of the elements that are not zero, and returns their number.
template <typename T>
int64_t FindNonZero(const void* input, int64_t size, int64_t* positions) {
  int64_t count = 0;
  for (int64_t i = 0; i < size; ++i) {
    positions[count] = i;  // kept or not without a branch, which a random mask would defeat
    count += Widened<T>(static_cast<const T*>(input)[i]) != Widened<T>{} ? 1 : 0;
  }
  return count;
}

absl::StatusOr<KernelPtr> PrepareWhere(PrepareContext& context) {
  const Shape& shape = context.shape(0);
  const int64_t size = shape.num_elements();
  const auto find =
      Visit < kNumberTypes |
      DTypeSet{DType::kBool} > (context.dtype(0), []<typename T>() { return &FindNonZero<T>; });
  const KernelNeeds needs = {.nanos = static_cast<double>(size) * (1 + shape.rank()),
                             .scratch_bytes = size * sizeof(int64_t)};

  return MakeKernel(needs, [=](const RunArgs& args) -> absl::Status {
    auto* positions = reinterpret_cast<int64_t*>(args.scratch);
    const int64_t count = find(args.inputs[0], size, positions);
    const int rank = shape.rank();
    ASSIGN_OR_RETURN(void* const output, args.Allocate(0, {count, rank}));
    for (int64_t i = 0; rank > 0 && i < count; ++i) {
      int64_t* coordinates = static_cast<int64_t*>(output) + i * rank;
      int64_t rest = positions[i];
      for (int axis = rank - 1; axis > 0; --axis) {
        coordinates[axis] = rest % shape[axis];
        rest /= shape[axis];
      }
      coordinates[0] = rest;
    }
    return absl::OkStatus();
  });
}

absl::Status CheckPositionsFit(const Shape& shape, int64_t length, DType dtype) {
  if (length <= MutableIndices::Highest(dtype)) return absl::OkStatus();
  return InvalidArgument("positions in shape {} do not fit {}", shape, NameOf(dtype));
}

absl::Status InferUnique(InferContext& context) {
  const Shape& input = context.shape(0);
  RETURN_IF_ERROR(CheckRank(input, 1, "x"));
  RETURN_IF_ERROR(CheckPositionsFit(input, input.num_elements(), context.output_dtype(1)));
  for (int output = 0; output < context.num_outputs(); ++output) {
    context.set_shape(output, output == 1 && input.has_rank() ? input : Shape{kUnknown});
  }
  return absl::OkStatus();
}

// Equal elements make a group. Groups are numbered as they first appear.
struct Groups {
  static constexpr int64_t kEmpty = -1;

  static size_t Slots(int64_t size) { return std::bit_ceil(2 * static_cast<size_t>(size)); }
  static size_t Bytes(int64_t size) { return (2 * size + Slots(size)) * sizeof(int64_t); }

  Groups(int64_t size, std::byte* scratch)
      : of_element(reinterpret_cast<int64_t*>(scratch), size),
        first_element(of_element.data() + size, size),
        by_hash(first_element.data() + size, Slots(size)) {
    std::ranges::fill(by_hash, kEmpty);
  }

  std::span<int64_t> of_element;
  std::span<int64_t> first_element;  // by group
  std::span<int64_t> by_hash;        // a table with linear probing, at most half full
  int64_t count = 0;
};

// The slot of the group of `value`, or else an empty one.
template <typename T>
size_t FindSlot(const T* elements, const Groups& groups, const Widened<T>& value) {
  const size_t mask = groups.by_hash.size() - 1;
  size_t slot = absl::Hash<Widened<T>>()(value) & mask;
  for (;; slot = (slot + 1) & mask) {
    const int64_t group = groups.by_hash[slot];
    if (group == Groups::kEmpty) return slot;
    const Widened<T>& member = elements[groups.first_element[group]];
    if (member == value) return slot;
  }
}

// By value: -0 joins 0, and each NaN is a group of its own.
template <typename T>
void FindGroups(const void* input, Groups& groups) {
  const T* elements = static_cast<const T*>(input);
  for (int64_t i = 0; i < std::ssize(groups.of_element); ++i) {
    const Widened<T>& value = elements[i];
    const size_t slot = FindSlot(elements, groups, value);
    int64_t group = groups.by_hash[slot];
    if (group == Groups::kEmpty) {
      group = groups.count++;
      groups.first_element[group] = i;
      // Nothing would find a NaN again, and many would make one long chain.
      if (Widened<T>(elements[i]) == value) groups.by_hash[slot] = group;
    }
    groups.of_element[i] = group;
  }
}

template <typename Index>
absl::Status WriteGroups(const Groups& groups, bool with_counts, const RunArgs& args) {
  ASSIGN_OR_RETURN(void* const numbers, args.Allocate(1, {std::ssize(groups.of_element)}));
  std::ranges::transform(groups.of_element, static_cast<Index*>(numbers),
                         [](int64_t group) { return static_cast<Index>(group); });
  if (!with_counts) return absl::OkStatus();
  ASSIGN_OR_RETURN(void* const counts, args.Allocate(2, {groups.count}));
  std::fill_n(static_cast<Index*>(counts), groups.count, 0);
  for (const int64_t group : groups.of_element) ++static_cast<Index*>(counts)[group];
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareUnique(PrepareContext& context) {
  const DType dtype = context.dtype(0);
  const int64_t size = context.shape(0)[0];
  const bool with_counts = context.num_outputs() == 3;
  const auto find = Visit < kRealTypes | DTypeSet{DType::kBool, DType::kString} >
                                             (dtype, []<typename T>() { return &FindGroups<T>; });
  const auto write =
      Visit<kIndexTypes>(context.output_dtype(1), []<typename T>() { return &WriteGroups<T>; });
  const KernelNeeds needs = {.nanos = 10 * static_cast<double>(size),
                             .scratch_bytes = Groups::Bytes(size)};

  return MakeKernel(needs, [=](const RunArgs& args) -> absl::Status {
    Groups groups(size, args.scratch);
    find(args.inputs[0], groups);
    ASSIGN_OR_RETURN(void* const distinct, args.Allocate(0, {groups.count}));
    for (int64_t group = 0; group < groups.count; ++group) {
      CopyElements(dtype, Advance(dtype, args.inputs[0], groups.first_element[group]), 1,
                   Advance(dtype, distinct, group));
    }
    return write(groups, with_counts, args);
  });
}

absl::Status InferListDiff(InferContext& context) {
  const Shape& x = context.shape(0);
  RETURN_IF_ERROR(CheckRank(x, 1, "x"));
  RETURN_IF_ERROR(CheckRank(context.shape(1), 1, "y"));
  context.set_shape(0, {kUnknown});
  context.set_shape(1, {kUnknown});
  return CheckPositionsFit(x, x.num_elements(), context.output_dtype(1));
}

// Writes the positions in x of the elements that y lacks, and returns their number.
template <typename T>
int64_t FindAbsent(const void* x, int64_t size, const void* y, Groups& groups, int64_t* positions) {
  FindGroups<T>(y, groups);
  int64_t count = 0;
  for (int64_t i = 0; i < size; ++i) {
    const size_t slot = FindSlot(static_cast<const T*>(y), groups, static_cast<const T*>(x)[i]);
    if (groups.by_hash[slot] == Groups::kEmpty) positions[count++] = i;
  }
  return count;
}

absl::StatusOr<KernelPtr> PrepareListDiff(PrepareContext& context) {
  constexpr DTypeSet kTypes = kRealTypes | DTypeSet{DType::kString};
  const DType dtype = context.dtype(0);
  const DType index_dtype = context.output_dtype(1);
  const int64_t size = context.shape(0)[0];
  const int64_t removed = context.shape(1)[0];
  const auto find = Visit<kTypes>(dtype, []<typename T>() { return &FindAbsent<T>; });
  const KernelNeeds needs = {.nanos = 10 * static_cast<double>(size + removed),
                             .scratch_bytes = Groups::Bytes(removed) + size * sizeof(int64_t)};

  return MakeKernel(needs, [=](const RunArgs& args) -> absl::Status {
    Groups groups(removed, args.scratch);
    auto* const kept = reinterpret_cast<int64_t*>(args.scratch + Groups::Bytes(removed));
    const int64_t count = find(args.inputs[0], size, args.inputs[1], groups, kept);
    ASSIGN_OR_RETURN(void* const values, args.Allocate(0, {count}));
    ASSIGN_OR_RETURN(void* const positions, args.Allocate(1, {count}));
    for (int64_t i = 0; i < count; ++i) {
      CopyElements(dtype, Advance(dtype, args.inputs[0], kept[i]), 1, Advance(dtype, values, i));
      MutableIndices(index_dtype, positions).Set(i, kept[i]);
    }
    return absl::OkStatus();
  });
}

absl::Status InferInvertPermutation(InferContext& context) {
  const Shape& x = context.shape(0);
  RETURN_IF_ERROR(CheckRank(x, 1, "x"));
  context.set_shape(WithRank(x, 1));
  return CheckPositionsFit(x, x.num_elements(), context.dtype(0));
}

absl::StatusOr<KernelPtr> PrepareInvertPermutation(PrepareContext& context) {
  const DType dtype = context.dtype(0);
  const int64_t size = context.shape(0)[0];
  return MakeKernel(
      {.nanos = 2 * static_cast<double>(size)}, [=](const RunArgs& args) -> absl::Status {
        const Indices x(dtype, args.inputs[0]);
        RETURN_IF_ERROR(x.CheckBelow(size, {size}, "x"));
        const MutableIndices inverse(dtype, args.outputs[0]);
        for (int64_t i = 0; i < size; ++i) inverse.Set(i, -1);
        for (int64_t i = 0; i < size; ++i) {
          if (const int64_t earlier = Indices(dtype, args.outputs[0])[x[i]]; earlier >= 0) {
            return InvalidArgument("{} is duplicated in the input, at {} and {}", x[i], earlier, i);
          }
          inverse.Set(x[i], i);
        }
        return absl::OkStatus();
      });
}

// The first place in `sorted` whose element is above `value`, or unless kAfterEqual, not below it.
// It probes where TensorFlow does, so even a row that is not sorted gives the same answer.
template <bool kAfterEqual, typename T, typename Value>
int64_t FindPlace(const T* sorted, int64_t length, Value value) {
  int64_t first = 0;
  while (length > 0) {
    const int64_t half = length / 2;
    const Value probe = sorted[first + half];
    const int64_t goes_right = (kAfterEqual ? !(value < probe) : probe < value) ? 1 : 0;
    first += goes_right * (half + 1);  // no branch, which would fail half of the time
    length = (length - goes_right) / 2;
  }
  return first;
}

double NanosToSearch(int64_t length) {
  return 1 + 2 * static_cast<double>(std::bit_width(static_cast<uint64_t>(length)));
}

absl::Status InferBound(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(0), 2, "sorted_inputs"));
  RETURN_IF_ERROR(CheckRank(context.shape(1), 2, "values"));
  const Shape sorted = WithRank(context.shape(0), 2);
  const Shape values = WithRank(context.shape(1), 2);
  if (SurelyDifferent(sorted[0], values[0])) {
    return InvalidArgument("sorted_inputs {} and values {} must have the same number of rows",
                           sorted, values);
  }
  ASSIGN_OR_RETURN(const int64_t rows, MergeDims(values[0], sorted[0]));
  context.set_shape({rows, values[1]});
  return CheckPositionsFit(sorted, sorted[1], context.output_dtype());
}

struct Searches {
  int64_t length;   // of a sorted row
  int64_t per_row;  // the values to look for in it
  DType place_dtype;
};

template <bool kAfterEqual, typename T>
void FindPlaces(const Searches& searches, const RunArgs& args, int64_t begin, int64_t end) {
  const MutableIndices places(searches.place_dtype, args.outputs[0]);
  for (int64_t i = begin, row = begin / searches.per_row; i < end; ++row) {
    const T* const sorted = args.in<T>(0) + row * searches.length;
    for (const int64_t stop = std::min(end, (row + 1) * searches.per_row); i < stop; ++i) {
      places.Set(i,
                 FindPlace<kAfterEqual, T, Widened<T>>(sorted, searches.length, args.in<T>(1)[i]));
    }
  }
}

template <bool kAfterEqual>
absl::StatusOr<KernelPtr> PrepareBound(PrepareContext& context) {
  const Searches searches = {context.shape(0)[1], context.shape(1)[1], context.output_dtype()};
  const int64_t count = context.shape(1).num_elements();
  const double nanos = NanosToSearch(searches.length);
  const auto find =
      Visit<kRealTypes>(context.dtype(0), []<typename T>() { return &FindPlaces<kAfterEqual, T>; });
  return MakeKernel({.nanos = nanos * static_cast<double>(count)}, [=](const RunArgs& args) {
    args.parallel.ForRanges(
        count, nanos, [&](int64_t begin, int64_t end, int) { find(searches, args, begin, end); });
  });
}

absl::Status InferBucketize(InferContext& context) {
  const auto& boundaries = context.attr<std::vector<float>>("boundaries");
  if (const auto low = std::ranges::is_sorted_until(boundaries); low != boundaries.end()) {
    return InvalidArgument("Expected sorted boundaries, but boundaries[{}] = {} follows {}",
                           low - boundaries.begin(), low[0], low[-1]);
  }
  return InferSameShape(context);
}

// As in TensorFlow, an integer is compared as a float32.
template <typename T>
void FindBuckets(std::span<const float> boundaries, const RunArgs& args, int64_t begin,
                 int64_t end) {
  for (int64_t i = begin; i < end; ++i) {
    const auto value = static_cast<std::common_type_t<T, float>>(args.in<T>(0)[i]);
    args.out<int32_t>()[i] =
        static_cast<int32_t>(FindPlace<true>(boundaries.data(), std::ssize(boundaries), value));
  }
}

absl::StatusOr<KernelPtr> PrepareBucketize(PrepareContext& context) {
  constexpr DTypeSet kTypes = kIndexTypes | DTypeSet{DType::kFloat32, DType::kFloat64};
  const auto& boundaries = context.attr<std::vector<float>>("boundaries");
  const int64_t count = context.shape(0).num_elements();
  const double nanos = NanosToSearch(std::ssize(boundaries));
  const auto find = Visit<kTypes>(context.dtype(0), []<typename T>() { return &FindBuckets<T>; });
  return MakeKernel({.nanos = nanos * static_cast<double>(count)}, [=](const RunArgs& args) {
    args.parallel.ForRanges(
        count, nanos, [&](int64_t begin, int64_t end, int) { find(boundaries, args, begin, end); });
  });
}

template <bool kAfterEqual>
constexpr OpDef BoundOp(std::string_view name) {
  return {.name = name,
          .inputs = "sorted_inputs: T, values: T",
          .outputs = "output: out_type",
          .attrs = "T: real, out_type: index = int32",
          .infer = InferBound,
          .prepare = PrepareBound<kAfterEqual>};
}

constexpr std::string_view kUniqueAttrs = "T: real|bool|string, out_idx: index = int32";

}  // namespace

constinit const OpDef kWhere = {.name = "Where",
                                .inputs = "input: T",
                                .outputs = "index: int64",
                                .attrs = "T: number|bool = bool",
                                .traits = kSizesOutputs,
                                .infer = InferWhere,
                                .prepare = PrepareWhere};

constinit const OpDef kUnique = {.name = "Unique",
                                 .inputs = "x: T",
                                 .outputs = "y: T, idx: out_idx",
                                 .attrs = kUniqueAttrs,
                                 .traits = kSizesOutputs,
                                 .infer = InferUnique,
                                 .prepare = PrepareUnique};

constinit const OpDef kUniqueWithCounts = {.name = "UniqueWithCounts",
                                           .inputs = "x: T",
                                           .outputs = "y: T, idx: out_idx, count: out_idx",
                                           .attrs = kUniqueAttrs,
                                           .traits = kSizesOutputs,
                                           .infer = InferUnique,
                                           .prepare = PrepareUnique};

constinit const OpDef kListDiff = {.name = "ListDiff",
                                   .inputs = "x: T, y: T",
                                   .outputs = "out: T, idx: out_idx",
                                   .attrs = "T: real|string, out_idx: index = int32",
                                   .traits = kSizesOutputs,
                                   .infer = InferListDiff,
                                   .prepare = PrepareListDiff};

constinit const OpDef kInvertPermutation = {.name = "InvertPermutation",
                                            .inputs = "x: T",
                                            .outputs = "y: T",
                                            .attrs = "T: index = int32",
                                            .infer = InferInvertPermutation,
                                            .prepare = PrepareInvertPermutation};

constinit const OpDef kLowerBound = BoundOp<false>("LowerBound");
constinit const OpDef kUpperBound = BoundOp<true>("UpperBound");

constinit const OpDef kBucketize = {.name = "Bucketize",
                                    .inputs = "input: T",
                                    .outputs = "output: int32",
                                    .attrs = "T: index|float32|float64, boundaries: floats",
                                    .infer = InferBucketize,
                                    .prepare = PrepareBucketize};

}  // namespace tracefn::internal
