#include "tracefn/runtime/exec/workspace.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <mutex>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/fence.h"
#include "tracefn/runtime/core/limits.h"
#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/runtime/exec/live_step.h"
#include "tracefn/runtime/exec/plan.h"
#include "tracefn/runtime/exec/profile.h"

namespace tracefn::internal {
namespace {

void* At(const void* buffer, size_t offset) {
  return const_cast<std::byte*>(static_cast<const std::byte*>(buffer)) + offset;
}

// For a kernel whose outputs the plan has placed.
class PlacedOutputs final : public StepMemory {
 public:
  explicit PlacedOutputs(void* const* outputs) : outputs_(outputs) {}
  absl::StatusOr<void*> Allocate(int output, const Shape&) override { return outputs_[output]; }

 private:
  void* const* outputs_;
};

// Lets the sanitizer see a kernel that strays within the arena. Lanes would undo each other's
// fences, so a plan that has them gets none.
absl::Status RunFenced(const Plan& plan, const Step& step, const RunArgs& args,
                       const Array& arena) {
  if (plan.stages.empty()) FenceOff(arena.data(), arena.bytes());
  const absl::Cleanup open = [&] { OpenUp(arena.data(), arena.bytes()); };
  OpenUp(args.scratch, step.kernel->needs().scratch_bytes);
  for (int i = 0; i < step.num_inputs + step.num_outputs; ++i) {
    const Buffer& buffer = plan.buffers[plan.operands[step.first_operand + i].buffer];
    if (buffer.kind == Buffer::Kind::kArena) {
      OpenUp(At(arena.data(), buffer.arena_offset), buffer.bytes);
    }
  }
  return step.kernel->Run(args);
}

}  // namespace

Workspace::Workspace(std::shared_ptr<const Plan> plan) : plan_(std::move(plan)) {}

Workspace::~Workspace() = default;

absl::StatusOr<std::unique_ptr<Workspace>> Workspace::Create(std::shared_ptr<const Plan> plan) {
  std::unique_ptr<Workspace> workspace(new Workspace(std::move(plan)));
  RETURN_IF_ERROR(workspace->AllocateMemory());
  workspace->PointSteps();
  return workspace;
}

absl::Status Workspace::AllocateMemory() {
  fixed_bytes_ = static_cast<int64_t>(plan_->arena_bytes);
  for (const Buffer& buffer : plan_->buffers) {
    if (buffer.kind == Buffer::Kind::kObjects || buffer.kind == Buffer::Kind::kResult) {
      fixed_bytes_ = AddDims(fixed_bytes_, static_cast<int64_t>(buffer.bytes));
    }
    may_allocate_ = may_allocate_ || kObjectTypes.contains(buffer.dtype);
  }
  if (fixed_bytes_ > ValueOf(Limit::kCallMemory)) {
    return ResourceExhausted(
        "the results and intermediate values need {} bytes of memory, which is past {}",
        fixed_bytes_, Describe(Limit::kCallMemory));
  }
  ASSIGN_OR_RETURN(memory_.emplace_back(),
                   Allocate(DType::kUInt8, {static_cast<int64_t>(plan_->arena_bytes)}));

  std::vector<const void*> starts(plan_->buffers.size());
  for (size_t i = 0; i < starts.size(); ++i) {
    const Buffer& buffer = plan_->buffers[i];
    if (buffer.kind == Buffer::Kind::kArena) {
      starts[i] = At(memory_[0].data(), buffer.arena_offset);
    } else if (buffer.constant) {
      starts[i] = buffer.constant.data();
    } else if (buffer.kind == Buffer::Kind::kObjects) {
      const auto count = static_cast<int64_t>(buffer.bytes / SizeOf(buffer.dtype));
      ASSIGN_OR_RETURN(memory_.emplace_back(), Allocate(buffer.dtype, {count}));
      starts[i] = memory_.back().data();
      if (buffer.dtype != DType::kVariant) continue;
      for (Handle& variant : memory_.back().mutable_elements<Handle>())
        variants_.push_back(&variant);
    }
  }
  for (const Place& place : plan_->operands) {
    const void* start = starts[place.buffer];
    operands_.push_back(start != nullptr ? At(start, place.offset) : nullptr);
  }
  return absl::OkStatus();
}

void Workspace::PointSteps() {
  for (const internal::Step& step : plan_->steps) {
    void** const inputs = operands_.data() + step.first_operand;
    steps_.push_back({step.kernel.get(),
                      {inputs, inputs + step.num_inputs,
                       static_cast<std::byte*>(At(memory_[0].data(), step.scratch_offset)),
                       Parallel(plan_->options.threads), nullptr, step.last_uses}});
    if (step.kernel) {
      const auto is_variant = [&](const Place& output) {
        return plan_->buffers[output.buffer].dtype == DType::kVariant;
      };
      if (std::ranges::none_of(plan_->outputs_of(step), is_variant)) continue;
      step_memory_.push_back(std::make_unique<PlacedOutputs>(inputs + step.num_inputs));
      steps_.back().args.allocator = step_memory_.back().get();
      continue;
    }
    may_allocate_ = true;
    sized_.resize(plan_->buffers.size());
    live_steps_.resize(plan_->steps.size());
    const LiveStep::Setting setting = {
        *plan_, step, std::span(inputs, step.num_inputs + step.num_outputs), sized_};
    live_steps_[steps_.size() - 1] =
        step.bodies.empty() ? MakeDynamicStep(setting) : MakeControlStep(setting);
  }
  for (const Stage& stage : plan_->stages) {
    for (int i = stage.bounds.front(); i < stage.bounds.back(); ++i) {
      steps_[i].args.parallel = Parallel(1);
    }
  }
}

DType Workspace::result_dtype(int result) const { return plan_->results[result].dtype; }

const Shape& Workspace::result_shape(int result) const { return plan_->results[result].shape; }

void Workspace::BindInput(int input, const void* elements) {
  Bind(plan_->inputs[input].buffer, elements);
}

void Workspace::BindResult(int result, void* elements) {
  Bind(plan_->results[result].buffer, elements);
}

void Workspace::Bind(int buffer, const void* elements) {
  for (int operand : plan_->buffers[buffer].operands) {
    operands_[operand] = At(elements, plan_->operands[operand].offset);
  }
}

const Array& Workspace::PeekSizedResult(int result) const {
  return sized_[plan_->results[result].buffer];
}

bool Workspace::IsStale() const { return plan_->options.IsStale(); }

absl::Status Workspace::Run() {
  return may_allocate_ || IsWatched() ? RunGuarded() : RunAllSteps(false);
}

absl::Status Workspace::RunGuarded() {
  MemoryMeter meter(fixed_bytes_);
  const absl::Cleanup drop = [this] { DropVariants(); };
  if (steps_.empty()) CheckInterrupt();  // a loop may consist of nothing else
  return RunAllSteps(IsWatched());
}

// A list that stayed behind could not serve the next run.
void Workspace::DropVariants() {
  for (Handle* variant : variants_) *variant = nullptr;
}

[[gnu::always_inline]] inline absl::Status Workspace::RunAllSteps(bool checks) {
  int done = 0;
  for (const Stage& stage : plan_->stages) {
    RETURN_IF_ERROR(RunSteps(done, stage.bounds.front(), checks));
    RETURN_IF_ERROR(RunStage(stage));
    done = stage.bounds.back();
  }
  return RunSteps(done, static_cast<int>(steps_.size()), checks);
}

inline absl::Status Workspace::RunSteps(int begin, int end, bool checks, Profile* profile) {
  for (int i = begin; i < end; ++i) {
    if (checks) CheckInterrupt();
    const Step& step = steps_[i];
    absl::Status status = step.kernel == nullptr ? live_steps_[i]->Run(profile)
                          : kHasFences ? RunFenced(*plan_, plan_->steps[i], step.args, memory_[0])
                                       : step.kernel->Run(step.args);
    if (!status.ok()) [[unlikely]] {
      return step.kernel != nullptr ? plan_->steps[i].node->Annotate(status) : status;
    }
  }
  return absl::OkStatus();
}

absl::Status Workspace::RunProfiled(Profile& profile) {
  MemoryMeter meter(fixed_bytes_);
  const absl::Cleanup drop = [this] { DropVariants(); };
  CheckInterrupt();
  for (int i = 0; i < std::ssize(steps_); ++i) {
    const double counted = profile.total_nanos();
    const auto start = Profile::Clock::now();
    RETURN_IF_ERROR(RunSteps(i, i + 1, IsWatched(), &profile));
    const auto end = Profile::Clock::now();
    const Kernel* kernel =
        steps_[i].kernel != nullptr ? steps_[i].kernel : live_steps_[i]->kernel();
    profile.Add(plan_->steps[i].node, start, end, profile.total_nanos() - counted,
                kernel != nullptr ? kernel->needs().flops : 0);
  }
  return absl::OkStatus();
}

// Of several errors the first lane's is reported, whichever came first in time.
absl::Status Workspace::RunStage(const Stage& stage) {
  std::mutex mutex;
  absl::Status error;
  int64_t failed_lane = std::ssize(stage.bounds);
  Parallel(plan_->options.threads).For(std::ssize(stage.bounds) - 1, [&](int64_t lane, int) {
    absl::Status status = RunSteps(stage.bounds[lane], stage.bounds[lane + 1], IsWatched());
    if (status.ok()) return;
    const std::lock_guard lock(mutex);
    if (lane < failed_lane) {
      failed_lane = lane;
      error = std::move(status);
    }
  });
  return error;
}

}  // namespace tracefn::internal
