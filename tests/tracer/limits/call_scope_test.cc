#include <absl/cleanup/cleanup.h>

#include <latch>
#include <thread>

#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {
namespace {

using namespace std::chrono_literals;

constexpr char kModel[] = "fixtures/saved_model_v1/module";

// It counts up to its argument, and so never ends for a negative one.
auto Counter(int threads = 1) {
  return function(
      [](const Tensor& end) {
        return while_loop([&](const Tensor& i) { return i != end; },
                          [](const Tensor& i) { return (i + 1) % 1000; }, constant(0));
      },
      {.threads = threads});
}

// Counts the places where work could be stopped, and stops it at one of them.
class CheckPoints {
 public:
  explicit CheckPoints(int stop_at = -1) {
    seen_ = 0;
    stop_at_ = stop_at;
    internal::current_watch = &watch_;
  }
  CheckPoints(const CheckPoints&) = delete;
  ~CheckPoints() { internal::current_watch = nullptr; }
  static int seen() { return seen_; }

 private:
  static void Visit(internal::Watch::Cause) {
    if (seen_++ >= stop_at_ && stop_at_ >= 0) throw CancelledError("stopped");
  }
  static inline std::atomic<int> seen_ = 0;
  static inline int stop_at_ = -1;
  const std::atomic<bool> always_ = true;
  const internal::Watch watch_ = {.cancelled = &always_, .raise = Visit};
};

TEST(CallScope, ADeadlineEndsAnEndlessLoopAndTheFunctionGoesOn) {
  for (const int threads : {1, 2}) {
    const auto count = Counter(threads);
    EXPECT_THAT(
        [&] {
          const CallScope scope({.timeout = 20ms});
          count(-1);
        },
        Raises<DeadlineExceededError>("deadline"));
    EXPECT_EQ(count(7).item<int>(), 7);
  }
}

TEST(CallScope, ALoopThatDoesNothingEndsToo) {
  const auto spin = function([](const Tensor& go) {
    return while_loop([](const Tensor& on) { return on; }, [](const Tensor& on) { return on; }, go);
  });
  EXPECT_FALSE(spin(false).item<bool>());
  const auto with_deadline = [](const auto& work) {
    return [work] {
      const CallScope scope({.deadline = std::chrono::steady_clock::now() + 20ms});
      work();
    };
  };
  EXPECT_THROW(with_deadline([&] { spin(true); })(), DeadlineExceededError);
  EXPECT_THROW(with_deadline([&] { compare(spin, constant(true)); })(), DeadlineExceededError);
  const RunEagerly eagerly;
  EXPECT_THROW(with_deadline([&] { spin(true); })(), DeadlineExceededError);
}

TEST(CallScope, AnotherThreadCancelsARunner) {
  Runner runner(Counter().get_concrete_function(0));
  runner.bind_input(constant(-1));
  const CancellationManager manager;
  EXPECT_FALSE(manager.is_cancelled());
  {
    const std::jthread canceller([manager] {
      std::this_thread::sleep_for(10ms);
      manager.start_cancel();
    });
    const CallScope scope({.cancellation = manager});
    EXPECT_EQ(runner.run().code(), ErrorCode::kCancelled);
  }
  EXPECT_TRUE(manager.is_cancelled());
  runner.bind_input(constant(5));
  ASSERT_TRUE(runner.run().ok());
  EXPECT_EQ(runner.output().item<int>(), 5);
}

TEST(CallScope, WhatIsDueStopsEveryKindOfWorkAtItsStart) {
  const auto twice = function([](const Tensor& x) { return x + x; });
  const Tensor one = constant(1);
  const Model model = load(kModel);
  twice(one);
  {
    const CallScope scope({.timeout = -1s});
    EXPECT_THROW(one + one, DeadlineExceededError);
    EXPECT_THROW(twice(one), DeadlineExceededError);
    EXPECT_THROW(twice.get_concrete_function(1.0F), DeadlineExceededError);
    EXPECT_THROW(load(kModel), DeadlineExceededError);
    EXPECT_THROW(model.signature(), DeadlineExceededError);
  }
  EXPECT_EQ(twice(1.0F).item<float>(), 2);
  EXPECT_TRUE(model.signature().has_value());
}

TEST(CallScope, AllScopesHoldWhateverOrderTheyEndIn) {
  const CancellationManager manager;
  manager.start_cancel();
  std::optional<CallScope> outer(CallOptions{.cancellation = manager});
  std::optional<CallScope> inner(CallOptions{.timeout = std::chrono::duration<double>::max()});
  EXPECT_THROW(constant(1) + 1, CancelledError);
  outer.reset();
  EXPECT_EQ((constant(1) + 1).item<int>(), 2);
  inner.reset();
  EXPECT_FALSE(internal::IsWatched());
  EXPECT_THROW((void)CallScope({.timeout = std::chrono::duration<double>(NAN)}), ValueError);
}

TEST(CallScope, EndsTheWaitForAnotherThreadsTrace) {
  std::latch tracing(1);
  std::latch may_finish(1);
  const auto f = function([&](const Tensor& x) {
    tracing.count_down();
    may_finish.wait();
    return x;
  });
  const std::jthread tracer([&] { f(1); });
  tracing.wait();
  const absl::Cleanup finish = [&] { may_finish.count_down(); };
  const CallScope scope({.timeout = 5ms});
  EXPECT_THROW(f(1), DeadlineExceededError);
}

TEST(CallScope, ReachesIntoLongKernelsAndChangesNoResult) {
  const Tensor matrix = random::normal({700, 700});
  const Tensor image = random::normal({1, 96, 96, 32});
  const Tensor filter = random::normal({5, 5, 32, 32});
  const Tensor many = random::normal({2000, 2000});
  const std::pair<const char*, std::function<Tensor()>> kernels[] = {
      {"product", [&] { return matmul(matrix, matrix); }},
      {"convolution", [&] { return nn::conv2d(image, filter, 1, "SAME"); }},
      {"pooling", [&] { return nn::max_pool2d(image, 31, 1, "SAME"); }},
      {"elementwise", [&] { return pow(many, many); }},
      {"softmax", [&] { return nn::softmax(many); }},
      {"top_k", [&] { return math::top_k(many, 1000).values; }}};
  const absl::Cleanup restore = [] { config::set_num_threads(0); };
  for (const int threads : {1, 2}) {
    config::set_num_threads(threads);
    for (const auto& [name, kernel] : kernels) {
      const Tensor unwatched = kernel();
      const CheckPoints points;
      const Tensor watched = kernel();
      EXPECT_GT(points.seen(), 3) << name;
      EXPECT_TRUE(std::ranges::equal(std::as_bytes(watched.data<float>()),
                                     std::as_bytes(unwatched.data<float>())))
          << name;
    }
  }
}

TEST(CallScope, AnAssignmentIsMadeWholeOrNotAtAll) {
  const Tensor ones = Ones({4'000'000});
  Variable total(zeros_like(ones));
  const auto step = function([&](const Tensor& x) { total.assign_add(x * x); }, {.threads = 1});
  step(ones);
  float steps = 1;
  for (int stop_at = 0; steps == 1; ++stop_at) {
    try {
      const CheckPoints points(stop_at);
      step(ones);
      ++steps;
    } catch (const CancelledError&) {
      ASSERT_LT(stop_at, 1000);
    }
    EXPECT_EQ(reduce_min(total).item<float>(), steps);
    EXPECT_EQ(reduce_max(total).item<float>(), steps);
  }
}

TEST(CallScope, ALongScatterOfOneNumberEndsAndChangesNothing) {
  constexpr int kWidth = 1 << 21;
  const Variable row(fill({1, kWidth}, 0.0F));
  const auto add_ones = [&](int repeats, std::chrono::milliseconds timeout) {
    const CallScope scope({.timeout = timeout});
    row.scatter_add(fill({repeats}, 0), 1.0F);
  };
  EXPECT_THROW(add_ones(kWidth, 100ms), DeadlineExceededError);
  add_ones(12, 1h);
  EXPECT_EQ(reduce_min(row).item<float>(), 12);
  EXPECT_EQ(reduce_max(row).item<float>(), 12);
}

TEST(CallScope, ALoadedFunctionCompilesAgainAfterAnyInterrupt) {
  const Tensor x = constant({{1.0F, 2.0F}});
  for (int stop_at = 0;; ++stop_at) {
    const ConcreteFunction f = load("fixtures/graph_def_v1/dense.pb").prune({"x"}, {"y"});
    try {
      const CheckPoints points(stop_at);
      f(x);
      EXPECT_GT(stop_at, 5);
      return;
    } catch (const CancelledError&) {
      ASSERT_THAT(Floats(f(x)[0]), ElementsAre(7.5, 10.5)) << stop_at;
    }
  }
}

TEST(CallScope, EndsTheWaitForAnotherThreadsPlan) {
  static std::atomic<int> stage = 0;  // 1 while the other thread plans, and 2 once it may go on
  register_op(
      "SlowToPlan",
      [](const std::vector<TensorSpec>& inputs, const OpAttributes&) {
        if (inputs[0].shape() != TensorShape({2}) || stage != 0) return inputs;
        stage = 1;
        while (stage == 1) std::this_thread::yield();
        return inputs;
      },
      [](const std::vector<Tensor>& inputs, const OpAttributes&) { return inputs; });
  stage = 0;
  const auto f = function([](const Tensor& x) { return raw_op("SlowToPlan", {x})[0]; },
                          {.input_signature = {TensorSpec({none})}});
  f(Ones({1}));  // leaves this thread a workspace to put away
  const std::jthread planner([&] { f(Ones({2})); });
  while (stage == 0) std::this_thread::yield();
  const absl::Cleanup finish = [] { stage = 2; };
  const Tensor three = Ones({3});
  const CallScope scope({.timeout = 5ms});
  EXPECT_THROW(f(three), DeadlineExceededError);
}

// Each loop hands a change of shape down a chain of variables, which takes a pass for each.
Tensor InWideningLoops(int depth, const Tensor& x) {
  if (depth == 0) return raw_op("CountsInference", {x})[0];
  const std::vector<Tensor> chain(6, x);
  return while_loop([](const std::vector<Tensor>& values) { return size(values.back()) > 5; },
                    [&](std::vector<Tensor> values) {
                      std::shift_right(values.begin(), values.end(), 1);
                      values[0] = Ones({2}) + reduce_sum(InWideningLoops(depth - 1, x));
                      return values;
                    },
                    chain, {.shape_invariants = std::vector(6, TensorShape({none}))})
      .back();
}

TEST(NestedLoops, DoNotMultiplyTheWorkOfInference) {
  static int inferences = 0;
  register_op(
      "CountsInference",
      [](const std::vector<TensorSpec>& inputs, const OpAttributes&) {
        ++inferences;
        return inputs;
      },
      [](const std::vector<Tensor>& inputs, const OpAttributes&) { return inputs; });
  const auto f = function([](const Tensor& x) { return InWideningLoops(6, x); });
  EXPECT_THAT(Floats(f(Ones({1}))), ElementsAre(1));
  EXPECT_LT(inferences, 10'000);  // seven passes at each level would be 117,649
}

}  // namespace
}  // namespace tracefn::test
