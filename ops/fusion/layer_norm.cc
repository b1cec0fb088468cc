// Layer norm and RMS norm: the fused op, and the rules that find it.
#include <algorithm>
#include <utility>

#include "tracefn/ops/fusion/epilogue.h"
#include "tracefn/ops/fusion/layer_rules.h"
#include "tracefn/ops/fusion/patterns.h"
#include "tracefn/ops/simd/layers.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

absl::StatusOr<KernelPtr> PrepareLayerNorm(PrepareContext& context) {
  const Shape& shape = context.shape(0);
  const int first_axis = shape.rank() - static_cast<int>(context.attr<int64_t>("axes"));
  const int64_t rows = shape.Product(0, first_axis);
  const RowNorm plain = {shape.Product(first_axis, shape.rank()), context.attr<float>("epsilon"),
                         context.attr<bool>("centers")};
  const bool scales = context.attr<bool>("scales");
  const int offset = context.num_inputs() > (scales ? 2 : 1) ? context.num_inputs() - 1 : 0;
  const double row_nanos = 5 + 0.1 * static_cast<double>(plain.length);
  return MakeKernel(
      {.nanos = row_nanos * static_cast<double>(rows), .overwritable_inputs = 1},
      [=, normalize = ActiveLayerKernels().normalize](const RunArgs& args) {
        RowNorm norm = plain;
        if (scales) norm.scale = args.in<float>(1);
        if (offset != 0) norm.offset = args.in<float>(offset);
        args.parallel.ForRanges(rows, row_nanos, [&](int64_t begin, int64_t end, int) {
          const int64_t first = begin * norm.length;
          normalize(norm, args.in<float>(0) + first, end - begin, args.out<float>() + first);
        });
      });
}

// Normalizes the first input over its last `axes` axes. After it come the scale, if `scales`, and
// perhaps an offset. It cannot fail: the rules take in no op that might.
constinit const OpDef kLayerNorm = {
    .name = "_LayerNorm",
    .inputs = "operands: N*T",
    .outputs = "y: T",
    .attrs = "N: int, T: float32, axes: int, epsilon: float, centers: bool, scales: bool",
    .infer = InferSameShape,
    .prepare = PrepareLayerNorm};

// How many axes a Mean takes, if they are the last ones and it keeps them. Else 0.
int TrailingAxesOf(const Node* mean) {
  if (!IsOp(mean, "Mean") || !mean->attr<bool>("keep_dims") || !mean->input(1).constant()) return 0;
  const int rank = mean->input(0).shape().rank();
  Dims axes = ReadIndices(mean->input(1).constant());
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  std::ranges::sort(axes);
  const auto count = static_cast<int>(axes.size());
  for (int i = 0; i < count; ++i) {
    if (axes[i] != rank - count + i) return 0;
  }
  return count <= rank ? count : 0;
}

// The reader of `value` that is such an op and passes the test.
Node* FindReader(Value value, std::string_view op, absl::FunctionRef<bool(const Node&)> test) {
  for (const Use& use : value.uses()) {
    if (IsOp(use.node, op) && test(*use.node)) return use.node;
  }
  return nullptr;
}

Node* FindProduct(Value a, Value b) {
  return FindReader(a, "Mul", [&](const Node& mul) { return OtherInput(mul, a) == b; });
}

// Members that something else reads stay in the graph beside the fused op.
class NormMatcher {
 public:
  // Null if `variance` is not that of a norm.
  Node* Match(const Node& variance) {
    axes_ = TrailingAxesOf(&variance);
    if (axes_ == 0 || !MatchSquares(*variance.input(0).node)) return nullptr;
    const Node* sum = FusibleReader(variance.output());
    if (!IsOp(sum, "Add")) return nullptr;
    const std::optional<float> epsilon = ScalarOf(OtherInput(*sum, variance.output()));
    const Node* root = FusibleReader(sum->output());
    if (!epsilon || !(IsOp(root, "Rsqrt") || IsOp(root, "Sqrt"))) return nullptr;
    epsilon_ = *epsilon;
    members_.insert(members_.end(), {&variance, sum, root});

    const Value spread = root->output();
    if (IsOp(root, "Sqrt")) {
      return TakeAffine(
          FindReader(spread, "Div", [&](auto& div) { return IsCentered(div.input(0)); }));
    }
    if (Node* normalized = FindScaled(spread)) return TakeAffine(normalized);
    Value factor = spread;
    if (const Node* scaled = TakeParameter(spread, "Mul", scale_)) factor = scaled->output();
    if (Node* normalized = FindScaled(factor)) return TakeAffine(normalized);
    return mean_ ? MatchMultipliedOut(factor) : nullptr;
  }

