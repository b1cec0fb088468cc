// Times whole networks, and with calls.cc the ways to call a function. With --scaling it prints
// the report of scaling.h instead.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>

#include "tracefn/tools/benchmark/networks.h"
#include "tracefn/tools/benchmark/scaling.h"
#include "tracefn/tracer/internal/concrete.h"

namespace tracefn::benchmarks {
namespace {

const Network& NetworkNamed(std::string_view name) {
  static std::mutex mutex;
  static std::map<std::string_view, Network> made;
  const std::lock_guard lock(mutex);
  if (!made.contains(name))
    made[name] = std::ranges::find(AllNetworks(), name, &NetworkMaker::name)->make();
  return made[name];
}

ConcreteFunction Trace(const Network& network, int threads) {
  return function(network.function, {.threads = threads}).get_concrete_function(network.inputs);
}

void TimeRunner(benchmark::State& state, const ConcreteFunction& traced, const Network& network) {
  Runner runner(traced);
  for (size_t i = 0; i < network.inputs.size(); ++i) {
    runner.bind_input(traced.inputs()[i].name(), network.inputs[i]);
  }
  runner.run().throw_if_error();
  for (auto _ : state) runner.run().throw_if_error();
  state.SetItemsProcessed(state.iterations());
}

void Inference(benchmark::State& state, std::string_view name) {
  const Network& network = NetworkNamed(name);
  TimeRunner(state, Trace(network, static_cast<int>(state.range())), network);
}

// Each of the benchmark's threads makes calls of its own to one function.
void SharedByCallers(benchmark::State& state) {
  const Network& network = NetworkNamed("mlp_b64");
  static const ConcreteFunction traced = Trace(network, 1);
  TimeRunner(state, traced, network);
}
BENCHMARK(SharedByCallers)->Threads(1)->Threads(2)->UseRealTime()->Unit(benchmark::kMicrosecond);

// Compiling and planning for a first batch size, and planning for others. Nothing is run, and each
// figure is the least of all iterations.
void BatchSizes(benchmark::State& state, std::string_view name) {
  using Clock = std::chrono::steady_clock;
  const Network& network = NetworkNamed(name);
  std::vector<int64_t> dims = network.inputs[0].shape().as_list();
  dims[0] = -1;
  for (auto _ : state) {
    const ConcreteFunction open =
        function(network.function, {.input_signature = {TensorSpec(dims)}, .threads = 1})
            .get_concrete_function(network.inputs);
    for (const int64_t batch : {1, 2, 8}) {
      internal::Shape shape(internal::Dims(dims.begin(), dims.end()));
      shape[0] = batch;
      const Clock::time_point start = Clock::now();
      const auto workspace =
          internal::ConcreteAccess::Get(open).program().NewWorkspace({&shape, 1});
      const std::chrono::duration<double, std::micro> time = Clock::now() - start;
      if (!workspace.ok()) return state.SkipWithError(workspace.status().ToString().c_str());
      double& least = state.counters[fmt::format("batch_{}_us", batch)].value;
      least = least == 0 ? time.count() : std::min(least, time.count());
    }
  }
}

void RegisterNetworks() {
  for (const NetworkMaker& network : AllNetworks()) {
    benchmark::RegisterBenchmark(fmt::format("Inference/{}", network.name).c_str(), Inference,
                                 network.name)
        ->ArgName("threads")
        ->Arg(1)
        ->Arg(2)
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
  }
  for (const std::string_view name : {"mlp_b1", "mobilenet_v2", "resnet50"}) {
    benchmark::RegisterBenchmark(fmt::format("BatchSizes/{}", name).c_str(), BatchSizes, name)
        ->Iterations(5)
        ->Unit(benchmark::kMillisecond);
  }
}

}  // namespace
}  // namespace tracefn::benchmarks

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--scaling") {
    return tracefn::benchmarks::ReportScaling() ? 0 : 1;
  }
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  tracefn::benchmarks::RegisterNetworks();
  benchmark::RunSpecifiedBenchmarks();
}
