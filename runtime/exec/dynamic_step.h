// A workspace's side of a step whose shapes depend on data.
#pragma once

#include <span>
#include <vector>

#include "tracefn/runtime/exec/plan.h"

namespace tracefn::internal {

// Prepares its kernel when it runs, and again only when an input's shape or a `known` input's value
// has changed. Outputs whose shapes stay the same keep their memory.
class DynamicStep final : private OutputAllocator {
 public:
  // `operands` is the step's part of the workspace's pointers, and `sized` its arrays by buffer.
  DynamicStep(const Plan& plan, const Step& step, std::span<void*> operands,
              std::span<Array> sized);

  absl::Status Run();

 private:
  // Returns whether the inputs differ from those that the kernel was prepared for.
  bool ReadInputs();
  absl::Status PrepareKernel();
  absl::StatusOr<void*> Allocate(int output, const Shape& shape) override;

  const Plan& plan_;
  const Step& step_;
  std::span<void*> operands_;
  std::span<Array> sized_;

  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
  bool prepared_ = false;
  KernelPtr kernel_;
  Array scratch_;
};

}  // namespace tracefn::internal
