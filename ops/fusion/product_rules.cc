#include "tracefn/ops/fusion/product_rules.h"

#include <numeric>
#include <utility>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/fusion/epilogue.h"
#include "tracefn/ops/fusion/fused_matmul.h"
#include "tracefn/ops/product/matmul.h"
#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

bool IsTransposed(const Node& product, int operand) {
  return product.attr<bool>(TransposeAttr(product.op(), operand));
}

// The rank must be known, since the Transpose checks it.
bool SwapsLastTwoAxes(const Node& transpose) {
  const Array& permutation = transpose.input(1).constant();
  const int rank = transpose.input(0).shape().rank();
  if (!permutation || rank < 2) return false;
  Dims swapped(rank);
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped[rank - 2], swapped[rank - 1]);
  return ReadIndices(permutation) == swapped;
}

bool TransposeIntoProduct(Graph& graph, Node& product) {
  for (int operand = 0; operand < 2; ++operand) {
    const Value value = product.input(operand);
    const Node* transpose = value.ProducerIf(kTranspose);
    // An adjoint also conjugates.
    if (transpose == nullptr || kComplexTypes.contains(value.dtype())) continue;
    if (!SwapsLastTwoAxes(*transpose)) continue;
    NodeSpec spec = {&product.op(), product.attrs(), {product.input(0), product.input(1)}};
    spec.inputs[operand] = transpose->input(0);
    spec.attrs.Set(TransposeAttr(product.op(), operand), !IsTransposed(product, operand));
    AppendOrigins(product, spec);
    if (value.SoleReader() != nullptr) AppendOrigins(*transpose, spec);
    return graph.Redefine(product, std::move(spec)).ok();
  }
  return false;
}

bool FuseProductEpilogue(Graph& graph, Node& product) {
  if (product.output().dtype() != DType::kFloat32) return false;
  NodeSpec spec = {&kFusedMatMul,
                   {{"batching", static_cast<int64_t>(BatchingOf(product.op()))},
                    {"transpose_a", IsTransposed(product, 0)},
                    {"transpose_b", IsTransposed(product, 1)}},
                   {product.input(0), product.input(1)}};
  AppendOrigins(product, spec);
  EpilogueBuilder epilogue(graph, spec);
  const Value end = epilogue.TakeChain(product.output(), [](const Shape&) { return true; });
  if (end == product.output()) return false;
  epilogue.SetAttrs();
  return graph.Redefine(*end.node, std::move(spec)).ok();
}

}  // namespace

// Neither is exact: the order of a sum depends on how the operands lie, and on whether an
// epilogue's operand lets a batch become one product.
constinit const Rule kTransposeIntoProduct = {.name = "transpose-into-product",
                                              .phase = Phase::kSimplify,
                                              .exact = false,
                                              .apply = TransposeIntoProduct};

constinit const Rule kFuseProductEpilogue = {.name = "fuse-product-epilogue",
                                             .phase = Phase::kFuseAnchored,
                                             .exact = false,
                                             .apply = FuseProductEpilogue};

}  // namespace tracefn::internal
