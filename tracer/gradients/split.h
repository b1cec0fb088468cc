// A function cut in two, so that a tape can treat it as one step: a forward function that also
// gives the values that the gradient needs, and a backward function that takes them.
#pragma once

#include <absl/functional/function_ref.h>

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "tracefn/tracer/gradients/backprop.h"
#include "tracefn/tracer/internal/concrete.h"

namespace tracefn::internal {

// Immutable but for its cache, and safe to use from many threads.
class SplitFunction {
 public:
  using Body = absl::FunctionRef<std::vector<Tensor>(std::span<const Tensor> parameters)>;

  // Traces both functions. The body's operands are its parameters and then `captures`, which it
  // uses as they are; `watched` says for which of these a gradient may be asked. The info of a
  // parameter that is a variable has a value, which describes it.
  SplitFunction(const std::string& name, const ProgramOptions& options,
                std::span<const TensorInfo> parameters, std::span<const Tensor> captures,
                const std::vector<bool>& watched, Body body);

  // The body's results, and then the saved values.
  const Concrete& forward() const { return *forward_; }
  size_t result_count() const { return result_count_; }
  std::span<const TensorInfo> saved() const { return forward_->outputs().subspan(result_count_); }

  // Whether an operand can get a gradient at all.
  bool Reaches(size_t operand) const { return fetch_of_[operand] >= 0; }
  // Throws the error of any step without a rule between those results and those operands.
  void CheckPassable(const GradientContext& context) const;

  // For `context`, whose inputs are the operands and whose outputs are the results, returns the
  // gradient of each operand that is wanted and reached. A result without one counts as zeros.
  std::vector<Tensor> Backward(const GradientContext& context, std::span<const Tensor> saved) const;

 private:
  // Where the backward function gets an input, after the gradients.
  struct Supply {
    bool is_saved;  // or else an operand
    size_t index;
  };

  void TraceBackward(const Tape& tape, std::span<const Tensor> results,
                     std::span<const Tensor> operands);
  std::vector<Tensor> TakeCaptures(const Trace& forward, std::span<const Tensor> parameters);
  const Concrete& BackwardFor(const std::vector<int>& fetches) const;

  std::shared_ptr<const Concrete> forward_;
  size_t result_count_ = 0;
  Concrete::Definition backward_;
  std::vector<size_t> seeded_;  // the results whose gradients it takes
  std::vector<Supply> supplies_;
  std::vector<int> fetch_of_;  // by operand; -1 for None
  std::vector<Gap> gaps_;      // their targets are those in seeded_

  // Each gives only some of the gradients, and so computes no more.
  mutable std::mutex mutex_;
  mutable std::map<std::vector<int>, std::unique_ptr<const Concrete>> pruned_;
};

// Makes `function`'s call.
std::vector<Tensor> CallWith(const Concrete& function, std::span<const Tensor> inputs);

// The backward pass of `context` is about to use `saved`. A recording tape that has seen the
// forward step but not how those came about would take them for constants, so it gets an error to
// report.
void GuardSavedValues(const GradientContext& context, std::span<const Tensor> saved);

}  // namespace tracefn::internal
