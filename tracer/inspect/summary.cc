#include "tracefn/tracer/inspect/summary.h"

#include <algorithm>
#include <map>

#include "tracefn/runtime/formats/encoded_attr.h"
#include "tracefn/runtime/graph/import.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/runtime/op/shape_rules.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/runtime/passes/freeze.h"
#include "tracefn/runtime/passes/optimize.h"
#include "tracefn/runtime/tf1/lower.h"
#include "tracefn/tracer/load/loaded_model.h"

namespace tracefn::internal {
namespace {

constexpr size_t kWidth = 100;
constexpr size_t kMostRows = 8;  // of each section
constexpr std::string_view kOptional = " (optional)";

struct Row {
  std::string name;
  DType dtype = DType::kInvalid;
  Shape shape = Shape::UnknownRank();
  std::string_view remark = {};
};

using OpCounts = std::map<std::string, int64_t>;

struct Facts {
  std::vector<Row> inputs;
  std::vector<Row> outputs;
  std::string nodes;
  int64_t parameters = 0;
  int64_t constant_bytes = 0;
  bool has_variables = false;
  OpCounts ops;
  OpCounts unsupported;
  std::string problem;

  void CountConstant(DType dtype, const Shape& shape) {
    if (!shape.is_static()) return;
    const int64_t size = shape.num_elements();
    if ((kFloatingTypes | kComplexTypes).contains(dtype)) parameters = AddDims(parameters, size);
    if (dtype == DType::kString) return;
    constant_bytes =
        AddDims(constant_bytes, MultiplyDims(size, static_cast<int64_t>(SizeOf(dtype))));
  }
};

std::string WithCommas(int64_t count) {
  std::string text = std::to_string(count);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string ByteSize(int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  auto size = static_cast<double>(bytes) / 1000;
  std::string_view prefixes = "kMGTPE";
  for (; size >= 1000; size /= 1000) prefixes.remove_prefix(1);
  return fmt::format("{:.1f} {}B", size, prefixes.front());
}

std::string Table(std::string_view title, std::span<const Row> rows) {
  if (rows.empty()) return fmt::format("{}: none\n", title);
  const std::span<const Row> shown = rows.first(std::min(rows.size(), kMostRows));
  size_t width = 0;
  for (const Row& row : shown) width = std::max(width, std::min(row.name.size(), kWidth / 2));
  std::string text = fmt::format("{}:\n", title);
  for (const Row& row : shown) {
    text += fmt::format("  {:{}}  ", row.name, width);
    if (row.dtype != DType::kInvalid) text += fmt::format("{} {}", NameOf(row.dtype), row.shape);
    if (row.dtype == DType::kInvalid && row.remark.empty()) text += '?';
    text += fmt::format("{}\n", row.remark);
  }
  if (rows.size() > kMostRows) text += fmt::format("  and {} more\n", rows.size() - kMostRows);
  return text;
}

// The most frequent first, several to a line.
std::string CountList(std::string_view title, const OpCounts& counts) {
  if (counts.empty()) return fmt::format("{}: none\n", title);
  std::vector<std::pair<int64_t, std::string_view>> ranked;
  for (const auto& [op, count] : counts) ranked.emplace_back(-count, op);
  std::ranges::sort(ranked);
  std::vector<std::string> lines = {" "};
  for (size_t i = 0; i < ranked.size(); ++i) {
    const std::string entry = fmt::format(" {} {}{}", ranked[i].second, -ranked[i].first,
                                          i + 1 < ranked.size() ? "," : "");
    if (i > 0 && lines.back().size() + entry.size() > kWidth) {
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

std::string Render(const Facts& facts) {
  return Table("Inputs", facts.inputs) + Table("Outputs", facts.outputs) +
         fmt::format("Nodes: {}\nParameters: {} ({} of numeric constants{})\n", facts.nodes,
                     WithCommas(facts.parameters), ByteSize(facts.constant_bytes),
                     facts.has_variables ? " and variables" : "") +
         CountList("Ops", facts.ops) + CountList("Unsupported ops", facts.unsupported) +
         (facts.problem.empty() ? "" : fmt::format("Cannot run: {}\n", facts.problem));
}

void AddInput(Row row, const std::string& tensor, Endpoints& endpoints, Facts& facts) {
  if (kAllTypes.contains(row.dtype)) endpoints.feeds.push_back({tensor, row.dtype, row.shape});
  facts.inputs.push_back(std::move(row));
}

void AddPlaceholders(const SourceGraph& source, Endpoints& endpoints, Facts& facts) {
  for (const SourceNode& node : source.nodes) {
    const bool has_default = node.op == kPlaceholderWithDefault.name;
    if (!has_default && node.op != kPlaceholder.name) continue;
    Row row = {.name = node.name, .remark = has_default ? kOptional : ""};
    if (const auto* dtype = node.attrs.Find<DType>("dtype")) row.dtype = *dtype;
    if (const auto* shape = node.attrs.Find<Shape>("shape")) row.shape = *shape;
    AddInput(std::move(row), node.name, endpoints, facts);
  }
}

// Lists the inputs and the outputs, and returns them as Import wants them.
Endpoints FindEndpoints(const SourceGraph& source, std::span<const std::string> outputs,
                        const Registry& registry, const ModelSignature* signature, Facts& facts) {
  Endpoints endpoints = outputs.empty() && signature == nullptr
                            ? UnconsumedNodes(source, registry)
                            : Endpoints{.fetches = {outputs.begin(), outputs.end()}};
  for (const std::string& fetch : endpoints.fetches) facts.outputs.push_back({fetch});
  for (const std::string& target : endpoints.targets) {
    facts.outputs.push_back({.name = target, .remark = "no value"});
  }
  if (signature == nullptr) {
    AddPlaceholders(source, endpoints, facts);
    return endpoints;
  }
  for (const SignatureTensor& input : signature->inputs) {
    AddInput(
        {input.key, input.dtype, input.shape, HasDefault(source, input.tensor) ? kOptional : ""},
        input.tensor, endpoints, facts);
  }
  if (!outputs.empty()) return endpoints;
  for (const SignatureTensor& output : signature->outputs) {
    endpoints.fetches.push_back(output.tensor);
    facts.outputs.push_back({output.key, output.dtype, output.shape});
  }
  return endpoints;
}

void DescribeResults(const Graph& graph, std::span<Row> rows) {
  for (size_t i = 0; i < graph.results().size(); ++i) {
    rows[i].dtype = graph.results()[i].dtype();
    // A signature may know more than inference finds.
    const Shape& inferred = graph.results()[i].shape();
    rows[i].shape = MergeShapes(inferred, rows[i].shape).value_or(inferred);
  }
}

void InferOutputs(const SourceGraph& source, const Endpoints& endpoints, const Registry& registry,
                  Facts& facts) {
  const absl::StatusOr<Graph> whole = ImportLoaded(source, endpoints, registry);
  if (whole.ok()) return DescribeResults(*whole, facts.outputs);
  if (facts.unsupported.empty()) facts.problem = MessageOf(whole.status());
  // One output that cannot be computed need not hide the shapes of the others.
  for (size_t i = 0; i < std::min(endpoints.fetches.size(), kMostRows); ++i) {
    const std::string& fetch = endpoints.fetches[i];
    const absl::StatusOr<Graph> part =
        facts.outputs.size() == 1
            ? whole.status()
            : ImportLoaded(source, {.feeds = endpoints.feeds, .fetches = {fetch}}, registry);
    if (part.ok()) {
      DescribeResults(*part, std::span(facts.outputs).subspan(i));
    } else if (const absl::StatusOr<Feed> declared = DescribeFeed(source, fetch, registry);
               declared.ok() && declared->dtype != DType::kInvalid) {
      facts.outputs[i].dtype = declared->dtype;
    }
  }
}

void CountUnsupported(const SourceGraph& source, const Registry& registry, Facts& facts) {
  const auto count = [&](std::span<const SourceNode> nodes) {
    for (const SourceNode& node : nodes) {
      if (DefinitionOf(node, registry) == nullptr && !source.library.contains(node.op)) {
        ++facts.unsupported[node.op];
      }
    }
  };
  count(source.nodes);
  for (const auto& [name, function] : source.library) count(function->nodes);
}

void CountNodes(std::span<const SourceNode> nodes, Facts& facts) {
  for (const SourceNode& node : nodes) {
    ++facts.ops[node.op];
    if (node.op == "VarHandleOp" || node.op == "VariableV2" || node.op == "Variable") {
      const auto* dtype = node.attrs.Find<DType>("dtype");
      const auto* shape = node.attrs.Find<Shape>("shape");
      if (dtype != nullptr && shape != nullptr) facts.CountConstant(*dtype, *shape);
      facts.has_variables = true;
    }
    if (node.op != kConst.name) continue;
    if (const auto* value = node.attrs.Find<Array>("value")) {
      facts.CountConstant(value->dtype(), value->shape());
    } else if (const auto* encoded = node.attrs.Find<EncodedAttr>("value")) {
      const TensorInfo info = DescribeTensor(*encoded);
      facts.CountConstant(info.dtype, info.shape);
    }
  }
}

}  // namespace

std::string Summary(const SourceGraph& source, std::span<const std::string> outputs,
                    const Registry& registry, const ModelSignature* signature) {
  Facts facts;
  CountNodes(source.nodes, facts);
  facts.nodes = WithCommas(std::ssize(source.nodes));
  int64_t inner_nodes = 0;
  for (const auto& [name, function] : source.library) {
    CountNodes(function->nodes, facts);
    inner_nodes += std::ssize(function->nodes);
  }
  if (const size_t functions = source.library.size(); functions > 0) {
    facts.nodes += fmt::format(", and {} in {} function{}", WithCommas(inner_nodes), functions,
                               functions == 1 ? "" : "s");
  }
  const Endpoints endpoints = FindEndpoints(source, outputs, registry, signature, facts);
  // TensorFlow 1's variables and control flow are supported by being lowered.
  const auto lowered = LowerTf1(source, endpoints, registry);
  CountUnsupported(lowered.ok() && lowered->has_value() ? **lowered : source, registry, facts);
  if (!lowered.ok()) facts.problem = MessageOf(lowered.status());
  InferOutputs(source, endpoints, registry, facts);
  return Render(facts);
}

absl::StatusOr<std::string> OptimizedSummary(const SourceGraph& source,
                                             std::span<const std::string> outputs,
                                             const Registry& registry,
                                             const ModelSignature* signature) {
  Facts facts;
  const Endpoints endpoints = FindEndpoints(source, outputs, registry, signature, facts);
  ASSIGN_OR_RETURN(Graph graph, ImportLoaded(source, endpoints, registry));
  FreezeVariables(graph);
  Optimize(graph, {});
  graph.Compact();
  DescribeResults(graph, facts.outputs);
  facts.nodes = WithCommas(std::ssize(graph.nodes()));
  for (const Node& node : graph.nodes()) {
    ++facts.ops[std::string(node.op().name)];
    if (node.Is(kConst)) facts.CountConstant(node.output().dtype(), node.output().shape());
  }
  return Render(facts);
}

absl::StatusOr<std::string> TensorList(const SourceGraph& source,
                                       std::span<const std::string> outputs,
                                       const Registry& registry, const ModelSignature* signature) {
  Facts facts;
  const Endpoints endpoints = FindEndpoints(source, outputs, registry, signature, facts);
  ASSIGN_OR_RETURN(const Graph graph, ImportLoaded(source, endpoints, registry));
  std::string text;
  for (const Node& node : graph.nodes()) {
    if (node.origins().empty()) continue;
    const Origin& origin = node.origins()[0];
    for (int i = 0; i < node.num_outputs(); ++i) {
      const Value value = node.output(i);
      if (kHandleTypes.contains(value.dtype())) continue;
      const bool has_index = origin.name.find(':') != std::string::npos;  // a feed's may
      text += fmt::format("{}{}  {}  {} {}\n", origin.name, has_index ? "" : fmt::format(":{}", i),
                          origin.op, NameOf(value.dtype()), value.shape());
    }
  }
  return text;
}

}  // namespace tracefn::internal
