// Ops that find elements by value: the true ones, or the distinct ones.
#include <absl/hash/hash.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "tracefn/ops/array/array_ops.h"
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

absl::Status InferUnique(InferContext& context) {
  const Shape& input = context.shape(0);
  RETURN_IF_ERROR(CheckRank(input, 1, "x"));
  if (context.output_dtype(1) == DType::kInt32 &&
      input.num_elements() > std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("positions in shape {} do not fit out_idx int32", input);
  }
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

// By value: -0 joins 0, and each NaN is a group of its own.
template <typename T>
void FindGroups(const void* input, Groups& groups) {
  const T* elements = static_cast<const T*>(input);
  const size_t mask = groups.by_hash.size() - 1;
  for (int64_t i = 0; i < std::ssize(groups.of_element); ++i) {
    const Widened<T>& value = elements[i];
    size_t slot = absl::Hash<Widened<T>>()(value) & mask;
    int64_t group = groups.by_hash[slot];
    while (group != Groups::kEmpty && Widened<T>(elements[groups.first_element[group]]) != value) {
      slot = (slot + 1) & mask;
      group = groups.by_hash[slot];
    }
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

}  // namespace tracefn::internal
