#include <algorithm>
#include <chrono>
#include <optional>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/tools/command/deadline.h"
#include "tracefn/tools/command/model.h"
#include "tracefn/tools/command/output.h"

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

// A job with its memory bound, as in a hot loop.
class BoundCall {
 public:
  absl::Status Bind(Job& job, const Options& options) {
    const Program program(std::move(job.graph), ProgramOptionsOf(options));
    std::vector<Shape> shapes;
    for (const Array& input : job.inputs) shapes.push_back(input.shape());
    ASSIGN_OR_RETURN(workspace_, program.NewWorkspace(shapes));
    for (int i = 0; i < std::ssize(job.inputs); ++i) workspace_->BindInput(i, job.inputs[i].data());
    results_.resize(job.outputs.size());
    for (int i = 0; i < std::ssize(results_); ++i) {
      const Shape& shape = workspace_->result_shape(i);
      if (!shape.is_static()) continue;
      ASSIGN_OR_RETURN(results_[i], Allocate(workspace_->result_dtype(i), shape));
      workspace_->BindResult(i, results_[i].mutable_data());
    }
    return absl::OkStatus();
  }

  absl::Status Repeat(int64_t calls) {
    for (int64_t i = 0; i < calls; ++i) RETURN_IF_ERROR(workspace_->Run());
    return absl::OkStatus();
  }

  std::vector<Array> Results() const {
    std::vector<Array> results = results_;
    for (int i = 0; i < std::ssize(results); ++i) {
      if (!results[i]) results[i] = workspace_->SizedResult(i);
    }
    return results;
  }

 private:
  std::unique_ptr<Workspace> workspace_;
  std::vector<Array> results_;
};

struct Timing {
  std::vector<double> samples;  // microseconds a call, one for each batch, sorted
  int64_t batch = 1;

  double Quantile(double share) const {
    return samples[static_cast<size_t>(share * static_cast<double>(samples.size()))];
  }
};

absl::StatusOr<Timing> Measure(BoundCall& call, double seconds, const Deadline& deadline) {
  const double total_micros = seconds * 1e6;
  const Clock::time_point start = Clock::now();
  Timing timing;
  const auto time_batch = [&]() -> absl::StatusOr<double> {
    deadline.Restart();
    const Clock::time_point before = Clock::now();
    RETURN_IF_ERROR(call.Repeat(timing.batch));
    return MicrosSince(before) / static_cast<double>(timing.batch);
  };
  // The warm-up also finds the size of a batch, from the fastest calls that it sees.
  do {
    ASSIGN_OR_RETURN(const double micros, time_batch());
    const double calls = kBatchMicros / std::max(micros, 1e-3);
    timing.batch = std::max(timing.batch, 1 + static_cast<int64_t>(calls));
  } while (MicrosSince(start) < kWarmUpShare * total_micros);

  while (timing.samples.size() < kFewestSamples || MicrosSince(start) < total_micros) {
    ASSIGN_OR_RETURN(const double micros, time_batch());
    timing.samples.push_back(micros);
  }
  std::ranges::sort(timing.samples);
  return timing;
}

std::string Report(const Timing& timing, double load_ms, bool json) {
  const int64_t calls = timing.batch * std::ssize(timing.samples);
  if (json) {
    return fmt::format(
        "{{\"median_us\": {:.4f}, \"p99_us\": {:.4f}, \"calls\": {}, \"load_ms\": {:.3f}}}\n",
        timing.Quantile(0.5), timing.Quantile(0.99), calls, load_ms);
  }
  return fmt::format("median  {:.3f} us\np99     {:.3f} us\ncalls   {}\nload    {:.3f} ms\n",
                     timing.Quantile(0.5), timing.Quantile(0.99), calls, load_ms);
}

}  // namespace

absl::Status BenchCommand(const Options& options) {
  std::optional<Deadline> deadline(options.timeout);
  const Clock::time_point start = Clock::now();
  ASSIGN_OR_RETURN(Job job, OpenJob(options));
  BoundCall call;
  RETURN_IF_ERROR(call.Bind(job, options));
  RETURN_IF_ERROR(call.Repeat(1));
  const double load_ms = MicrosSince(start) / 1e3;
  ASSIGN_OR_RETURN(const Timing timing, Measure(call, options.seconds, *deadline));
  deadline.reset();
  return Deliver(job.outputs, call.Results(), Report(timing, load_ms, options.json));
}

}  // namespace tracefn::internal
