#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/exec/live_step.h"
#include "tracefn/runtime/exec/placement.h"
#include "tracefn/runtime/exec/plan_cache.h"
#include "tracefn/runtime/exec/workspace.h"
#include "tracefn/runtime/op/control.h"

namespace tracefn::internal {
namespace {

// A tensor that lies elsewhere.
struct Argument {
  const Shape* shape = nullptr;
  const void* data = nullptr;

  static Argument Of(const Array& array) { return {&array.shape(), array.data()}; }
};

// Runs one body, and keeps the workspace for its latest shapes.
class BodyRunner {
 public:
  explicit BodyRunner(PlanCache& plans) : plans_(&plans) {}

  // Writes over the `results` of an earlier run where their shapes fit. An argument that lies in
  // its element of `expendable` may be updated in place, and so become the result.
  absl::Status Run(std::span<const Argument> arguments, std::span<Array> results, Profile* profile,
                   std::span<Array> expendable = {}) {
    RETURN_IF_ERROR(Bind(arguments, results, expendable));
    RETURN_IF_ERROR(profile == nullptr ? workspace_->Run() : workspace_->RunProfiled(*profile));
    return CopySized(results);
  }

  // Returns whether it has given all results.
  bool Rehearse(std::span<const Argument> arguments, std::span<Array> results) {
    if (!Bind(arguments, results, {}).ok()) return false;
    workspace_->RehearseBound(Workspace::Rehearsal::kEverything);
    for (int i = 0; i < std::ssize(results); ++i) {
      if (workspace_->plan().IsSized(i) && !workspace_->PeekSizedResult(i)) return false;
    }
    return CopySized(results).ok();
  }

 private:
  [[gnu::always_inline]] absl::Status Bind(std::span<const Argument> arguments,
                                           std::span<Array> results, std::span<Array> expendable) {
    if (workspace_ == nullptr ||
        !std::ranges::equal(workspace_->plan().inputs, arguments,
                            [](auto& port, auto& given) { return port.shape == *given.shape; })) {
      RETURN_IF_ERROR(Replan(arguments));
    }
    const Plan& plan = workspace_->plan();
    for (int i = 0; i < std::ssize(arguments); ++i) workspace_->BindInput(i, arguments[i].data);
    for (int i = 0; i < std::ssize(results); ++i) {
      if (plan.IsSized(i)) continue;
      if (!expendable.empty() && in_place_[i] && expendable[i] &&
          expendable[i].data() == arguments[i].data) {
        std::swap(results[i], expendable[i]);
      }
      RETURN_IF_ERROR(Resize(results[i], plan.results[i].dtype, plan.results[i].shape));
      workspace_->BindResult(i, results[i].mutable_data());
    }
    return absl::OkStatus();
  }

  [[gnu::always_inline]] absl::Status CopySized(std::span<Array> results) {
    const Plan& plan = workspace_->plan();
    for (int i = 0; i < std::ssize(results); ++i) {
      if (!plan.IsSized(i)) continue;
      const Array& sized = workspace_->PeekSizedResult(i);
      RETURN_IF_ERROR(Resize(results[i], sized.dtype(), sized.shape()));
      CopyElements(sized.dtype(), sized.data(), sized.size(), results[i].mutable_data());
    }
    return absl::OkStatus();
  }

  absl::Status Replan(std::span<const Argument> arguments) {
    std::vector<Shape> shapes;
    for (const Argument& argument : arguments) shapes.push_back(*argument.shape);
    workspace_.reset();
    std::shared_ptr<const Plan> plan = plans_->PlanFor(shapes);
    in_place_ = ResultsInPlace(*plan);
    ASSIGN_OR_RETURN(workspace_, Workspace::Create(std::move(plan)));
    return absl::OkStatus();
  }

  PlanCache* plans_;
  std::unique_ptr<Workspace> workspace_;
  std::vector<bool> in_place_;
};

// A handle that stayed behind would make the next change of its list a copy.
void DropVariants(std::span<Array> arrays) {
  for (Array& array : arrays) {
    if (array && array.dtype() == DType::kVariant) array.mutable_elements<Handle>()[0] = nullptr;
  }
}

class ControlStep final : public LiveStep {
 public:
  explicit ControlStep(const Setting& setting)
      : LiveStep(setting),
        arguments_(step().num_inputs),
        held_(step().num_inputs),
        results_(step().num_outputs) {
    for (const auto& plans : step().bodies) bodies_.emplace_back(*plans);
  }

  absl::Status Run(Profile* profile) override {
    const absl::Cleanup drop = [this] { DropAllVariants(); };
    ReadArguments();
    return node().Is(kLoop) ? RunLoop(profile) : RunBranch(profile);
  }

