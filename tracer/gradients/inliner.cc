#include "tracefn/tracer/gradients/inliner.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "tracefn/runtime/core/object.h"
#include "tracefn/runtime/graph/body_inference.h"
#include "tracefn/runtime/graph/import.h"
#include "tracefn/runtime/op/control.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/tracer/control_flow.h"
#include "tracefn/tracer/gradients/branches.h"
#include "tracefn/tracer/gradients/custom_rule.h"
#include "tracefn/tracer/internal/apply.h"
#include "tracefn/tracer/internal/trace_key.h"
#include "tracefn/tracer/ops/array.h"

namespace tracefn::internal {
namespace {

const void* ResourceIn(const Array& handle) { return handle.elements<Handle>()[0].get(); }

// A whole name, as Apply takes it. A file may have used any characters.
std::string NameOf(const Origin& origin) {
  std::string name = origin.name;
  const auto is_foreign = [](char c) {
    return !absl::ascii_isalnum(c) && std::string_view("._/>-").find(c) == std::string_view::npos;
  };
  std::ranges::replace_if(name, is_foreign, '_');
  if (name.empty() || !absl::ascii_isalnum(name[0])) name.insert(0, "node");
  return name + '/';
}

// The node that gives `value`, if it is of that op.
const Node* ProducerOf(Value value, std::string_view op) {
  while (value.node->Is(kIdentity)) value = value.node->input(0);
  return value.node->op().name == op ? value.node : nullptr;
}

// TensorFlow's tf.nn.silu has a custom gradient only to save memory, so its ops give the same one.
// The node lists x * sigmoid(beta * x), x and beta; before there was a beta, the first two.
bool IsTensorFlowsSilu(const Node& node) {
  const std::span<const Value> listed = node.inputs();
  if (node.attrs().Find(kTensorFlowsRuleAttr) == nullptr || listed.size() < 2) return false;
  const Node* product = ProducerOf(listed[0], "Mul");
  const Node* sigmoid = product != nullptr ? ProducerOf(product->input(1), "Sigmoid") : nullptr;
  if (sigmoid == nullptr || product->input(0) != listed[1]) return false;
  if (listed.size() == 2) return sigmoid->input(0) == listed[1];
  const Node* scaled = ProducerOf(sigmoid->input(0), "Mul");
  return listed.size() == 3 && scaled != nullptr && scaled->input(0) == listed[2] &&
         scaled->input(1) == listed[1];
}

// For a node that fails if it is ever reached. In a branch it may not be.
std::vector<Tensor> AddUnchecked(const Node& node, std::span<const Tensor> inputs,
                                 std::string_view name) {
  const PausedTapes paused;
  std::vector<TensorInfo> outputs;
  for (const TensorInfo& output : node.output_infos()) outputs.push_back({output.dtype});
  Trace& trace = *thread_state.trace;
  return trace.AddOwner(node.op(), node.attrs(), {}, inputs, outputs,
                        trace.ReserveNodeName(name, {}), thread_state.call_site);
}

// The node's own shapes will not do: one in a body knows nothing of that body's arguments.
std::vector<TensorShape> InvariantsOf(const Node& loop, std::span<const Tensor> inputs) {
  TensorInfos given;
  for (const Tensor& input : inputs) {
    const Array& value = input.is_symbolic() ? SymbolOf(input).info.value : EagerArray(input);
    given.push_back({input.dtype(), WithoutSymbols(StaticShape(input)), value});
  }
  TensorInfos outputs;
  for (const TensorInfo& output : loop.output_infos()) outputs.push_back({output.dtype});
  int64_t symbols = 0;
  ThrowIfError(InferNode(loop, given, outputs, symbols));
  std::vector<TensorShape> shapes;
  for (const TensorInfo& output : outputs) shapes.push_back(ToTensorShape(output.shape));
  return shapes;
}

}  // namespace

Inliner::Inliner(const OwnerNode& owner) {
  ImportNode({owner.node, std::string(owner.op.name), {}, owner.attrs, &owner.op, owner.location},
             owner.callees, owner.inputs, owner.outputs.size());
}

Inliner::Inliner(const Callee& callee, std::span<const Tensor> inputs, const std::string& scope,
                 SourceLocation location) {
  const Attrs attrs = {{"f", FunctionName{callee.function->name}}};
  ImportNode({scope, std::string(kPartitionedCall.name), {}, attrs, &kPartitionedCall, location},
             {&callee, 1}, inputs, callee.function->results.size());
}

void Inliner::ImportNode(SourceNode node, std::span<const Callee> callees,
                         std::span<const Tensor> inputs, size_t outputs) {
  SourceGraph source;
  Endpoints endpoints = {.fetches_handles = true};
  for (const Callee& callee : callees) {
    source.library.emplace(callee.function->name, callee.function);
    source.library.insert(callee.library.begin(), callee.library.end());
    if (!callee.function->effects.empty()) endpoints.targets = {node.name};
  }
  for (const Tensor& input : inputs) {
    const std::string& name =
        node.inputs.emplace_back(fmt::format("_input_{}", node.inputs.size()));
    Array value = TensorAccess::array(input);
    if (!value && input.dtype() == DType::kResource && SymbolOf(input).info.value) {
      value = SymbolOf(input).info.value;
      handles_[ResourceIn(value)] = input;
    }
    const OpDef& op = value ? kConst : kPlaceholder;
    Attrs attrs = {{"dtype", input.dtype()}};
    if (value) {
      attrs.Set("value", std::move(value));
    } else {
      endpoints.feeds.push_back({name, input.dtype(), WithoutSymbols(StaticShape(input))});
      arguments_.push_back(input);
    }
    source.nodes.push_back({name, std::string(op.name), {}, std::move(attrs), &op});
  }
  for (size_t i = 0; i < outputs; ++i) {
    endpoints.fetches.push_back(fmt::format("{}:{}", node.name, i));
  }
  source.nodes.push_back(std::move(node));
  graph_ = ValueOrThrow(Import(source, endpoints));
  library_ = std::move(source.library);
}

Tensor Inliner::TensorOf(const Array& constant) const {
  if (constant.dtype() == DType::kResource) {
    const auto symbol = handles_.find(ResourceIn(constant));
    if (symbol != handles_.end()) return symbol->second;
  }
  return TensorAccess::Make(constant);
}

std::vector<Tensor> Inliner::OperandsOf(const Graph& top, std::span<const Tensor> arguments) const {
  std::vector<Tensor> operands;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (top.inputs()[i]->has_uses()) operands.push_back(arguments[i]);
  }
  for (std::vector<const Graph*> pending = {&top}; !pending.empty();) {
    const Graph& graph = *pending.back();
    pending.pop_back();
    for (const Node& node : graph.nodes()) {
      for (const Graph& body : node.bodies()) pending.push_back(&body);
      if (node.is_removed() || !node.Is(kConst)) continue;
      Tensor held = TensorOf(node.output().constant());
      if (held.dtype() == DType::kResource || IsDifferentiable(held)) {
        operands.push_back(std::move(held));
      }
    }
  }
  return operands;
}

