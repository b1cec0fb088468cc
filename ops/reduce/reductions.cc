// Sum and its kin, over any set of axes.
#include <bitset>

#include "tracefn/ops/fusion/layer_rules.h"
#include "tracefn/ops/reduce/axis_split.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/ops/reduce/reducer.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {
namespace {

using AxisSet = std::bitset<kMaxRank>;

// Leaves out the axes that are not known yet.
absl::StatusOr<AxisSet> ReducedAxes(const Dims& axes, int rank) {
  AxisSet reduced;
  for (const int64_t given : axes) {
    if (!IsKnown(given)) continue;
    if (given < -rank || given >= rank) {
      return InvalidArgument("Invalid reduction dimension {} for input with {} dimension(s)", given,
                             rank);
    }
    const auto axis = static_cast<size_t>(given < 0 ? given + rank : given);
    if (reduced[axis]) {
      return InvalidArgument("Invalid reduction arguments: Axes contains duplicate dimension: {}",
                             axis);
    }
    reduced[axis] = true;
  }
  return reduced;
}

absl::Status InferReduction(InferContext& context) {
  const Shape& input = context.shape(0);
  if (!input.has_rank()) return absl::OkStatus();
  const bool keep_dims = context.attr<bool>("keep_dims");
  const std::optional<Dims> axes = context.partial_ints(1);
  ASSIGN_OR_RETURN(const AxisSet reduced, axes ? ReducedAxes(*axes, input.rank()) : AxisSet());
  const bool all_known = axes && axes->size() == reduced.count();
  if (!all_known && !keep_dims) {
    if (axes && std::ssize(*axes) <= input.rank()) {
      context.set_shape(Shape::OfRank(input.rank() - static_cast<int>(axes->size())));
    }
    return absl::OkStatus();
  }
  Dims dims;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!reduced[axis]) {
      dims.push_back(all_known || input[axis] == 1 ? input[axis] : kUnknown);
    } else if (keep_dims) {
      dims.push_back(1);
    }
  }
  context.set_shape(std::move(dims));
  return absl::OkStatus();
}

// A pass shrinks one axis by turning each block of it into a total, and later passes join those.
// That bounds the rounding error of a long sum, and gives threads the same pieces however many
// there are.
struct Pass {
  AxisSplit split;
  int64_t block;
  int64_t blocks;
  size_t scratch_offset = 0;  // of its totals, unless they go to the output

  int64_t totals() const { return split.outer * blocks * split.inner; }
};
using Passes = absl::InlinedVector<Pass, 4>;

// The longest axis goes first, since that leaves the fewest totals. The shape is not empty.
Passes PlanPasses(const Shape& shape, const AxisSet& reduced) {
  constexpr int64_t kRowBlock = 2048;
  constexpr int64_t kColumnBlock = 256;
  // Neighbours that are both reduced or both kept act as one axis.
  Dims dims;
  AxisSet is_reduced;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    if (dims.empty() || is_reduced[dims.size() - 1] != reduced[axis]) {
      is_reduced[dims.size()] = reduced[axis];
      dims.push_back(1);
    }
    dims.back() *= shape[axis];
  }
  Shape rest(std::move(dims));
  Passes passes;
  while (true) {
    int longest = -1;
    for (int axis = 0; axis < rest.rank(); ++axis) {
      if (is_reduced[axis] && rest[axis] > (longest < 0 ? 1 : rest[longest])) longest = axis;
    }
    if (longest < 0) return passes;
    const AxisSplit split = AxisSplit::At(rest, longest);
    const int64_t block = std::min(split.length, split.inner == 1 ? kRowBlock : kColumnBlock);
    rest[longest] = PiecesOf(split.length, block);
    passes.push_back({split, block, rest[longest]});
  }
}

class ReductionKernel final : public Kernel {
 public:
  ReductionKernel(KernelNeeds needs, const Reducer& reducer, Passes passes, int64_t results,
                  int64_t terms)
      : Kernel(needs),
        reducer_(reducer),
        passes_(std::move(passes)),
        results_(results),
        terms_(terms) {}

  absl::Status Run(const RunArgs& args) const override {
    const void* in = args.inputs[0];
    for (const Pass& pass : passes_) {
      const bool to_output = &pass == &passes_.back() && reducer_.totals_fit_results();
      void* totals = to_output ? args.outputs[0] : args.scratch + pass.scratch_offset;
      RunPass(pass, in, totals, args.parallel);
      in = totals;
    }
    if (reducer_.finish != nullptr) reducer_.finish(in, results_, terms_, args.outputs[0]);
    return absl::OkStatus();
  }

