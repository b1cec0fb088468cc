// Ops whose every output row is a sum of rows of a dense matrix: the sparse segment reductions, and
// the product of a sparse matrix and a dense one.
#include <algorithm>
#include <cmath>
#include <functional>

#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/reduce/arithmetic.h"
#include "tracefn/ops/simd/row_sum.h"
#include "tracefn/ops/sparse/entries.h"
#include "tracefn/ops/sparse/sparse_ops.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

template <typename T>
void SumRows(const RowSum& sum, void* out) {
  using Total = Widened<T>;
  constexpr int64_t kTile = 32;
  for (int64_t column = 0; column < sum.width; column += kTile) {
    const int64_t width = std::min(kTile, sum.width - column);
    if (sum.is_long()) CheckInterrupt();
    Total totals[kTile] = {};
    for (int64_t i = 0; i < sum.count; ++i) {
      const T* const row = static_cast<const T*>(sum.matrix) + sum.rows[i] * sum.width + column;
      const Total weight = sum.weights ? Total(static_cast<const T*>(sum.weights)[i]) : Total(1);
      for (int64_t c = 0; c < width; ++c) {
        totals[c] = Adding::Apply(totals[c], Multiplying::Apply<Total>(weight, row[c]));
      }
    }
    for (int64_t c = 0; c < width; ++c) {
      if constexpr (std::is_floating_point_v<Total>) totals[c] /= static_cast<Total>(sum.divisor);
      static_cast<T*>(out)[column + c] = static_cast<T>(totals[c]);
    }
  }
}

RowSumLoop ChooseLoop(DType dtype) {
  if (dtype == DType::kFloat32) return FloatRowSumLoop();
  return Visit<kWrappingTypes>(WrappingTypeOf(dtype), []<typename T>() { return &SumRows<T>; });
}

// What each sum is divided by.
enum class Divisor { kOne, kCount, kRootOfCount };

// Term i adds row rows[i] of the matrix to row segments[i] of the output. All are in range, and the
// segments ascend.
struct Terms {
  const void* matrix;
  const int64_t* rows;
  Indices segments;
  const void* weights = nullptr;
};

class SegmentSummer {
 public:
  SegmentSummer(DType dtype, int64_t terms, int64_t width, Divisor divisor)
      : dtype_(dtype), terms_(terms), width_(width), divisor_(divisor), loop_(ChooseLoop(dtype)) {}

  double Nanos(int64_t segments) const {
    const double per_element = dtype_ == DType::kFloat32 ? 0.1 : 0.5;
    return static_cast<double>(terms_ + segments) * (3 + per_element * static_cast<double>(width_));
  }

  // A segment without terms gives zeros.
  void Run(const Terms& terms, int64_t segments, const Parallel& parallel, void* out) const {
    if (segments == 0 || width_ == 0) return;
    const auto bytes = static_cast<int64_t>(SizeOf(dtype_));
    const auto sum_range = [&](int64_t begin, int64_t end, int) {
      int64_t next = FirstTermFrom(terms.segments, begin);
      for (int64_t segment = begin; segment < end; ++segment) {
        const int64_t first = next;
        while (next < terms_ && terms.segments[next] == segment) ++next;
        const auto* weights = static_cast<const std::byte*>(terms.weights);
        loop_({.matrix = terms.matrix,
               .width = width_,
               .rows = terms.rows + first,
               .weights = weights != nullptr ? weights + first * bytes : nullptr,
               .count = next - first,
               .divisor = DivisorFor(next - first)},
              static_cast<std::byte*>(out) + segment * width_ * bytes);
      }
    };
    parallel.ForRanges(segments, Nanos(segments) / static_cast<double>(segments), sum_range);
  }

