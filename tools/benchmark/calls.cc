// What each way of calling costs, on a function with next to no arithmetic.
#include <benchmark/benchmark.h>

#include <array>

#include "tracefn/tracefn.h"

namespace tf = tracefn;

namespace {

tf::Tensor Affine(const tf::Tensor& x, const tf::Tensor& w, const tf::Tensor& b) {
  return tf::matmul(x, w) + b;
}

struct Arguments {
  tf::Tensor x = tf::constant({{1.0f, 2.0f}});
  tf::Tensor w = tf::constant({{2.0f}, {3.0f}});
  tf::Tensor b = tf::constant({4.0f});
};

void EagerOp(benchmark::State& state) {
  const Arguments given;
  for (auto _ : state) benchmark::DoNotOptimize(given.x + given.x);
}
BENCHMARK(EagerOp);

void EagerAffine(benchmark::State& state) {
  const auto [x, w, b] = Arguments();
  for (auto _ : state) benchmark::DoNotOptimize(Affine(x, w, b));
}
BENCHMARK(EagerAffine);

// With the look-up of the trace, and a new tensor for the result. The threads share the function.
void CachedCall(benchmark::State& state) {
  static const auto traced = tf::function(&Affine);
  const auto [x, w, b] = Arguments();
  for (auto _ : state) benchmark::DoNotOptimize(traced(x, w, b));
}
BENCHMARK(CachedCall)->Threads(1)->Threads(2);

void RunnerCall(benchmark::State& state) {
  const auto [x, w, b] = Arguments();
  tf::Runner runner(
      tf::function(&Affine, {.args = {"x", "w", "b"}}).get_concrete_function(x, w, b));
  runner.bind_input("x", x);
  runner.bind_input("w", w);
  runner.bind_input("b", b);
  std::array<float, 1> result = {};
  runner.bind_output(std::span(result));
  for (auto _ : state) runner.run().throw_if_error();
}
BENCHMARK(RunnerCall);

void TraceAffine(benchmark::State& state) {
  const auto [x, w, b] = Arguments();
  for (auto _ : state) {
    benchmark::DoNotOptimize(tf::function(&Affine).get_concrete_function(x, w, b));
  }
}
BENCHMARK(TraceAffine)->Unit(benchmark::kMicrosecond);

auto Chain(int64_t ops) {
  return tf::function([ops](tf::Tensor x) {
    for (int64_t i = 0; i < ops; i += 2) x = tf::tanh(x) + x;
    return x;
  });
}

void TraceChain(benchmark::State& state) {
  const tf::Tensor x = tf::zeros({64});
  for (auto _ : state) benchmark::DoNotOptimize(Chain(state.range()).get_concrete_function(x));
  state.SetItemsProcessed(state.iterations() * state.range());
}
BENCHMARK(TraceChain)->Arg(100)->Arg(10'000)->Arg(100'000)->Unit(benchmark::kMillisecond);

// Tracing, optimizing, planning and one run.
void FirstCallOfChain(benchmark::State& state) {
  const tf::Tensor x = tf::zeros({64});
  for (auto _ : state) benchmark::DoNotOptimize(Chain(state.range())(x));
  state.SetItemsProcessed(state.iterations() * state.range());
}
BENCHMARK(FirstCallOfChain)->Arg(100)->Arg(10'000)->Arg(100'000)->Unit(benchmark::kMillisecond);

}  // namespace
