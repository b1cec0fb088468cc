#include "tracefn/tracer/inspect/timing.h"

#include <algorithm>
#include <map>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/exec/profile.h"
#include "tracefn/runtime/formats/json.h"
#include "tracefn/tracer/inspect/pictures.h"
#include "tracefn/tracer/inspect/text.h"
#include "tracefn/tracer/internal/concrete.h"

namespace tracefn::internal {
namespace {

using Clock = Profile::Clock;
using Interval = std::pair<Clock::time_point, Clock::time_point>;

constexpr size_t kListedSteps = 40;
constexpr size_t kNameColumns = 34;
constexpr size_t kMostTracedCalls = 10;
constexpr size_t kMostTracedSteps = 50'000;

std::string Row(const ProfileStep& step, std::string_view last) {
  return fmt::format("{:>10.2f} {:>5.1f}% {:>7}  {:<17.17}  {}\n", step.microseconds,
                     100 * step.share, step.gflops > 0 ? fmt::format("{:.1f}", step.gflops) : "",
                     Legible(step.op), last);
}

std::string Heading(std::string_view last) {
  return fmt::format("\n{:>10} {:>6} {:>7}  {:<17}  {}\n", "us", "share", "GFLOP/s", "op", last);
}

std::string NamesJson(std::span<const std::string> names) {
  std::string json;
  for (const std::string& name : names) json += (json.empty() ? "" : ", ") + JsonString(name);
  return '[' + json + ']';
}

std::vector<ProfileStep> StepsOf(const Profile& profile, double calls) {
  std::vector<ProfileStep> steps;
  for (const Profile::Entry& entry : profile.entries()) {
    ProfileStep& step = steps.emplace_back();
    for (const Origin& origin : entry.origins) step.nodes.push_back(origin.name);
    step.op = entry.op;
    step.runs = static_cast<double>(entry.runs) / calls;
    step.microseconds = entry.nanos / calls / 1e3;
    step.share = entry.nanos / std::max(profile.total_nanos(), 1.0);
    step.gflops = entry.flops / std::max(entry.nanos, 1.0);
  }
  return steps;
}

// `steps` are by entry.
std::string ChromeTrace(std::string_view name, const Profile& profile,
                        std::span<const ProfileStep> steps, std::span<const Interval> calls) {
  std::string json;
  const auto add = [&](std::string_view title, std::string_view category, Interval time,
                       std::span<const std::string> nodes) {
    using Micros = std::chrono::duration<double, std::micro>;
    json +=
        fmt::format(R"({}  {{"name": {}, "cat": {}, "ph": "X", "pid": 1, "tid": 1, "ts": {:.3f}, )"
                    R"("dur": {:.3f}, "args": {{"nodes": {}}}}})",
                    json.empty() ? "" : ",\n", JsonString(title), JsonString(category),
                    Micros(time.first - calls[0].first).count(),
                    Micros(time.second - time.first).count(), NamesJson(nodes));
  };
  for (const Interval& call : calls) add(name, "call", call, {});
  for (const Profile::Event& event : profile.events()) {
    if (event.end > calls.back().second) break;
    const ProfileStep& step = steps[event.entry];
    add(step.nodes.empty() ? step.op : step.nodes[0], step.op, {event.start, event.end},
        step.nodes);
  }
  return fmt::format("{{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n{}\n]}}\n", json);
}

}  // namespace

absl::StatusOr<StepTimes> StepTimes::Measure(const Concrete& function,
                                             std::span<const Array> inputs, double seconds,
                                             const std::function<void()>& before_call) {
  const Program& program = function.program();
  std::vector<Shape> shapes(inputs.size());
  std::ranges::transform(inputs, shapes.begin(), &Array::shape);
  ASSIGN_OR_RETURN(const std::unique_ptr<Workspace> workspace, program.NewWorkspace(shapes));
  for (int i = 0; i < std::ssize(inputs); ++i) workspace->BindInput(i, inputs[i].data());
  std::vector<Array> results(program.graph().results().size());
  for (int i = 0; i < std::ssize(results); ++i) {
    if (!workspace->result_shape(i).is_static()) continue;
    ASSIGN_OR_RETURN(results[i], Allocate(workspace->result_dtype(i), workspace->result_shape(i)));
    workspace->BindResult(i, results[i].mutable_data());
  }
  if (before_call) before_call();
  RETURN_IF_ERROR(workspace->Run());  // prepares the dynamic steps, and touches the arena

  Profile profile(kMostTracedSteps);
  std::vector<Interval> traced;
  double calls = 0;
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  do {
    if (before_call) before_call();
    const Clock::time_point start = Clock::now();
    RETURN_IF_ERROR(workspace->RunProfiled(profile));
    const bool is_whole = profile.events().size() < kMostTracedSteps;
    if (traced.empty() || (traced.size() < kMostTracedCalls && is_whole)) {
      traced.emplace_back(start, Clock::now());
    }
    ++calls;
  } while (Clock::now() < end);

  StepTimes times;
  times.steps = StepsOf(profile, calls);
  times.chrome_trace = ChromeTrace(function.name(), profile, times.steps, traced);
  const Plan& plan = workspace->plan();
  times.html = Page(DrawPlan(Outline(function), *plan.graph, &plan, &profile, calls));
  std::ranges::stable_sort(times.steps, std::greater<>(), &ProfileStep::microseconds);
  return times;
}

std::string StepTimes::Table() const {
  std::string table = Heading("node");
  for (const ProfileStep& step : std::span(steps).first(std::min(steps.size(), kListedSteps))) {
    const std::string more =
        step.nodes.size() > 1 ? fmt::format(" +{}", step.nodes.size() - 1) : "";
    table +=
        Row(step,
            Shortened(step.nodes.empty() ? "" : step.nodes[0], kNameColumns - more.size()) + more);
  }
  if (steps.size() > kListedSteps) {
    table += fmt::format("{:>10} more steps\n", steps.size() - kListedSteps);
  }

  std::map<std::string_view, ProfileStep> by_op;
  for (const ProfileStep& step : steps) {
    ProfileStep& sum = by_op[step.op];
    const double micros = sum.microseconds + step.microseconds;
    const double work = sum.gflops * sum.microseconds + step.gflops * step.microseconds;
    sum = {{},
           step.op,
           sum.runs + step.runs,
           micros,
           sum.share + step.share,
           work / std::max(micros, 1e-9)};
  }
  std::vector<ProfileStep> sums;
  sums.reserve(by_op.size());
  for (const auto& [op, sum] : by_op) sums.push_back(sum);
  std::ranges::stable_sort(sums, std::greater<>(), &ProfileStep::microseconds);
  table += Heading("runs");
  for (const ProfileStep& sum : sums) table += Row(sum, fmt::format("{:g}", sum.runs));
  return table.substr(1);
}

std::string StepTimes::Json() const {
  std::string json;
  for (const ProfileStep& step : steps) {
    json += fmt::format(
        R"({}{{"nodes": {}, "op": {}, "runs": {:g}, "us": {:.4f}, "share": {:.4f}, "gflops": {:.2f}}})",
        json.empty() ? "" : ", ", NamesJson(step.nodes), JsonString(step.op), step.runs,
        step.microseconds, step.share, step.gflops);
  }
  return '[' + json + ']';
}

}  // namespace tracefn::internal
