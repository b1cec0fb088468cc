// Finds attention, and says for each array which of its axes plays which role.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <utility>

#include "tracefn/ops/fusion/epilogue.h"
#include "tracefn/ops/fusion/fused_attention.h"
#include "tracefn/ops/fusion/layer_rules.h"
#include "tracefn/ops/fusion/patterns.h"
#include "tracefn/ops/product/einsum_equation.h"
#include "tracefn/ops/product/matmul.h"
#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

// A product whose operands and result have the same rank, as an Einsum would write it.
struct Contraction {
  std::array<AxisLabels, 2> inputs;
  AxisLabels output;
  int summed = 0;  // the one label that the output lacks
  Batching batching = Batching::kEqual;
};

bool Has(const AxisLabels& labels, int label) { return std::ranges::count(labels, label) > 0; }

std::optional<Contraction> ContractionOf(const Node* node) {
  const bool is_einsum = IsOp(node, "Einsum");
  if (!is_einsum && !IsOp(node, "MatMul") && !IsOp(node, "BatchMatMul") &&
      !IsOp(node, "BatchMatMulV2") && !IsOp(node, "BatchMatMulV3")) {
    return std::nullopt;
  }
  const int rank = node->output().shape().rank();
  const auto suits = [&](Value value) {
    return value.dtype() == DType::kFloat32 && value.shape().rank() == rank;
  };
  if (rank < 2 || node->inputs().size() != 2 || !std::ranges::all_of(node->inputs(), suits)) {
    return std::nullopt;
  }
  if (is_einsum) {
    const auto& equation = node->attr<std::string>("equation");
    const auto labels =
        LabelAxes(equation, std::array{node->input(0).shape(), node->input(1).shape()});
    if (equation.find('.') != std::string::npos || !labels.ok()) return std::nullopt;
    const auto summed = std::ranges::find_if(
        labels->inputs[0], [&](int label) { return !Has(labels->output, label); });
    if (summed == labels->inputs[0].end()) return std::nullopt;
    return Contraction{{labels->inputs[0], labels->inputs[1]}, labels->output, *summed};
  }
  AxisLabels axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  Contraction product = {{axes, axes}, axes, rank, BatchingOf(node->op())};
  product.inputs[0][rank - 1] = product.inputs[1][rank - 2] = product.summed;
  for (int i = 0; i < 2; ++i) {
    if (!node->attr<bool>(TransposeAttr(node->op(), i))) continue;
    std::swap(product.inputs[i][rank - 2], product.inputs[i][rank - 1]);
  }
  return product;
}

// `labels` with the last two replaced.
AxisLabels Ending(AxisLabels labels, int row, int column) {
  labels[labels.size() - 2] = row;
  labels.back() = column;
  return labels;
}

// Where each of `roles` is among `labels`, if the one is a permutation of the other.
std::optional<Ints> AxesOf(const AxisLabels& roles, const AxisLabels& labels) {
  Ints axes;
  for (const int role : roles) {
    if (std::ranges::count(roles, role) != 1 || !Has(labels, role)) return std::nullopt;
    axes.push_back(std::ranges::find(labels, role) - labels.begin());
  }
  return axes;
}

// Whether the array's last axis is one of its matrices'.
bool HasDenseMatrices(const Ints& axes) {
  return std::max(axes[axes.size() - 2], axes.back()) == std::ssize(axes) - 1;
}

// That of a Transpose that cannot fail.
std::optional<Dims> PermutationOf(const Node* node) {
  if (!IsOp(node, "Transpose") || !node->input(1).constant() ||
      !node->input(0).shape().has_rank()) {
    return std::nullopt;
  }
  Dims permutation = ReadIndices(node->input(1).constant());
  const bool is_plain = std::ranges::all_of(permutation, [](int64_t axis) { return axis >= 0; });
  return is_plain ? std::optional(std::move(permutation)) : std::nullopt;
}

