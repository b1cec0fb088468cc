#include "tracefn/runtime/exec/plan.h"

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/runtime/exec/joins.h"
#include "tracefn/runtime/exec/list_order.h"
#include "tracefn/runtime/exec/placement.h"
#include "tracefn/runtime/exec/plan_cache.h"
#include "tracefn/runtime/graph/body_inference.h"
#include "tracefn/runtime/graph/prefetch.h"
#include "tracefn/runtime/op/control.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/runtime/passes/fold.h"

namespace tracefn::internal {
namespace {

constexpr double kCopyNanosPerByte = 0.05;

size_t BytesOf(const TensorInfo& info) {
  return static_cast<size_t>(info.shape.num_elements()) * SizeOf(info.dtype);
}

// Whether `prepare` has all that it needs before the call.
bool CanPrepare(const Call& call) {
  const int count = static_cast<int>(call.inputs.size());
  for (int i = 0; i < count; ++i) {
    const TensorInfo& input = call.inputs[i];
    if (!input.shape.is_static()) return false;
    if (!input.value && call.op.signature().InputAt(i, count, call.attrs).known) return false;
  }
  return !call.op.Has(kSizesOutputs);
}

class Planner {
 public:
  Planner(std::shared_ptr<const Graph> graph, PlanOptions options) {
    plan_.graph = std::move(graph);
    plan_.options = std::move(options);
    const size_t nodes = plan_.graph->nodes().size();
    first_tensor_.resize(nodes);
    tensors_.reserve(nodes);
    plan_.buffers.reserve(nodes);
    plan_.steps.reserve(nodes);
  }

  Plan Run(std::span<const Shape> input_shapes) && {
    const Graph& graph = *plan_.graph;
    for (size_t i = 0; i < input_shapes.size(); ++i) {
      AddTensors(*graph.inputs()[i]);
      Tensor& input = TensorOf(graph.inputs()[i]->output());
      input.info.shape = input_shapes[i];
      input.place = NewBuffer(Buffer::Kind::kInput, input.info);
      plan_.inputs.push_back({input.info.dtype, input.info.shape, input.place.buffer});
    }
    Scout scout(graph.nodes().begin(), graph.nodes().end());
    for (const Node& node : graph.nodes()) {
      scout.Advance();
      if (node.Is(kPlaceholder)) continue;
      AddTensors(node);
      if (node.Is(kConst)) {
        SetConstant(node.output(), node.output().constant());
      } else {
        PlanNode(node);
      }
    }
    for (Value result : graph.results()) AddResult(TensorOf(result));
    DropUnreadConstants();
    ReadListsBeforeChanges(plan_);
    OrderSteps();
    MarkLastUsesOfVariants();
    WriteIntoJoins(plan_);
    PlaceBuffers(plan_);
    ListBoundOperands();
    return std::move(plan_);
  }

 private:
  struct Tensor {
    TensorInfo info;
    Place place = {};
  };

  void AddTensors(const Node& node) {
    first_tensor_[node.position()] = tensors_.size();
    for (const TensorInfo& output : node.output_infos()) tensors_.push_back({{output.dtype}});
  }

  Tensor& TensorOf(Value value) {
    return tensors_[first_tensor_[value.node->position()] + value.index];
  }

  Place NewBuffer(Buffer::Kind kind, const TensorInfo& info) {
    const size_t bytes = kind == Buffer::Kind::kSized ? 0 : BytesOf(info);
    plan_.buffers.push_back({.kind = kind, .bytes = bytes, .dtype = info.dtype});
    return {static_cast<int>(plan_.buffers.size()) - 1, 0, bytes};
  }

  void SetConstant(Value value, const Array& constant) {
    const TensorInfo info = TensorInfo::Of(constant);
    TensorOf(value) = {info, NewBuffer(Buffer::Kind::kConstant, info)};
    plan_.buffers.back().constant = constant;
  }

  void SetComputed(Value value, TensorInfo info) {
    // A tensor too large to exist is left to its step, which reports that.
    if (info.shape.is_static() && !CheckAllocatable(info.dtype, info.shape).ok())
      info = {info.dtype};
    const Place place = NewBuffer(!info.shape.is_static()             ? Buffer::Kind::kSized
                                  : kObjectTypes.contains(info.dtype) ? Buffer::Kind::kObjects
                                                                      : Buffer::Kind::kArena,
                                  info);
    TensorOf(value) = {std::move(info), place};
  }

