// A fused step has no value to show for the nodes inside it. So the search compiles the graph up to
// an op, and asks whether that much parts already.
#include "tracefn/tracer/compare/graph_comparison.h"

#include <algorithm>
#include <ranges>

#include "tracefn/ops/debug/debug_ops.h"
#include "tracefn/runtime/exec/interpret.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/tracer/compare/difference.h"
#include "tracefn/tracer/internal/bridge.h"

namespace tracefn::internal {
namespace {

using Cause = Comparison::Cause;

std::vector<Node*> OpsOf(Graph& graph) {
  graph.Compact();
  std::vector<Node*> ops;
  for (Node& node : graph.nodes()) {
    if (IsOp(node)) ops.push_back(&node);
  }
  return ops;
}

// What the first `count` ops give to the others, or as results.
std::vector<Value> ValuesAcross(const Graph& graph, std::span<Node* const> ops, size_t count) {
  const auto is_later = [&](const Use& use) {
    return use.node == &graph.sink() || use.node->position() > ops[count - 1]->position();
  };
  std::vector<Value> values;
  for (const Node* op : ops.first(count)) {
    for (const Value value : op->outputs()) {
      if (kAllTypes.contains(value.dtype()) && std::ranges::any_of(value.uses(), is_later)) {
        values.push_back(value);
      }
    }
  }
  return values;
}

void CutAfter(Graph& graph, std::span<Node* const> ops, size_t count) {
  graph.SetResults(ValuesAcross(graph, ops, count));
  for (Node* later : ops.subspan(count)) graph.SetMustRun(*later, false);
}

void Silence(Graph& graph) {
  for (Node& node : graph.nodes()) {
    if (node.Is(kPrintV2)) graph.SetMustRun(node, false);
    std::ranges::for_each(node.bodies(), Silence);
  }
  graph.Compact();
}

}  // namespace

bool IsOp(const Node& node) { return !node.Is(kConst) && !node.Is(kPlaceholder); }

Comparison::Node ToReportedNode(const Origin& origin) {
  return {origin.name, std::string(origin.op), origin.location.file ? origin.location.file : "",
          static_cast<int>(origin.location.line)};
}

GraphComparison::GraphComparison(Subject subject, const CompareOptions& tolerance)
    : subject_(std::move(subject)), tolerance_(tolerance) {
  if (!(tolerance.rtol >= 0) || !(tolerance.atol.value_or(0) >= 0)) {
    throw ValueError(fmt::format("rtol and atol must not be negative, but are {} and {}",
                                 tolerance.rtol, tolerance.atol.value_or(0)));
  }
  Graph graph = subject_.import();
  state_.Include(graph);
  state_.Include(subject_.inputs);
  for (const Node* op : OpsOf(graph)) {
    origins_.push_back(op->origins().empty() ? Origin{"", op->op().name} : op->origins()[0]);
  }
}

Comparison GraphComparison::Compare() {
  const RunOutcome eager = Interpreted(subject_.import());
  Comparison report = Tabulate(eager, Compiled(subject_.import(), subject_.options.optimize));
  Explain(report);
  return report;
}

Comparison GraphComparison::Tabulate(const RunOutcome& eager, const RunOutcome& traced) const {
  Comparison report = {.eager_status = ToStatus(eager.status),
                       .traced_status = ToStatus(traced.status)};
  if (eager.status.ok() != traced.status.ok()) report.verdict = Verdict::kDifferent;
  if (!eager.status.ok() || !traced.status.ok()) return report;

  const auto add = [&](std::string name, const Array& a, const Array& b) {
    Comparison::Output& output = report.outputs.emplace_back(Difference(a, b, tolerance_));
    output.name = std::move(name);
    report.verdict = std::max(report.verdict, output.verdict);
  };
  const auto item = []<typename T>(const std::vector<T>& items, size_t i) {
    return i < items.size() ? items[i] : T();
  };
  for (size_t i = 0; i < std::max(eager.results.size(), traced.results.size()); ++i) {
    add(item(subject_.output_names, i), item(eager.results, i), item(traced.results, i));
  }
  for (size_t i = 0; i < eager.variables.size(); ++i) {
    if (!state_.HasChanged(i, eager) && !state_.HasChanged(i, traced)) continue;
    add("variable " + state_.VariableName(i), eager.variables[i], traced.variables[i]);
  }
  return report;
}

void GraphComparison::Explain(Comparison& report) {
  Graph silent = subject_.import();
  Silence(silent);
  Interpreted(silent, &report.first_non_finite);
  if (report.verdict == Verdict::kIdentical || report.cause != Cause::kNone) return;

  const size_t ops = Locate(origins_.size(), report.verdict);
  if (ops == 0) {
    report.cause = Cause::kUnknown;
    report.explanation =
        "The graph gives the same op by op as compiled, so the callable does something else when "
        "it runs eagerly.";
    return;
  }
  report.first_difference = ToReportedNode(origins_[ops - 1]);
  if (report.verdict == Verdict::kDifferent && OnlyAmplifies(ops)) {
    const size_t rounded = Locate(ops - 1, Verdict::kRounding);
    if (rounded > 0) FindRule(rounded, Verdict::kRounding, report);
    report.cause = Cause::kAmplifiedRounding;
    report.explanation = fmt::format(
        "This node is computed rightly, but magnifies rounding that begins at {}. The option "
        "`exact` removes that.",
        rounded > 0 ? origins_[rounded - 1].name : "its inputs");
    return;
  }
  FindRule(ops, report.verdict, report);
}

Graph GraphComparison::Prefix(size_t ops) const {
  Graph graph = subject_.import();
  CutAfter(graph, OpsOf(graph), ops);
  Silence(graph);
  return graph;
}

RunOutcome GraphComparison::Interpreted(const Graph& graph,
                                        std::optional<Comparison::Node>* non_finite) const {
  const auto observe = [&](const Node& node, const Array& value) {
    if (!*non_finite && !node.Is(kConst) && !node.origins().empty() && HasNanOrInfinity(value)) {
      *non_finite = ToReportedNode(node.origins()[0]);
    }
  };
  return state_.Run([&] {
    return Interpret(graph, subject_.inputs, subject_.options.threads,
                     non_finite != nullptr ? observe : ValueObserver());
  });
}

RunOutcome GraphComparison::Compiled(Graph graph, const OptimizeOptions& rewrites) const {
  return state_.Run([&]() -> absl::StatusOr<std::vector<Array>> {
    std::vector<Array> results(graph.results().size());
    const Program program(std::move(graph), {subject_.options.threads, rewrites});
    std::vector<const Array*> inputs;
    inputs.reserve(subject_.inputs.size());
    for (const Array& input : subject_.inputs) inputs.push_back(&input);
    RETURN_IF_ERROR(program.Call(inputs, results));
    return results;
  });
}

bool GraphComparison::Part(const RunOutcome& eager, const RunOutcome& traced,
                           Verdict degree) const {
  return Tabulate(eager, traced).verdict >= degree;
}

size_t GraphComparison::Locate(size_t ops, Verdict degree) const {
  const auto parts = [&](size_t count) {
    return Part(Interpreted(Prefix(count)), Compiled(Prefix(count), subject_.options.optimize),
                degree);
  };
  // Short prefixes first: they are cheap, and a difference may fade again further on.
  size_t agreeing = 0;
  size_t parting = 0;
  while (parting == 0 && agreeing < ops) {
    const size_t count = std::min(2 * agreeing + 1, ops);
    (parts(count) ? parting : agreeing) = count;
  }
  while (parting > agreeing + 1) {
    const size_t count = (agreeing + parting) / 2;
    (parts(count) ? parting : agreeing) = count;
  }
  return parting;
}

// Whether the last op, run by itself on the plan's values, gives what the plan does.
bool GraphComparison::OnlyAmplifies(size_t ops) const {
  if (ops == 1) return false;
  const RunOutcome before = Compiled(Prefix(ops - 1), subject_.options.optimize);
  if (!before.status.ok()) return false;
  Graph graph = subject_.import();
  const std::vector<Node*> nodes = OpsOf(graph);
  const std::vector<Value> handed_on = ValuesAcross(graph, nodes, ops - 1);
  CutAfter(graph, nodes, ops);
  for (size_t i = 0; i < handed_on.size(); ++i) {
    graph.ReplaceUses(handed_on[i], graph.AddConstant(before.results[i]));
  }
  Silence(graph);
  return !Part(Interpreted(graph), Compiled(Prefix(ops), subject_.options.optimize),
               Verdict::kDifferent);
}

void GraphComparison::FindRule(size_t ops, Verdict degree, Comparison& report) const {
  const RunOutcome eager = Interpreted(Prefix(ops));
  std::vector<std::string> applied;
  OptimizeOptions rewrites = subject_.options.optimize;
  rewrites.applied_rules = &applied;
  Compiled(Prefix(ops), rewrites);
  rewrites.applied_rules = nullptr;

  // The latest first, since an early rule may only have opened the way for it. If no single one
  // will do, they go one after another.
  for (const bool keeps_off : {false, true}) {
    OptimizeOptions fewer = rewrites;
    for (const std::string& rule : std::views::reverse(applied)) {
      if (!keeps_off) fewer = rewrites;
      fewer.disabled_rules.push_back(rule);
      if (Part(eager, Compiled(Prefix(ops), fewer), degree)) continue;
      report.cause = Cause::kRewrite;
      report.rule = rule;
      report.explanation =
          degree == Verdict::kRounding
              ? "This rewrite changes the rounding. The option `exact` leaves it out."
              : "The difference goes when this rewrite is switched off.";
      return;
    }
  }
  report.cause = Cause::kKernel;
  report.explanation =
      "No rewrite is behind it: the plan computes this op by another algorithm. The option `exact` "
      "prevents that.";
}

}  // namespace tracefn::internal
