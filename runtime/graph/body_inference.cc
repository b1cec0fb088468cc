#include "tracefn/runtime/graph/body_inference.h"

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/graph/inference.h"
#include "tracefn/runtime/op/control.h"
#include "tracefn/runtime/op/structural.h"

namespace tracefn::internal {
namespace {

// Each level of loops may take several passes over the next, so deeper ones are left unknown.
constexpr int kMaxInferredDepth = 6;

// What holds for both.
Shape Widen(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) return Shape::UnknownRank();
  Shape common = a;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a[axis] != b[axis]) common[axis] = kUnknown;
  }
  return common;
}

class BodyInference {
 public:
  explicit BodyInference(int64_t& symbols) : symbols_(symbols) {}

  absl::Status Infer(const Node& node, std::span<const TensorInfo> inputs,
                     std::span<TensorInfo> outputs) {
    if (node.bodies().empty()) {
      return InferSymbolically({node.op(), node.attrs(), inputs}, outputs, symbols_);
    }
    if (++depth_ <= kMaxInferredDepth) {
      node.Is(kLoop) ? InferLoop(node, inputs, outputs) : InferBranch(node, inputs, outputs);
    }
    --depth_;
    for (TensorInfo& output : outputs) {
      if (kHandleTypes.contains(output.dtype)) output.shape = {};
      NameUnknownDims(output.shape, symbols_);
    }
    return absl::OkStatus();
  }

 private:
  // None if the body is sure to fail. That takes a node that must run: any other may yet be pruned,
  // and the results that do not depend on it then count.
  std::optional<std::vector<Shape>> ResultShapes(const Graph& body,
                                                 std::span<const TensorInfo> inputs) {
    HashMap<Value, TensorInfo> infos;
    for (size_t i = 0; i < inputs.size(); ++i) infos[body.inputs()[i]->output()] = inputs[i];
    for (const Node& node : body.nodes()) {
      if (node.Is(kConst)) infos[node.output()] = node.output().info();
      if (node.is_removed() || node.Is(kConst) || node.Is(kPlaceholder)) continue;
      TensorInfos operands;
      for (Value input : node.inputs()) operands.push_back(infos[input]);
      TensorInfos outputs;
      for (const TensorInfo& output : node.output_infos()) outputs.push_back({output.dtype});
      if (!Infer(node, operands, outputs).ok()) {
        if (node.must_run()) return std::nullopt;
        for (TensorInfo& output : outputs) output = {output.dtype};
      }
      for (int i = 0; i < node.num_outputs(); ++i) infos[node.output(i)] = std::move(outputs[i]);
    }
    std::vector<Shape> shapes;
    for (Value result : body.results()) shapes.push_back(infos[result].shape);
    return shapes;
  }

  void InferBranch(const Node& node, std::span<const TensorInfo> inputs,
                   std::span<TensorInfo> outputs) {
    const std::optional<int> choice = KnownChoice(node, inputs[0]);
    bool is_first = true;
    for (int body = 0; body < std::ssize(node.bodies()); ++body) {
      if (choice.value_or(body) != body) continue;
      const auto shapes = ResultShapes(node.bodies()[body], inputs.subspan(1));
      if (!shapes) continue;
      for (size_t i = 0; i < outputs.size(); ++i) {
        outputs[i].shape = is_first ? (*shapes)[i] : Widen(outputs[i].shape, (*shapes)[i]);
      }
      is_first = false;
    }
  }

  // Widens the carried shapes until a step gives none that they do not cover.
  void InferLoop(const Node& node, std::span<const TensorInfo> inputs,
                 std::span<TensorInfo> outputs) {
    // A chain of variables that widen one another takes a pass for each. The passes of nested loops
    // multiply, so the bound is on their product.
    constexpr int kMaxPasses = 8;
    const int outer_passes = passes_;
    std::vector<TensorInfo> state(inputs.begin(), inputs.end());
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].shape = inputs[i].shape;
    for (int pass = 1; pass * outer_passes <= kMaxPasses; ++pass) {
      for (size_t i = 0; i < outputs.size(); ++i) {
        state[i] = {outputs[i].dtype, outputs[i].shape};
        NameUnknownDims(state[i].shape, symbols_);
      }
      passes_ = pass * outer_passes;
      const auto next = ResultShapes(node.bodies()[kLoopStep], state);
      passes_ = outer_passes;
      bool widened = false;
      for (size_t i = 0; next && i < outputs.size(); ++i) {
        const Shape before = std::exchange(outputs[i].shape, Widen(outputs[i].shape, (*next)[i]));
        widened = widened || before != outputs[i].shape;
      }
      if (!widened) return;
    }
    for (TensorInfo& output : outputs) output.shape = Shape::UnknownRank();
  }

  int64_t& symbols_;
  int depth_ = 0;
  int passes_ = 1;  // the product of the present passes of the loops around
};

}  // namespace

absl::Status InferNode(const Node& node, std::span<const TensorInfo> inputs,
                       std::span<TensorInfo> outputs, int64_t& symbols) {
  return BodyInference(symbols).Infer(node, inputs, outputs);
}

std::optional<int> KnownChoice(const Node& branch, const TensorInfo& selector) {
  if (!selector.value) return std::nullopt;
  const absl::StatusOr<int> choice =
      ChooseBody(branch.attrs(), static_cast<int>(branch.bodies().size()), selector.dtype,
                 selector.shape, selector.value.data());
  return choice.ok() ? std::optional(*choice) : std::nullopt;
}

}  // namespace tracefn::internal
