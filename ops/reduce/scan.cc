// Cumsum and Cumprod.
#include <array>

#include "tracefn/ops/reduce/arithmetic.h"
#include "tracefn/ops/reduce/axis_split.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

constexpr int64_t kStripWidth = 128;
constexpr double kNanosPerElement = 0.8;

absl::Status InferScan(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(1), 0, "axis"));
  const Shape& input = context.shape(0);
  if (const std::optional<Dims> axis = context.ints(1); axis && input.has_rank()) {
    RETURN_IF_ERROR(NormalizeAxis(axis->front(), input.rank()).status());
  }
  return InferSameShape(context);
}

// Scans `width` columns, perhaps in place. A negative `stride` walks up from the given row.
template <typename Op, typename T>
void ScanStrip(const void* elements, int64_t rows, int64_t stride, int64_t width, bool exclusive,
               void* results) {
  using Total = Widened<T>;
  const auto step = [=](Total& total, int64_t at) {
    const Total before = total;
    total = Op::Apply(before, static_cast<Total>(static_cast<const T*>(elements)[at]));
    static_cast<T*>(results)[at] = T(exclusive ? before : total);
  };
  if (width == 1) {  // the total stays in a register
    Total total = Op::template kStart<Total>;
    for (int64_t r = 0; r < rows; ++r) step(total, r * stride);
    return;
  }
  std::array<Total, kStripWidth> totals;
  std::fill_n(totals.begin(), width, Op::template kStart<Total>);
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < width; ++c) step(totals[c], r * stride + c);
  }
}

template <typename Op>
absl::StatusOr<KernelPtr> PrepareScan(PrepareContext& context) {
  const Shape& input = context.shape(0);
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(context.ints(1).front(), input.rank()));
  const AxisSplit split = AxisSplit::At(input, axis);
  const auto scan = Visit<kWrappingTypes>(WrappingTypeOf(context.dtype(0)),
                                          []<typename T>() { return &ScanStrip<Op, T>; });
  const size_t bytes = SizeOf(context.dtype(0));
  const bool exclusive = context.attr<bool>("exclusive");
  const bool reverse = context.attr<bool>("reverse");
  const int64_t first_row = reverse ? split.length - 1 : 0;
  const int64_t stride = reverse ? -split.inner : split.inner;
  return MakeKernel({.nanos = kNanosPerElement * split.size(), .overwritable_inputs = 1},
                    [=](const RunArgs& args) {
                      split.ForStrips(
                          args.parallel, kStripWidth, kNanosPerElement,
                          [&](int64_t matrix, int64_t column, int64_t width) {
                            const int64_t first =
                                (matrix * split.length + first_row) * split.inner + column;
                            scan(ElementAt(args.inputs[0], first, bytes), split.length, stride,
                                 width, exclusive, ElementAt(args.outputs[0], first, bytes));
                          });
                    });
}

template <typename Op>
constexpr OpDef ScanOp(std::string_view name) {
  return {.name = name,
          .inputs = "x: T, axis: known Tidx",
          .outputs = "out: T",
          .attrs = "exclusive: bool = false, reverse: bool = false, T: number, Tidx: index = int32",
          .infer = InferScan,
          .prepare = PrepareScan<Op>};
}

}  // namespace

constinit const OpDef kCumsum = ScanOp<Adding>("Cumsum");
constinit const OpDef kCumprod = ScanOp<Multiplying>("Cumprod");

}  // namespace tracefn::internal
