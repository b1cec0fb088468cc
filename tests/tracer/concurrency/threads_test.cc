#include <atomic>
#include <latch>
#include <thread>

#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {
namespace {

// Calls body(0), body(1)... on threads that start together.
void OnThreads(int count, const std::function<void(int)>& body) {
  std::latch ready(count);
  std::vector<std::thread> threads;
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      ready.arrive_and_wait();
      body(i);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Threads, OneTracesAKeyWhileOthersWait) {
  int runs = 0;
  const auto f = function([&](const Tensor& x) {
    ++runs;
    for (int i = 0; i < 100; ++i) std::this_thread::yield();
    return x * 2;
  });
  OnThreads(8, [&](int i) { EXPECT_EQ(f(i).item<int>(), 2 * i); });
  EXPECT_EQ(runs, 1);
}

TEST(Threads, AWaiterTracesAgainAfterAFailure) {
  int runs = 0;
  std::atomic<int> failures = 0;
  const auto f = function([&] { return ++runs == 1 ? throw ValueError("first") : constant(7); });
  OnThreads(4, [&](int) {
    try {
      EXPECT_EQ(f().item<int>(), 7);
    } catch (const ValueError&) {
      ++failures;
    }
  });
  EXPECT_EQ(failures, 1);
  EXPECT_EQ(runs, 2);
}

TEST(Threads, ATraceIsLocalToItsThreadAndBlocksNoCachedCall) {
  Function<Tensor(Tensor, bool)> f;
  f = function([&](const Tensor& x, bool look) {
    OnThreads(look ? 1 : 0, [&](int) {
      EXPECT_EQ((constant(1) + 1).item<int>(), 2);
      EXPECT_EQ(f(3, false).item<int>(), -3);
      EXPECT_THAT([&] { x + 1; }, Raises<TypeError>("out of scope"));
    });
    return -x;
  });
  f(1, false);
  EXPECT_EQ(f(2, true).item<int>(), -2);
}

TEST(Threads, CallsSurviveEvictionByOthers) {
  const auto f = function([](const Tensor& x, int n) { return x * n; }, {.max_traces = 2});
  OnThreads(4, [&](int thread) {
    for (int i = 0; i < 2000; ++i) {
      const int n = thread == 0 ? i % 5 : thread;
      ASSERT_EQ(reduce_sum(f(constant(i, {100}), n)).item<int>(), 100 * i * n);
    }
  });
  EXPECT_GT(f.trace_count(), 1000);
}

TEST(Threads, FunctionsThatTraceEachOtherDoNotDeadlock) {
  std::latch both_tracing(2);
  Function<Tensor(bool)> functions[2];
  for (int i : {0, 1}) {
    functions[i] = function([&, i](bool outer) {
      if (!outer) return constant(i);
      both_tracing.arrive_and_wait();
      return functions[1 - i](false);
    });
  }
  OnThreads(2, [&](int i) { EXPECT_EQ(functions[i](true).item<int>(), 1 - i); });
}

TEST(Threads, AFunctionMayBeCalledAsItsThreadEnds) {
  const auto f = function([](const Tensor& x) { return x + 1; });
  int last = 0;
  OnThreads(1, [&](int) {
    thread_local const std::shared_ptr<void> at_exit(
        nullptr, [&](void*) { last = f(constant(2)).item<int>(); });
    f(constant(1));
  });
  EXPECT_EQ(last, 3);
}

TEST(Threads, EachHasItsOwnRunnerOfOneFunction) {
  const ConcreteFunction f = function([](const Tensor& x) {
                               return reduce_sum(x);
                             }).get_concrete_function(TensorSpec({none}));
  OnThreads(4, [&](int thread) {
    Runner runner(f);
    for (int size = thread; size < 100; ++size) {
      runner.bind_input(Ones({size}));
      ASSERT_TRUE(runner.run().ok());
      EXPECT_EQ(runner.output().item<float>(), size);
    }
  });
}

}  // namespace
}  // namespace tracefn::test
