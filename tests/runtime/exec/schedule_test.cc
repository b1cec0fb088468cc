#include "tracefn/runtime/exec/schedule.h"

#include <gmock/gmock.h>

#include <random>

namespace tracefn::internal {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Two towers of three steps each, and a step that joins them.
std::vector<Work> Towers(double nanos) {
  return {{nanos},      {nanos, {0}}, {nanos, {1}},   {nanos},
          {nanos, {3}}, {nanos, {4}}, {nanos, {2, 5}}};
}

TEST(Schedule, IndependentChainsBecomeLanes) {
  const Schedule schedule = MakeSchedule(Towers(8000), 2);
  ASSERT_EQ(schedule.stages.size(), 1);
  EXPECT_THAT(schedule.stages[0].bounds, ElementsAre(0, 3, 6));
}

TEST(Schedule, HasNoLanesWhereTheyDoNotPay) {
  EXPECT_THAT(MakeSchedule(Towers(8000), 1).stages, IsEmpty());
  EXPECT_THAT(MakeSchedule(Towers(100), 2).stages, IsEmpty());
  // Splitting each step keeps all sixteen threads busy.
  EXPECT_THAT(MakeSchedule(Towers(1e7), 16).stages, IsEmpty());
}

TEST(Schedule, KeepsDependenciesAndBarriers) {
  std::mt19937 random(2);
  size_t stages = 0;
  for (int round = 0; round < 200; ++round) {
    std::vector<Work> steps(1 + random() % 40);
    for (size_t i = 0; i < steps.size(); ++i) {
      steps[i] = {.nanos = static_cast<double>(random() % 20'000),
                  .is_barrier = random() % 15 == 0};
      for (size_t n = i == 0 ? 0 : random() % 3; n > 0; --n) {
        steps[i].after.push_back(static_cast<int>(random() % i));
      }
    }
    const Schedule schedule = MakeSchedule(steps, 3);
    stages += schedule.stages.size();
    ASSERT_EQ(schedule.order.size(), steps.size());

    // A step may start after `start` others have finished, unless they are in its own lane.
    std::vector<int> place(steps.size());
    std::vector<int> start(steps.size());
    std::vector<int> lane_start(steps.size());
    for (int i = 0; i < std::ssize(steps); ++i)
      place[schedule.order[i]] = start[i] = lane_start[i] = i;
    for (const Stage& stage : schedule.stages) {
      for (size_t lane = 0; lane + 1 < stage.bounds.size(); ++lane) {
        for (int i = stage.bounds[lane]; i < stage.bounds[lane + 1]; ++i) {
          start[i] = stage.bounds[0];
          lane_start[i] = stage.bounds[lane];
        }
      }
    }
    const auto precedes = [&](int earlier, int later) {
      const int a = place[earlier];
      const int b = place[later];
      return a < start[b] || (a >= lane_start[b] && a < b);
    };
    for (int step = 0; step < std::ssize(steps); ++step) {
      for (int earlier : steps[step].after) ASSERT_TRUE(precedes(earlier, step));
      for (int earlier = 0; earlier < step; ++earlier) {
        ASSERT_TRUE(precedes(earlier, step) ||
                    !(steps[earlier].is_barrier || steps[step].is_barrier));
      }
    }
  }
  EXPECT_GT(stages, 100);
}

}  // namespace
}  // namespace tracefn::internal
