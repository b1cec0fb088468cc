#include "tracefn/tools/command/profile.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <chrono>
#include <map>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/exec/profile.h"

namespace tracefn::internal {
namespace {

constexpr size_t kListedSteps = 40;
constexpr size_t kNameColumns = 34;

// The end of a name tells most. It starts on a whole UTF-8 character.
std::string Shortened(const StepCost& step) {
  const std::string more = step.nodes.size() > 1 ? fmt::format(" +{}", step.nodes.size() - 1) : "";
  std::string name = step.nodes.empty() ? "" : step.nodes[0];
  std::ranges::replace_if(name, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, '?');
  if (name.size() + more.size() <= kNameColumns) return name + more;
  size_t start = name.size() + more.size() + 3 - kNameColumns;
  while (start < name.size() && (name[start] & 0xc0) == 0x80) ++start;
  return "..." + name.substr(start) + more;
}

std::string Row(const StepCost& step, std::string_view last) {
  return fmt::format("{:>10.2f} {:>5.1f}% {:>7}  {:<17.17}  {}\n", step.micros, 100 * step.share,
                     step.gflops > 0 ? fmt::format("{:.1f}", step.gflops) : "", step.op, last);
}

std::string Heading(std::string_view last) {
  return fmt::format("\n{:>10} {:>6} {:>7}  {:<17}  {}\n", "us", "share", "GFLOP/s", "op", last);
}

void AppendJsonString(std::string* json, const std::string& text) {
  *json += '"';
  for (const char byte : text) {
    if (byte == '"' || byte == '\\' || static_cast<unsigned char>(byte) < ' ') {
      *json += fmt::format("\\u{:04x}", static_cast<int>(byte));
    } else {
      *json += byte;
    }
  }
  *json += '"';
}

std::vector<StepCost> CostsOf(const Profile& profile, double calls) {
  std::vector<StepCost> steps;
  for (const Profile::Entry& entry : profile.entries()) {
    StepCost& step = steps.emplace_back();
    for (const Origin& origin : entry.origins) step.nodes.push_back(origin.name);
    step.op = entry.op;
    step.runs = static_cast<double>(entry.runs) / calls;
    step.micros = entry.nanos / calls / 1e3;
    step.share = entry.nanos / std::max(profile.total_nanos(), 1.0);
    step.gflops = entry.flops / std::max(entry.nanos, 1.0);
  }
  std::ranges::stable_sort(steps, std::greater<>(), &StepCost::micros);
  return steps;
}

}  // namespace

absl::StatusOr<std::vector<StepCost>> ProfileSteps(const Program& program,
                                                   std::span<const Array> inputs, double seconds,
                                                   const Deadline& deadline) {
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
  deadline.Restart();
  RETURN_IF_ERROR(workspace->Run());  // prepares the dynamic steps, and touches the arena

  Profile profile;
  double calls = 0;
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  do {
    deadline.Restart();
    RETURN_IF_ERROR(workspace->RunProfiled(profile));
    ++calls;
  } while (std::chrono::steady_clock::now() < end);
  return CostsOf(profile, calls);
}

std::string ProfileTable(std::span<const StepCost> steps) {
  std::string table = Heading("node");
  for (const StepCost& step : steps.first(std::min(steps.size(), kListedSteps))) {
    table += Row(step, Shortened(step));
  }
  if (steps.size() > kListedSteps) {
    table += fmt::format("{:>10} more steps\n", steps.size() - kListedSteps);
  }

  std::map<std::string_view, StepCost> by_op;
  for (const StepCost& step : steps) {
    StepCost& sum = by_op[step.op];
    const double micros = sum.micros + step.micros;
    sum = {{},
           step.op,
           sum.runs + step.runs,
           micros,
           sum.share + step.share,
           (sum.gflops * sum.micros + step.gflops * step.micros) / std::max(micros, 1e-9)};
  }
  std::vector<StepCost> sums;
  sums.reserve(by_op.size());
  for (const auto& [op, sum] : by_op) sums.push_back(sum);
  std::ranges::stable_sort(sums, std::greater<>(), &StepCost::micros);
  table += Heading("runs");
  for (const StepCost& sum : sums) table += Row(sum, fmt::format("{:g}", sum.runs));
  return table;
}

std::string ProfileJson(std::span<const StepCost> steps) {
  const auto append = [](std::string* json, const StepCost& step) {
    *json += fmt::format(R"({{"nodes": [{}], "op": )",
                         absl::StrJoin(step.nodes, ", ", AppendJsonString));
    AppendJsonString(json, step.op);
    *json += fmt::format(R"(, "runs": {:g}, "us": {:.4f}, "share": {:.4f}, "gflops": {:.2f}}})",
                         step.runs, step.micros, step.share, step.gflops);
  };
  return "[" + absl::StrJoin(steps, ", ", append) + "]";
}

}  // namespace tracefn::internal