 private:
  int64_t FirstTermFrom(const Indices& segments, int64_t segment) const {
    int64_t low = 0;
    for (int64_t high = terms_; low < high;) {
      const int64_t middle = (low + high) / 2;
      if (segments[middle] < segment) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  double DivisorFor(int64_t count) const {
    if (divisor_ == Divisor::kOne || count == 0) return 1;
    const auto terms = static_cast<double>(count);
    return divisor_ == Divisor::kCount ? terms : std::sqrt(terms);
  }

  DType dtype_;
  int64_t terms_;
  int64_t width_;
  Divisor divisor_;
  RowSumLoop loop_;
};

absl::Status InferSegments(InferContext& context) {
  Shape shape = context.shape(0);
  RETURN_IF_ERROR(CheckMinRank(shape, 1, "data"));
  RETURN_IF_ERROR(CheckRank(context.shape(1), 1, "indices"));
  RETURN_IF_ERROR(CheckRank(context.shape(2), 1, "segment_ids"));
  if (!Compatible(context.shape(1), context.shape(2))) {
    return InvalidArgument(
        "segment_ids and indices should have same size, but have shapes {} and {}",
        context.shape(2), context.shape(1));
  }
  int64_t segments = kUnknown;
  if (context.num_inputs() == 4) {
    ASSIGN_OR_RETURN(segments, ReadScalar(context, 3, "num_segments"));
    if (SurelyNegative(segments)) {
      return InvalidArgument("num_segments = {} must not be negative", segments);
    }
    // No kernel runs for an empty result.
    if (segments == 0 && context.shape(2).num_elements() > 0) {
      return InvalidArgument("segment ids must be < num_segments, which is 0");
    }
  }
  if (shape.has_rank()) shape[0] = segments;
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

KernelPtr MakeSegmentKernel(const PrepareContext& context, Divisor divisor) {
  const Shape& data = context.shape(0);
  const int64_t count = context.shape(1)[0];
  const DType index_dtype = context.dtype(1);
  const DType id_dtype = context.dtype(2);
  const int64_t stated = context.num_inputs() == 4 ? context.output_shape()[0] : kUnknown;
  const SegmentSummer summer(context.dtype(0), count, data.Product(1, data.rank()), divisor);
  const bool widens = index_dtype != DType::kInt64;
  const KernelNeeds needs = {.nanos = summer.Nanos(IsKnown(stated) ? stated : 0),
                             .scratch_bytes = widens ? count * sizeof(int64_t) : 0};
  return MakeKernel(needs, [=](const RunArgs& args) -> absl::Status {
    RETURN_IF_ERROR(Indices(index_dtype, args.inputs[1]).CheckBelow(data[0], {count}, "indices"));
    const Indices ids(id_dtype, args.inputs[2]);
    ASSIGN_OR_RETURN(const int64_t used, CountSortedSegments(ids, count));
    if (IsKnown(stated) && used > stated) {
      return InvalidArgument("segment ids must be < num_segments = {}, but segment_ids[{}] = {}",
                             stated, count - 1, ids[count - 1]);
    }
    Shape shape = data;
    shape[0] = IsKnown(stated) ? stated : used;
    ASSIGN_OR_RETURN(void* const out, IsKnown(stated) ? args.outputs[0] : args.Allocate(0, shape));
    auto* const widened = reinterpret_cast<int64_t*>(args.scratch);
    if (widens) std::copy_n(args.in<int32_t>(1), count, widened);
    summer.Run({args.inputs[0], widens ? widened : args.in<int64_t>(1), ids}, shape[0],
               args.parallel, out);
    return absl::OkStatus();
  });
}

template <Divisor kDivisor>
absl::StatusOr<KernelPtr> PrepareSegments(PrepareContext& context) {
  return MakeSegmentKernel(context, kDivisor);
}

// These leave out `sparse_gradient`, which changes no result.
template <Divisor kDivisor>
constexpr OpDef SegmentOp(std::string_view name) {
  return {.name = name,
          .inputs = "data: T, indices: Tidx, segment_ids: Tsegmentids",
          .outputs = "output: T",
          .attrs = kDivisor == Divisor::kOne
                       ? "T: real, Tidx: index = int32, Tsegmentids: index = int32"
                       : "T: floating, Tidx: index = int32, Tsegmentids: index = int32",
          .traits = kSizesOutputs,
          .infer = InferSegments,
          .prepare = PrepareSegments<kDivisor>};
}

template <Divisor kDivisor>
constexpr OpDef CountedSegmentOp(std::string_view name) {
  return {.name = name,
          .inputs =
              "data: T, indices: Tidx, segment_ids: Tsegmentids, num_segments: known Tnumsegments",
          .outputs = "output: T",
          .attrs = kDivisor == Divisor::kOne
                       ? "T: real, Tidx: index = int32, Tnumsegments: index = int32, "
                         "Tsegmentids: index = int32"
                       : "T: floating, Tidx: index = int32, Tnumsegments: index = int32, "
                         "Tsegmentids: index = int32",
          .infer = InferSegments,
          .prepare = PrepareSegments<kDivisor>};
}

absl::Status InferGatherSum(InferContext& context) {
  Shape shape = context.shape(0);
  RETURN_IF_ERROR(Blame(static_cast<int>(context.attr<int64_t>("gather_origin")),
                        CheckMinRank(shape, 1, "params")));
  if (!Compatible(context.shape(1), context.shape(2))) {
    return InvalidArgument("data has {} rows, but segment_ids.shape = {}", context.shape(1)[0],
                           context.shape(2));
  }
  ASSIGN_OR_RETURN(const int64_t segments, ReadScalar(context, 3, "num_segments"));
  if (SurelyNegative(segments)) {
    return InvalidArgument("num_segments = {} must not be negative", segments);
  }
  if (shape.has_rank()) shape[0] = segments;
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

// For ids in any order, of which a negative one drops its term. `run` has room for one row.
absl::Status AddRuns(const Terms& terms, int64_t count, int64_t width, int64_t segments, float* run,
                     float* out) {
  constexpr int64_t kWidthWorthACheck = 1024;
  const RowSumLoop loop = FloatRowSumLoop();
  std::fill_n(out, segments * width, 0.0F);
  for (int64_t first = 0, end = 0; first < count; first = end) {
    const int64_t id = terms.segments[first];
    if (id >= segments) {
      return InvalidArgument("segment_ids[{}] = {} is out of range [0, {})", first, id, segments);
    }
    while (end < count && terms.segments[end] == id) ++end;
    if (id < 0) continue;
    if (width > kWidthWorthACheck) CheckInterrupt();
    loop({terms.matrix, width, terms.rows + first, nullptr, end - first, 1}, run);
    std::transform(run, run + width, out + id * width, out + id * width, std::plus());
  }
  return absl::OkStatus();
}

bool AscendBelow(const Indices& ids, int64_t count, int64_t limit) {
  int64_t last = 0;
  for (int64_t i = 0; i < count; last = ids[i++]) {
    if (ids[i] < last) return false;
  }
  return last < limit;
}

absl::StatusOr<KernelPtr> PrepareGatherSum(PrepareContext& context) {
  const Shape& table = context.shape(0);
  const int64_t count = context.shape(1)[0];
  const int64_t width = table.Product(1, table.rank());
  const int64_t segments = context.output_shape()[0];
  const DType index_dtype = context.dtype(1);
  const DType id_dtype = context.dtype(2);
  const auto gather = static_cast<int>(context.attr<int64_t>("gather_origin"));
  const SegmentSummer summer(DType::kFloat32, count, width, Divisor::kOne);
  const int64_t widened = index_dtype == DType::kInt64 ? 0 : count;
  const KernelNeeds needs = {.nanos = summer.Nanos(segments),
                             .scratch_bytes = widened * sizeof(int64_t) + width * sizeof(float)};
  return MakeKernel(needs, [=](const RunArgs& args) -> absl::Status {
    RETURN_IF_ERROR(Blame(
        gather, Indices(index_dtype, args.inputs[1]).CheckBelow(table[0], {count}, "indices")));
    auto* const rows = reinterpret_cast<int64_t*>(args.scratch);
    std::copy_n(args.in<int32_t>(1), widened, rows);
    const Terms terms = {
        args.inputs[0], widened > 0 ? rows : args.in<int64_t>(1), {id_dtype, args.inputs[2]}};
    if (!AscendBelow(terms.segments, count, segments)) {
      return AddRuns(terms, count, width, segments, reinterpret_cast<float*>(rows + widened),
                     args.out<float>());
    }
    summer.Run(terms, segments, args.parallel, args.outputs[0]);
    return absl::OkStatus();
  });
}

absl::Status InferMatMul(InferContext& context) {
  RETURN_IF_ERROR(CheckSparseShapes(context.shape(0), context.shape(1), context.shape(2)).status());
  ASSIGN_OR_RETURN(Shape a, ShapeFromInput(context, 2));
  RETURN_IF_ERROR(CheckRank(a, 2, "the sparse matrix"));
  RETURN_IF_ERROR(CheckRank(context.shape(3), 2, "b"));
  a = WithRank(a, 2);
  const Shape b = WithRank(context.shape(3), 2);
  const int a_inner = context.attr<bool>("adjoint_a") ? 0 : 1;
  const int b_inner = context.attr<bool>("adjoint_b") ? 1 : 0;
  if (SurelyDifferent(a[a_inner], b[b_inner])) {
    return InvalidArgument(
        "Cannot multiply A and B because inner dimension does not match: {} vs. {}. A has shape {} "
        "and B has shape {}",
        a[a_inner], b[b_inner], a, b);
  }
  context.set_shape({a[1 - a_inner], b[1 - b_inner]});
  return absl::OkStatus();
}

constexpr DTypeSet kProductTypes = kFloatingTypes | kIndexTypes | kComplexTypes;

template <typename T>
T Conjugate(T x) {
  if constexpr (kComplexTypes.contains(kDTypeOf<T>)) return std::conj(x);
  return x;
}

// The two steps of a product that depend on its dtype.
struct ProductLoops {
  void (*pick)(const void* values, std::span<const int64_t> order, bool conjugate, void* out);
  void (*adjoint)(const void* matrix, int64_t rows, int64_t columns, void* out);
};

template <typename T>
constexpr ProductLoops kProductLoops = {
    .pick =
        [](const void* values, std::span<const int64_t> order, bool conjugate, void* out) {
          std::ranges::transform(order, static_cast<T*>(out), [=](int64_t entry) {
            const T value = static_cast<const T*>(values)[entry];
            return conjugate ? Conjugate(value) : value;
          });
        },
    .adjoint =
        [](const void* matrix, int64_t rows, int64_t columns, void* out) {
          constexpr int64_t kBand = 16;  // rows read at once, so that writes fill cache lines
          for (int64_t band = 0; band < rows; band += kBand) {
            for (int64_t c = 0; c < columns; ++c) {
              for (int64_t r = band; r < std::min(rows, band + kBand); ++r) {
                static_cast<T*>(out)[c * rows + r] =
                    Conjugate(static_cast<const T*>(matrix)[r * columns + c]);
              }
            }
          }
        }};

// Groups the entries by their row of the product, which makes it a weighted segment sum.
absl::StatusOr<KernelPtr> PrepareMatMul(PrepareContext& context) {
  const DType index_dtype = context.dtype(0);
  const DType dtype = context.output_dtype();
  const int64_t count = context.shape(0)[0];
  const Dims a = context.ints(2);
  const Shape& b = context.shape(3);
  const Shape& product = context.output_shape();
  const bool adjoint_a = context.attr<bool>("adjoint_a");
  const bool adjoint_b = context.attr<bool>("adjoint_b");
  const SegmentSummer summer(dtype, count, product[1], Divisor::kOne);
  const ProductLoops loops =
      Visit<kProductTypes>(dtype, []<typename T>() { return kProductLoops<T>; });

  const size_t rows_at = SortScratchBytes(count) + count * sizeof(int64_t);
  const size_t weights_at = rows_at + 2 * count * sizeof(int64_t);
  const size_t adjoint_at = weights_at + count * SizeOf(dtype);
  const KernelNeeds needs = {
      .nanos = summer.Nanos(product[0]),
      .scratch_bytes = adjoint_at + (adjoint_b ? b.num_elements() * SizeOf(dtype) : 0)};
  return MakeKernel(needs, [=](const RunArgs& args) -> absl::Status {
    const Indices indices(index_dtype, args.inputs[0]);
    RETURN_IF_ERROR(CheckInBounds(indices, count, a));
    auto* const rows = reinterpret_cast<int64_t*>(args.scratch + rows_at);
    int64_t* const keys = rows - count;
    int64_t* const segments = rows + count;
    const int outer = adjoint_a ? 1 : 0;
    for (int64_t entry = 0; entry < count; ++entry) keys[entry] = indices[2 * entry + outer];
    const std::span<const int64_t> order = SortEntries(keys, {count, 1}, 1, args.scratch);
    for (int64_t i = 0; i < count; ++i) {
      segments[i] = keys[order[i]];
      rows[i] = indices[2 * order[i] + 1 - outer];
    }
    loops.pick(args.inputs[1], order, adjoint_a, args.scratch + weights_at);
    if (adjoint_b) loops.adjoint(args.inputs[3], b[0], b[1], args.scratch + adjoint_at);
    summer.Run({.matrix = adjoint_b ? args.scratch + adjoint_at : args.inputs[3],
                .rows = rows,
                .segments = {DType::kInt64, segments},
                .weights = args.scratch + weights_at},
               product[0], args.parallel, args.outputs[0]);
    return absl::OkStatus();
  });
}

}  // namespace

constinit const OpDef kSparseSegmentSum = SegmentOp<Divisor::kOne>("SparseSegmentSum");
constinit const OpDef kSparseSegmentMean = SegmentOp<Divisor::kCount>("SparseSegmentMean");
constinit const OpDef kSparseSegmentSqrtN = SegmentOp<Divisor::kRootOfCount>("SparseSegmentSqrtN");

constinit const OpDef kSparseSegmentSumWithNumSegments =
    CountedSegmentOp<Divisor::kOne>("SparseSegmentSumWithNumSegments");
constinit const OpDef kSparseSegmentMeanWithNumSegments =
    CountedSegmentOp<Divisor::kCount>("SparseSegmentMeanWithNumSegments");
constinit const OpDef kSparseSegmentSqrtNWithNumSegments =
    CountedSegmentOp<Divisor::kRootOfCount>("SparseSegmentSqrtNWithNumSegments");

constinit const OpDef kGatherSegmentSum = {
    .name = "_GatherSegmentSum",
    .inputs = "params: float32, indices: Tidx, segment_ids: Tids, num_segments: known Tnumsegments",
    .outputs = "output: float32",
    .attrs = "Tidx: index, Tids: index, Tnumsegments: index, gather_origin: int",
    .infer = InferGatherSum,
    .prepare = PrepareGatherSum};

constinit const OpDef kSparseTensorDenseMatMul = {
    .name = "SparseTensorDenseMatMul",
    .inputs = "a_indices: Tindices, a_values: T, a_shape: known int64, b: T",
    .outputs = "product: T",
    .attrs =
        "T: floating|index|complex, Tindices: index = int64, adjoint_a: bool = false, "
        "adjoint_b: bool = false",
    .infer = InferMatMul,
    .prepare = PrepareMatMul};

}  // namespace tracefn::internal
