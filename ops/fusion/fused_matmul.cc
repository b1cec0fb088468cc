#include "tracefn/ops/fusion/fused_matmul.h"

#include <string>
#include <utility>
#include <vector>

#include "tracefn/ops/product/matmul.h"

namespace tracefn::internal {
namespace {

MatMulForm FormOf(const OpContext& context) {
  return {static_cast<Batching>(context.attr<int64_t>("batching")),
          {context.attr<bool>("transpose_a"), context.attr<bool>("transpose_b")}};
}

// Only the product can fail: the rule takes in no op that might.
absl::Status InferFusedMatMul(InferContext& context) {
  ASSIGN_OR_RETURN(Shape shape, MatMulShape(context.shape(0), context.shape(1), FormOf(context)));
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareFusedMatMul(PrepareContext& context) {
  BatchedProduct product = DescribeMatMul(context, FormOf(context));
  const auto& names = context.attr<std::vector<std::string>>("fused_ops");
  const auto& alphas = context.attr<std::vector<float>>("alphas");
  const int rank = context.output_shape().rank();
  Epilogue& epilogue = product.matrix.epilogue;
  epilogue.size = static_cast<int>(names.size());
  int input = 2;
  for (int i = 0; i < epilogue.size; ++i) {
    EpilogueStep& step = epilogue.steps[i];
    step = {*EpilogueOpFor(names[i]), alphas[i]};
    if (!TakesOperand(step.op)) continue;
    const Shape& operand = context.shape(input++);
    step.strides = {BroadcastStride(operand, rank - 2, rank),
                    BroadcastStride(operand, rank - 1, rank)};
    for (int axis = 0; axis < rank - 2; ++axis) {
      product.batch[axis].strides.epilogue[i] = BroadcastStride(operand, axis, rank);
    }
  }
  return MakeProductKernel(std::move(product), context.constant(1), context.threads());
}

}  // namespace

// By name, so that a program that multiplies need not link the elementwise ops.
std::optional<EpilogueOp> EpilogueOpFor(std::string_view op_name) {
  using enum EpilogueOp;
  static constexpr std::pair<std::string_view, EpilogueOp> kSteps[] = {
      {"Add", kAdd},   {"AddV2", kAdd},       {"BiasAdd", kAdd},
      {"Mul", kMul},   {"Relu", kRelu},       {"Relu6", kRelu6},
      {"Tanh", kTanh}, {"Sigmoid", kSigmoid}, {"LeakyRelu", kLeakyRelu}};
  for (const auto& [name, op] : kSteps) {
    if (name == op_name) return op;
  }
  return std::nullopt;
}

constinit const OpDef kFusedMatMul = {
    .name = "_FusedMatMul",
    .inputs = "operands: N*T",
    .outputs = "product: T",
    .attrs =
        "N: int, T: float32, batching: int, transpose_a: bool, transpose_b: bool, "
        "fused_ops: strings, alphas: floats",
    .infer = InferFusedMatMul,
    .prepare = PrepareFusedMatMul};

}  // namespace tracefn::internal