 private:
  bool RehearseOnInputs(bool) override {
    const absl::Cleanup drop = [this] { DropAllVariants(); };
    ReadArguments();
    return node().Is(kLoop) ? RehearseLoop() : RehearseBranches();
  }

  void DropAllVariants() {
    DropVariants(held_);
    DropVariants(results_);
  }

  // One turn, whatever the condition says.
  bool RehearseLoop() {
    bodies_[kLoopCondition].Rehearse(arguments_, {&condition_, 1});
    if (!bodies_[kLoopStep].Rehearse(arguments_, results_)) return false;
    for (int i = 0; i < step().num_outputs; ++i) {
      // The second copy, which later turns write.
      const Array& result = results_[i];
      if (!Resize(held_[i], result.dtype(), result.shape()).ok()) return false;
      if (!kObjectTypes.contains(result.dtype())) {
        CopyElements(result.dtype(), result.data(), result.size(), held_[i].mutable_data());
      }
    }
    return GiveResults().ok();
  }

  bool RehearseBranches() {
    bool has_outputs = false;
    for (BodyRunner& body : bodies_) {
      // Each body may take the variants away, so it gets handles of its own.
      std::vector<Array> variants = held_;
      std::vector<Argument> arguments = arguments_;
      for (size_t i = 0; i < variants.size() && &body != &bodies_.back(); ++i) {
        if (variants[i]) arguments[i] = Argument::Of(variants[i] = variants[i].Clone());
      }
      if (body.Rehearse(std::span(arguments).subspan(1), results_))
        has_outputs = GiveResults().ok();
    }
    return has_outputs;
  }

  // A body may move a variant out of its input, so it is given a handle of its own.
  void ReadArguments() {
    for (int i = 0; i < step().num_inputs; ++i) {
      const Shape& shape = ReadInput(i);
      arguments_[i] = {&shape, Args().inputs[i]};
      if (step().infos[i].dtype != DType::kVariant) continue;
      if (!held_[i]) held_[i] = Array(DType::kVariant, {});
      held_[i].mutable_elements<Handle>()[0] = Args().Take(i);
      arguments_[i] = Argument::Of(held_[i]);
    }
  }

  absl::Status RunBranch(Profile* profile) {
    const absl::StatusOr<int> choice =
        ChooseBody(node().attrs(), static_cast<int>(bodies_.size()), step().infos[0].dtype,
                   *arguments_[0].shape, arguments_[0].data);
    if (!choice.ok()) return node().Annotate(choice.status());
    RETURN_IF_ERROR(bodies_[*choice].Run(std::span(arguments_).subspan(1), results_, profile));
    return GiveResults();
  }

  absl::Status GiveResults() {
    for (int i = 0; i < step().num_outputs; ++i)
      RETURN_IF_ERROR(Give(i, Argument::Of(results_[i])));
    return absl::OkStatus();
  }

  absl::Status RunLoop(Profile* profile) {
    for (;;) {
      RETURN_IF_ERROR(bodies_[kLoopCondition].Run(arguments_, {&condition_, 1}, profile));
      const auto goes_on = IsTrue(condition_.dtype(), condition_.shape(), condition_.data());
      if (!goes_on.ok()) return node().Annotate(goes_on.status());
      if (!*goes_on) break;
      RETURN_IF_ERROR(bodies_[kLoopStep].Run(arguments_, results_, profile, held_));
      for (int i = 0; i < step().num_outputs; ++i) {
        std::swap(held_[i], results_[i]);
        arguments_[i] = Argument::Of(held_[i]);
      }
      DropVariants(results_);
    }
    for (int i = 0; i < step().num_outputs; ++i) RETURN_IF_ERROR(Give(i, arguments_[i]));
    return absl::OkStatus();
  }

  absl::Status Give(int output, const Argument& value) {
    const absl::StatusOr<void*> place = Allocate(output, *value.shape);
    if (!place.ok()) return node().Annotate(place.status());
    CopyElements(node().output(output).dtype(), value.data, value.shape->num_elements(), *place);
    return absl::OkStatus();
  }

  std::vector<BodyRunner> bodies_;
  std::vector<Argument> arguments_;
  std::vector<Array> held_;  // by input: variants, and what a loop carries
  std::vector<Array> results_;
  Array condition_;
};

}  // namespace

std::unique_ptr<LiveStep> MakeControlStep(const LiveStep::Setting& setting) {
  return std::make_unique<ControlStep>(setting);
}

}  // namespace tracefn::internal
