#include "tracefn/ops/fusion/loop_rules.h"

#include <algorithm>

#include "tracefn/ops/list/list_ops.h"
#include "tracefn/ops/list/transfers.h"
#include "tracefn/ops/product/product_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/control.h"
#include "tracefn/runtime/op/shape_rules.h"
#include "tracefn/runtime/passes/loops.h"

namespace tracefn::internal {
namespace {

Shape RowShape(const Shape& rows) {
  return rows.has_rank() ? Shape(std::span(rows.dims()).subspan(1)) : rows;
}

absl::Status InferRow(InferContext& context) {
  RETURN_IF_ERROR(CheckMinRank(context.shape(0), 1, "the rows"));
  context.set_shape(RowShape(context.shape(0)));
  return CheckRank(context.shape(1), 0, "the index");
}

absl::StatusOr<KernelPtr> PrepareRow(PrepareContext& context) {
  return MakeKernel(
      NeedsToCopy(context.output_shape()),
      [dtype = context.dtype(0), rows = context.shape(0)[0],
       size = context.output_shape().num_elements()](const RunArgs& args) -> absl::Status {
        const int64_t index = *args.in<int32_t>(1);
        RETURN_IF_ERROR(CheckItemIndex(rows, index));
        CopyElements(dtype, Advance(dtype, args.inputs[0], index * size), size, args.outputs[0]);
        return absl::OkStatus();
      });
}

constinit const OpDef kRow = {.name = "_Row",
                              .inputs = "rows: T, index: int32",
                              .outputs = "row: T",
                              .attrs = "T: any",
                              .infer = InferRow,
                              .prepare = PrepareRow};

// Whether a list op's check of its `element_shape` input passes in every run. -1 allows anything.
bool SurelyAllows(Value element_shape, const Shape& row) {
  if (!element_shape.constant()) return false;
  const Dims dims = ReadIndices(element_shape.constant());
  if (element_shape.shape().rank() == 0) return dims[0] == -1;
  return std::ranges::equal(dims, row.dims(), [](int64_t allowed, int64_t dim) {
    return allowed == -1 || allowed == dim;
  });
}

// A node in a loop's step, and the loop.
struct ReaderInLoop {
  Node* loop;
  Node* reader;
};

// The nodes of `op` whose first input is `value`, in the loops that are given it unchanging.
std::vector<ReaderInLoop> ReadersInLoops(Value value, const OpDef& op) {
  std::vector<ReaderInLoop> readers;
  for (const Use& use : value.uses()) {
    if (!use.node->Is(kLoop) || use.input < use.node->num_outputs()) continue;
    for (const Use& inner : use.node->bodies()[kLoopStep].inputs()[use.input]->output().uses()) {
      if (inner.node->Is(op) && inner.input == 0 && !inner.node->is_doomed()) {
        readers.push_back({use.node, inner.node});
      }
    }
  }
  return readers;
}

bool ReadRowsInPlace(Graph& graph, Node& list) {
  const Value rows = list.input(0);
  const Shape row = RowShape(rows.shape());
  if (!row.has_rank() || !SurelyAllows(list.input(1), row)) return false;
  for (const auto [loop, item] : ReadersInLoops(list.output(), kTensorListGetItem)) {
    const Value index = item->input(1);
    if (item->output().dtype() != rows.dtype() || index.shape() != Shape() ||
        !SurelyAllows(item->input(2), row)) {
      continue;
    }
    Graph& step = loop->bodies()[kLoopStep];
    if (!step.Redefine(*item, {&kRow, {}, {Capture(graph, *loop, rows), index}}).ok()) return false;
    step.Reinfer(*item);
    return true;
  }
  return false;
}

// The hoisted product runs even if the loop does not, so it must be sure to succeed.
bool HoistProduct(Graph& graph, Value rows, Node& loop, const Node& row, Node& product) {
  if (product.is_doomed() || product.attr<bool>("transpose_a")) return false;
  const bool transposed = product.attr<bool>("transpose_b");
  const std::optional<Value> weights = InvariantOutside(graph, loop, product.input(1));
  if (!weights || weights->shape().rank() != 2 ||
      !SurelyEqual(weights->shape()[transposed ? 1 : 0], rows.shape()[2])) {
    return false;
  }
  const absl::StatusOr<Node*> products =
      graph.Add({&kBatchMatMulV2,
                 {{"adj_y", transposed}},
                 {rows, *weights},
                 {product.origins().begin(), product.origins().end()}},
                &loop);
  if (!products.ok()) return false;
  const Value captured = Capture(graph, loop, (*products)->output());
  return loop.bodies()[kLoopStep]
      .Redefine(product,
                {&kRow, {}, {captured, row.input(1)}, {row.origins().begin(), row.origins().end()}})
      .ok();
}

bool HoistRowProducts(Graph& graph, Node& list) {
  const Value rows = list.input(0);
  if (rows.dtype() != DType::kFloat32 || rows.shape().rank() != 3) return false;
  for (const auto [loop, row] : ReadersInLoops(rows, kRow)) {
    for (const Use use : row->output().uses()) {
      if (use.input != 0 || !use.node->Is(kMatMul)) continue;
      if (HoistProduct(graph, rows, *loop, *row, *use.node)) return true;
    }
  }
  return false;
}

}  // namespace

constinit const Rule kReadRowsInPlace = {
    .name = "read-rows-in-place", .phase = Phase::kHoist, .apply = ReadRowsInPlace};

constinit const Rule kHoistRowProducts = {.name = "hoist-row-products",
                                          .phase = Phase::kHoist,
                                          .exact = false,
                                          .apply = HoistRowProducts};

}  // namespace tracefn::internal