  void PlanNode(const Node& node) {
    TensorInfos inputs;
    inputs.reserve(node.inputs().size());
    for (Value input : node.inputs()) inputs.push_back(TensorOf(input).info);
    TensorInfos outputs;
    for (const TensorInfo& output : node.output_infos()) outputs.push_back({output.dtype});
    const Call call = {node.op(), node.attrs(), inputs};

    if (!InferNode(node, inputs, outputs, symbols_).ok()) {
      for (TensorInfo& output : outputs) output = {output.dtype};
      return AddStep(node, nullptr, inputs, outputs);
    }
    if (!node.bodies().empty()) return AddControlStep(node, inputs, outputs);
    // A node that reads only the graph's own constants has been offered for folding before.
    const bool is_new =
        std::ranges::any_of(node.inputs(), [](Value input) { return !input.constant(); });
    if (const auto folded =
            is_new ? FoldedOutputs(node, inputs, outputs, folding_) : std::nullopt) {
      for (int i = 0; i < node.num_outputs(); ++i) SetConstant(node.output(i), (*folded)[i]);
      return;
    }
    if (!CanPrepare(call)) return AddStep(node, nullptr, inputs, outputs);
    absl::StatusOr<KernelPtr> kernel = Prepare(call, outputs, plan_.options.ForNode(node));
    if (!kernel.ok()) return AddStep(node, nullptr, inputs, outputs);

    if (*kernel == nullptr) {
      for (int i = 0; i < node.num_outputs(); ++i) {
        SetConstant(node.output(i), Array(outputs[i].dtype, outputs[i].shape));
      }
    } else if (const auto views = (*kernel)->views(); !views.empty()) {
      for (int i = 0; i < node.num_outputs(); ++i) {
        Place place = TensorOf(node.input(views[i].input)).place;
        place.offset += views[i].offset * SizeOf(outputs[i].dtype);
        place.bytes = BytesOf(outputs[i]);
        TensorOf(node.output(i)) = {outputs[i], place};
      }
    } else {
      AddStep(node, *std::move(kernel), inputs, outputs);
    }
  }

  void AddStep(const Node& node, KernelPtr kernel, const TensorInfos& inputs,
               const TensorInfos& outputs) {
    Step step = {&node, std::move(kernel), static_cast<int>(plan_.operands.size()),
                 static_cast<int>(inputs.size()), node.num_outputs()};
    for (Value input : node.inputs()) plan_.operands.push_back(TensorOf(input).place);
    if (!step.kernel) step.infos.assign(inputs.begin(), inputs.end());
    for (int i = 0; i < node.num_outputs(); ++i) {
      SetComputed(node.output(i), outputs[i]);
      plan_.operands.push_back(TensorOf(node.output(i)).place);
      if (!step.kernel) step.infos.push_back(TensorOf(node.output(i)).info);
    }
    plan_.steps.push_back(std::move(step));
  }

  void AddControlStep(const Node& node, const TensorInfos& inputs, const TensorInfos& outputs) {
    AddStep(node, nullptr, inputs, outputs);
    for (const Graph& body : node.bodies()) {
      PlanOptions options = plan_.options;
      options.movable_inputs = node.Is(kBranch) ? static_cast<int>(body.inputs().size())
                               : &body == &node.bodies()[kLoopStep] ? node.num_outputs()
                                                                    : 0;
      plan_.steps.back().bodies.push_back(
          std::make_shared<PlanCache>(std::shared_ptr<const Graph>(plan_.graph, &body), options));
    }
  }

