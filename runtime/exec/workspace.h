// The state of one call at a time of one plan: its arena, and its steps' pointers.
#pragma once

#include <memory>
#include <vector>

#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {

class LiveStep;
class Profile;
class StepMemory;
struct Plan;
struct Stage;

// For one thread at a time. Bindings last until they are replaced.
class Workspace {
 public:
  static absl::StatusOr<std::unique_ptr<Workspace>> Create(std::shared_ptr<const Plan> plan);
  ~Workspace();

  const Plan& plan() const { return *plan_; }

  // A result's shape is static unless it depends on the data.
  DType result_dtype(int result) const;
  const Shape& result_shape(int result) const;

  // Every input, and every result with a static shape, must be bound before Run. The memory of a
  // result must overlap no other binding. Strings are arrays of std::string.
  void BindInput(int input, const void* elements);
  void BindResult(int result, void* elements);

  // With static shapes, no strings and one thread: no allocation, lock or system call. After an
  // error the results are unspecified, and the workspace is still usable. May throw
  // std::bad_alloc, or what CheckInterrupt does.
  absl::Status Run();
  // The same with a clock around each step. Steps that would run side by side take turns.
  absl::Status RunProfiled(Profile& profile);

  enum class Rehearsal {
    kEverything,
    // What a first run may not reach: the bodies of conditionals and loops.
    kBodies,
  };
  // Does ahead of time what would make a run slow. It touches the memory, prepares steps that are
  // prepared when they run, plans every body, and readies the variables. For that it computes on
  // zeros, with each branch and one turn of each loop. It leaves out whatever has an effect or a
  // state, and ignores the errors of steps. It needs no bindings, and all must be made anew after
  // it.
  absl::Status Rehearse(Rehearsal what);
  // The same on what is bound. A result whose shape is not static may be left as no array.
  void RehearseBound(Rehearsal what);

  // After Run, a result whose shape is not static. It owns its memory.
  Array SizedResult(int result) const { return PeekSizedResult(result).Clone(); }
  // The same without a copy. The next run writes over it.
  const Array& PeekSizedResult(int result) const;

  // Whether a variable has changed that the plan holds as a constant. If so, get a new workspace.
  bool IsStale() const;

 private:
  explicit Workspace(std::shared_ptr<const Plan> plan);
  absl::Status AllocateMemory();
  void PointSteps();
  void Bind(int buffer, const void* elements);
  absl::Status RunGuarded();
  absl::Status RunSteps(int begin, int end, bool checks, Profile* profile = nullptr);
  absl::Status RunStage(const Stage& stage);
  absl::Status RunAllSteps(bool checks);
  void DropVariants();
  bool RehearseStep(int index, Rehearsal what);
  void BlankOutputs(int index);

  struct Step {
    const Kernel* kernel;  // null for a live step
    RunArgs args;
  };

  std::shared_ptr<const Plan> plan_;
  std::vector<Step> steps_;
  std::vector<void*> operands_;  // the inputs and outputs of all steps, in a row
  std::vector<Array> memory_;    // the arena, and the objects
  std::vector<Array> sized_;     // by buffer: the values whose shapes depend on the data
  std::vector<std::unique_ptr<LiveStep>> live_steps_;     // by step
  std::vector<std::unique_ptr<StepMemory>> step_memory_;  // of the other steps that make variants
  std::vector<Handle*> variants_;                         // those among the objects
  int64_t fixed_bytes_ = 0;  // of the arena, the objects and the results
  bool may_allocate_ = false;
};

}  // namespace tracefn::internal
