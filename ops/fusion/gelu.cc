// GELU: the fused op, and the rule that finds it by multiplying a formula out.
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "tracefn/ops/fusion/epilogue.h"
#include "tracefn/ops/fusion/layer_rules.h"
#include "tracefn/ops/fusion/patterns.h"
#include "tracefn/ops/simd/layers.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

absl::StatusOr<KernelPtr> PrepareGelu(PrepareContext& context) {
  constexpr double kNanosPerElement = 0.25;
  const LayerKernels& kernels = ActiveLayerKernels();
  const MapLoop loop = context.attr<bool>("approximate") ? kernels.tanh_gelu : kernels.gelu;
  const int64_t size = context.output_shape().num_elements();
  return MakeKernel(
      {.nanos = kNanosPerElement * static_cast<double>(size), .overwritable_inputs = 1},
      [=](const RunArgs& args) {
        args.parallel.ForRanges(size, kNanosPerElement, [&](int64_t begin, int64_t end, int) {
          loop(args.in<float>(0) + begin, end - begin, args.out<float>() + begin);
        });
      });
}

constinit const OpDef kGelu = {.name = "_Gelu",
                               .inputs = "x: T",
                               .outputs = "y: T",
                               .attrs = "T: float32, approximate: bool",
                               .infer = InferSameShape,
                               .prepare = PrepareGelu};

// No known way to write GELU nests deeper, outside its gate or inside.
constexpr int kMaxDepth = 6;

// The coefficient of x^i gate^j is at i + kGate * j, for i up to 3 and j up to 1.
constexpr int kGate = 4;
using Terms = std::array<double, 2 * kGate>;

Terms Term(int index, double coefficient) {
  Terms terms = {};
  terms[index] = coefficient;
  return terms;
}

// None if like terms meet: they might cancel, which rounding would show.
std::optional<Terms> Sum(std::optional<Terms> a, const std::optional<Terms>& b) {
  if (!a || !b) return std::nullopt;
  for (size_t i = 0; i < a->size(); ++i) {
    if ((*a)[i] != 0 && (*b)[i] != 0) return std::nullopt;
    (*a)[i] += (*b)[i];
  }
  return a;
}

std::optional<Terms> Product(const std::optional<Terms>& a, const std::optional<Terms>& b) {
  if (!a || !b) return std::nullopt;
  std::optional<Terms> product = Terms{};
  for (int i = 0; i < 2 * kGate; ++i) {
    for (int j = 0; j < 2 * kGate; ++j) {
      if ((*a)[i] == 0 || (*b)[j] == 0) continue;
      if (i % kGate + j % kGate >= kGate || i + j >= 2 * kGate) return std::nullopt;
      product = Sum(product, Term(i + j, (*a)[i] * (*b)[j]));
    }
  }
  return product;
}

// Allows for constants that were rounded to float32.
bool AreNear(const std::optional<Terms>& terms, const Terms& wanted) {
  return terms && std::ranges::equal(*terms, wanted, [](double a, double b) {
           return std::abs(a - b) <= 3e-7 * std::abs(b);
         });
}

// Multiplies formulas in `x` and one gate out.
class Expander {
 public:
  explicit Expander(Value x) : x_(x) {}

  // The Erf, Erfc or Tanh that has been met.
  const Node* gate() const { return gate_; }
  const std::vector<const Node*>& members() const { return members_; }

  std::optional<Terms> Expand(Value value, int depth = kMaxDepth) {
    if (value == x_) return Term(1, 1);
    if (const std::optional<float> constant = ScalarOf(value)) {
      // Others could overflow on the way, or be a zero that meets an infinity.
      const bool is_moderate = std::abs(*constant) > 0.01F && std::abs(*constant) < 100;
      return is_moderate ? std::optional(Term(0, *constant)) : std::nullopt;
    }
    const Node* node = value.node;
    if (depth == 0) return std::nullopt;
    if (std::ranges::count(members_, node) == 0) members_.push_back(node);
    if (gate_ == nullptr && (IsOp(node, "Erf") || IsOp(node, "Erfc") || IsOp(node, "Tanh"))) {
      gate_ = node;
      return Term(kGate, 1);
    }
    const auto input = [&](int index) { return Expand(node->input(index), depth - 1); };
    if (IsOp(node, "Add") || IsOp(node, "Mul")) {
      const std::optional<Terms> first = input(0);
      if (!first) return std::nullopt;
      return IsOp(node, "Add") ? Sum(first, input(1)) : Product(first, input(1));
    }
    if (IsOp(node, "Neg")) return Product(input(0), Term(0, -1));
    if (IsOp(node, "Square") && node->input(0) == x_) return Term(2, 1);
    if (IsOp(node, "Pow") && node->input(0) == x_ && ScalarOf(node->input(1)) == 3.F) {
      return Term(3, 1);
    }
    if (IsOp(node, "Div") && ScalarOf(node->input(1))) {
      if (const auto divisor = input(1)) return Product(input(0), Term(0, 1 / divisor->front()));
    }
    return std::nullopt;
  }

 private:
  Value x_;
  const Node* gate_ = nullptr;
  std::vector<const Node*> members_;
};

bool FuseIfGeluOf(Graph& graph, Node& root, Value x) {
  constexpr double kInverseRoot2 = 1 / std::numbers::sqrt2;
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  Expander expander(x);
  const std::optional<Terms> outside = expander.Expand(root.output());
  const Node* gate = expander.gate();
  if (!outside || gate == nullptr) return false;
  const bool is_erfc = IsOp(gate, "Erfc");
  const bool is_tanh = IsOp(gate, "Tanh");
  const Terms inside = is_tanh ? Terms{0, kSlope, 0, kSlope * 0.044715}
                               : Term(1, is_erfc ? -kInverseRoot2 : kInverseRoot2);
  if (!AreNear(outside, {0, is_erfc ? 0 : 0.5, 0, 0, 0, 0.5}) ||
      !AreNear(expander.Expand(gate->input(0)), inside)) {
    return false;
  }
  NodeSpec spec = {&kGelu, {{"approximate", is_tanh}}, {x}};
  for (const Node* member : expander.members()) AppendOrigins(*member, spec);
  return graph.Redefine(root, std::move(spec)).ok();
}

// x is a factor of the root, or a factor of a factor.
bool FuseGelu(Graph& graph, Node& root) {
  if (!IsOp(&root, "Mul") || root.output().dtype() != DType::kFloat32) return false;
  for (const Value factor : {root.input(0), root.input(1)}) {
    if (FuseIfGeluOf(graph, root, factor)) return true;
    if (!IsOp(factor.node, "Mul") && !IsOp(factor.node, "Div")) continue;
    if (FuseIfGeluOf(graph, root, factor.node->input(0)) ||
        FuseIfGeluOf(graph, root, factor.node->input(1))) {
      return true;
    }
  }
  return false;
}

}  // namespace

constinit const Rule kFuseGelu = {
    .name = "fuse-gelu", .phase = Phase::kFuseAnchored, .exact = false, .apply = FuseGelu};

}  // namespace tracefn::internal