  // A step writes a result straight into the caller's memory, unless it is a part of a buffer, an
  // input, a constant or another result.
  void AddResult(const Tensor& result) {
    const DType dtype = result.info.dtype;
    Place place = result.place;
    Buffer& buffer = plan_.buffers[place.buffer];
    const bool is_computed =
        buffer.kind == Buffer::Kind::kArena || buffer.kind == Buffer::Kind::kObjects;
    if (is_computed && buffer.bytes == place.bytes) {
      buffer.kind = Buffer::Kind::kResult;
    } else if (buffer.kind != Buffer::Kind::kSized) {
      KernelPtr copy =
          MakeKernel({.nanos = kCopyNanosPerByte * static_cast<double>(place.bytes)},
                     [dtype, count = result.info.shape.num_elements()](const RunArgs& args) {
                       if (dtype == DType::kVariant) {
                         *args.out<Handle>() = args.Take(0);
                       } else {
                         CopyElements(dtype, args.inputs[0], count, args.outputs[0]);
                       }
                     });
      plan_.steps.push_back(
          {nullptr, std::move(copy), static_cast<int>(plan_.operands.size()), 1, 1});
      plan_.operands.push_back(place);
      place = NewBuffer(Buffer::Kind::kResult, result.info);
      plan_.operands.push_back(place);
    }
    plan_.results.push_back({dtype, result.info.shape, place.buffer});
  }

  // Of a chain of folded nodes, the plan needs only the end.
  void DropUnreadConstants() {
    std::vector<bool> is_read(plan_.buffers.size());
    for (const Place& operand : plan_.operands) is_read[operand.buffer] = true;
    for (size_t i = 0; i < is_read.size(); ++i) {
      if (!is_read[i]) plan_.buffers[i].constant = {};
    }
  }

  void OrderSteps() {
    if (plan_.options.threads == 1) return;
    std::vector<int> writer(plan_.buffers.size(), -1);
    std::vector<Work> work;
    for (const Step& step : plan_.steps) {
      Work item = {.nanos = step.kernel ? step.kernel->needs().nanos : 0,
                   .is_barrier = !step.kernel || (step.node != nullptr &&
                                                  step.node->op().Has(kEffect | kStateful))};
      for (const Place& input : plan_.inputs_of(step)) {
        if (writer[input.buffer] >= 0) item.after.push_back(writer[input.buffer]);
        // The last reader of a variant takes it away from the others.
        if (plan_.buffers[input.buffer].dtype == DType::kVariant) item.is_barrier = true;
      }
      for (const Place& output : plan_.outputs_of(step)) {
        writer[output.buffer] = static_cast<int>(work.size());
      }
      work.push_back(std::move(item));
    }
    Schedule schedule = MakeSchedule(work, plan_.options.threads);
    std::vector<Step> ordered;
    ordered.reserve(plan_.steps.size());
    for (int step : schedule.order) ordered.push_back(std::move(plan_.steps[step]));
    plan_.steps = std::move(ordered);
    plan_.stages = std::move(schedule.stages);
  }

  void MarkLastUsesOfVariants() {
    std::vector<bool> movable(plan_.buffers.size());
    for (size_t i = 0; i < movable.size(); ++i)
      movable[i] = plan_.buffers[i].kind == Buffer::Kind::kObjects;
    for (int i = 0; i < plan_.options.movable_inputs; ++i) movable[plan_.inputs[i].buffer] = true;
    for (auto step = plan_.steps.rbegin(); step != plan_.steps.rend(); ++step) {
      const std::span<const Place> inputs = plan_.inputs_of(*step);
      for (size_t i = 0; i < inputs.size(); ++i) {
        const int buffer = inputs[i].buffer;
        if (plan_.buffers[buffer].dtype != DType::kVariant || !movable[buffer]) continue;
        movable[buffer] = false;
        if (i < 64 && std::ranges::count(inputs, buffer, &Place::buffer) == 1)
          step->last_uses |= uint64_t{1} << i;
      }
    }
  }

  void ListBoundOperands() {
    for (int i = 0; i < std::ssize(plan_.operands); ++i) {
      Buffer& buffer = plan_.buffers[plan_.operands[i].buffer];
      if (buffer.kind == Buffer::Kind::kInput || buffer.kind == Buffer::Kind::kResult) {
        buffer.operands.push_back(i);
      }
    }
  }

  Plan plan_;
  FoldingBudget folding_;
  std::vector<size_t> first_tensor_;  // by a node's position
  std::vector<Tensor> tensors_;
  int64_t symbols_ = 0;
};

}  // namespace

std::shared_ptr<const Plan> MakePlan(std::shared_ptr<const Graph> graph,
                                     std::span<const Shape> inputs, PlanOptions options) {
  MemoryMeter meter;
  return std::make_shared<const Plan>(Planner(std::move(graph), std::move(options)).Run(inputs));
}

}  // namespace tracefn::internal
