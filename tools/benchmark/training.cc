// One step of Adam on a dense classifier. training.py times the same steps in TensorFlow.
#include <benchmark/benchmark.h>

#include <cmath>
#include <vector>

#include <type_traits>

#include "tracefn/tracefn.h"

namespace tf = tracefn;

namespace {

struct Problem {
  int64_t batch;
  std::vector<int64_t> widths;
};

// That of examples/train.cc, and one for MNIST.
Problem Small() { return {96, {2, 32, 32, 3}}; }
Problem Medium() { return {64, {784, 512, 256, 10}}; }

class Training {
 public:
  explicit Training(const Problem& problem)
      : x(tf::random::stateless_normal({problem.batch, problem.widths.front()}, {0, 0})),
        labels(tf::range(problem.batch) % problem.widths.back()) {
    for (size_t i = 1; i < problem.widths.size(); ++i) {
      const int64_t in = problem.widths[i - 1];
      const int64_t out = problem.widths[i];
      variables_.emplace_back(tf::random::stateless_normal({in, out}, {i, 0}) *
                              std::sqrt(2.0 / static_cast<double>(in)));
      variables_.emplace_back(tf::zeros({out}));
    }
  }

  tf::Tensor Loss(tf::Tensor values, const tf::Tensor& classes) const {
    for (size_t i = 0; i < variables_.size(); i += 2) {
      values = tf::matmul(i > 0 ? tf::nn::relu(values) : values, variables_[i]) + variables_[i + 1];
    }
    return tf::reduce_mean(tf::nn::sparse_softmax_cross_entropy_with_logits(classes, values));
  }

  tf::Tensor Step(const auto& loss_of, const tf::Tensor& values, const tf::Tensor& classes) const {
    tf::GradientTape tape;
    tf::Tensor loss = loss_of(values, classes);
    adam_.apply_gradients(tape.gradient(loss, variables_), variables_);
    return loss;
  }

  // The loss of the tenth step, which training.py prints too, shows that the work is the same.
  void Time(benchmark::State& state, const auto& step) const {
    for (int i = 1; i < 10; ++i) step(x, labels);
    state.counters["loss_10"] = step(x, labels).template item<float>();
    for (auto _ : state) benchmark::DoNotOptimize(step(x, labels));
  }

  const tf::Tensor x;
  const tf::Tensor labels;

 private:
  std::vector<tf::Variable> variables_;
  // At the usual rate it would soon know its one batch by heart, and the gradients would vanish.
  tf::optimizers::Adam adam_{{.learning_rate = 1e-6}};
};

void TrainingStep(benchmark::State& state, Problem (*problem)()) {
  const Training training(problem());
  const auto loss = std::bind_front(&Training::Loss, &training);
  const auto step = [&](const tf::Tensor& x, const tf::Tensor& labels) {
    return training.Step(loss, x, labels);
  };
  training.Time(state, tf::function(step, {.threads = static_cast<int>(state.range())}));
}

// The tape and the optimizer run eagerly, around a traced loss.
void TapeAroundACall(benchmark::State& state, Problem (*problem)()) {
  const Training training(problem());
  const auto loss = tf::function(
      [&](const tf::Tensor& x, const tf::Tensor& labels) { return training.Loss(x, labels); });
  training.Time(state, [&](const auto&... batch) { return training.Step(loss, batch...); });
}

// The class has moved between versions of the library.
using Benchmark = std::remove_pointer_t<decltype(benchmark::RegisterBenchmark(
    "", static_cast<void (*)(benchmark::State&)>(nullptr)))>;

void InMicroseconds(Benchmark* timed) { timed->UseRealTime()->Unit(benchmark::kMicrosecond); }

void OnOneAndTwoThreads(Benchmark* timed) {
  InMicroseconds(timed->ArgName("threads")->Arg(1)->Arg(2));
}

BENCHMARK_CAPTURE(TrainingStep, small, Small)->Apply(OnOneAndTwoThreads);
BENCHMARK_CAPTURE(TrainingStep, medium, Medium)->Apply(OnOneAndTwoThreads);
BENCHMARK_CAPTURE(TapeAroundACall, small, Small)->Apply(InMicroseconds);
BENCHMARK_CAPTURE(TapeAroundACall, medium, Medium)->Apply(InMicroseconds);

}  // namespace
