#include "tracefn/ops/fusion/dense_rules.h"

#include <algorithm>
#include <string>
#include <utility>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/fusion/epilogue.h"
#include "tracefn/ops/fusion/patterns.h"
#include "tracefn/ops/product/batched_product.h"
#include "tracefn/ops/product/einsum_equation.h"
#include "tracefn/ops/product/product_ops.h"
#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

Shape Axes(const Shape& shape, int begin, int end) {
  return Dims(shape.dims().begin() + begin, shape.dims().begin() + end);
}

// Asks Reshape what it makes of the product, so that it fails just as that would.
absl::Status InferRegroupRows(InferContext& context) {
  const Shape& matrix = context.shape(0);
  const std::optional<Dims> sizes = context.partial_ints(1);
  if (!matrix.has_rank() || !sizes) return absl::OkStatus();
  const Array elements = MakeArray<int64_t>(context.shape(1), *sizes);
  TensorInfo inputs[] = {{DType::kFloat32, {matrix[0], context.attr<int64_t>("columns")}},
                         {DType::kInt64, context.shape(1)}};
  (context.value(1) ? inputs[1].value : inputs[1].partial_value) = elements;
  TensorInfo outputs[] = {{DType::kFloat32}};
  RETURN_IF_ERROR(Infer({kReshape, Attrs(), inputs}, outputs));
  Shape& shape = outputs[0].shape;
  shape[shape.rank() - 1] = matrix[1];
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareView(PrepareContext& /*context*/) { return MakeViews({{}}); }

// Gives the rows of a matrix the axes that a Reshape to `shape` gives to those of a matrix with
// `columns` columns. That Reshape keeps the columns.
constinit const OpDef kRegroupRows = {.name = "_RegroupRows",
                                      .inputs = "matrix: float32, shape: known Tshape",
                                      .outputs = "output: float32",
                                      .attrs = "Tshape: index, columns: int",
                                      .infer = InferRegroupRows,
                                      .prepare = PrepareView};

bool ReshapeAheadOfProduct(Graph& graph, Node& product) {
  Node* reshape = FusibleReader(product.output());
  if (!product.Is(kMatMul) || product.output().dtype() != DType::kFloat32 ||
      product.attr<bool>("transpose_a") || !IsOp(reshape, "Reshape")) {
    return false;
  }
  const Shape& a = product.input(0).shape();
  const Shape& b = product.input(1).shape();
  const bool transpose_b = product.attr<bool>("transpose_b");
  const int64_t columns = product.output().shape()[1];
  const Shape& shape = reshape->output().shape();
  if (a.rank() != 2 || b.rank() != 2 || !SurelyEqual(a[1], b[transpose_b ? 1 : 0]) ||
      columns <= 0 || shape.rank() < 2 || shape.dims().back() != columns) {
    return false;
  }
  NodeSpec regroup = {&kRegroupRows, {{"columns", columns}}, {product.input(0), reshape->input(1)}};
  AppendOrigins(*reshape, regroup);
  const absl::StatusOr<Node*> rows = graph.Add(std::move(regroup), reshape);
  if (!rows.ok()) return false;
  NodeSpec spec = {
      &kBatchMatMulV2, {{"adj_y", transpose_b}}, {(*rows)->output(), product.input(1)}};
  AppendOrigins(product, spec);
  return graph.Redefine(*reshape, std::move(spec)).ok();
}

int SummedAxes(const OpContext& context) {
  return static_cast<int>(context.attr<int64_t>("summed_axes"));
}

// It cannot fail: the rule takes in no op that might.
absl::Status InferContraction(InferContext& context) {
  const Shape& x = context.shape(0);
  const Shape& w = context.shape(1);
  if (!x.has_rank() || !w.has_rank()) return absl::OkStatus();
  Dims dims = Axes(x, 0, x.rank() - SummedAxes(context)).dims();
  dims.insert(dims.end(), w.dims().begin() + SummedAxes(context), w.dims().end());
  context.set_shape(std::move(dims));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareContraction(PrepareContext& context) {
  const Shape& x = context.shape(0);
  const Shape& w = context.shape(1);
  const int summed = SummedAxes(context);
  const int64_t depth = w.Product(0, summed);
  const int64_t columns = w.Product(summed, w.rank());
  BatchedProduct product = {
      .matrix = {.rows = x.Product(0, x.rank() - summed),
                 .depth = depth,
                 .columns = columns,
                 .a = {depth, 1},
                 .b = {columns, 1},
                 .c_row_stride = columns,
                 .epilogue = EpilogueOf(context.attr<std::vector<std::string>>("fused_ops"),
                                        context.attr<std::vector<float>>("alphas"))}};
  Epilogue& epilogue = product.matrix.epilogue;
  int input = 2;
  for (int i = 0; i < epilogue.size; ++i) {
    if (!TakesOperand(epilogue.steps[i].op)) continue;
    const Shape& operand = context.shape(input++);
    const int row_axes = std::max(0, operand.rank() - (w.rank() - summed));
    const int64_t width = operand.Product(row_axes, operand.rank());
    epilogue.steps[i].strides = {operand.Product(0, row_axes) > 1 ? width : 0, width > 1 ? 1 : 0};
  }
  return MakeProductKernel(std::move(product), context.constant(1), context.threads());
}

// Sums the last `summed_axes` axes of the first input with the first of the second. The rest is as
// in _FusedMatMul, but an operand has all of the rows' axes or none, and likewise of the columns'.
constinit const OpDef kFusedContraction = {
    .name = "_FusedContraction",
    .inputs = "operands: N*T",
    .outputs = "product: T",
    .attrs = "N: int, T: float32, summed_axes: int, fused_ops: strings, alphas: floats",
    .infer = InferContraction,
    .prepare = PrepareContraction};

// How many axes the Einsum sums, if it is such a contraction and cannot fail. Else 0.
int SummedAxesOf(const Node& einsum) {
  const Shape& x = einsum.input(0).shape();
  const Shape& w = einsum.input(1).shape();
  const auto labels = LabelAxes(einsum.attr<std::string>("equation"), std::array{x, w});
  if (!labels.ok() || !labels->has_ranks || !x.has_rank() || !w.has_rank()) return 0;
  const int summed = (x.rank() + w.rank() - static_cast<int>(labels->output.size())) / 2;
  if (summed <= 0 || summed > std::min(x.rank(), w.rank())) return 0;
  const AxisLabels& left = labels->inputs[0];
  const AxisLabels& right = labels->inputs[1];
  AxisLabels kept(left.begin(), left.end() - summed);
  kept.insert(kept.end(), right.begin() + summed, right.end());
  // With as many labels as that leaves, none comes twice.
  const bool fits = kept == labels->output && labels->sizes.size() == kept.size() + summed &&
                    std::equal(left.end() - summed, left.end(), right.begin()) &&
                    SurelyEqual(Axes(x, x.rank() - summed, x.rank()), Axes(w, 0, summed));
  return fits ? summed : 0;
}

bool FuseEinsumEpilogue(Graph& graph, Node& einsum) {
  if (einsum.output().dtype() != DType::kFloat32 || einsum.inputs().size() != 2) return false;
  const int summed = SummedAxesOf(einsum);
  if (summed == 0) return false;
  const Shape& shape = einsum.output().shape();
  const int row_axes = einsum.input(0).shape().rank() - summed;
  const auto fits = [&](const Shape& operand) {
    Dims dims = operand.dims();
    dims.insert(dims.begin(), shape.rank() - operand.rank(), 1);
    const auto has_all_or_none = [&](int begin, int end) {
      const Shape part = Axes(dims, begin, end);
      return part.num_elements() == 1 || SurelyEqual(part, Axes(shape, begin, end));
    };
    return has_all_or_none(0, row_axes) && has_all_or_none(row_axes, shape.rank());
  };
  NodeSpec spec = {
      &kFusedContraction, {{"summed_axes", int64_t{summed}}}, {einsum.input(0), einsum.input(1)}};
  AppendOrigins(einsum, spec);
  EpilogueBuilder epilogue(graph, spec);
  const Value end = epilogue.TakeChain(einsum.output(), fits);
  if (end == einsum.output()) return false;
  epilogue.SetAttrs();
  return graph.Redefine(*end.node, std::move(spec)).ok();
}

}  // namespace

constinit const Rule kReshapeAheadOfProduct = {.name = "reshape-ahead-of-product",
                                               .phase = Phase::kFuseAnchored,
                                               .exact = false,
                                               .apply = ReshapeAheadOfProduct};

constinit const Rule kFuseEinsumEpilogue = {.name = "fuse-einsum-epilogue",
                                            .phase = Phase::kFuseAnchored,
                                            .exact = false,
                                            .apply = FuseEinsumEpilogue};

}  // namespace tracefn::internal
