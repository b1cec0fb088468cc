// Decides which independent steps run side by side, knowing only their costs and dependencies.
//
// Steps are joined into chains, in which each feeds only the next. Chains at the same depth are
// independent, and become the lanes of a stage if that is quicker than splitting each step.
#pragma once

#include <span>
#include <vector>

namespace tracefn::internal {

struct Work {
  double nanos = 0;
  std::vector<int> after = {};  // earlier steps
  bool is_barrier = false;      // nothing moves past it or runs beside it
};

// Lane i runs the steps from bounds[i] up to bounds[i + 1], on one thread.
struct Stage {
  std::vector<int> bounds;
};

struct Schedule {
  std::vector<int> order;
  // In terms of `order`, and ascending. A step in no stage runs alone, with all threads.
  std::vector<Stage> stages;
};

Schedule MakeSchedule(std::span<const Work> steps, int threads);

}  // namespace tracefn::internal
