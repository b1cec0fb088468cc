#include "tracefn/ops/fusion/conv_rules.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/fusion/epilogue.h"
#include "tracefn/ops/fusion/fused_conv.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/passes/fold.h"

namespace tracefn::internal {
namespace {

constexpr int64_t kLargestAttr = std::numeric_limits<int32_t>::max();

Ints IntsAttr(const Node& node, std::string_view name) {
  const Ints* list = std::get_if<Ints>(FindAttr(node.op(), node.attrs(), name));
  return list != nullptr ? *list : Ints();
}

bool HasChannelsLast(const Node& node) {
  return node.attr<std::string>("data_format").ends_with('C');
}

// Empty unless it is a constant.
Dims ConstantInts(Value value) { return value.constant() ? ReadIndices(value.constant()) : Dims(); }

// The spec of `conv` on another input, with explicit padding.
NodeSpec Repadded(const Node& conv, Value input, Ints paddings) {
  NodeSpec spec = {&conv.op(), conv.attrs(), {input, conv.input(kFilterInput)}};
  spec.attrs.Set("padding", std::string("EXPLICIT"));
  spec.attrs.Set("explicit_paddings", std::move(paddings));
  AppendOrigins(conv, spec);
  return spec;
}

bool PadsWithZeros(const Node& node) {
  if (node.is_doomed()) return false;
  if (!node.Is(kPadV2)) return node.Is(kPad);
  const Array& value = node.input(2).constant();
  return value && value.dtype() == DType::kFloat32 && value.elements<float>()[0] == 0;
}

// A depthwise kernel may skip its padding, where a weight that is not finite would make a NaN.
bool MayTakeInZeros(const Node& conv) {
  const Value filter = conv.input(kFilterInput);
  const bool is_dense = filter.shape().rank() == 4 && SurelyDifferent(filter.shape()[2], 1);
  if (filter.dtype() != DType::kFloat32) return false;
  if (is_dense && !ConvFormOf(conv.op()).depthwise) return true;
  return filter.constant() &&
         std::ranges::all_of(filter.constant().elements<float>(),
                             [](float weight) { return std::isfinite(weight); });
}

bool PadIntoConv(Graph& graph, Node& conv) {
  const Node& pad = *conv.input(0).node;
  if (!PadsWithZeros(pad) || conv.attr<std::string>("padding") == "SAME") return false;
  // Each convolution along a shared chain of pads would walk back to its start.
  if (PadsWithZeros(*pad.input(0).node) && conv.input(0).SoleReader() == nullptr) return false;
  const Dims added = ConstantInts(pad.input(1));
  if (added.size() != 8 || pad.input(0).shape().rank() != 4 || !MayTakeInZeros(conv)) return false;
  Ints paddings = IntsAttr(conv, "explicit_paddings");
  paddings.resize(added.size());
  const size_t channel_axis = HasChannelsLast(conv) ? 3 : 1;
  for (size_t i = 0; i < added.size(); ++i) {
    const bool is_spatial = i / 2 != 0 && i / 2 != channel_axis;
    if (added[i] > (is_spatial ? kLargestAttr - paddings[i] : 0)) return false;
    paddings[i] += added[i];
  }
  NodeSpec spec = Repadded(conv, pad.input(0), std::move(paddings));
  if (conv.input(0).SoleReader() != nullptr) AppendOrigins(pad, spec);
  return graph.Redefine(conv, std::move(spec)).ok();
}

// Whether `node` turns [batch, width, channels] into [batch, 1, width, channels], or back.
bool AddsOrDropsHeight(const Node& node) {
  const bool is_reshape =
      node.Is(kReshape) && (node.input(1).constant() || node.input(1).info().partial_value);
  if (node.is_doomed() || !(node.Is(kExpandDims) || node.Is(kSqueeze) || is_reshape)) return false;
  const auto adds_height = [](const Shape& line, const Shape& image) {
    return line.rank() == 3 && SurelyEqual(image, {line[0], 1, line[1], line[2]});
  };
  const Shape& from = node.input(0).shape();
  const Shape& to = node.output().shape();
  return adds_height(from, to) || adds_height(to, from);
}

NodeSpec DropHeight(Value image) { return {&kSqueeze, {{"squeeze_dims", Ints{1}}}, {image}}; }

// The explicit paddings that have the effect of these two nodes, if that is sure.
std::optional<Ints> PaddingsOfBlocks(const Node& split, const Node& join, size_t axes) {
  const Dims pads = ConstantInts(split.input(2));
  const Dims crops = ConstantInts(join.input(2));
  if (pads.empty() || crops.empty()) return std::nullopt;
  Ints paddings(8);
  for (size_t i = 0; i < 2 * axes; ++i) {
    // With a known size, the blocks are known to divide it.
    const int axis = static_cast<int>(1 + i / 2);
    const bool is_sure = IsKnown(split.input(0).shape()[axis]) && join.output().shape()[axis] > 0;
    if (!is_sure || crops[i] > pads[i] || pads[i] > kLargestAttr) return std::nullopt;
    paddings[6 - 2 * axes + i] = pads[i] - crops[i];
  }
  return paddings;
}

Origin FirstOrigin(const Node& node) {
  return node.origins().empty() ? Origin{{}, node.op().name} : node.origins().front();
}

bool BlocksIntoDilations(Graph& graph, Node& conv) {
  const bool is_line = AddsOrDropsHeight(*conv.input(0).node);
  const Node* split =
      (is_line ? conv.input(0).node->input(0) : conv.input(0)).ProducerIf(kSpaceToBatchND);
  Node* join = split != nullptr ? FusibleReader(conv.output()) : nullptr;
  if (join != nullptr && is_line) {
    join = AddsOrDropsHeight(*join) ? FusibleReader(join->output()) : nullptr;
  }
  if (join == nullptr || !join->Is(kBatchToSpaceND) || !HasChannelsLast(conv)) return false;
  const Ints ones(4, 1);
  if (conv.attr<std::string>("padding") != "VALID" || IntsAttr(conv, "strides") != ones ||
      IntsAttr(conv, "dilations") != ones || !MayTakeInZeros(conv)) {
    return false;
  }

  const size_t axes = is_line ? 1 : 2;
  const Dims block = ConstantInts(split->input(1));
  Value input = split->input(0);
  if (block.size() != axes || block != ConstantInts(join->input(1)) || !input.shape().has_rank() ||
      std::ranges::max(block) > kLargestAttr) {
    return false;
  }
  Ints dilations = ones;
  std::ranges::copy(block, dilations.begin() + 3 - std::ssize(block));
  const std::optional<Ints> paddings = PaddingsOfBlocks(*split, *join, axes);
  if (!paddings) {
    NodeSpec spec = {&kPadAndCrop, {}, {input, split->input(1), split->input(2), join->input(2)}};
    spec.origins = {FirstOrigin(*split), FirstOrigin(*join)};
    const auto padded = graph.Add(std::move(spec), join);
    if (!padded.ok()) return false;
    input = (*padded)->output();
  }

  NodeSpec spec = Repadded(conv, input, paddings.value_or(Ints(8)));
  spec.attrs.Set("dilations", std::move(dilations));
  AppendOrigins(*split, spec);
  AppendOrigins(*join, spec);
  if (!is_line) return graph.Redefine(*join, std::move(spec)).ok();
  const auto image =
      graph.Add({&kExpandDims, {}, {input, graph.AddConstant(MakeScalar(1))}, spec.origins}, join);
  if (!image.ok()) return false;
  spec.inputs[0] = (*image)->output();
  const auto dilated = graph.Add(std::move(spec), join);
  if (!dilated.ok() || !graph.Redefine(*join, DropHeight((*dilated)->output())).ok()) return false;
  graph.Reinfer(*join);  // the blocks had hidden that the batch is the input's
  return true;
}

bool ExpandBatchNorm(Graph& graph, Node& norm) {
  const Value x = norm.input(0);
  if (norm.attr<bool>("is_training") || norm.must_run() || x.dtype() != DType::kFloat32 ||
      !HasChannelsLast(norm) || !x.shape().has_rank()) {
    return false;
  }
  for (int i = 1; i < norm.num_outputs(); ++i) {
    if (!norm.output(i).uses().empty()) return false;
  }
  const Shape channels = {x.shape().dims().back()};
  for (const Value vector : norm.inputs().subspan(1)) {
    if (!SurelyEqual(vector.shape(), channels)) return false;
  }

  // The walk has passed the place of these nodes, so they are folded here.
  FoldingBudget budget;
  const auto add = [&](const OpDef& op, std::vector<Value> inputs) {
    NodeSpec spec = {&op, {}, std::move(inputs)};
    AppendOrigins(norm, spec);
    const Node& node = **graph.Add(std::move(spec), &norm);
    const auto folded = FoldedOutputs(node, node.input_infos(), node.output_infos(), budget);
    return folded ? graph.AddConstant(folded->front()) : node.output();
  };
  const Value epsilon = graph.AddConstant(MakeScalar(norm.attr<float>("epsilon")));
  const Value factor =
      add(kMul, {add(kRsqrt, {add(kAddV2, {norm.input(4), epsilon})}), norm.input(1)});
  const Value scaled = add(kMul, {add(kSub, {x, norm.input(3)}), factor});
  graph.ReplaceUses(norm.output(), add(kAddV2, {scaled, norm.input(2)}));
  return true;
}

bool IsByChannel(const Shape& operand) {
  return operand.Product(0, std::max(0, operand.rank() - 1)) == 1;
}

// x * scale + bias, by channel.
class Affine {
 public:
  explicit Affine(size_t channels) : scale_(channels, 1), bias_(channels, 0) {}

