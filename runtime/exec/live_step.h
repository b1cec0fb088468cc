// A step that keeps state in its workspace, where a prepared kernel has none.
#pragma once

#include <memory>
#include <span>

#include "tracefn/runtime/exec/plan.h"
#include "tracefn/runtime/exec/step_memory.h"

namespace tracefn::internal {

class Profile;

class LiveStep : public StepMemory {
 public:
  // `operands` is the step's part of the workspace's pointers, and `sized` its arrays by buffer.
  struct Setting {
    const Plan& plan;
    const Step& step;
    std::span<void*> operands;
    std::span<Array> sized;
  };

  explicit LiveStep(const Setting& setting) : setting_(setting) {}

  // An error names its node. A profile, if there is one, is told of the steps in bodies.
  virtual absl::Status Run(Profile* profile) = 0;
  // Its part of Workspace::Rehearse. Without `computes` it only prepares. Returns whether it has
  // given its outputs; if not, those whose shapes are open are left as no arrays.
  bool Rehearse(bool computes);
  // That of the last run, if it had one.
  virtual const Kernel* kernel() const { return nullptr; }

 protected:
  // The same, once every input is known to be there.
  virtual bool RehearseOnInputs(bool computes) = 0;
  // Told when outputs that it has allocated are taken away.
  virtual void ForgetOutputs() {}

  const Plan& plan() const { return setting_.plan; }
  const Step& step() const { return setting_.step; }
  const Node& node() const { return *setting_.step.node; }

  // Points the input at its elements in this call, and returns their shape.
  const Shape& ReadInput(int input) {
    Array& sized = setting_.sized[plan().operands[step().first_operand + input].buffer];
    if (!sized) return step().infos[input].shape;
    setting_.operands[input] = sized.mutable_data();
    return sized.shape();
  }

  RunArgs Args(std::byte* scratch = nullptr) {
    return {setting_.operands.data(),
            setting_.operands.data() + step().num_inputs,
            scratch,
            Parallel(plan().options.threads),
            this,
            step().last_uses};
  }

  // An output whose shape stays the same keeps its memory.
  absl::StatusOr<void*> Allocate(int output, const Shape& shape) final;

 private:
  Setting setting_;
  bool is_rehearsing_ = false;
};

// Gives `array` the shape, with new memory unless it has that shape already.
absl::Status Resize(Array& array, DType dtype, const Shape& shape);

// For a node whose shapes depend on data. It prepares its kernel when it runs, and again only when
// an input's shape or a `known` input's value has changed.
std::unique_ptr<LiveStep> MakeDynamicStep(const LiveStep::Setting& setting);

// For a conditional or a loop. A body is planned when it first runs or rehearses with given shapes.
// A loop holds two copies of what it carries, and allocates only when a shape changes.
std::unique_ptr<LiveStep> MakeControlStep(const LiveStep::Setting& setting);

}  // namespace tracefn::internal
