#include "tracefn/ops/fusion/conv_chain.h"

#include <string>
#include <utility>
#include <vector>

#include "tracefn/ops/conv/chain.h"
#include "tracefn/ops/conv/conv_ops.h"
#include "tracefn/ops/fusion/epilogue.h"
#include "tracefn/ops/fusion/fused_conv.h"
#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

// Each link is a _FusedConv, whose attributes the chain holds under these names.
std::string NameInChain(size_t link, std::string_view name) {
  return fmt::format("{}/{}", link, name);
}

Attrs AttrsOfLink(const OpContext& context, size_t link) {
  Attrs attrs;
  const auto copy = [&]<typename T>(std::string_view name, const T&) {
    attrs.Set(name, context.attr<T>(NameInChain(link, name)));
  };
  for (const char* name : {"strides", "explicit_paddings", "dilations"}) copy(name, Ints());
  for (const char* name : {"padding", "data_format"}) copy(name, std::string());
  copy("depthwise", false);
  copy("scale", Array());
  copy("fused_ops", std::vector<std::string>());
  copy("alphas", std::vector<float>());
  return attrs;
}

// Calls visit(call, output, first_input) for each link, and returns the shape of the last output.
// A link's image is not among the chain's inputs, so its inputs overlap the last of those before.
template <typename Visit>
absl::StatusOr<Shape> VisitLinks(const OpContext& context, Visit visit) {
  const Ints& ends = context.attr<Ints>("input_ends");
  TensorInfo image = {DType::kFloat32, context.shape(0)};
  for (size_t link = 0; link < ends.size(); ++link) {
    const int first = link == 0 ? 0 : static_cast<int>(ends[link - 1]) - 1;
    std::vector<TensorInfo> inputs = {std::exchange(image, {DType::kFloat32})};
    for (int i = first + 1; i < ends[link]; ++i) {
      inputs.push_back({DType::kFloat32, context.shape(i), context.value(i)});
    }
    const Attrs attrs = AttrsOfLink(context, link);
    const Call call = {kFusedConv, attrs, inputs};
    absl::Status status = Infer(call, {&image, 1});
    if (status.ok()) status = visit(call, image, first);
    if (!status.ok())
      return Blame(static_cast<int>(context.attr<Ints>("first_origins")[link]), std::move(status));
  }
  return image.shape;
}

absl::Status InferChain(InferContext& context) {
  ASSIGN_OR_RETURN(Shape shape,
                   VisitLinks(context, [](const auto&...) { return absl::OkStatus(); }));
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareChain(PrepareContext& context) {
  const PrepareOptions options = {context.threads(),
                                  static_cast<bool>(context.constant(kFilterInput))};
  std::vector<ChainLink> links;
  const auto prepare = [&](const Call& call, const TensorInfo& output, int first) -> absl::Status {
    RETURN_IF_ERROR(CheckAllocatable(output.dtype, output.shape));
    ChainLink& link = links.emplace_back(ChainLink{{}, first});
    if (output.shape.num_elements() == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(link.conv, PrepareFusedConvolver(PrepareContext(call, {&output, 1}, options)));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(VisitLinks(context, prepare).status());
  return MakeChainKernel(std::move(links), static_cast<int>(context.attr<int64_t>("middle")),
                         context.threads());
}

constinit const OpDef kConvChain = {
    .name = "_ConvChain",
    .inputs = "operands: N*T",
    .outputs = "output: T",
    .attrs = "N: int, T: float32, middle: int, input_ends: ints, first_origins: ints",
    .infer = InferChain,
    .prepare = PrepareChain};

bool CanBeLink(const Node* node) {
  const bool is_conv = node != nullptr && (node->Is(kFusedConv) || node->Is(kConv2D) ||
                                           node->Is(kDepthwiseConv2dNative));
  return is_conv && !node->is_doomed() && !node->must_run() &&
         node->output().dtype() == DType::kFloat32 &&
         node->attr<std::string>("data_format") == "NHWC" && node->input(kFilterInput).constant();
}

bool IsDepthwise(const Node& conv) {
  return conv.Is(kFusedConv) ? conv.attr<bool>("depthwise") : conv.Is(kDepthwiseConv2dNative);
}

// Whether `next` is all that reads `conv`, and reads it as its image.
bool Feeds(const Node* conv, const Node* next) {
  return CanBeLink(conv) && CanBeLink(next) && conv->output().SoleReader() == next &&
         next->input(0) == conv->output();
}

bool ChainConvs(Graph& graph, Node& conv) {
  if (!CanBeLink(&conv) || !IsDepthwise(conv)) return false;
  std::vector<Node*> links = {&conv};
  Node* const before = conv.input(0).node;
  if (Feeds(before, &conv) && !IsDepthwise(*before)) links.insert(links.begin(), before);
  const int64_t middle = std::ssize(links) - 1;
  if (Node* after = conv.output().SoleReader(); Feeds(&conv, after) && !IsDepthwise(*after)) {
    if (after->input(kFilterInput).shape().Product(0, 2) == 1) links.push_back(after);
  }
  if (links.size() == 1) return false;

  NodeSpec spec = {&kConvChain, {{"middle", middle}}, {links[0]->input(0)}};
  Ints input_ends;
  Ints first_origins;
  for (size_t i = 0; i < links.size(); ++i) {
    const Node& link = *links[i];
    for (const Attr& attr : link.Is(kFusedConv) ? link.attrs() : AsFusedConv(link).attrs) {
      spec.attrs.Set(NameInChain(i, attr.name), attr.value);
    }
    spec.inputs.insert(spec.inputs.end(), link.inputs().begin() + 1, link.inputs().end());
    input_ends.push_back(std::ssize(spec.inputs));
    first_origins.push_back(std::ssize(spec.origins));
    AppendOrigins(link, spec);
  }
  spec.attrs.Set("input_ends", std::move(input_ends));
  spec.attrs.Set("first_origins", std::move(first_origins));
  return graph.Redefine(*links.back(), std::move(spec)).ok();
}

}  // namespace

// The bits stay, but an exact plan packs no filter ahead, and so could not run bands.
constinit const Rule kChainConvs = {
    .name = "chain-convs", .phase = Phase::kFuseChains, .exact = false, .apply = ChainConvs};

}  // namespace tracefn::internal
