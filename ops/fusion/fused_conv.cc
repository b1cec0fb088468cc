#include "tracefn/ops/fusion/fused_conv.h"

#include <string>
#include <vector>

#include "tracefn/ops/fusion/epilogue.h"

namespace tracefn::internal {
namespace {

ConvForm FormOf(const OpContext& context) {
  return {.spatial_rank = context.attr<std::string>("data_format") == "NDHWC" ? 3 : 2,
          .depthwise = context.attr<bool>("depthwise"),
          .transposed = &context.op() == &kFusedTransposedConv};
}

// Only the convolution can fail: the rule takes in no op that might.
absl::Status InferFusedConv(InferContext& context) {
  return InferConvolution(context, FormOf(context));
}

absl::StatusOr<KernelPtr> PrepareFusedConv(PrepareContext& context) {
  const ConvForm form = FormOf(context);
  Epilogue epilogue = EpilogueOf(context.attr<std::vector<std::string>>("fused_ops"),
                                 context.attr<std::vector<float>>("alphas"));
  const int64_t channels = context.output_shape().dims().back();
  for (int i = 0, input = form.num_inputs(); i < epilogue.size; ++i) {
    if (!TakesOperand(epilogue.steps[i].op)) continue;
    const int64_t size = context.shape(input++).num_elements();
    epilogue.steps[i].strides = {size > channels ? channels : 0, size >= channels ? 1 : 0};
  }
  const auto& scale = context.attr<Array>("scale");
  return PrepareConvolution(context, form, epilogue, scale.size() > 0 ? scale : Array());
}

constexpr char kAttrs[] =
    "N: int, T: float32, Tshape: index = int32, depthwise: bool, strides: ints, padding: bytes, "
    "explicit_paddings: ints = [], data_format: bytes, dilations: ints, scale: tensor, "
    "fused_ops: strings, alphas: floats";

}  // namespace

constinit const OpDef kFusedConv = {.name = "_FusedConv",
                                    .inputs = "operands: N*T",
                                    .outputs = "output: T",
                                    .attrs = kAttrs,
                                    .infer = InferFusedConv,
                                    .prepare = PrepareFusedConv};

constinit const OpDef kFusedTransposedConv = {.name = "_FusedTransposedConv",
                                              .inputs = "input_sizes: known Tshape, operands: N*T",
                                              .outputs = "output: T",
                                              .attrs = kAttrs,
                                              .infer = InferFusedConv,
                                              .prepare = PrepareFusedConv};

}  // namespace tracefn::internal