  NodeSpec Spec() const {
    NodeSpec spec = {&kLayerNorm,
                     {{"axes", int64_t{axes_}},
                      {"epsilon", epsilon_},
                      {"centers", mean_.has_value()},
                      {"scales", scale_.has_value()}},
                     {x_}};
    if (scale_) spec.inputs.push_back(*scale_);
    if (offset_) spec.inputs.push_back(*offset_);
    for (const Node* member : members_) AppendOrigins(*member, spec);
    return spec;
  }

 private:
  bool TakeMean(Value x, Value mean) {
    if (TrailingAxesOf(mean.node) != axes_ || mean.node->input(0) != x) return false;
    x_ = x;
    mean_ = mean;
    members_.push_back(mean.node);
    return true;
  }

  bool MatchSquares(const Node& squares) {
    if (IsOp(&squares, "SquaredDifference")) {
      if (!TakeMean(squares.input(0), squares.input(1))) return false;
    } else if (IsOp(&squares, "Square") ||
               (IsOp(&squares, "Mul") && squares.input(0) == squares.input(1)) ||
               (IsOp(&squares, "Pow") && ScalarOf(squares.input(1)) == 2.F)) {
      x_ = squares.input(0);
      if (IsOp(x_.node, "Sub")) TakeMean(x_.node->input(0), x_.node->input(1));
    } else {
      return false;
    }
    members_.push_back(&squares);
    return true;
  }

  bool IsCentered(Value value) const {
    if (!mean_) return value == x_;
    return IsOp(value.node, "Sub") && value.node->input(0) == x_ && value.node->input(1) == *mean_;
  }

  Node* FindScaled(Value factor) const {
    return FindReader(factor, "Mul",
                      [&](auto& mul) { return IsCentered(OtherInput(mul, factor)); });
  }

  // Whether it has one element for each of a row's.
  bool IsParameter(Value value) const {
    const Shape& shape = value.shape();
    const Shape& whole = x_.shape();
    if (shape.rank() < axes_ || shape.rank() > whole.rank()) return false;
    for (int back = 1; back <= shape.rank(); ++back) {
      const int64_t wanted = back <= axes_ ? whole[whole.rank() - back] : 1;
      if (!SurelyEqual(shape[shape.rank() - back], wanted)) return false;
    }
    return true;
  }

  // The only reader of `value`, if it combines it with a parameter by `op`.
  Node* TakeParameter(Value value, std::string_view op, std::optional<Value>& parameter) {
    Node* reader = FusibleReader(value);
    if (parameter || !IsOp(reader, op) || !IsParameter(OtherInput(*reader, value))) return nullptr;
    parameter = OtherInput(*reader, value);
    members_.push_back(reader);
    return reader;
  }

  Node* TakeAffine(Node* end) {
    if (end == nullptr) return nullptr;
    members_.push_back(end);
    if (Node* scaled = TakeParameter(end->output(), "Mul", scale_)) end = scaled;
    Node* shifted = TakeParameter(end->output(), "Add", offset_);
    return shifted != nullptr ? shifted : end;
  }

  // Whether `shift` is -mean * factor, that plus an offset, or an offset less mean * factor.
  bool MatchShift(Value shift, Value factor) {
    const auto is_scaled_mean = [&](Value value, bool negated) {
      const Node& mul = *value.node;
      if (!IsOp(&mul, "Mul") || (mul.input(0) != factor && mul.input(1) != factor)) return false;
      const Value other = OtherInput(mul, factor);
      return negated ? IsOp(other.node, "Neg") && other.node->input(0) == *mean_ : other == *mean_;
    };
    const Node& node = *shift.node;
    if (is_scaled_mean(shift, true)) return true;
    if (IsOp(&node, "Sub") && is_scaled_mean(node.input(1), false)) offset_ = node.input(0);
    for (int side = 0; side < 2 && IsOp(&node, "Add"); ++side) {
      if (is_scaled_mean(node.input(side), true)) offset_ = node.input(1 - side);
    }
    return offset_ && IsParameter(*offset_);
  }

