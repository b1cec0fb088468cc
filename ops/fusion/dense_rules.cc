#include "tracefn/ops/fusion/dense_rules.h"

#include <algorithm>
#include <string>
#include <utility>

#include "tracefn/ops/fusion/epilogue.h"
#include "tracefn/ops/fusion/patterns.h"
#include "tracefn/ops/product/batched_product.h"
#include "tracefn/ops/product/einsum_equation.h"
#include "tracefn/ops/product/product_ops.h"

namespace tracefn::internal {
namespace {

Shape Axes(const Shape& shape, int begin, int end) {
  return Dims(shape.dims().begin() + begin, shape.dims().begin() + end);
}

// Whether `reshape` surely makes a matrix with a row for each of its input's.
bool FlattensLeadingAxes(const Node& reshape) {
  const Shape& shape = reshape.input(0).shape();
  const std::optional<Dims> sizes = PartialInts(reshape.input(1));
  if (shape.rank() < 2 || !sizes || sizes->size() != 2) return false;
  const Shape leading = Axes(shape, 0, shape.rank() - 1);
  const int64_t depth = shape.dims().back();
  if (depth <= 0 || sizes->back() != depth) return false;
  if (sizes->front() == -1 || SurelyEqual(sizes->front(), leading.num_elements())) return true;
  // A product of open dimensions has no symbol, so it is known by how it is computed.
  const Node* pack = reshape.input(1).node;
  const Node* count = IsOp(pack, "Pack") ? pack->input(0).node : nullptr;
  if (!IsOp(count, "Prod") || count->input(0).shape().rank() != 1) return false;
  const std::optional<Dims> factors = PartialInts(count->input(0));
  return factors && SurelyEqual(Shape(*factors), leading);
}

bool UnflattenProduct(Graph& graph, Node& product) {
  const Node* flatten = product.input(0).node;
  Node* restore = FusibleReader(product.output());
  if (!product.Is(kMatMul) || product.output().dtype() != DType::kFloat32 ||
      product.attr<bool>("transpose_a") || product.input(1).shape().rank() != 2 ||
      !IsOp(flatten, "Reshape") || !IsOp(restore, "Reshape") || !FlattensLeadingAxes(*flatten)) {
    return false;
  }
  Dims dims = flatten->input(0).shape().dims();
  dims.back() = product.output().shape()[1];
  if (!SurelyEqual(restore->output().shape(), dims)) return false;
  NodeSpec spec = {&kBatchMatMulV2,
                   {{"adj_y", product.attr<bool>("transpose_b")}},
                   {flatten->input(0), product.input(1)}};
  AppendOrigins(product, spec);
  AppendOrigins(*restore, spec);
  return graph.Redefine(*restore, std::move(spec)).ok();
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
  EpilogueBuilder epilogue(spec);
  const Value end = epilogue.TakeChain(einsum.output(), fits);
  if (end == einsum.output()) return false;
  epilogue.SetAttrs();
  return graph.Redefine(*end.node, std::move(spec)).ok();
}

}  // namespace

constinit const Rule kUnflattenProduct = {.name = "unflatten-product",
                                          .phase = Phase::kFuseAnchored,
                                          .exact = false,
                                          .apply = UnflattenProduct};

constinit const Rule kFuseEinsumEpilogue = {.name = "fuse-einsum-epilogue",
                                            .phase = Phase::kFuseAnchored,
                                            .exact = false,
                                            .apply = FuseEinsumEpilogue};

}  // namespace tracefn::internal