  // Follows it by `reader`, which reads `value`, if that is a sum or product with a constant.
  bool Append(const Node& reader, Value value) {
    const bool scales = reader.Is(kMul) || reader.Is(kRealDiv);
    const bool inverts = reader.Is(kSub) || reader.Is(kRealDiv);
    const bool adds =
        reader.Is(kAdd) || reader.Is(kAddV2) || reader.Is(kBiasAdd) || reader.Is(kSub);
    if (!(scales || adds) || (inverts && reader.input(0) != value)) return false;
    const std::optional<Value> operand = OtherOperand(reader, value);
    if (!operand || !operand->constant() || !IsByChannel(operand->shape())) return false;

    const std::span<const float> numbers = operand->constant().elements<float>();
    Affine next = *this;
    for (size_t i = 0; i < scale_.size(); ++i) {
      const double number = numbers[numbers.size() == 1 ? 0 : i];
      if (scales) {
        next.scale_[i] *= inverts ? 1 / number : number;
        next.bias_[i] *= inverts ? 1 / number : number;
      } else {
        next.bias_[i] += inverts ? -number : number;
        // Adding a large number and taking it off again is a way to round.
        if (std::abs(bias_[i]) > 1024 * std::max(1.0, std::abs(next.bias_[i]))) return false;
      }
      if (!IsModerate(next.scale_[i]) || !(std::abs(next.bias_[i]) < kLargestBias)) return false;
    }
    next.scales_ |= scales;
    next.adds_ |= adds;
    *this = std::move(next);
    return true;
  }

