#include "tracefn/runtime/exec/schedule.h"

#include <algorithm>

#include "tracefn/runtime/core/parallel.h"

namespace tracefn::internal {
namespace {

// What it costs to hand work to the pool and collect it, and what a kernel loses by being split.
constexpr double kHandOverNanos = 1500;
constexpr double kSplitEfficiency = 0.9;

struct Chain {
  std::vector<int> steps;
  double nanos = 0;
  size_t depth = 0;
};
using Level = std::vector<Chain>;

// The chains of the steps in [begin, end) by depth, the longest of a level first.
std::vector<Level> FindLevels(std::span<const Work> steps, int begin, int end) {
  std::vector<std::vector<int>> before(end - begin);
  std::vector<int> readers(end - begin);
  for (int step = begin; step < end; ++step) {
    std::vector<int>& local = before[step - begin];
    for (int earlier : steps[step].after) {
      if (earlier >= begin) local.push_back(earlier - begin);
    }
    std::ranges::sort(local);
    local.erase(std::unique(local.begin(), local.end()), local.end());
    for (int earlier : local) ++readers[earlier];
  }

  std::vector<Chain> chains;
  std::vector<size_t> chain_of(end - begin);
  for (int i = 0; i < end - begin; ++i) {
    if (before[i].size() == 1 && readers[before[i][0]] == 1) {
      chain_of[i] = chain_of[before[i][0]];
    } else {
      size_t depth = 0;
      for (int earlier : before[i]) depth = std::max(depth, chains[chain_of[earlier]].depth + 1);
      chain_of[i] = chains.size();
      chains.emplace_back().depth = depth;
    }
    chains[chain_of[i]].steps.push_back(begin + i);
    chains[chain_of[i]].nanos += steps[begin + i].nanos;
  }

  std::ranges::stable_sort(chains, std::greater<>(), &Chain::nanos);
  std::vector<Level> levels;
  for (Chain& chain : chains) {
    if (chain.depth >= levels.size()) levels.resize(chain.depth + 1);
    levels[chain.depth].push_back(std::move(chain));
  }
  return levels;
}

bool LanesPay(const Level& level, std::span<const Work> steps, int threads) {
  double total = 0;
  double one_by_one = 0;
  std::vector<double> loads(std::min<size_t>(threads, level.size()));
  for (const Chain& chain : level) {
    total += chain.nanos;
    *std::ranges::min_element(loads) += chain.nanos;
    for (int step : chain.steps) {
      const double nanos = steps[step].nanos;
      const int shares = Parallel(threads).ThreadsFor(nanos);
      one_by_one += shares == 1 ? nanos : nanos / (shares * kSplitEfficiency) + kHandOverNanos;
    }
  }
  const double in_lanes = std::ranges::max(loads);
  return total - in_lanes >= kNanosWorthAThread && in_lanes + kHandOverNanos < one_by_one;
}

void ScheduleSegment(std::span<const Work> steps, int begin, int end, int threads,
                     Schedule& schedule) {
  const auto lanes_pay = [&](const Level& level) { return LanesPay(level, steps, threads); };
  const std::vector<Level> levels =
      threads > 1 ? FindLevels(steps, begin, end) : std::vector<Level>();
  if (std::ranges::none_of(levels, lanes_pay)) {
    // The given order is depth first, which keeps fewer values alive.
    for (int step = begin; step < end; ++step) schedule.order.push_back(step);
    return;
  }
  for (const Level& level : levels) {
    Stage stage = {{static_cast<int>(schedule.order.size())}};
    for (const Chain& chain : level) {
      schedule.order.insert(schedule.order.end(), chain.steps.begin(), chain.steps.end());
      stage.bounds.push_back(static_cast<int>(schedule.order.size()));
    }
    if (lanes_pay(level)) schedule.stages.push_back(std::move(stage));
  }
}

}  // namespace

Schedule MakeSchedule(std::span<const Work> steps, int threads) {
  Schedule schedule;
  const int count = static_cast<int>(steps.size());
  int begin = 0;
  for (int end = 0; end <= count; ++end) {
    if (end < count && !steps[end].is_barrier) continue;
    ScheduleSegment(steps, begin, end, threads, schedule);
    if (end < count) schedule.order.push_back(end);
    begin = end + 1;
  }
  return schedule;
}

}  // namespace tracefn::internal
