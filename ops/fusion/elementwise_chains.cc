#include "tracefn/ops/fusion/elementwise_chains.h"

#include <algorithm>
#include <optional>
#include <queue>

#include "tracefn/ops/elementwise/broadcast.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/elementwise/map_kernel.h"
#include "tracefn/ops/fusion/fused_elementwise.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/passes/rule.h"

namespace tracefn::internal {
namespace {

// The first operation of each op that can be fused. ProgramBuilder::Add knows those with more.
constexpr std::pair<const OpDef*, Operation> kOperations[] = {
    {&kAbs, Operation::kAbs},
    {&kAcos, Operation::kAcos},
    {&kAcosh, Operation::kAcosh},
    {&kAdd, Operation::kAdd},
    {&kAddN, Operation::kAdd},
    {&kAddV2, Operation::kAdd},
    {&kAsin, Operation::kAsin},
    {&kAsinh, Operation::kAsinh},
    {&kAtan, Operation::kAtan},
    {&kAtan2, Operation::kAtan2},
    {&kAtanh, Operation::kAtanh},
    {&kBiasAdd, Operation::kAdd},
    {&kCast, Operation::kIsNonzero},
    {&kCeil, Operation::kCeil},
    {&kClipByValue, Operation::kMinimum},
    {&kCos, Operation::kCos},
    {&kCosh, Operation::kCosh},
    {&kDiv, Operation::kDiv},
    {&kDivNoNan, Operation::kDivNoNan},
    {&kElu, Operation::kElu},
    {&kEqual, Operation::kEqual},
    {&kErf, Operation::kErf},
    {&kErfc, Operation::kErfc},
    {&kExp, Operation::kExp},
    {&kExpm1, Operation::kExpm1},
    {&kFloor, Operation::kFloor},
    {&kFloorDiv, Operation::kFloorDiv},
    {&kFloorMod, Operation::kFloorMod},
    {&kGreater, Operation::kGreater},
    {&kGreaterEqual, Operation::kGreaterEqual},
    {&kInv, Operation::kReciprocal},
    {&kIsFinite, Operation::kIsFinite},
    {&kIsInf, Operation::kIsInf},
    {&kIsNan, Operation::kIsNan},
    {&kLeakyRelu, Operation::kLeakyRelu},
    {&kLess, Operation::kLess},
    {&kLessEqual, Operation::kLessEqual},
    {&kLog, Operation::kLog},
    {&kLog1p, Operation::kLog1p},
    {&kLogicalAnd, Operation::kMul},
    {&kLogicalNot, Operation::kIsZero},
    {&kLogicalOr, Operation::kMaximum},
    {&kMaximum, Operation::kMaximum},
    {&kMinimum, Operation::kMinimum},
    {&kMod, Operation::kMod},
    {&kMul, Operation::kMul},
    {&kMulNoNan, Operation::kMulNoNan},
    {&kNeg, Operation::kNeg},
    {&kNotEqual, Operation::kNotEqual},
    {&kPow, Operation::kPow},
    {&kRealDiv, Operation::kDiv},
    {&kReciprocal, Operation::kReciprocal},
    {&kRelu, Operation::kRelu},
    {&kRelu6, Operation::kRelu6},
    {&kRint, Operation::kRound},
    {&kRound, Operation::kRound},
    {&kRsqrt, Operation::kRsqrt},
    {&kSelect, Operation::kSelect},
    {&kSelectV2, Operation::kSelect},
    {&kSelu, Operation::kSelu},
    {&kSigmoid, Operation::kSigmoid},
    {&kSign, Operation::kSign},
    {&kSin, Operation::kSin},
    {&kSinh, Operation::kSinh},
    {&kSoftplus, Operation::kSoftplus},
    {&kSoftsign, Operation::kSoftsign},
    {&kSqrt, Operation::kSqrt},
    {&kSquare, Operation::kSquare},
    {&kSquaredDifference, Operation::kSquaredDifference},
    {&kSub, Operation::kSub},
    {&kTan, Operation::kTan},
    {&kTanh, Operation::kTanh},
    {&kTruncateDiv, Operation::kTruncateDiv},
    {&kTruncateMod, Operation::kMod},
};

std::optional<Operation> OperationOf(const Node& node) {
  for (const auto& [op, operation] : kOperations) {
    if (node.Is(*op)) return operation;
  }
  return std::nullopt;
}

bool IsScalarOrLike(Value value, Value other) {
  return value.shape() == Shape() || SurelyEqual(value.shape(), other.shape());
}

// A program only broadcasts, so an op with other rules must be known to come to the same.
bool OnlyBroadcasts(const Node& node) {
  const Value first = node.input(0);
  if (node.Is(kAddN)) {
    return node.inputs().size() > 1 && std::ranges::all_of(node.inputs(), [&](Value term) {
             return SurelyEqual(term.shape(), first.shape());
           });
  }
  if (node.Is(kBiasAdd)) {
    const Shape& bias = node.input(1).shape();
    return node.attr<std::string>("data_format") == "NHWC" && first.shape().rank() >= 2 &&
           bias.rank() == 1 && SurelyEqual(first.shape().dims().back(), bias[0]);
  }
  if (node.Is(kClipByValue)) {
    return IsScalarOrLike(node.input(1), first) && IsScalarOrLike(node.input(2), first);
  }
  if (node.Is(kSelect)) {
    return IsScalarOrLike(first, node.input(1)) &&
           SurelyEqual(node.input(1).shape(), node.input(2).shape());
  }
  if (node.Is(kEqual) || node.Is(kNotEqual)) {
    return node.attr<bool>("incompatible_shape_error") ||
           SurelyBroadcast(first.shape(), node.input(1).shape());
  }
  return true;
}

bool IsFloatOrBool(Value value) {
  return value.dtype() == DType::kFloat32 || value.dtype() == DType::kBool;
}

bool CanFuse(const Node& node) {
  if (node.is_doomed() || node.must_run() || !OperationOf(node)) return false;
  if (node.Is(kCast) && node.input(0).dtype() == node.output().dtype()) return false;
  return IsFloatOrBool(node.output()) && std::ranges::all_of(node.inputs(), IsFloatOrBool) &&
         OnlyBroadcasts(node);
}

size_t OperandsOf(const Node& node) { return node.inputs().size() + (node.Is(kLeakyRelu) ? 1 : 0); }

// The root and the nodes to take in, in the graph's order. Candidates are visited from last to
// first, so by a node's turn all of its readers that will join have done so. Limiting the operands
// limits the work, however long the chain.
std::vector<Node*> CollectMembers(Node& root) {
  const auto earlier = [](const Node* a, const Node* b) { return a->position() < b->position(); };
  std::priority_queue<Node*, std::vector<Node*>, decltype(earlier)> candidates(earlier);
  HashMap<const Node*, size_t> uses_by_members;
  std::vector<Node*> members;
  size_t operands = 0;
  for (candidates.push(&root); !candidates.empty();) {
    Node* const node = candidates.top();
    candidates.pop();
    if (operands + OperandsOf(*node) > Broadcast::kMaxOperands || !CanFuse(*node)) continue;
    if (node != &root && uses_by_members[node] != node->output().uses().size()) continue;
    members.push_back(node);
    operands += OperandsOf(*node);
    for (const Value input : node->inputs()) {
      if (uses_by_members[input.node]++ == 0) candidates.push(input.node);
    }
  }
  std::ranges::reverse(members);
  return members;
}

class ProgramBuilder {
 public:
  explicit ProgramBuilder(Graph& graph) : graph_(graph) {}