  bool adds() const { return adds_; }
  Array bias() const { return ToArray(bias_); }
  Array scale() const { return ToArray(scales_ ? scale_ : std::vector<double>()); }

 private:
  static constexpr double kLargest = 0x1p50;
  // Sums start from the bias, and beside a larger one each term would be rounded on its own.
  static constexpr double kLargestBias = 0x1p20;

  // Other factors might turn a weight into an infinity or a zero, and so make a NaN of their own.
  static bool IsModerate(double scale) {
    return scale == 0 || (std::abs(scale) > 1 / kLargest && std::abs(scale) < kLargest);
  }

  static Array ToArray(const std::vector<double>& numbers) {
    const std::vector<float> floats(numbers.begin(), numbers.end());
    return MakeArray<float>({std::ssize(floats)}, floats);
  }

  std::vector<double> scale_;
  std::vector<double> bias_;
  bool scales_ = false;
  bool adds_ = false;
};

bool FuseConvEpilogue(Graph& graph, Node& conv) {
  if (conv.output().dtype() != DType::kFloat32 || !HasChannelsLast(conv)) return false;
  const ConvForm form = ConvFormOf(conv.op());
  NodeSpec spec = AsFusedConv(conv);

  const Node* reader = FusibleReader(conv.output());
  const bool is_line =
      reader != nullptr && reader->input(0) == conv.output() && AddsOrDropsHeight(*reader);
  const Value start = is_line ? reader->output() : conv.output();
  Value end = start;

  // Only a constant filter is scaled for free.
  const Value filter = conv.input(kFilterInput);
  const int64_t channels = conv.output().shape().dims().back();
  const bool merges =
      filter.constant() && IsKnown(channels) && channels <= filter.constant().size();
  Affine affine(merges ? static_cast<size_t>(channels) : 0);
  while (merges && (reader = FusibleReader(end)) != nullptr && affine.Append(*reader, end)) {
    AppendOrigins(*reader, spec);
    end = reader->output();
  }
  EpilogueBuilder epilogue(graph, spec);
  if (affine.adds()) epilogue.AddBias(graph.AddConstant(affine.bias()));
  end = epilogue.TakeChain(end, [&](const Shape& operand) {
    return IsByChannel(operand) || (!form.transposed && SurelyEqual(operand, start.shape()));
  });
  if (end == start) return false;
  epilogue.SetAttrs();
  spec.attrs.Set("scale", affine.scale());
  if (!is_line) return graph.Redefine(*end.node, std::move(spec)).ok();
  const auto fused = graph.Add(std::move(spec), end.node);
  return fused.ok() && graph.Redefine(*end.node, DropHeight((*fused)->output())).ok();
}

}  // namespace

// These two are not exact, since the method of a convolution depends on its shape.
constinit const Rule kPadIntoConv = {
    .name = "pad-into-conv", .phase = Phase::kSimplify, .exact = false, .apply = PadIntoConv};

constinit const Rule kBlocksIntoDilations = {.name = "blocks-into-dilations",
                                             .phase = Phase::kFuseAnchored,
                                             .exact = false,
                                             .apply = BlocksIntoDilations};

constinit const Rule kExpandBatchNorm = {
    .name = "expand-batch-norm", .phase = Phase::kSimplify, .apply = ExpandBatchNorm};

constinit const Rule kFuseConvEpilogue = {.name = "fuse-conv-epilogue",
                                          .phase = Phase::kFuseAnchored,
                                          .exact = false,
                                          .apply = FuseConvEpilogue};

}  // namespace tracefn::internal
