// Workspace::Rehearse: a run that changes nothing, and leaves the next one nothing to set up.
#include <algorithm>
#include <cstring>

#include <absl/cleanup/cleanup.h>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/runtime/exec/live_step.h"
#include "tracefn/runtime/exec/workspace.h"
#include "tracefn/runtime/state/variable.h"

namespace tracefn::internal {
namespace {

void Zero(DType dtype, void* elements, size_t bytes) {
  if (bytes > 0 && !kObjectTypes.contains(dtype)) std::memset(elements, 0, bytes);
}

Array Zeroed(Array array) {
  Zero(array.dtype(), array.mutable_data(), array.bytes());
  return array;
}

bool Has(const Plan& plan, std::span<const Place> operands, DType dtype) {
  return std::ranges::any_of(
      operands, [&](const Place& operand) { return plan.buffers[operand.buffer].dtype == dtype; });
}

void ReadyVariables(const Plan& plan, const Step& step, const RunArgs& args) {
  for (int i = 0; i < step.num_inputs; ++i) {
    const Place& input = plan.inputs_of(step)[i];
    if (plan.buffers[input.buffer].dtype != DType::kResource || input.bytes == 0) continue;
    if (auto* variable = dynamic_cast<VariableCell*>(args.in<Handle>(i)->get())) {
      variable->GetReady(step.node->op().Has(kEffect));
    }
  }
}

}  // namespace

absl::Status Workspace::Rehearse(Rehearsal what) {
  const auto has_bodies = [](const internal::Step& step) { return !step.bodies.empty(); };
  if (what == Rehearsal::kBodies && std::ranges::none_of(plan_->steps, has_bodies)) {
    return absl::OkStatus();
  }
  std::vector<Array> stand_ins;
  for (int i = 0; i < std::ssize(plan_->inputs); ++i) {
    stand_ins.push_back(Zeroed(Array(plan_->inputs[i].dtype, plan_->inputs[i].shape)));
    BindInput(i, stand_ins.back().data());
  }
  MemoryMeter meter(static_cast<int64_t>(plan_->arena_bytes));  // inputs do not count
  for (int i = 0; i < std::ssize(plan_->results); ++i) {
    if (plan_->IsSized(i)) continue;
    ASSIGN_OR_RETURN(Array result, Allocate(plan_->results[i].dtype, plan_->results[i].shape));
    stand_ins.push_back(Zeroed(std::move(result)));
    BindResult(i, stand_ins.back().mutable_data());
  }
  RehearseBound(what);
  return absl::OkStatus();
}

void Workspace::RehearseBound(Rehearsal what) {
  const absl::Cleanup drop = [this] { DropVariants(); };
  Zero(DType::kUInt8, memory_[0].mutable_data(), memory_[0].bytes());
  for (int i = 0; i < std::ssize(steps_); ++i) {
    if (!RehearseStep(i, what)) BlankOutputs(i);
  }
  // Here the lanes of a stage have taken turns, so its workers are yet to start.
  for (const Stage& stage : plan_->stages) {
    Parallel(plan_->options.threads).For(std::ssize(stage.bounds) - 1, [](int64_t, int) {});
  }
}

// Returns whether the step has given its outputs.
bool Workspace::RehearseStep(int index, Rehearsal what) {
  CheckInterrupt();
  const internal::Step& step = plan_->steps[index];
  const RunArgs& args = steps_[index].args;
  if (!step.bodies.empty()) return live_steps_[index]->Rehearse(/*computes=*/true);

  const bool is_pure =
      step.node == nullptr || (!step.node->op().Has(kEffect | kStateful) &&
                               !Has(*plan_, plan_->inputs_of(step), DType::kResource));
  if (!is_pure) ReadyVariables(*plan_, step, args);
  if (!step.kernel) return live_steps_[index]->Rehearse(is_pure);
  // Bodies need their lists, but any numbers will do.
  const bool is_wanted =
      what == Rehearsal::kEverything || Has(*plan_, plan_->outputs_of(step), DType::kVariant);
  return is_pure && is_wanted && step.kernel->Run(args).ok();
}

// Its readers would otherwise see what the arena held before, which need not be of their dtype.
void Workspace::BlankOutputs(int index) {
  const std::span<const Place> outputs = plan_->outputs_of(plan_->steps[index]);
  for (size_t i = 0; i < outputs.size(); ++i) {
    Zero(plan_->buffers[outputs[i].buffer].dtype, steps_[index].args.outputs[i], outputs[i].bytes);
  }
}

}  // namespace tracefn::internal
