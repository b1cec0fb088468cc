#include "tracefn/ops/fusion/epilogue.h"

#include <utility>

#include "tracefn/ops/fusion/activations.h"

namespace tracefn::internal {
namespace {

// By name, so that a program that multiplies need not link the elementwise ops.
std::optional<EpilogueOp> EpilogueOpFor(std::string_view op_name) {
  using enum EpilogueOp;
  static constexpr std::pair<std::string_view, EpilogueOp> kSteps[] = {{"Add", kAdd},
                                                                       {"AddV2", kAdd},
                                                                       {"BiasAdd", kAdd},
                                                                       {"Mul", kMul},
                                                                       {"Relu", kRelu},
                                                                       {"Relu6", kRelu6},
                                                                       {"Tanh", kTanh},
                                                                       {"Sigmoid", kSigmoid},
                                                                       {"LeakyRelu", kLeakyRelu},
                                                                       {"_Swish", kSwish},
                                                                       {"_HardSwish", kHardSwish},
                                                                       {"_PRelu", kPRelu}};
  for (const auto& [name, op] : kSteps) {
    if (name == op_name) return op;
  }
  return std::nullopt;
}

// Whether `operand` broadcasts to `shape` in every run, so that it neither fails nor enlarges it.
bool SurelyBroadcastsTo(const Shape& operand, const Shape& shape) {
  if (!operand.has_rank() || operand.rank() > shape.rank()) return false;
  const int skipped = shape.rank() - operand.rank();
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (operand[axis] != 1 && !SurelyEqual(operand[axis], shape[skipped + axis])) return false;
  }
  return true;
}

bool AddsBiasToColumns(const Node& bias_add, const Shape& shape) {
  const Shape& bias = bias_add.input(1).shape();
  return (bias_add.attr<std::string>("data_format") == "NHWC" || shape.rank() == 2) &&
         bias.rank() == 1 && SurelyEqual(bias[0], shape[shape.rank() - 1]);
}

}  // namespace

void AppendOrigins(const Node& node, NodeSpec& spec) {
  spec.origins.insert(spec.origins.end(), node.origins().begin(), node.origins().end());
}

std::optional<Value> OtherOperand(const Node& reader, Value value) {
  const bool comes_first = reader.input(0) == value;
  const Value other = reader.input(comes_first ? 1 : 0);
  const bool fits = reader.op().name == "BiasAdd"
                        ? comes_first && AddsBiasToColumns(reader, value.shape())
                        : SurelyBroadcastsTo(other.shape(), value.shape());
  return fits ? std::optional(other) : std::nullopt;
}

Node* FusibleReader(Value value) {
  Node* reader = value.SoleReader();
  const bool is_fusible = reader != nullptr && reader->num_outputs() == 1 && !reader->is_doomed() &&
                          !reader->must_run() && value.shape().has_rank();
  return is_fusible ? reader : nullptr;
}

void EpilogueBuilder::AddBias(Value bias) {
  spec_.inputs.push_back(bias);
  names_.emplace_back("BiasAdd");
  alphas_.push_back(0);
}

Value EpilogueBuilder::TakeChain(Value value, absl::FunctionRef<bool(const Shape&)> fits) {
  while (names_.size() < kMaxEpilogueSteps) {
    if (const std::optional<Activation> activation = FindActivation(value)) {
      if (const Array& slopes = activation->slopes) {
        if (!fits(slopes.shape())) break;
        spec_.inputs.push_back(graph_.AddConstant(slopes));
      }
      names_.emplace_back(activation->name);
      alphas_.push_back(activation->alpha);
      for (const Node* node : activation->nodes) AppendOrigins(*node, spec_);
      value = activation->nodes.back()->output();
      continue;
    }
    const Node* reader = FusibleReader(value);
    const auto op = reader != nullptr ? EpilogueOpFor(reader->op().name) : std::nullopt;
    if (!op) break;
    if (TakesOperand(*op)) {
      const std::optional<Value> operand = OtherOperand(*reader, value);
      if (!operand || !fits(operand->shape())) break;
      spec_.inputs.push_back(*operand);
    }
    names_.emplace_back(reader->op().name);
    alphas_.push_back(op == EpilogueOp::kLeakyRelu ? reader->attr<float>("alpha") : 0);
    AppendOrigins(*reader, spec_);
    value = reader->output();
  }
  return value;
}

void EpilogueBuilder::SetAttrs() const {
  spec_.attrs.Set("fused_ops", names_);
  spec_.attrs.Set("alphas", alphas_);
}

Epilogue EpilogueOf(const std::vector<std::string>& fused_ops, const std::vector<float>& alphas) {
  Epilogue epilogue = {static_cast<int>(fused_ops.size())};
  for (int i = 0; i < epilogue.size; ++i)
    epilogue.steps[i] = {*EpilogueOpFor(fused_ops[i]), alphas[i]};
  return epilogue;
}

}  // namespace tracefn::internal
