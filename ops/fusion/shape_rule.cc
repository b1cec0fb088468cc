#include "tracefn/ops/fusion/shape_rule.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "tracefn/ops/array/copy_kernel.h"
#include "tracefn/ops/fusion/patterns.h"
#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

// How far back a symbol is followed, which keeps the pass linear.
constexpr int kMaxSteps = 32;

Dims DimensionsOf(const OpContext& context) {
  const Ints& sizes = context.attr<Ints>("sizes");
  Dims dims(sizes.begin(), sizes.end());
  int input = 0;
  for (int64_t& dim : dims) {
    if (dim >= 0) continue;
    const Shape& shape = context.shape(input++);
    dim = shape.has_rank() ? shape[static_cast<int>(~dim)] : kUnknown;
  }
  return dims;
}

absl::Status InferDimensions(InferContext& context) {
  const Dims dims = DimensionsOf(context);
  const int64_t largest = *std::ranges::max_element(dims);
  if (context.output_dtype() == DType::kInt32 && largest > std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("{}, a size of shape {}, does not fit out_type int32", largest,
                           Shape(dims));
  }
  context.set_shape({std::ssize(dims)});
  context.set_ints(0, dims);
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareDimensions(PrepareContext& context) {
  return MakeConstantKernel(
      {MakeIndexArray(context.output_dtype(), context.output_shape(), DimensionsOf(context))});
}

// Gives `sizes`, where each ~axis stands for that dimension of the next input.
constinit const OpDef kDimensions = {.name = "_Dimensions",
                                     .inputs = "tensors: Tin",
                                     .outputs = "output: out_type",
                                     .attrs = "Tin: types, sizes: ints, out_type: index",
                                     .infer = InferDimensions,
                                     .prepare = PrepareDimensions};

bool HasDimension(Value value, int64_t symbol) {
  return std::ranges::count(value.shape().dims(), symbol) > 0;
}

// The earliest tensor with that dimension on one path back from `value`, which has it. The input of
// a convolution is preferred, since the earliest is often an output whose epilogue it would block.
Value SourceOf(Value value, int64_t symbol) {
  const auto carries = [symbol](Value input) {
    const Array& elements = input.info().partial_value;
    return HasDimension(input, symbol) ||
           (elements && std::ranges::count(elements.elements<int64_t>(), symbol) > 0);
  };
  Value source = value;
  std::optional<Value> image;
  for (int step = 0; step < kMaxSteps; ++step) {
    const auto inputs = value.node->inputs();
    const auto earlier = std::ranges::find_if(inputs, carries);
    if (earlier == inputs.end()) break;
    const bool is_image =
        (IsOp(value.node, "Conv2D") || IsOp(value.node, "DepthwiseConv2dNative")) &&
        earlier == inputs.begin();
    value = *earlier;
    if (!HasDimension(value, symbol)) continue;
    source = value;
    if (is_image) image = value;
  }
  return source.node->inputs().empty() ? source : image.value_or(source);
}

bool ShapeFromEarlier(Graph& graph, Node& node) {
  const Value tensor = node.input(0);
  // With no other reader the tensor would go, and with it any error of its op.
  const auto reads_elements = [](const Use& use) {
    return !IsOp(use.node, "Shape") && !use.node->Is(kDimensions);
  };
  const auto some_uses = tensor.uses().first(std::min<size_t>(tensor.uses().size(), 64));
  if (!tensor.shape().has_rank() || std::ranges::none_of(some_uses, reads_elements)) return false;
  NodeSpec spec = {&kDimensions, {{"out_type", node.output().dtype()}}};
  Ints sizes(tensor.shape().dims().begin(), tensor.shape().dims().end());
  for (int64_t& size : sizes) {
    if (IsKnown(size)) continue;
    const Value source = SourceOf(tensor, size);
    if (size == kUnknown || source == tensor) return false;
    const Dims& dims = source.shape().dims();
    size = ~(std::ranges::find(dims, size) - dims.begin());
    spec.inputs.push_back(source);
  }
  spec.attrs.Set("sizes", std::move(sizes));
  return !spec.inputs.empty() && graph.Redefine(node, std::move(spec)).ok();
}

}  // namespace

constinit const Rule kShapeFromEarlier = {.name = "shape-from-earlier", .apply = ShapeFromEarlier};

}  // namespace tracefn::internal
