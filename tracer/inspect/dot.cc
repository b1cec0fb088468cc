#include <algorithm>
#include <map>
#include <set>

#include "tracefn/tracer/inspect/pictures.h"
#include "tracefn/tracer/inspect/text.h"

namespace tracefn::internal {
namespace {

using Role = DiagramNode::Role;

constexpr size_t kLabelBytes = 60;
constexpr size_t kMostListed = 6;
// A larger graph gets no clusters and straight edges, which are quicker to lay out.
constexpr size_t kMostClusteredNodes = 400;
constexpr int kMostClusterDepth = 8;

// A label reads backslashes and HTML's entities.
std::string Escaped(std::string_view text) {
  std::string escaped;
  for (const char byte : Shortened(text, kLabelBytes)) {
    if (byte == '"' || byte == '\\') escaped += '\\';
    escaped += byte;
    if (byte == '&') escaped += "amp;";
  }
  return escaped;
}

std::string ParameterText(const Diagram& diagram, DiagramEdge edge) {
  const DiagramNode& node = diagram.nodes[edge.node];
  const TensorInfo variable = VariableOf(node);
  if (variable.dtype != DType::kInvalid) return TypeText(variable);
  const TensorInfo type = diagram.TypeOf(edge);
  return type.value && type.value.size() <= 4 && node.op == "Const" ? AttrText(type.value)
                                                                    : TypeText(type);
}

class Writer {
 public:
  explicit Writer(const Diagram& diagram) : diagram_(diagram) {
    for (auto* ports : {&diagram.inputs, &diagram.outputs}) {
      for (const Diagram::Port& port : *ports) ports_.insert(port.tensor.node);
    }
  }

  std::string Write() && {
    std::vector<int> drawn;
    for (int i = 0; i < std::ssize(diagram_.nodes); ++i) {
      if (diagram_.nodes[i].role != Role::kParameter) drawn.push_back(i);
    }
    const bool is_large = drawn.size() > kMostClusteredNodes;
    dot_ = fmt::format(
        "digraph {{\n"
        "  graph [label=\"{}{}\", labelloc=t, fontname=Helvetica, ranksep=0.3{}];\n"
        "  node [shape=box, style=\"filled,rounded\", fillcolor=\"#eef2f8\", color=\"#8593a8\",\n"
        "        fontname=Helvetica, fontsize=11];\n"
        "  edge [color=\"#5b6779\", arrowsize=0.7];\n",
        Escaped(diagram_.title), diagram_.note.empty() ? "" : "\\n" + Escaped(diagram_.note),
        is_large ? ", nslimit=2, mclimit=0.2, splines=line" : "");
    WriteScope(drawn, 0, is_large ? kMostClusterDepth : 0);
    for (const int node : drawn) WriteEdges(node);
    return std::move(dot_) + "}\n";
  }

 private:
  // The paths of `nodes` share their first `prefix` bytes.
  void WriteScope(std::span<const int> nodes, size_t prefix, int depth) {
    std::map<std::string_view, std::vector<int>> scopes;
    for (const int node : nodes) {
      const std::string_view rest = std::string_view(diagram_.nodes[node].path).substr(prefix);
      const size_t slash = depth < kMostClusterDepth ? rest.find('/') : rest.npos;
      scopes[rest.substr(0, slash + 1)].push_back(node);
    }
    for (const auto& [scope, members] : scopes) {
      if (scope.empty() || members.size() == 1) {
        for (const int node : members) WriteNode(node, prefix);
        continue;
      }
      dot_ += fmt::format(
          "  subgraph cluster_{} {{\n  graph [label=\"{}\", labeljust=l, fontsize=11, "
          "style=rounded, color=\"#c3cad6\"];\n",
          clusters_++, Escaped(scope.substr(0, scope.size() - 1)));
      WriteScope(members, prefix + scope.size(), depth + 1);
      dot_ += "  }\n";
    }
  }

  void WriteNode(int index, size_t prefix) {
    const DiagramNode& node = diagram_.nodes[index];
    std::vector<std::string> details;
    for (const Origin& origin : node.origins) {
      if (&origin != node.origins.data()) details.push_back("+ " + Escaped(origin.name));
    }
    for (const DiagramEdge input : node.inputs) {
      if (diagram_.nodes[input.node].role != Role::kParameter || input.output < 0) continue;
      details.push_back("with " + Escaped(ParameterText(diagram_, input)));
    }
    for (const TensorInfo& output : node.outputs) details.push_back(Escaped(TypeText(output)));
    std::string label = fmt::format("{}\\n{}", Escaped(node.op), Escaped(node.path.substr(prefix)));
    for (size_t i = 0; i < details.size(); ++i) {
      const bool is_shown = i + 1 < kMostListed || i + 1 == details.size();
      if (is_shown || i + 1 == kMostListed) label += "\\n" + (is_shown ? details[i] : "...");
    }
    const std::string_view style =
        node.is_pruned           ? R"(, style="dashed,rounded", color=gray70, fontcolor=gray55)"
        : node.is_unsupported    ? R"(, fillcolor="#fde0dc", color="#c0392b")"
        : ports_.contains(index) ? R"(, fillcolor="#dff3e3")"
                                 : "";
    dot_ += fmt::format("  n{} [label=\"{}\"{}];\n", index, label, style);
  }

  void WriteEdges(int index) {
    const DiagramNode& node = diagram_.nodes[index];
    for (const DiagramEdge input : node.inputs) {
      const DiagramNode& producer = diagram_.nodes[input.node];
      if (producer.role == Role::kParameter) continue;
      dot_ += fmt::format("  n{} -> n{}{}{};\n", input.node, index,
                          input.output == DiagramEdge::kControl ? " [style=dashed]" : "",
                          node.is_pruned ? " [color=gray70]" : "");
    }
  }

  const Diagram& diagram_;
  std::set<int> ports_;
  std::string dot_;
  int clusters_ = 0;
};

}  // namespace

std::string Dot(const Diagram& diagram) { return Writer(diagram).Write(); }

}  // namespace tracefn::internal