std::vector<Tensor> Inliner::OperandsOfBodies(const Node& node,
                                              std::span<const Tensor> arguments) const {
  std::vector<Tensor> all;
  for (const Graph& body : node.bodies()) {
    std::ranges::move(OperandsOf(body, arguments), std::back_inserter(all));
  }
  return Distinct(all);
}

std::vector<Tensor> Inliner::RunGraph(const Graph& graph, std::span<const Tensor> arguments) const {
  HashMap<Value, Tensor> tensors;
  for (size_t i = 0; i < arguments.size(); ++i) tensors[graph.inputs()[i]->output()] = arguments[i];
  const auto look_up = [&](std::span<const Value> values) {
    std::vector<Tensor> found;
    for (Value value : values) {
      found.push_back(value.node->Is(kConst) ? TensorOf(value.constant()) : tensors.at(value));
    }
    return found;
  };
  for (const Node& node : graph.nodes()) {
    if (node.is_removed() || node.Is(kConst) || node.Is(kPlaceholder)) continue;
    std::vector<Tensor> outputs = RunNode(node, look_up(node.inputs()));
    for (int i = 0; i < node.num_outputs(); ++i) tensors[node.output(i)] = std::move(outputs[i]);
  }
  return look_up(graph.results());
}

std::vector<Tensor> Inliner::RunNode(const Node& node, std::span<const Tensor> inputs) const {
  const Origin origin = node.origins().empty() ? Origin() : node.origins()[0];
  const CallSite site(origin.location);
  if (node.Is(kBranch)) return RunBranch(node, inputs);
  if (node.Is(kLoop)) return RunLoop(node, inputs);
  const std::string name = NameOf(origin);
  if (IsTensorFlowsSilu(node)) return {inputs.begin(), inputs.end()};
  if (HasCustomRule(node.attrs())) return ReapplyCustomRule(node.attrs(), library_, inputs, name);
  if (node.Is(kFail)) return AddUnchecked(node, inputs, name);
  std::vector<Tensor> outputs;
  try {
    outputs =
        ApplyAll(node.op(), std::vector<Input>(inputs.begin(), inputs.end()), node.attrs(), name);
  } catch (const ValueError&) {
    return AddUnchecked(node, inputs, name);  // the shapes are better known now, and do not suit
  }
  // Tapes know a variable by its own handle.
  for (size_t i = 0; i < outputs.size() && node.op().Has(kForwardsInputs); ++i) {
    if (inputs[i].dtype() == DType::kResource) outputs[i] = inputs[i];
  }
  return outputs;
}

