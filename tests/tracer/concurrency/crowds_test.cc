// Many threads trace, call, assign, save and cancel at once. tools/variants/tsan runs these too.
#include <atomic>
#include <latch>
#include <thread>

#include "tracefn/tests/support/model_copy.h"
#include "tracefn/tests/support/scratch_folder.h"
#include "tracefn/tests/tracer/save/modules.h"

namespace tracefn::test {
namespace {

using namespace std::chrono_literals;
using internal::kSavedModels;
using Task = std::function<void(int turn)>;

// Each task takes its turns on two threads of its own. All start together.
void Together(int turns, const std::vector<Task>& tasks) {
  std::latch ready(2 * std::ssize(tasks));
  std::vector<std::thread> threads;
  for (size_t i = 0; i < 2 * tasks.size(); ++i) {
    threads.emplace_back([&, i] {
      ready.arrive_and_wait();
      for (int turn = 0; turn < turns; ++turn) {
        EXPECT_NO_THROW(tasks[i / 2](turn));
        std::this_thread::yield();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

float Sum(const Tensor& x) { return reduce_sum(x).item<float>(); }

// The value that all elements have. A torn tensor has two.
float Level(const Tensor& x) {
  const float least = reduce_min(x).item<float>();
  EXPECT_EQ(least, reduce_max(x).item<float>());
  return least;
}

Tensor RunOnce(const ConcreteFunction& f, const Tensor& x, bool prepares) {
  Runner runner(f);
  runner.bind_input(x);
  if (prepares) runner.prepare();
  runner.run().throw_if_error();
  return runner.output();
}

TEST(Crowds, TraceCallAndDescribeOneFunction) {
  config::set_log_callback([](std::string_view) {});  // it warns of the retraces
  const Tensor w = Ones({64, 64});
  const auto inner = function([&](const Tensor& x) { return nn::relu(matmul(x, w)); });
  const auto f = function([&](const Tensor& x) { return reduce_sum(x) > 0 ? inner(x) : x; },
                          {.max_traces = 3, .threads = 2});
  const auto rows = [](int turn) { return Ones({turn % 5 == 4 ? 300 : 1 + turn % 5, 64}); };
  const auto open = [&] { return f.get_concrete_function(TensorSpec({none, 64})); };
  Together(30, {[&](int turn) { EXPECT_EQ(Level(f(rows(turn))), 64); },
                [&](int turn) { EXPECT_EQ(Level(open()(rows(turn))[0]), 64); },
                [&](int turn) { EXPECT_EQ(Level(RunOnce(open(), rows(turn), turn % 2)), 64); },
                [&](int turn) {
                  const Tensor x = rows(turn);
                  GradientTape tape;
                  tape.watch(x);
                  EXPECT_EQ(Level(tape.gradient(f(x), x)), 64);
                },
                [&](int) {
                  open();
                  EXPECT_THAT(f.pretty_printed_concrete_signatures(), HasSubstr("float32"));
                  EXPECT_LT(std::ssize(f.retrace_reasons()), f.trace_count());
                }});
  config::set_log_callback(nullptr);
}

// The readers freeze the variable, and compile again as it changes.
TEST(Crowds, AssignAVariableThatOthersRead) {
  for (int round = 0; round < 5; ++round) {
    const Variable w(zeros({40, 40}));
    const Tensor ones = Ones({40, 40});
    const auto add = function([&](const Tensor& x) { w.assign_add(x); });
    const auto product = function([&](const Tensor& x) { return matmul(x, w); }, {.threads = 2});
    const ConcreteFunction concrete = product.get_concrete_function(ones);
    std::atomic<int> finished = 0;
    const auto expect_fresh = [&](const std::function<Tensor()>& read) {
      const int before = finished;
      EXPECT_GE(Level(read()), 40 * before);
    };
    Together(10, {[&](int) { add(ones), ++finished; }, [&](int) { w.assign_add(ones), ++finished; },
                  [&](int) { expect_fresh([&] { return product(ones); }); },
                  [&](int) { expect_fresh([&] { return RunOnce(concrete, ones, false); }); },
                  [&](int) { expect_fresh([&] { return w * 40; }); }});
    EXPECT_EQ(Level(product(ones)), 40 * 40);
  }
}

TEST(Crowds, LoadAndShareModels) {
  const Model shared = load(kSavedModels + "module");
  const Model table = FilledTable();
  const ConcreteFunction insert = table.prune({"keys", "values"}, {}, {"insert"});
  const ConcreteFunction find = table.prune({"keys"}, {"find"});
  const Tensor x = Ones({1, 2});
  const auto serves = [&](const Model& model) { EXPECT_EQ(Sum(model.signature()(x)["y"]), 10); };
  Together(8, {[&](int) { serves(shared); }, [&](int) { serves(load(kSavedModels + "module")); },
               [&](int) { shared.signature("count")(1); },
               [&](int) {
                 const auto f =
                     function([&](const Tensor& y) { return shared.signature()(y)["y"]; });
                 EXPECT_EQ(Sum(f(x)), 10);
                 EXPECT_THAT(shared.variables(), testing::Not(testing::IsEmpty()));
               },
               [&](int) {
                 const Model words = load(kSavedModels + "vocabulary");
                 EXPECT_EQ(words.signature()(constant({"two"}))[0].item<int64_t>(), 2);
               },
               [&](int turn) {
                 insert(constant({10 + turn}, int64), x);
                 EXPECT_EQ(Sum(find(constant({4, 10 + turn}, int64))[0]), 5);
               }});
  EXPECT_EQ(shared.signature()(x)["calls"].item<int>(), 10 + 2 * 8);
}

// Each step is the first for one more variable, so the list of slots keeps growing.
TEST(Crowds, SaveWhileOthersTakeFirstSteps) {
  constexpr int kVariables = 8;
  const ScratchFolder folder;
  const auto make_weights = [] {
    std::vector<Variable> weights;
    while (weights.size() < kVariables) weights.emplace_back(zeros({50}));
    return weights;
  };
  const std::vector<Variable> weights = make_weights();
  const optimizers::SGDOptions options = {.learning_rate = 1, .momentum = 1};
  const optimizers::SGD sgd(options);
  const train::Checkpoint checkpoint({{"optimizer", sgd}, {"weights", weights}});
  const auto serve = function([&] { return stack(weights); });
  const auto step = [&](int turn) { sgd.apply_gradients({-Ones({50})}, {weights[turn]}); };
  const auto expect_whole = [](const Tensor& rows) {
    for (const Tensor& row : unstack(rows)) EXPECT_THAT(Level(row), testing::AnyOf(0, 1, 3, 6, 10));
  };
  std::atomic<int> saves = 0;
  Together(kVariables, {step, [&](int turn) { function([&] { step(turn); })(); },
                        [&](int) {
                          const std::vector<Variable> restored = make_weights();
                          const optimizers::SGD resumed(options);
                          train::Checkpoint({{"optimizer", resumed}, {"weights", restored}})
                              .read(checkpoint.write(folder / fmt::format("c{}", ++saves)))
                              .assert_consumed();
                          expect_whole(stack(restored));
                        },
                        [&](int) { saved_model::save(sgd, folder / "model", serve); }});
  expect_whole(load(folder / "model").signature()()[0]);
  EXPECT_EQ(Level(serve()), 10);
  EXPECT_EQ(sgd.iterations.read_value().item<int64_t>(), 4 * kVariables);
}

TEST(Crowds, CancelSomeCallsOfAFunctionThatOthersNeed) {
  const Variable w(eye(200));
  const Variable turns_taken(zeros({1000}));
  const auto repeat = [&](const Tensor& x, const Tensor& turns) {
    const auto turn = [&](const Tensor& i, const Tensor& y) {
      turns_taken.assign_add(Ones({1000}));
      return std::pair(i + 1, matmul(y, w));
    };
    return while_loop([&](const Tensor& i, const Tensor&) { return i != turns; }, turn,
                      std::pair(constant(0), x))
        .second;
  };
  const Tensor x = Ones({40, 200});
  for (int round = 0; round < 6; ++round) {
    const auto f = function(repeat, {.threads = 2});  // so a cancellation may meet its trace
    const CancellationManager managers[3];
    const auto endless = [&](const CallOptions& options) {
      const CallScope scope(options);
      f(x, -1);
    };
    Together(3,
             {[&](int i) { EXPECT_THROW(endless({.cancellation = managers[i]}), CancelledError); },
              [&](int i) { EXPECT_THROW(endless({.timeout = i * 300us}), DeadlineExceededError); },
              [&](int i) {
                std::this_thread::sleep_for(round * 200us);
                managers[i].start_cancel();
              },
              [&](int i) { EXPECT_EQ(Level(f(x, i)), 1); }});
  }
  EXPECT_GE(Level(turns_taken), 6 * 2 * (0 + 1 + 2));
}

}  // namespace
}  // namespace tracefn::test
