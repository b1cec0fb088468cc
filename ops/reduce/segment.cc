// Reductions of the rows that share a segment id. As in TensorFlow, their extremes skip NaN.
#include <cstring>
#include <limits>

#include "tracefn/ops/array/indices.h"
#include "tracefn/ops/fusion/embedding_rule.h"
#include "tracefn/ops/reduce/axis_split.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/ops/reduce/reducer.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

constexpr double kNanosPerRow = 4;

// The rows of the data and their ids.
struct Rows {
  Rows(const PrepareContext& context, Reduction reduction)
      : reducer(ChooseReducer(reduction, context.dtype(0))),
        id_dtype(context.dtype(1)),
        count(context.shape(1).num_elements()),
        width(context.shape(0).Product(context.shape(1).rank(), context.shape(0).rank())) {}

  int64_t Id(const RunArgs& args, int64_t row) const {
    return id_dtype == DType::kInt32 ? args.in<int32_t>(1)[row] : args.in<int64_t>(1)[row];
  }

  // Takes the run of rows with the id of `first` into `totals`, and returns its end.
  int64_t TakeRun(const RunArgs& args, int64_t first, void* totals) const {
    const int64_t id = Id(args, first);
    int64_t end = first + 1;
    while (end < count && Id(args, end) == id) ++end;
    reducer.of_elements.columns(ElementAt(args.inputs[0], first * width, reducer.element_bytes),
                                end - first, width, width, totals);
    return end;
  }

  // With room for the totals of `segments` segments, unless the output can hold them.
  KernelNeeds Needs(int64_t segments) const {
    const double row_nanos = kNanosPerRow + reducer.nanos_per_element * static_cast<double>(width);
    return {
        .nanos = row_nanos * static_cast<double>(count + segments),
        .scratch_bytes = reducer.totals_fit_results() ? 0 : segments * width * reducer.total_bytes};
  }

  Reducer reducer;
  DType id_dtype;
  int64_t count;
  int64_t width;
};

// `data` with one axis of `segments` in place of the axes of the ids.
absl::Status InferSegments(InferContext& context, const Shape& ids, int64_t segments) {
  const Shape& data = context.shape(0);
  if (!data.has_rank() || !ids.has_rank()) return absl::OkStatus();
  if (data.rank() < ids.rank() ||
      !Compatible(Shape(std::span(data.dims()).first(ids.rank())), ids)) {
    return InvalidArgument("data.shape = {} does not start with segment_ids.shape = {}", data, ids);
  }
  Dims dims = {segments};
  dims.insert(dims.end(), data.dims().begin() + ids.rank(), data.dims().end());
  context.set_shape(std::move(dims));
  return absl::OkStatus();
}

absl::Status InferSorted(InferContext& context) {
  const Shape& ids = context.shape(1);
  RETURN_IF_ERROR(CheckRank(ids, 1, "segment_ids"));
  return InferSegments(context, ids.has_rank() ? ids : Shape::OfRank(1), kUnknown);
}

constexpr bool NeedsOrder(Reduction reduction) {
  return reduction == Reduction::kMaxSkippingNaN || reduction == Reduction::kMinSkippingNaN;
}

KernelPtr MakeSorted(const PrepareContext& context, Reduction reduction) {
  const Rows rows(context, reduction);
  return MakeKernel(
      rows.Needs(1),
      [rows, reduction, data = context.shape(0)](const RunArgs& args) -> absl::Status {
        const Reducer& reducer = rows.reducer;
        Shape shape = data;
        ASSIGN_OR_RETURN(shape[0],
                         CountSortedSegments({rows.id_dtype, args.inputs[1]}, rows.count));
        ASSIGN_OR_RETURN(void* const out, args.Allocate(0, shape));
        const int64_t results = shape.num_elements();
        if (results == 0) return absl::OkStatus();
        // A segment without rows gives 1 for a product, and 0 for all the others.
        const bool ones = reduction == Reduction::kProd;
        if (!ones) std::memset(out, 0, results * reducer.element_bytes);
        for (int64_t id = 0, row = 0; row < rows.count; ++id) {
          if (!ones) id = rows.Id(args, row);
          void* result = ElementAt(out, id * rows.width, reducer.element_bytes);
          void* totals = reducer.totals_fit_results() ? result : args.scratch;
          reducer.of_elements.start(rows.width, totals);
          const int64_t end = id == rows.Id(args, row) ? rows.TakeRun(args, row, totals) : row;
          if (reducer.finish != nullptr) reducer.finish(totals, rows.width, end - row, result);
          // Extremes skip NaN, but TensorFlow copies a segment of one row.
          if (end == row + 1 && NeedsOrder(reduction)) {
            std::memcpy(result, ElementAt(args.inputs[0], row * rows.width, reducer.element_bytes),
                        rows.width * reducer.element_bytes);
          }
          row = end;
        }
        return absl::OkStatus();
      });
}

