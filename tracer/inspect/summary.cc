#include "tracefn/tracer/inspect/summary.h"

#include <algorithm>
#include <map>
#include <set>

#include "tracefn/tracer/inspect/flops.h"
#include "tracefn/tracer/inspect/text.h"

namespace tracefn::internal {
namespace {

constexpr size_t kMostRows = 8;  // of each section
constexpr size_t kNameColumns = 44;

struct Row {
  std::string_view name;
  std::string text;
};

using OpCounts = std::map<std::string_view, int64_t>;

std::string Line(const std::string& text) { return Wrapped(text, 2) + '\n'; }

std::string Table(std::string_view title, std::span<const Row> rows) {
  if (rows.empty()) return fmt::format("{}: none\n", title);
  const std::span<const Row> shown = rows.first(std::min(rows.size(), kMostRows));
  size_t width = 0;
  for (const Row& row : shown) width = std::max(width, std::min(row.name.size(), kNameColumns));
  std::string text = fmt::format("{}:\n", title);
  for (const Row& row : shown) {
    // Names are typed into commands, so a long one stays whole, on a line of its own.
    const std::string name = Legible(row.name);
    if (name.size() > kNameColumns) text += fmt::format("  {}\n", name);
    text += fmt::format("  {:{}}  {}\n", name.size() > kNameColumns ? "" : name, width, row.text);
  }
  if (rows.size() > kMostRows) text += fmt::format("  and {} more\n", rows.size() - kMostRows);
  return text;
}

// The most frequent first, several to a line.
std::string CountList(std::string_view title, const OpCounts& counts) {
  if (counts.empty()) return fmt::format("{}: none\n", title);
  std::vector<std::pair<int64_t, std::string_view>> ranked;
  ranked.reserve(counts.size());
  for (const auto& [op, count] : counts) ranked.emplace_back(-count, op);
  std::ranges::sort(ranked);
  std::vector<std::string> lines = {" "};
  for (size_t i = 0; i < ranked.size(); ++i) {
    const std::string entry = fmt::format(" {} {}{}", Shortened(ranked[i].second, kNameColumns),
                                          -ranked[i].first, i + 1 < ranked.size() ? "," : "");
    if (i > 0 && lines.back().size() + entry.size() > kColumns) {
      if (lines.size() == kMostRows) {
        lines.push_back(fmt::format("  and {} more", ranked.size() - i));
        break;
      }
      lines.emplace_back(" ");
    }
    lines.back() += entry;
  }
  std::string text = fmt::format("{}:\n", title);
  for (const std::string& line : lines) text += line + '\n';
  return text;
}

std::string Ports(const Subject& subject, const Diagram& diagram) {
  std::vector<Row> inputs;
  inputs.reserve(subject.inputs.size());
  for (const Subject::Port& input : subject.inputs) {
    inputs.push_back({input.name, TypeText({input.dtype, input.shape}) +
                                      (input.is_optional ? " (optional)" : "")});
  }
  std::vector<Row> outputs;
  outputs.reserve(diagram.outputs.size() + subject.targets.size());
  for (const Diagram::Port& output : diagram.outputs) {
    outputs.push_back({output.name, TypeText(diagram.TypeOf(output.tensor))});
  }
  // A trace's targets are its effects, which nobody asks for by name.
  for (const std::string& target : subject.targets) {
    if (subject.is_loaded) outputs.push_back({target, "no value"});
  }
  return subject.heading + Table("Inputs", inputs) + Table("Outputs", outputs);
}

std::string Parameters(const Diagram& diagram) {
  int64_t parameters = 0;
  int64_t bytes = 0;
  bool has_variables = false;
  std::set<const void*> counted;  // each call of a function shows its constants again
  for (const DiagramNode& node : diagram.nodes) {
    if (node.is_pruned) continue;
    TensorInfo held = VariableOf(node);
    has_variables = has_variables || held.dtype != DType::kInvalid;
    if (held.dtype == DType::kInvalid && node.op == "Const") held = node.outputs[0];
    if (!(kNumberTypes | DTypeSet{DType::kBool}).contains(held.dtype) || !held.shape.is_static() ||
        (held.value && !counted.insert(held.value.data()).second)) {
      continue;
    }
    const int64_t size = held.shape.num_elements();
    if ((kFloatingTypes | kComplexTypes).contains(held.dtype))
      parameters = AddDims(parameters, size);
    bytes = AddDims(bytes, MultiplyDims(size, static_cast<int64_t>(SizeOf(held.dtype))));
  }
  return Line(fmt::format("Parameters: {} ({} of numeric constants{})", WithCommas(parameters),
                          WithPrefix(static_cast<double>(bytes), "B"),
                          has_variables ? " and variables" : ""));
}

std::string Arithmetic(const Subject& subject, const Diagram& diagram) {
  Subject closed = subject;
  bool is_open = false;
  for (Subject::Port& input : closed.inputs) {
    is_open = is_open || (input.shape.has_rank() && !input.shape.is_static());
    input.shape = WithOnes(input.shape);
  }
  // A graph that is past the limits takes seconds to draw, and would be cut short again.
  if (absl::IsResourceExhausted(diagram.import_status)) return "FLOPs: unknown\n";
  const Flops flops = is_open ? CountFlops(DrawSource(closed)) : CountFlops(diagram);
  if (!flops.is_complete && (is_open || flops.count == 0)) {
    return "FLOPs: unknown without the shapes\n";
  }
  if (flops.count == 0) return "FLOPs: no products or convolutions\n";
  return Line(fmt::format("FLOPs: {}{}{}{}", flops.is_complete ? "" : "at least ",
                          WithPrefix(flops.count, "FLOP"),
                          is_open ? ", with open dimensions as 1" : "",
                          flops.has_loops ? ", counting each loop once" : ""));
}

// The scopes that hold every step, such as the calls that a SavedModel wraps around its model.
std::string_view CommonScope(std::span<const DiagramNode* const> steps) {
  std::optional<std::string_view> common;
  for (const DiagramNode* step : steps) {
    for (const Origin& origin : step->origins) {
      const std::string_view name = origin.name;
      const std::string_view shared(name.begin(),
                                    std::ranges::mismatch(name, common.value_or(name)).in1);
      common = shared.substr(0, shared.rfind('/') + 1);
    }
  }
  return common.value_or("");
}

std::string Steps(std::span<const DiagramNode* const> steps) {
  constexpr size_t kIndent = 7;
  const std::string_view scope = CommonScope(steps);
  std::string text =
      scope.empty() ? "Steps:\n" : fmt::format("Steps, in {}:\n", Shortened(scope, kColumns - 11));
  for (const DiagramNode* step : steps) {
    const size_t indent = kIndent + 2 * static_cast<size_t>(std::min(step->depth, 8));
    std::string line = fmt::format("{:>5}{:{}}{} ->", step->step, "", indent - 5, step->op);
    for (const TensorInfo& output : step->outputs) line += fmt::format(" {},", TypeText(output));
    line.resize(line.size() - (step->outputs.empty() ? 3 : 1));
    text += Wrapped(line, indent + 4) + '\n';
    std::string names(indent + 1, ' ');
    for (const Origin& origin : step->origins) {
      names += ' ' + Shortened(origin.name.substr(scope.size()), kColumns - indent - 3) + ',';
    }
    names.pop_back();
    if (!step->origins.empty()) text += Wrapped(names, indent + 2) + '\n';
  }
  return text;
}

}  // namespace

std::string Summary(const Subject& subject) {
  const Diagram diagram = DrawSource(subject);
  OpCounts ops;
  OpCounts unsupported;
  int64_t needed = 0;
  int64_t pruned = 0;
  for (const DiagramNode& node : diagram.nodes) {
    if (node.role == DiagramNode::Role::kArgument) continue;
    ++(node.is_pruned ? pruned : needed);
    if (node.is_pruned) continue;
    ++ops[node.op];
    if (node.is_unsupported) ++unsupported[node.op];
  }
  const bool has_other_problem = !diagram.import_status.ok() && unsupported.empty();
  return Ports(subject, diagram) +
         fmt::format("Nodes: {}{}\n", WithCommas(needed),
                     pruned > 0 ? fmt::format(", and {} pruned", WithCommas(pruned)) : "") +
         Parameters(diagram) + Arithmetic(subject, diagram) + CountList("Ops", ops) +
         CountList("Unsupported ops", unsupported) +
         (has_other_problem ? Line("Cannot run: " + Legible(MessageOf(diagram.import_status)))
                            : "");
}

std::string PlanSummary(const Subject& subject, const Diagram& plan) {
  std::vector<const DiagramNode*> steps;
  OpCounts ops;
  for (const DiagramNode& node : plan.nodes) {
    if (node.step == 0) continue;
    steps.push_back(&node);
    ++ops[node.op];
  }
  std::ranges::sort(steps, {}, &DiagramNode::step);
  return Ports(subject, plan) + Parameters(plan) + Line("Plan: " + plan.note) +
         CountList("Ops", ops) + (steps.empty() ? "" : Steps(steps));
}

std::string TensorList(const Graph& graph) {
  std::string text;
  for (const Node& node : graph.nodes()) {
    if (node.origins().empty() || node.origins()[0].name.empty()) continue;
    const Origin& origin = node.origins()[0];
    for (int i = 0; i < node.num_outputs(); ++i) {
      if (kHandleTypes.contains(node.output(i).dtype())) continue;
      const bool has_index = origin.name.find(':') != std::string::npos;  // a feed's may
      text += fmt::format("{}{}  {}  {}\n", Legible(origin.name),
                          has_index ? "" : fmt::format(":{}", i), origin.op,
                          TypeText(node.output(i).info()));
    }
  }
  return text;
}

}  // namespace tracefn::internal