  void Add(const Node& node) {
    origin_ = static_cast<int>(origins_.size());
    origins_.insert(origins_.end(), node.origins().begin(), node.origins().end());
    absl::InlinedVector<FusedValue, 3> operands;
    for (const Value input : node.inputs()) operands.push_back(Read(input));

    const Operation operation = *OperationOf(node);
    FusedValue result = operands[0];
    if (node.Is(kAddN)) {
      for (size_t i = 1; i < operands.size(); ++i) result = Emit(operation, {result, operands[i]});
    } else if (node.Is(kClipByValue)) {
      result = Emit(Operation::kMaximum, {Emit(operation, {result, operands[2]}), operands[1]});
    } else if (node.Is(kLeakyRelu)) {
      const Value alpha = graph_.AddConstant(MakeScalar(node.attr<float>("alpha")));
      result = Emit(operation, {result, Read(alpha)});
    } else {
      operands.resize(3);
      result = Emit(operation, {operands[0], operands[1], operands[2]});
    }
    values_[node.output()] = result;
  }

  NodeSpec Finish(DType output) && {
    return {&kFusedElementwise, FusedElementwiseAttrs(steps_, output), std::move(inputs_),
            std::move(origins_)};
  }

 private:
  FusedValue Emit(Operation operation, std::array<FusedValue, 3> operands) {
    steps_.push_back({operation, operands, origin_});
    return FusedValue::OfStep(static_cast<int>(steps_.size()) - 1);
  }

  FusedValue Read(Value value) {
    if (const auto known = values_.find(value); known != values_.end()) return known->second;
    FusedValue read = FusedValue::OfInput(static_cast<int>(inputs_.size()));
    inputs_.push_back(value);
    if (value.dtype() == DType::kBool) read = Emit(Operation::kFromBool, {read});
    return values_[value] = read;
  }

  Graph& graph_;
  std::vector<FusedStep> steps_;
  std::vector<Value> inputs_;
  std::vector<Origin> origins_;
  HashMap<Value, FusedValue> values_;
  int origin_ = 0;
};

bool FuseElementwise(Graph& graph, Node& root) {
  const std::vector<Node*> members = CollectMembers(root);
  if (members.size() < 2) return false;
  ProgramBuilder builder(graph);
  for (const Node* member : members) builder.Add(*member);
  return graph.Redefine(root, std::move(builder).Finish(root.output().dtype())).ok();
}

}  // namespace

constinit const Rule kFuseElementwise = {
    .name = "fuse-elementwise", .phase = Phase::kFuseChains, .apply = FuseElementwise};

}  // namespace tracefn::internal
