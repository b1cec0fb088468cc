#include "tracefn/ops/fusion/fused_matmul.h"

#include <string>
#include <utility>
#include <vector>

#include "tracefn/ops/fusion/epilogue.h"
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
  const int rank = context.output_shape().rank();
  Epilogue& epilogue = product.matrix.epilogue;
  epilogue = EpilogueOf(context.attr<std::vector<std::string>>("fused_ops"),
                        context.attr<std::vector<float>>("alphas"));
  int input = 2;
  for (int i = 0; i < epilogue.size; ++i) {
    EpilogueStep& step = epilogue.steps[i];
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
