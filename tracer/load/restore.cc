#include "tracefn/tracer/load/restore.h"

#include "tracefn/ops/state/operand.h"
#include "tracefn/ops/state/variable_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/exec/interpret.h"
#include "tracefn/runtime/formats/checkpoint.h"
#include "tracefn/runtime/passes/optimize.h"
#include "tracefn/tracer/load/set_up.h"

namespace tracefn::internal {
namespace {

absl::Status InferNothing(InferContext&) { return absl::OkStatus(); }

// It never runs, and only the restore op may use it: no graph gets to open a checkpoint.
constinit const OpDef kRestoreV2 = {
    .name = "RestoreV2",
    .inputs = "prefix: string, tensor_names: string, shape_and_slices: string",
    .outputs = "tensors: dtypes",
    .attrs = "dtypes: types",
    .traits = kStateful,
    .infer = InferNothing};

// The variable that `use` assigns to, if that is what it does.
VariableCell* AssignedVariable(const Use& use) {
  if (!use.node->Is(kAssignVariableOp) || use.input != 1) return nullptr;
  return ConstantVariable(use.node->input(0).constant());
}

// Takes the RestoreV2 nodes out of a graph.
class Restorer {
 public:
  Restorer(Graph& graph, std::shared_ptr<const ModelFiles> files, const std::string& prefix)
      : graph_(graph), files_(std::move(files)), prefix_(prefix) {}

  absl::Status Run() {
    // TensorFlow 1's Assign also gives the new value, which nothing here needs.
    for (Node& node : graph_.nodes()) {
      if (node.Is(kReadVariableOp)) graph_.SetMustRun(node, false);
    }
    for (Node& node : graph_.nodes()) {
      if (node.Is(kRestoreV2) && !node.is_removed()) RETURN_IF_ERROR(Resolve(node));
    }
    graph_.Compact();
    return absl::OkStatus();
  }

 private:
  absl::Status Resolve(Node& node) {
    const Array keys = node.input(1).constant();
    const Array slices = node.input(2).constant();
    if (!keys || !slices || keys.size() != node.num_outputs() || slices.size() != keys.size()) {
      return node.Annotate(InvalidArgument(
          "tensor_names and shape_and_slices must be constants of {} strings", node.num_outputs()));
    }
    graph_.SetMustRun(node, true);
    for (int i = 0; i < node.num_outputs(); ++i) {
      if (node.output(i).uses().empty()) continue;
      RETURN_IF_ERROR(Resolve(node.output(i), keys.elements<std::string>()[i],
                              slices.elements<std::string>()[i]));
    }
    graph_.SetMustRun(node, false);
    return absl::OkStatus();
  }

  absl::Status Resolve(Value tensor, const std::string& key, const std::string& slice) {
    CheckInterrupt();
    if (!checkpoint_) {
      ASSIGN_OR_RETURN(Checkpoint opened, Checkpoint::Open(files_, prefix_));
      checkpoint_ = std::make_shared<Checkpoint>(std::move(opened));
    }
    ASSIGN_OR_RETURN(const TensorInfo stored, checkpoint_->Describe(key, slice));
    if (stored.dtype != tensor.dtype()) {
      return InvalidArgument("tensor '{}' of the checkpoint is {}, but the model expects {}", key,
                             NameOf(stored.dtype), NameOf(tensor.dtype()));
    }
    const auto read = [checkpoint = checkpoint_, key, slice] {
      return checkpoint->Read(key, slice);
    };
    for (const Use& use : std::vector(tensor.uses().begin(), tensor.uses().end())) {
      VariableCell* variable = AssignedVariable(use);
      if (variable == nullptr) continue;
      const absl::Status status = variable->AssignLazily(stored.dtype, stored.shape, read);
      if (!status.ok())
        return WithContext(status, fmt::format("tensor '{}' of the checkpoint", key));
      graph_.SetMustRun(*use.node, false);
    }
    if (tensor.uses().empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(Array value, read());
    graph_.ReplaceUses(tensor, graph_.AddConstant(std::move(value)));
    return absl::OkStatus();
  }

  Graph& graph_;
  const std::shared_ptr<const ModelFiles> files_;
  const std::string& prefix_;
  std::shared_ptr<const Checkpoint> checkpoint_;  // opened when a tensor is first needed
};

}  // namespace

absl::Status Restore(const MetaGraph& model, std::shared_ptr<const ModelFiles> files,
                     const std::string& prefix, const Registry& registry) {
  static constexpr const OpDef* kRestoreOps[] = {&kRestoreV2};
  const Endpoints endpoints = {.feeds = {{model.prefix_tensor, DType::kString}},
                               .targets = {model.restore_op}};
  ASSIGN_OR_RETURN(Graph graph,
                   ImportSetUp(model.graph, endpoints, Registry({registry.ops(), kRestoreOps})));
  Optimize(graph, {.exact = true});  // leaves no Identity between a tensor and its variable
  RETURN_IF_ERROR(Restorer(graph, std::move(files), prefix).Run());
  const Array inputs[] = {MakeScalar(prefix)};
  return Interpret(graph, inputs, 1).status();
}

}  // namespace tracefn::internal
