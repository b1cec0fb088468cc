// Where the time of a function's calls goes, step by step.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tracefn/tracer/inspect/subject.h"
#include "tracefn/tracer/profile.h"

namespace tracefn::internal {

struct StepTimes {
  // Calls the function for about `seconds`, and at least twice, with a clock around each step.
  // `before_call` may be null.
  static absl::StatusOr<StepTimes> Measure(const Concrete& function, std::span<const Array> inputs,
                                           double seconds,
                                           const std::function<void()>& before_call = nullptr);

  // The costliest steps, and then the sums by op, in 80 columns.
  std::string Table() const;
  // An array of all the steps.
  std::string Json() const;

  std::vector<ProfileStep> steps;  // the costliest first
  // Of the first calls, for chrome://tracing and Perfetto.
  std::string chrome_trace;
  std::string html;
};

}  // namespace tracefn::internal