  // x * factor + shift
  Node* MatchMultipliedOut(Value factor) {
    const Node* product = FindProduct(factor, x_);
    Node* sum = product != nullptr ? FusibleReader(product->output()) : nullptr;
    if (!IsOp(sum, "Add")) return nullptr;
    const Value shift = OtherInput(*sum, product->output());
    if (!MatchShift(shift, factor)) return nullptr;
    members_.insert(members_.end(), {product, shift.node, sum});
    return sum;
  }

  int axes_ = 0;
  float epsilon_ = 0;
  Value x_;
  std::optional<Value> mean_;
  std::optional<Value> scale_;
  std::optional<Value> offset_;
  std::vector<const Node*> members_;
};

bool FuseLayerNorm(Graph& graph, Node& variance) {
  if (variance.output().dtype() != DType::kFloat32) return false;
  NormMatcher matcher;
  Node* end = matcher.Match(variance);
  return end != nullptr && graph.Redefine(*end, matcher.Spec()).ok();
}

// Whether `vector` surely holds `element` once for each channel of the NCHW `image`.
bool RepeatsByChannel(Value vector, float element, Value image) {
  if (vector.constant()) {
    return SurelyEqual(vector.shape(), Shape{image.shape()[1]}) &&
           std::ranges::all_of(vector.constant().elements<float>(),
                               [&](float x) { return x == element; });
  }
  const Node& fill = *vector.node;
  if (!IsOp(&fill, "Fill") || ScalarOf(fill.input(1)) != element) return false;
  if (SurelyEqual(vector.shape(), Shape{image.shape()[1]})) return true;
  // A product of open dimensions has no symbol, but both may be built from the same one.
  const Node* count = fill.input(0).node;
  const Node* sizes = IsOp(image.node, "Reshape") ? image.node->input(1).node : nullptr;
  return IsOp(count, "Pack") && IsOp(sizes, "Pack") && count->inputs().size() == 1 &&
         sizes->inputs().size() == 4 && count->input(0) == sizes->input(1);
}

bool BatchNormIntoLayerNorm(Graph& graph, Node& norm) {
  const Value x = norm.input(0);
  if (!norm.attr<bool>("is_training") || norm.attr<std::string>("data_format") != "NCHW" ||
      norm.attr<float>("exponential_avg_factor") != 1 || norm.must_run() ||
      x.dtype() != DType::kFloat32 || x.shape().rank() != 4 || x.shape()[0] != 1 ||
      !RepeatsByChannel(norm.input(1), 1, x) || !RepeatsByChannel(norm.input(2), 0, x) ||
      norm.input(3).shape() != Shape{0} || norm.input(4).shape() != Shape{0} ||
      norm.output().SoleReader() == nullptr) {
    return false;
  }
  NodeSpec spec = {&kLayerNorm,
                   {{"axes", int64_t{2}},
                    {"epsilon", norm.attr<float>("epsilon")},
                    {"centers", true},
                    {"scales", false}},
                   {x}};
  AppendOrigins(norm, spec);
  const absl::StatusOr<Node*> fused = graph.Add(std::move(spec), &norm);
  if (fused.ok()) graph.ReplaceUses(norm.output(), (*fused)->output());
  return fused.ok();
}

}  // namespace

constinit const Rule kFuseLayerNorm = {.name = "fuse-layer-norm",
                                       .phase = Phase::kFuseAnchored,
                                       .exact = false,
                                       .apply = FuseLayerNorm};

constinit const Rule kBatchNormIntoLayerNorm = {.name = "batch-norm-into-layer-norm",
                                                .phase = Phase::kFuseAnchored,
                                                .exact = false,
                                                .apply = BatchNormIntoLayerNorm};

}  // namespace tracefn::internal