 private:
  void RunPass(const Pass& pass, const void* in, void* totals, const Parallel& parallel) const {
    constexpr int64_t kStripWidth = 1024;
    const bool is_first = &pass == &passes_.front();
    const ReduceLoops& loops = is_first ? reducer_.of_elements : reducer_.of_totals;
    const size_t in_bytes = is_first ? reducer_.element_bytes : reducer_.total_bytes;
    const int64_t length = pass.split.length;
    const int64_t inner = pass.split.inner;
    if (inner == 1 && pass.blocks == 1) {
      const double nanos = 1 + reducer_.nanos_per_element * static_cast<double>(length);
      parallel.ForRanges(pass.split.outer, nanos, [&](int64_t begin, int64_t end, int) {
        loops.rows(ElementAt(in, begin * length, in_bytes), end - begin, length,
                   ElementAt(totals, begin, reducer_.total_bytes));
      });
      return;
    }
    const AxisSplit blocks = {pass.split.outer * pass.blocks, pass.block, inner};
    blocks.ForStrips(parallel, kStripWidth, reducer_.nanos_per_element,
                     [&](int64_t block, int64_t column, int64_t width) {
                       const int64_t row = block % pass.blocks * pass.block;
                       const int64_t rows = std::min(pass.block, length - row);
                       const void* from = ElementAt(
                           in, (block / pass.blocks * length + row) * inner + column, in_bytes);
                       void* to = ElementAt(totals, block * inner + column, reducer_.total_bytes);
                       if (inner == 1) return loops.rows(from, 1, rows, to);
                       loops.start(width, to);
                       loops.columns(from, rows, inner, width, to);
                     });
  }

  Reducer reducer_;
  Passes passes_;
  int64_t results_;
  int64_t terms_;  // of each result
};

KernelPtr MakeEmptyReduction(const Reducer& reducer, int64_t results) {
  return MakeKernel({.nanos = static_cast<double>(results)}, [=](const RunArgs& args) {
    if (reducer.finish == nullptr) return reducer.of_elements.start(results, args.outputs[0]);
    alignas(16) std::byte total[16];
    reducer.of_elements.start(1, total);
    for (int64_t i = 0; i < results; ++i) {
      reducer.finish(total, 1, 0, ElementAt(args.outputs[0], i, reducer.element_bytes));
    }
  });
}

absl::StatusOr<KernelPtr> MakeReduction(const PrepareContext& context, Reduction reduction) {
  const Shape& shape = context.shape(0);
  const int64_t elements = shape.num_elements();
  const int64_t results = context.output_shape().num_elements();
  if (elements == results) return MakeViews({{}});
  const Reducer reducer = ChooseReducer(reduction, context.dtype(0));
  if (elements == 0) return MakeEmptyReduction(reducer, results);

  ASSIGN_OR_RETURN(const AxisSet reduced, ReducedAxes(context.ints(1), shape.rank()));
  Passes passes = PlanPasses(shape, reduced);
  KernelNeeds needs = {.nanos = reducer.nanos_per_element * static_cast<double>(elements)};
  for (Pass& pass : passes) {
    if (&pass == &passes.back() && reducer.totals_fit_results()) break;
    pass.scratch_offset = needs.scratch_bytes;
    needs.scratch_bytes += (pass.totals() * reducer.total_bytes / kAlignment + 1) * kAlignment;
  }
  return KernelPtr(
      new ReductionKernel(needs, reducer, std::move(passes), results, elements / results));
}

template <Reduction kReduction>
absl::StatusOr<KernelPtr> PrepareReduction(PrepareContext& context) {
  return MakeReduction(context, kReduction);
}

constexpr const Rule* kMeanRules[] = {&kFuseLayerNorm};

constexpr std::string_view kNumberAttrs = "keep_dims: bool = false, T: number, Tidx: index = int32";
constexpr std::string_view kRealAttrs = "keep_dims: bool = false, T: real, Tidx: index = int32";

template <Reduction kReduction>
constexpr OpDef NumericReduction(std::string_view name, std::string_view attrs,
                                 std::span<const Rule* const> rules = {}) {
  return {.name = name,
          .inputs = "input: T, reduction_indices: known Tidx",
          .outputs = "output: T",
          .attrs = attrs,
          .infer = InferReduction,
          .prepare = PrepareReduction<kReduction>,
          .rules = rules};
}

template <Reduction kReduction>
constexpr OpDef LogicalReduction(std::string_view name) {
  return {.name = name,
          .inputs = "input: bool, reduction_indices: known Tidx",
          .outputs = "output: bool",
          .attrs = "keep_dims: bool = false, Tidx: index = int32",
          .infer = InferReduction,
          .prepare = PrepareReduction<kReduction>};
}

}  // namespace

constinit const OpDef kSum = NumericReduction<Reduction::kSum>("Sum", kNumberAttrs);
constinit const OpDef kMean = NumericReduction<Reduction::kMean>("Mean", kNumberAttrs, kMeanRules);
constinit const OpDef kProd = NumericReduction<Reduction::kProd>("Prod", kNumberAttrs);
constinit const OpDef kMax = NumericReduction<Reduction::kMax>("Max", kRealAttrs);
constinit const OpDef kMin = NumericReduction<Reduction::kMin>("Min", kRealAttrs);
constinit const OpDef kAny = LogicalReduction<Reduction::kMax>("Any");
constinit const OpDef kAll = LogicalReduction<Reduction::kMin>("All");

}  // namespace tracefn::internal
