#include "tracefn/ops/fusion/product_rules.h"

#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/fusion/fused_matmul.h"
#include "tracefn/ops/product/matmul.h"
#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

bool IsTransposed(const Node& product, int operand) {
  return product.attr<bool>(TransposeAttr(product.op(), operand));
}

void AppendOrigins(const Node& node, NodeSpec& spec) {
  spec.origins.insert(spec.origins.end(), node.origins().begin(), node.origins().end());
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

// Whether `operand` broadcasts to `shape` in every run, so that it neither fails nor enlarges it.
bool SurelyBroadcastsTo(const Shape& operand, const Shape& shape) {
  if (!operand.has_rank() || operand.rank() > shape.rank()) return false;
  const int skipped = shape.rank() - operand.rank();
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (operand[axis] != 1 && !SurelyEqual(operand[axis], shape[skipped + axis])) return false;
  }
  return true;
}

bool AddsBiasToColumns(const Node& bias_add, const Shape& shape) {
  const Shape& bias = bias_add.input(1).shape();
  return (bias_add.attr<std::string>("data_format") == "NHWC" || shape.rank() == 2) &&
         bias.rank() == 1 && SurelyEqual(bias[0], shape[shape.rank() - 1]);
}

// The step that can do the work of `reader`, which reads `value` of the product's shape once.
std::optional<EpilogueOp> StepFor(const Node& reader, Value value, const Shape& shape) {
  if (reader.num_outputs() != 1 || reader.is_doomed() || reader.must_run()) return std::nullopt;
  const std::optional<EpilogueOp> op = EpilogueOpFor(reader.op().name);
  if (!op || !TakesOperand(*op)) return op;
  const bool comes_first = reader.input(0) == value;
  const bool fits = reader.op().name == "BiasAdd"
                        ? comes_first && AddsBiasToColumns(reader, shape)
                        : SurelyBroadcastsTo(reader.input(comes_first ? 1 : 0).shape(), shape);
  return fits ? op : std::nullopt;
}

bool FuseProductEpilogue(Graph& graph, Node& product) {
  const Shape shape = product.output().shape();
  if (product.output().dtype() != DType::kFloat32 || !shape.has_rank()) return false;

  NodeSpec spec = {&kFusedMatMul, {}, {product.input(0), product.input(1)}};
  AppendOrigins(product, spec);
  std::vector<std::string> names;
  std::vector<float> alphas;
  Node* last = &product;
  while (names.size() < kMaxEpilogueSteps) {
    const Value value = last->output();
    Node* reader = value.SoleReader();
    const auto op = reader != nullptr ? StepFor(*reader, value, shape) : std::nullopt;
    if (!op) break;
    if (TakesOperand(*op)) spec.inputs.push_back(reader->input(reader->input(0) == value ? 1 : 0));
    names.emplace_back(reader->op().name);
    alphas.push_back(op == EpilogueOp::kLeakyRelu ? reader->attr<float>("alpha") : 0);
    AppendOrigins(*reader, spec);
    last = reader;
  }
  if (last == &product) return false;

  spec.attrs = {{"batching", static_cast<int64_t>(BatchingOf(product.op()))},
                {"transpose_a", IsTransposed(product, 0)},
                {"transpose_b", IsTransposed(product, 1)},
                {"fused_ops", std::move(names)},
                {"alphas", std::move(alphas)}};
  return graph.Redefine(*last, std::move(spec)).ok();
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