// Whether it is true everywhere, and surely has that shape.
bool IsAllTrue(Value flags, const Shape& shape) {
  const Array& elements = (IsOp(flags.node, "Fill") ? flags.node->input(1) : flags).constant();
  return elements && SurelyEqual(flags.shape(), shape) &&
         std::ranges::count(elements.elements<bool>(), false) == 0;
}

// The scalar that `node` puts in the place of some of `value`'s elements, if it does that.
std::optional<float> FillOf(const Node* node, Value value) {
  if (!IsOp(node, "SelectV2") || node->input(1) != value) return std::nullopt;
  return ScalarOf(node->input(2));
}

class AttentionMatcher {
 public:
  explicit AttentionMatcher(Graph& graph) : graph_(graph) {}

  bool Fuse(const Node& scoring) {
    const Node* scores = TakeScoring(scoring);
    if (scores == nullptr) return false;
    const Node* softmax = FusibleReader(TakeSelection(TakeArithmetic(scores->output())));
    if (!IsOp(softmax, "Softmax")) return false;
    AppendOrigins(*softmax, spec_);
    Node* end = TakeMixing(TakeZeroing(softmax->output()));
    if (end == nullptr) return false;
    for (const auto& [input, divisor] : divisors_) {
      spec_.inputs[input] = graph_.AddConstant(MakeScalar(1 / divisor));
    }
    spec_.attrs.Set("fused_ops", fused_ops_);
    spec_.attrs.Set("batchings", batchings_);
    spec_.attrs.Set("members", members_);
    return graph_.Redefine(*end, std::move(spec_)).ok();
  }

 private:
  void TakeStage(const Node& node) {
    members_.push_back(std::ssize(spec_.origins));
    AppendOrigins(node, spec_);
  }

  // Reads through a Transpose, where the products can.
  bool TakeArray(int input, std::string_view attr, Value value, std::optional<Ints> axes) {
    if (!axes) return false;
    if (const std::optional<Dims> permutation = PermutationOf(value.node)) {
      Ints earlier = *axes;
      for (int64_t& axis : earlier) axis = (*permutation)[axis];
      if (HasDenseMatrices(earlier)) {
        if (value.SoleReader() != nullptr) AppendOrigins(*value.node, spec_);
        value = value.node->input(0);
        axes = std::move(earlier);
      }
    }
    spec_.inputs[input] = value;
    spec_.attrs.Set(attr, *axes);
    return HasDenseMatrices(*axes);
  }

  // Takes in the first product and a Transpose of its result. Returns the last of them, or null.
  const Node* TakeScoring(const Node& node) {
    const std::optional<Contraction> product = ContractionOf(&node);
    if (!product) return nullptr;
    TakeStage(node);
    const Node* end = &node;
    AxisLabels scores = product->output;
    if (const std::optional<Dims> order = PermutationOf(FusibleReader(node.output()))) {
      for (size_t axis = 0; axis < scores.size(); ++axis) {
        scores[axis] = product->output[(*order)[axis]];
      }
      end = FusibleReader(node.output());
      AppendOrigins(*end, spec_);
    }
    const int query = scores[scores.size() - 2];
    const int key = scores.back();
    const int q = Has(product->inputs[0], query) ? 0 : 1;
    const auto query_axes = AxesOf(Ending(scores, query, product->summed), product->inputs[q]);
    const auto key_axes = AxesOf(Ending(scores, key, product->summed), product->inputs[1 - q]);
    if (query == key || !query_axes || !key_axes) return nullptr;
    const auto depth = [](Value value, const Ints& axes) {
      return value.shape()[static_cast<int>(axes.back())];
    };
    if (std::max(depth(node.input(q), *query_axes), depth(node.input(1 - q), *key_axes)) <= 0) {
      return nullptr;
    }
    batchings_.push_back(static_cast<int64_t>(product->batching));
    spec_.inputs.resize(3);
    const bool fits = TakeArray(0, "query_axes", node.input(q), query_axes) &&
                      TakeArray(1, "key_axes", node.input(1 - q), key_axes);
    return fits ? end : nullptr;
  }