std::vector<Tensor> Inliner::RunBranch(const Node& node, std::span<const Tensor> inputs) const {
  const std::span<const Tensor> arguments = inputs.subspan(1);
  const Choice choice = {inputs[0], node.attr<bool>("by_index"), node.bodies().size()};
  return AddBranchesUnderTapes(choice, OperandsOfBodies(node, arguments), [&](size_t body) {
    return RunGraph(node.bodies()[body], arguments);
  });
}

std::vector<Tensor> Inliner::RunLoop(const Node& node, std::span<const Tensor> inputs) const {
  const std::vector<Tensor> initial(inputs.begin(), inputs.begin() + node.num_outputs());
  const auto run = [&](int body, std::vector<Tensor> arguments) {
    arguments.insert(arguments.end(), inputs.begin() + node.num_outputs(), inputs.end());
    return RunGraph(node.bodies()[body], arguments);
  };
  const WhileLoopOptions options = {.shape_invariants = InvariantsOf(node, inputs)};
  // Inference knows more than a trace where a branch is never taken, or must fail.
  const auto step = [&](const std::vector<Tensor>& carried) {
    std::vector<Tensor> next = run(kLoopStep, carried);
    for (size_t i = 0; i < next.size(); ++i) {
      const TensorShape& invariant = options.shape_invariants[i];
      if (kHandleTypes.contains(next[i].dtype()) ||
          Covers(ToShape(invariant), StaticShape(next[i])))
        continue;
      next[i] = ensure_shape(next[i], invariant);
    }
    return next;
  };
  std::vector<Tensor> outputs;
  {
    const PausedTapes paused;
    outputs = while_loop(
        [&](const std::vector<Tensor>& carried) {
          return AsPredicate(run(kLoopCondition, carried)[0]);
        },
        step, initial, options);
  }
  std::vector<Tensor> operands = OperandsOfBodies(node, inputs);
  operands.insert(operands.end(), initial.begin(), initial.end());
  const Tapes tapes = TapesTracking(operands);
  Record(tapes, {&kWhile, {}, std::move(operands), outputs, thread_state.call_site});
  return outputs;
}

}  // namespace tracefn::internal
