// Ops that put a tensor's elements in another order: transposes, reversals and rolls.
#include <algorithm>
#include <bitset>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/array/copy_kernel.h"
#include "tracefn/ops/array/indices.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/array/runs.h"
#include "tracefn/ops/array/simplify.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// Makes those of `axes` that are known non-negative, and refuses one that comes twice.
absl::StatusOr<Dims> DistinctAxes(const Dims& given, int rank, std::string_view what) {
  Dims axes = given;
  std::bitset<kMaxRank> seen;
  for (int64_t& axis : axes) {
    if (!IsKnown(axis)) continue;
    ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, rank, what));
    if (seen[axis]) {
      return InvalidArgument("axis {} comes more than once in {} = {}", axis, what, Shape(given));
    }
    seen[axis] = true;
  }
  return axes;
}

absl::StatusOr<Dims> Permutation(const Dims& given) {
  return DistinctAxes(given, static_cast<int>(given.size()), "perm");
}

absl::Status InferTranspose(InferContext& context) {
  ASSIGN_OR_RETURN(const auto given, ReadPerAxis(context, 1, context.shape(0), "perm"));
  if (!given) return absl::OkStatus();
  const Shape input = WithRank(context.shape(0), given->size());
  ASSIGN_OR_RETURN(Dims dims, Permutation(*given));
  for (int64_t& dim : dims) dim = IsKnown(dim) ? input.dims()[dim] : kUnknown;
  context.set_shape(std::move(dims));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareTranspose(PrepareContext& context) {
  ASSIGN_OR_RETURN(const Dims permutation, Permutation(context.ints(1)));
  return MakeCopyKernel(StridedCopy::Transposing(context.dtype(0), context.shape(0), permutation));
}

// The permutation of a Transpose that cannot fail.
std::optional<Dims> SurePermutation(const Node& node) {
  const Array& given = node.input(1).constant();
  const Shape& input = node.input(0).shape();
  if (!given || !input.has_rank() || given.shape() != Shape{input.rank()}) return std::nullopt;
  absl::StatusOr<Dims> permutation = Permutation(ReadIndices(given));
  return permutation.ok() ? std::optional(*std::move(permutation)) : std::nullopt;
}

bool DropIdentityTranspose(Graph& graph, Node& node) {
  const std::optional<Dims> permutation = SurePermutation(node);
  return permutation && std::ranges::is_sorted(*permutation) && Bypass(graph, node);
}

// Transpose(Transpose(x, p), q) -> Transpose(x, p[q]).
bool MergeTransposes(Graph& graph, Node& node) {
  const Node* inner = node.input(0).ProducerIf(kTranspose);
  if (inner == nullptr) return false;
  const std::optional<Dims> first = SurePermutation(*inner);
  std::optional<Dims> both = SurePermutation(node);
  if (!first || !both) return false;
  for (int64_t& axis : *both) axis = (*first)[axis];

  std::vector<Origin> origins(node.origins().begin(), node.origins().end());
  const Value permutation =
      graph.AddConstant(MakeIndexArray(DType::kInt32, {std::ssize(*both)}, *both));
  return graph
      .Redefine(node, {.op = &kTranspose,
                       .inputs = {inner->input(0), permutation},
                       .origins = std::move(origins)})
      .ok();
}

constexpr Rule kDropIdentityTranspose = {.name = "drop-identity-transpose",
                                         .apply = DropIdentityTranspose};
constexpr Rule kMergeTransposes = {.name = "merge-transposes", .apply = MergeTransposes};
constexpr const Rule* kTransposeRules[] = {&kDropIdentityTranspose, &kMergeTransposes};

absl::Status InferReverse(InferContext& context) {
  const Shape& input = context.shape(0);
  RETURN_IF_ERROR(CheckRank(context.shape(1), 1, "axis"));
  if (const std::optional<Dims> axes = context.partial_ints(1); axes && input.has_rank()) {
    RETURN_IF_ERROR(DistinctAxes(*axes, input.rank(), "axis").status());
  }
  return InferSameShape(context);
}

absl::StatusOr<KernelPtr> PrepareReverse(PrepareContext& context) {
  const Shape& shape = context.shape(0);
  ASSIGN_OR_RETURN(const Dims axes, DistinctAxes(context.ints(1), shape.rank(), "axis"));
  Dims strides = StridesOf(shape);
  int64_t offset = 0;
  for (const int64_t axis : axes) {
    offset += (shape.dims()[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  return MakeCopyKernel(StridedCopy::ToDense(context.dtype(0), shape, strides, offset));
}

absl::Status InferReverseSequence(InferContext& context) {
  const Shape& input = context.shape(0);
  const int64_t sequence_axis = context.attr<int64_t>("seq_dim");
  const int64_t batch_axis = context.attr<int64_t>("batch_dim");
  const int rank = input.has_rank() ? input.rank() : kMaxRank;
  if (sequence_axis == batch_axis || std::min(sequence_axis, batch_axis) < 0 ||
      std::max(sequence_axis, batch_axis) >= rank) {
    return InvalidArgument("seq_dim = {} and batch_dim = {} must be different axes of shape {}",
                           sequence_axis, batch_axis, input);
  }
  const Shape lengths = {input.has_rank() ? input.dims()[batch_axis] : kUnknown};
  if (!Compatible(context.shape(1), lengths)) {
    return InvalidArgument("seq_lengths must have the batch's shape {}, but has shape {}", lengths,
                           context.shape(1));
  }
  return InferSameShape(context);
}

absl::StatusOr<KernelPtr> PrepareReverseSequence(PrepareContext& context) {
  const Shape& shape = context.shape(0);
  const auto sequence_axis = static_cast<int>(context.attr<int64_t>("seq_dim"));
  const auto batch_axis = static_cast<int>(context.attr<int64_t>("batch_dim"));
  // The axes past both of them move as one run, so all else counts runs.
  const int inner = std::max(sequence_axis, batch_axis) + 1;
  const int64_t run = shape.Product(inner, shape.rank());
  const int64_t runs = shape.Product(0, inner);
  const int64_t steps = shape[sequence_axis];
  const int64_t step_stride = shape.Product(sequence_axis + 1, inner);
  const int64_t batch = shape[batch_axis];
  const int64_t batch_stride = shape.Product(batch_axis + 1, inner);
  const DType length_dtype = context.dtype(1);
  const double nanos_per_run = 4 * NanosToCopyRun(context.dtype(0), run);

  return VisitBySize(context.dtype(0), [&]<typename T>() {
    return MakeKernel(
        {.nanos = nanos_per_run * static_cast<double>(runs)}, [=](const RunArgs& args) {
          const Indices lengths(length_dtype, args.inputs[1]);
          RETURN_IF_ERROR(lengths.CheckBelow(steps + 1, {batch}, "seq_lengths"));
          args.parallel.ForRanges(runs, nanos_per_run, [&](int64_t begin, int64_t end, int) {
            for (int64_t i = begin; i < end; ++i) {
              const int64_t length = lengths[i / batch_stride % batch];
              const int64_t step = i / step_stride % steps;
              const int64_t source = step < length ? i + (length - 1 - 2 * step) * step_stride : i;
              CopyRun(args.in<T>(0) + source * run, run, args.out<T>() + i * run);
            }
          });
          return absl::OkStatus();
        });
  });
}

absl::Status InferRoll(InferContext& context) {
  const Shape& input = context.shape(0);
  RETURN_IF_ERROR(CheckMinRank(input, 1, "input"));
  if (context.shape(1).rank() > 1 || !Compatible(context.shape(1), context.shape(2))) {
    return InvalidArgument(
        "shift and axis must be scalars or vectors of one length, but have shapes {} and {}",
        context.shape(1), context.shape(2));
  }
  if (const std::optional<Dims> axes = context.ints(2); axes && input.has_rank()) {
    for (const int64_t axis : *axes) RETURN_IF_ERROR(NormalizeAxis(axis, input.rank()).status());
  }
  return InferSameShape(context);
}

// The total shift along each axis, in [0, its size).
absl::StatusOr<Dims> ShiftsByAxis(const PrepareContext& context) {
  const Shape& shape = context.shape(0);
  const Indices given(context.dtype(1), context.value(1).data());
  const Dims axes = context.ints(2);
  Dims shifts(shape.rank(), 0);
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(axes[i], shape.rank()));
    shifts[axis] = (shifts[axis] + given[i] % shape[axis] + shape[axis]) % shape[axis];
  }
  return shifts;
}

absl::StatusOr<KernelPtr> PrepareRoll(PrepareContext& context) {
  const Shape& shape = context.shape(0);
  ASSIGN_OR_RETURN(const Dims shifts, ShiftsByAxis(context));
  int last = shape.rank() - 1;
  while (last >= 0 && shifts[last] == 0) --last;
  if (last < 0) return MakeViews({{}});
  // A row starts at the last shifted axis, and moves as two runs.
  const int64_t rows = shape.Product(0, last);
  const int64_t width = shape.Product(last, shape.rank());
  const int64_t wrapped = shifts[last] * (width / shape[last]);
  const double nanos_per_row = NanosToCopyRun(context.dtype(0), width) + kNanosPerRun * (last + 1);

  return VisitBySize(context.dtype(0), [&]<typename T>() {
    return MakeKernel(
        {.nanos = nanos_per_row * static_cast<double>(rows)}, [=](const RunArgs& args) {
          args.parallel.ForRanges(rows, nanos_per_row, [&](int64_t begin, int64_t end, int) {
            for (int64_t row = begin; row < end; ++row) {
              T* to = args.out<T>();
              int64_t stride = 1;
              for (int axis = last - 1; axis >= 0; --axis) {
                to += (row / stride + shifts[axis]) % shape[axis] * stride * width;
                stride *= shape[axis];
              }
              const T* from = args.in<T>(0) + row * width;
              CopyRun(from, width - wrapped, to + wrapped);
              CopyRun(from + width - wrapped, wrapped, to);
            }
          });
        });
  });
}

}  // namespace

constinit const OpDef kTranspose = {.name = "Transpose",
                                    .inputs = "x: T, perm: known Tperm",
                                    .outputs = "y: T",
                                    .attrs = "T: any, Tperm: index = int32",
                                    .traits = kMovesElements,
                                    .infer = InferTranspose,
                                    .prepare = PrepareTranspose,
                                    .rules = kTransposeRules};

constinit const OpDef kReverseV2 = {.name = "ReverseV2",
                                    .inputs = "tensor: T, axis: known Tidx",
                                    .outputs = "output: T",
                                    .attrs = "Tidx: index = int32, T: any",
                                    .traits = kMovesElements,
                                    .infer = InferReverse,
                                    .prepare = PrepareReverse};

constinit const OpDef kReverseSequence = {
    .name = "ReverseSequence",
    .inputs = "input: T, seq_lengths: Tlen",
    .outputs = "output: T",
    .attrs = "seq_dim: int, batch_dim: int = 0, T: any, Tlen: index = int64",
    .traits = kMovesElements,
    .infer = InferReverseSequence,
    .prepare = PrepareReverseSequence};

constinit const OpDef kRoll = {.name = "Roll",
                               .inputs = "input: T, shift: known Tshift, axis: known Taxis",
                               .outputs = "output: T",
                               .attrs = "T: any, Tshift: index, Taxis: index",
                               .traits = kMovesElements,
                               .infer = InferRoll,
                               .prepare = PrepareRoll};

}  // namespace tracefn::internal