  bool TakeStep(const Node& node, std::string_view op, Value operand) {
    const Shape& shape = operand.shape();
    if (!shape.has_rank() || shape.rank() > spec_.inputs[0].shape().rank()) return false;
    TakeStage(node);
    fused_ops_.emplace_back(op);
    spec_.inputs.push_back(operand);
    return true;
  }

  // The next three take in what they can of the ops that follow a value, and return the result.
  Value TakeArithmetic(Value scores) {
    while (fused_ops_.size() < kMaxEpilogueSteps) {
      const Node* node = FusibleReader(scores);
      if (IsOp(node, "Add") || IsOp(node, "Mul")) {
        if (!TakeStep(*node, node->op().name, OtherInput(*node, scores))) break;
      } else if (IsOp(node, "Div") && std::isnormal(1 / ScalarOf(node->input(1)).value_or(NAN))) {
        divisors_.emplace_back(spec_.inputs.size(), *ScalarOf(node->input(1)));
        TakeStep(*node, "Mul", node->input(1));
      } else {
        break;
      }
      scores = node->output();
    }
    return scores;
  }

  Value TakeSelection(Value scores) {
    const Node* select = FusibleReader(scores);
    const std::optional<float> fill = FillOf(select, scores);
    if (!fill) return scores;
    Value mask = select->input(0);
    // Keras broadcasts a mask by joining it with one that is all true.
    const Node* join = mask.node;
    const bool is_joined = IsOp(join, "LogicalAnd") && IsAllTrue(join->input(0), scores.shape());
    if (is_joined) mask = join->input(1);
    if (!TakeStep(is_joined ? *join : *select, "SelectV2", mask)) return scores;
    if (is_joined) AppendOrigins(*select, spec_);
    spec_.attrs.Set("fill", *fill);
    mask_ = mask;
    return select->output();
  }

  Value TakeZeroing(Value weights) {
    const Node* select = FusibleReader(weights);
    if (FillOf(select, weights) != 0.F || select->input(0) != mask_) return weights;
    AppendOrigins(*select, spec_);
    spec_.attrs.Set("masks_weights", true);
    return select->output();
  }

  // Takes in the second product and a Transpose of its result. Returns the last of them, or null.
  Node* TakeMixing(Value weights) {
    Node* node = FusibleReader(weights);
    const std::optional<Contraction> product = ContractionOf(node);
    if (!product) return nullptr;
    const int w = node->input(0) == weights ? 0 : 1;
    const AxisLabels& scores = product->inputs[w];
    const int width = product->output.back();
    std::optional<Ints> axes =
        AxesOf(Ending(scores, scores[scores.size() - 2], width), product->output);
    TakeStage(*node);
    batchings_.push_back(static_cast<int64_t>(product->batching));
    if (!axes || scores.back() != product->summed ||
        !TakeArray(2, "value_axes", node->input(1 - w),
                   AxesOf(Ending(scores, product->summed, width), product->inputs[1 - w]))) {
      return nullptr;
    }
    Node* reader = FusibleReader(node->output());
    if (const auto order = PermutationOf(reader); order && order->back() == axes->back()) {
      for (int64_t& axis : *axes) axis = std::ranges::find(*order, axis) - order->begin();
      AppendOrigins(*reader, spec_);
      node = reader;
    }
    spec_.attrs.Set("output_axes", *axes);
    return node;
  }

  Graph& graph_;
  NodeSpec spec_ = {&kFusedAttention};
  std::vector<std::string> fused_ops_;
  std::vector<std::pair<size_t, float>> divisors_;  // inputs that become their reciprocals
  std::optional<Value> mask_;
  Ints batchings_;
  Ints members_;
};

bool FuseAttention(Graph& graph, Node& scoring) { return AttentionMatcher(graph).Fuse(scoring); }

}  // namespace

constinit const Rule kFuseAttention = {.name = "fuse-attention",
                                       .phase = Phase::kFuseAnchored,
                                       .exact = false,
                                       .apply = FuseAttention};

}  // namespace tracefn::internal
