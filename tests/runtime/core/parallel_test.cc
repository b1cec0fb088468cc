#include "tracefn/runtime/core/parallel.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

namespace tracefn::internal {
namespace {

int64_t SumOfTasks(int threads, int64_t tasks) {
  std::atomic<int64_t> sum = 0;
  Parallel(threads).For(tasks, [&](int64_t task, int) { sum += task; });
  return sum;
}

// Neither task ends until both have begun, so this returns only if a worker takes one.
void Meet() {
  std::atomic<int> arrived = 0;
  Parallel(2).For(2, [&](int64_t, int) {
    ++arrived;
    while (arrived < 2) std::this_thread::yield();
  });
}

TEST(Parallel, RunsEachTaskOnceAndNeverSharesAWorkerNumber) {
  for (const int threads : {1, 2, 5}) {
    std::vector<int> runs(2000);
    std::vector<std::atomic<int>> inside(threads);
    Parallel(threads).For(std::ssize(runs), [&](int64_t task, int worker) {
      EXPECT_EQ(++inside.at(worker), 1);
      ++runs[task];
      --inside[worker];
    });
    EXPECT_EQ(runs, std::vector<int>(2000, 1));
  }
}

TEST(Parallel, RangesCoverTheCount) {
  for (const int64_t count : {0, 1, 7, 1000, 1001}) {
    std::vector<int> runs(count);
    Parallel(3).ForRanges(count, 1e6, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) ++runs[i];
    });
    EXPECT_EQ(runs, std::vector<int>(count, 1));
  }
}

TEST(Parallel, ShortWorkStaysWithTheCaller) {
  int ranges = 0;
  Parallel(8).ForRanges(100, 1, [&](int64_t, int64_t, int) { ++ranges; });
  EXPECT_EQ(ranges, 1);
}

TEST(Parallel, ASleepingWorkerWakes) {
  Meet();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  Meet();
  EXPECT_EQ(SumOfTasks(2, 10), 45);
}

TEST(Parallel, ServesManyCallersAndNestedCalls) {
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([] {
      for (int i = 0; i < 200; ++i) {
        Parallel(3).For(3, [](int64_t, int) { EXPECT_EQ(SumOfTasks(3, 10), 45); });
      }
    });
  }
}

TEST(Parallel, RethrowsInTheCaller) {
  EXPECT_THROW(Parallel(2).For(100, [](int64_t, int) { throw std::length_error("task"); }),
               std::length_error);
  EXPECT_EQ(SumOfTasks(2, 10), 45);
}

TEST(Parallel, AForkedChildGetsWorkersOfItsOwn) {
  Meet();
  const pid_t child = fork();
  if (child == 0) {
    Meet();
    _exit(static_cast<int>(SumOfTasks(2, 10)));
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 45);
}

}  // namespace
}  // namespace tracefn::internal
