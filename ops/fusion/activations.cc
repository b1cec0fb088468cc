#include "tracefn/ops/fusion/activations.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tracefn/ops/fusion/epilogue.h"
#include "tracefn/ops/fusion/patterns.h"

namespace tracefn::internal {
namespace {

// Follows a formula from one of the readers of its argument, through nodes that have no others.
class Walk {
 public:
  explicit Walk(const Node* first) : next_(first->must_run() ? nullptr : first) {}

  // Each of these takes the next node if it is as described, and else changes nothing.
  bool Take(std::string_view op) { return IsOp(next_, op) && Advance(); }

  bool TakeWith(std::string_view op, Value other) {
    return IsOp(next_, op) && OtherInput(*next_, value()) == other && Advance();
  }

  // A sum, product or quotient with a constant, which it returns.
  Array TakeWithConstant(std::string_view op, Value x) {
    const Value from = nodes_.empty() ? x : value();
    if (!IsOp(next_, op) || (op == "Div" && next_->input(0) != from)) return {};
    const std::optional<Value> operand = OtherOperand(*next_, from);
    return operand && operand->constant() && Advance() ? operand->constant() : Array();
  }

  bool TakeWithNumber(std::string_view op, Value x, float number) {
    Walk further = *this;
    const Array constant = further.TakeWithConstant(op, x);
    if (!constant || constant.size() != 1 || constant.elements<float>()[0] != number) return false;
    *this = std::move(further);
    return true;
  }

  const Node* next() const { return next_; }
  Value value() const { return nodes_.back()->output(); }
  const std::vector<const Node*>& nodes() const { return nodes_; }

 private:
  bool Advance() {
    nodes_.push_back(next_);
    next_ = FusibleReader(next_->output());
    return true;
  }

  const Node* next_;
  std::vector<const Node*> nodes_;
};

// x * sigmoid(x). TensorFlow first multiplies by a beta of 1.
std::optional<Activation> AsSwish(Value x, Walk walk) {
  walk.TakeWithNumber("Mul", x, 1);
  if (!walk.Take("Sigmoid") || !walk.TakeWith("Mul", x)) return std::nullopt;
  return Activation{"_Swish", walk.nodes()};
}

// x * relu6(x + 3) / 6, in either order.
std::optional<Activation> AsHardSwish(Value x, Walk walk) {
  if (!walk.TakeWithNumber("Add", x, 3) || !walk.Take("Relu6")) return std::nullopt;
  const bool divides = walk.TakeWithNumber("Div", x, 6) || walk.TakeWithNumber("Mul", x, 1.F / 6);
  if (!walk.TakeWith("Mul", x)) return std::nullopt;
  // Otherwise what follows is left to the next step, so that an overflow stays.
  return Activation{"_HardSwish", walk.nodes(), divides ? 1.F / 6 : 1};
}

// Adds the other reader of x, which must feed only the walk's next node, and then that one.
std::optional<Activation> PRelu(const Walk& walk, const Node& other, Array slopes) {
  if (FusibleReader(other.output()) != walk.next() || other.must_run()) return std::nullopt;
  Activation activation = {"_PRelu", walk.nodes(), 0, std::move(slopes)};
  activation.nodes.insert(activation.nodes.end(), {&other, walk.next()});
  return activation;
}

// where(x > 0, x, x * slopes)
std::optional<Activation> AsSelection(Value x, Walk walk) {
  Array slopes = walk.TakeWithConstant("Mul", x);
  const Node* select = walk.next();
  if (!slopes || !(IsOp(select, "Select") || IsOp(select, "SelectV2"))) return std::nullopt;
  const Node& test = *select->input(0).node;
  const bool fits = select->input(1) == x && IsOp(&test, "Greater") && test.input(0) == x &&
                    ScalarOf(test.input(1)) == 0.F;
  return fits ? PRelu(walk, test, std::move(slopes)) : std::nullopt;
}

// relu(x) - slopes * relu(-x), or a sum with their negatives.
std::optional<Activation> AsTwoRelus(Value x, Walk walk) {
  if (!(walk.Take("Neg") || walk.TakeWithNumber("Mul", x, -1)) || !walk.Take("Relu")) return {};
  const Array factors = walk.TakeWithConstant("Mul", x);
  const Node* join = walk.next();
  const bool adds = IsOp(join, "Add");
  if (!factors || !(adds || (IsOp(join, "Sub") && join->input(1) == walk.value()))) return {};
  const Node& positive = *OtherInput(*join, walk.value()).node;
  if (!IsOp(&positive, "Relu") || positive.input(0) != x) return std::nullopt;
  Array slopes = factors.Clone();
  for (float& slope : slopes.mutable_elements<float>()) {
    if (!std::isfinite(slope)) return std::nullopt;  // it makes a NaN of a positive x
    if (adds) slope = -slope;
  }
  return PRelu(walk, positive, std::move(slopes));
}

// maximum(x, x * slopes), for slopes in (0, 1].
std::optional<Activation> AsMaximum(Value x, Walk walk) {
  const Array slopes = walk.TakeWithConstant("Mul", x);
  const auto is_gentle = [](float slope) { return slope > 0 && slope <= 1; };
  if (!slopes || !std::ranges::all_of(slopes.elements<float>(), is_gentle)) return std::nullopt;
  if (!walk.TakeWith("Maximum", x)) return std::nullopt;
  return Activation{"_PRelu", walk.nodes(), 0, slopes};
}

}  // namespace

std::optional<Activation> FindActivation(Value x) {
  constexpr size_t kMostReaders = 3;
  const std::span<const Use> uses = x.uses();
  if (uses.size() < 2 || uses.size() > kMostReaders || x.node->must_run() || !x.shape().has_rank())
    return std::nullopt;
  for (const Use& first : uses) {
    for (const auto match : {AsSwish, AsHardSwish, AsSelection, AsTwoRelus, AsMaximum}) {
      std::optional<Activation> found = match(x, Walk(first.node));
      const auto is_inside = [&](const Use& use) {
        return std::ranges::find(found->nodes, use.node) != found->nodes.end();
      };
      if (found && std::ranges::all_of(uses, is_inside)) return found;
    }
  }
  return std::nullopt;
}

}  // namespace tracefn::internal