absl::Status InferUnsorted(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(2), 0, "num_segments"));
  const std::optional<Dims> given = context.partial_ints(2);
  const int64_t segments = given ? given->front() : kUnknown;
  if (IsKnown(segments) && segments < 0) {
    return InvalidArgument("num_segments = {} must not be negative", segments);
  }
  return InferSegments(context, context.shape(1), segments);
}

// Unsorted extremes start from the end of the dtype's finite range, not from infinity.
template <bool kLargest, typename T>
void StartFinite(int64_t count, void* totals) {
  constexpr Widened<T> kHighest = std::is_same_v<T, Half> ? 0x1.ffcp15F
                                  : std::is_same_v<T, BFloat16>
                                      ? 0x1.fep127F
                                      : std::numeric_limits<Widened<T>>::max();
  std::fill_n(static_cast<Widened<T>*>(totals), count, kLargest ? -kHighest : kHighest);
}

KernelPtr MakeUnsorted(const PrepareContext& context, Reduction reduction) {
  const Rows rows(context, reduction);
  const int64_t segments = context.output_shape()[0];
  auto start = rows.reducer.of_elements.start;
  if (kFloatingTypes.contains(context.dtype(0))) {
    Visit<kFloatingTypes>(context.dtype(0), [&]<typename T>() {
      if (reduction == Reduction::kMaxSkippingNaN) start = StartFinite<true, T>;
      if (reduction == Reduction::kMinSkippingNaN) start = StartFinite<false, T>;
    });
  }
  return MakeKernel(rows.Needs(segments), [=](const RunArgs& args) {
    const Reducer& reducer = rows.reducer;
    void* totals = reducer.totals_fit_results() ? args.outputs[0] : args.scratch;
    start(segments * rows.width, totals);
    for (int64_t row = 0; row < rows.count;) {
      const int64_t id = rows.Id(args, row);
      if (id >= segments) {
        return InvalidArgument("segment_ids[{}] = {} is out of range [0, {})", row, id, segments);
      }
      // A negative id drops its row.
      row = id < 0
                ? row + 1
                : rows.TakeRun(args, row, ElementAt(totals, id * rows.width, reducer.total_bytes));
    }
    if (reducer.finish != nullptr)
      reducer.finish(totals, segments * rows.width, 0, args.outputs[0]);
    return absl::OkStatus();
  });
}

template <KernelPtr (*kMake)(const PrepareContext&, Reduction), Reduction kReduction>
absl::StatusOr<KernelPtr> PrepareSegments(PrepareContext& context) {
  return kMake(context, kReduction);
}

template <Reduction kReduction>
constexpr OpDef SortedOp(std::string_view name) {
  return {
      .name = name,
      .inputs = "data: T, segment_ids: Tindices",
      .outputs = "output: T",
      .attrs = NeedsOrder(kReduction) ? "T: real, Tindices: index" : "T: number, Tindices: index",
      .traits = kSizesOutputs,
      .infer = InferSorted,
      .prepare = PrepareSegments<MakeSorted, kReduction>};
}

template <Reduction kReduction>
constexpr OpDef UnsortedOp(std::string_view name, std::span<const Rule* const> rules = {}) {
  return {.name = name,
          .inputs = "data: T, segment_ids: Tindices, num_segments: known Tnumsegments",
          .outputs = "output: T",
          .attrs = NeedsOrder(kReduction)
                       ? "T: real, Tindices: index, Tnumsegments: index = int32"
                       : "T: number, Tindices: index, Tnumsegments: index = int32",
          .infer = InferUnsorted,
          .prepare = PrepareSegments<MakeUnsorted, kReduction>,
          .rules = rules};
}

constexpr const Rule* kSumRules[] = {&kFuseGatherIntoSum};

}  // namespace

constinit const OpDef kSegmentSum = SortedOp<Reduction::kSum>("SegmentSum");
constinit const OpDef kSegmentMean = SortedOp<Reduction::kMean>("SegmentMean");
constinit const OpDef kSegmentProd = SortedOp<Reduction::kProd>("SegmentProd");
constinit const OpDef kSegmentMax = SortedOp<Reduction::kMaxSkippingNaN>("SegmentMax");
constinit const OpDef kSegmentMin = SortedOp<Reduction::kMinSkippingNaN>("SegmentMin");

constinit const OpDef kUnsortedSegmentSum =
    UnsortedOp<Reduction::kSum>("UnsortedSegmentSum", kSumRules);
constinit const OpDef kUnsortedSegmentProd = UnsortedOp<Reduction::kProd>("UnsortedSegmentProd");
constinit const OpDef kUnsortedSegmentMax =
    UnsortedOp<Reduction::kMaxSkippingNaN>("UnsortedSegmentMax");
constinit const OpDef kUnsortedSegmentMin =
    UnsortedOp<Reduction::kMinSkippingNaN>("UnsortedSegmentMin");

}  // namespace tracefn::internal
