#include <algorithm>
#include <chrono>
#include <optional>

#include "tracefn/ops/registry.h"
#include "tracefn/tools/command/deadline.h"
#include "tracefn/tools/command/model.h"
#include "tracefn/tools/command/output.h"
#include "tracefn/tools/command/progress.h"
#include "tracefn/tracer/inspect/timing.h"
#include "tracefn/tracer/internal/concrete.h"
#include "tracefn/tracer/internal/from_graph.h"
#include "tracefn/tracer/internal/symbol.h"
#include "tracefn/tracer/runner.h"

namespace tracefn::internal {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kWarmUpShare = 0.2;
// Long enough for the reading of the clock not to count.
constexpr double kBatchMicros = 20;
constexpr size_t kFewestSamples = 3;

double MicrosSince(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

// The runner owns the outputs' memory, and every call writes it anew.
Runner BoundRunner(const ConcreteFunction& function, const Job& job) {
  Runner runner(function);
  for (size_t i = 0; i < job.inputs.size(); ++i) {
    runner.bind_input(job.endpoints.feeds[i].tensor, TensorAccess::Make(job.inputs[i]));
  }
  return runner;
}

void Repeat(Runner& runner, int64_t calls) {
  for (int64_t i = 0; i < calls; ++i) {
    if (const Status status = runner.run(); !status.ok()) status.throw_if_error();
  }
}

struct Timing {
  std::vector<double> samples;  // microseconds a call, one for each batch, sorted
  int64_t batch = 1;

  double Quantile(double share) const {
    return samples[static_cast<size_t>(share * static_cast<double>(samples.size()))];
  }
};

Timing Measure(Runner& runner, double seconds, const Deadline& deadline) {
  const double total_micros = seconds * 1e6;
  const Clock::time_point start = Clock::now();
  Timing timing;
  const auto time_batch = [&] {
    deadline.Restart();
    const Clock::time_point before = Clock::now();
    Repeat(runner, timing.batch);
    return MicrosSince(before) / static_cast<double>(timing.batch);
  };
  // The warm-up also finds the size of a batch, from the fastest calls that it sees.
  do {
    const double calls = kBatchMicros / std::max(time_batch(), 1e-3);
    timing.batch = std::max(timing.batch, 1 + static_cast<int64_t>(calls));
  } while (MicrosSince(start) < kWarmUpShare * total_micros);

  while (timing.samples.size() < kFewestSamples || MicrosSince(start) < total_micros) {
    timing.samples.push_back(time_batch());
  }
  std::ranges::sort(timing.samples);
  return timing;
}

std::string Report(const Timing& timing, double load_ms, const StepTimes& steps,
                   const Options& options) {
  const int64_t calls = timing.batch * std::ssize(timing.samples);
  if (options.json) {
    return fmt::format(
        "{{\"median_us\": {:.4f}, \"p99_us\": {:.4f}, \"calls\": {}, \"load_ms\": {:.3f}{}}}\n",
        timing.Quantile(0.5), timing.Quantile(0.99), calls, load_ms,
        options.profile ? ", \"steps\": " + steps.Json() : "");
  }
  return fmt::format("median  {:.3f} us\np99     {:.3f} us\ncalls   {}\nload    {:.3f} ms\n{}",
                     timing.Quantile(0.5), timing.Quantile(0.99), calls, load_ms,
                     options.profile ? '\n' + steps.Table() : "");
}

}  // namespace

absl::Status BenchCommand(const Options& options) {
  std::optional<Deadline> deadline(options.timeout);
  std::optional<Progress> progress("Loading");
  const Clock::time_point start = Clock::now();
  ASSIGN_OR_RETURN(Job job, OpenJob(options));
  const ConcreteFunction function =
      FunctionFromGraph(std::move(job.source), job.endpoints, AllOps(), ProgramOptionsOf(options),
                        {ModelName(options)});
  Runner runner = BoundRunner(function, job);
  Repeat(runner, 1);
  const double load_ms = MicrosSince(start) / 1e3;
  progress->Start("Timing", options.seconds);
  const Timing timing = Measure(runner, options.seconds, *deadline);
  StepTimes steps;
  if (options.profile) {
    progress->Start("Profiling", options.seconds);
    ASSIGN_OR_RETURN(steps, StepTimes::Measure(ConcreteAccess::Get(function), job.inputs,
                                               options.seconds, [&] { deadline->Restart(); }));
  }
  deadline.reset();
  progress.reset();

  OutputFiles files;
  if (!options.trace_file.empty())
    RETURN_IF_ERROR(files.Add(options.trace_file, steps.chrome_trace));
  if (!options.html_file.empty()) RETURN_IF_ERROR(files.Add(options.html_file, steps.html));
  std::vector<Array> results;
  for (const std::string& fetch : job.endpoints.fetches) {
    const Tensor result = runner.output(fetch);
    results.push_back(EagerArray(result));
  }
  return Deliver(job.outputs, results, Report(timing, load_ms, steps, options), std::move(files));
}

}  // namespace tracefn::internal
