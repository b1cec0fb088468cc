// `tracefn bench --profile`.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tracefn/runtime/exec/program.h"
#include "tracefn/tools/command/deadline.h"

namespace tracefn::internal {

// Means for one call.
struct StepCost {
  std::vector<std::string> nodes;  // the user's names for those that the step computes
  std::string op;
  double runs = 0;
  double micros = 0;
  double share = 0;
  double gflops = 0;  // per second; 0 for all but products and convolutions
};

// Calls the program for about `seconds` with a clock around each step. The costliest come first.
absl::StatusOr<std::vector<StepCost>> ProfileSteps(const Program& program,
                                                   std::span<const Array> inputs, double seconds,
                                                   const Deadline& deadline);

// The costliest steps, and then the sums by op, in 80 columns.
std::string ProfileTable(std::span<const StepCost> steps);
// A JSON array of all of them.
std::string ProfileJson(std::span<const StepCost> steps);

}  // namespace tracefn::internal
