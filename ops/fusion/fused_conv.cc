#include "tracefn/ops/fusion/fused_conv.h"

#include <string>
#include <utility>
#include <vector>

#include "tracefn/ops/fusion/conv_chain.h"
#include "tracefn/ops/fusion/epilogue.h"
#include "tracefn/runtime/op/signature.h"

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
  ASSIGN_OR_RETURN(PreparedConv conv, PrepareFusedConvolver(context));
  return MakeConvKernel(std::move(conv));
}

constexpr const Rule* kRules[] = {&kChainConvs};

constexpr char kAttrs[] =
    "N: int, T: float32, Tshape: index = int32, depthwise: bool, strides: ints, padding: bytes, "
    "explicit_paddings: ints = [], data_format: bytes, dilations: ints, scale: tensor, "
    "fused_ops: strings, alphas: floats";

}  // namespace

absl::StatusOr<PreparedConv> PrepareFusedConvolver(const PrepareContext& context) {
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
  return PrepareConvolver(context, form, epilogue, scale.size() > 0 ? scale : Array());
}

NodeSpec AsFusedConv(const Node& conv) {
  const ConvForm form = ConvFormOf(conv.op());
  NodeSpec spec = {form.transposed ? &kFusedTransposedConv : &kFusedConv,
                   {{"depthwise", form.depthwise},
                    {"scale", Array(DType::kFloat32, {0})},
                    {"fused_ops", Ints()},
                    {"alphas", Ints()}},
                   {conv.inputs().begin(), conv.inputs().end()}};
  for (const char* name : {"strides", "padding", "explicit_paddings", "data_format", "dilations"}) {
    const bool is_declared = conv.op().attrs.find(name) != std::string_view::npos;
    if (is_declared) spec.attrs.Set(name, *FindAttr(conv.op(), conv.attrs(), name));
  }
  AppendOrigins(conv, spec);
  return spec;
}

constinit const OpDef kFusedConv = {.name = "_FusedConv",
                                    .inputs = "operands: N*T",
                                    .outputs = "output: T",
                                    .attrs = kAttrs,
                                    .infer = InferFusedConv,
                                    .prepare = PrepareFusedConv,
                                    .rules = kRules};

constinit const OpDef kFusedTransposedConv = {.name = "_FusedTransposedConv",
                                              .inputs = "input_sizes: known Tshape, operands: N*T",
                                              .outputs = "output: T",
                                              .attrs = kAttrs,
                                              .infer = InferFusedConv,
                                              .prepare = PrepareFusedConv};

}  // namespace tracefn::internal
