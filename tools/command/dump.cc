#include <set>

#include "tracefn/ops/registry.h"
#include "tracefn/proto/graph.pb.h"
#include "tracefn/tools/command/model.h"
#include "tracefn/tools/command/output.h"
#include "tracefn/tracer/inspect/subgraph.h"
#include "tracefn/tracer/inspect/summary.h"

namespace tracefn::internal {
namespace {

template <typename Message>
void EraseIf(google::protobuf::RepeatedPtrField<Message>& messages, const auto& is_unwanted) {
  int kept = 0;
  for (int i = 0; i < messages.size(); ++i) {
    if (!is_unwanted(messages[i])) messages.SwapElements(i, kept++);
  }
  messages.DeleteSubrange(kept, messages.size() - kept);
}

// Edits the message itself, which unlike a source graph has every field of the file.
absl::Status KeepNeeded(const std::vector<std::string>& outputs, proto::GraphDef& graph_def) {
  ASSIGN_OR_RETURN(SourceGraph source, ToSourceGraph(graph_def));
  ASSIGN_OR_RETURN(source, Subgraph(std::move(source), outputs));
  std::set<std::string_view> nodes;
  for (const SourceNode& node : source.nodes) nodes.insert(node.name);
  EraseIf(*graph_def.mutable_node(),
          [&](const auto& node) { return !nodes.contains(node.name()); });
  if (!graph_def.has_library()) return absl::OkStatus();
  const auto is_gone = [&](const std::string& name) { return !source.library.contains(name); };
  proto::FunctionDefLibrary& library = *graph_def.mutable_library();
  EraseIf(*library.mutable_function(),
          [&](const auto& function) { return is_gone(function.signature().name()); });
  EraseIf(*library.mutable_gradient(), [&](const auto& gradient) {
    return is_gone(gradient.function_name()) || is_gone(gradient.gradient_func());
  });
  EraseIf(*library.mutable_registered_gradients(),
          [&](const auto& gradient) { return is_gone(gradient.gradient_func()); });
  return absl::OkStatus();
}

absl::StatusOr<std::string> Render(const Options& options) {
  std::vector<std::string> outputs;
  for (const Options::Output& output : options.outputs) outputs.push_back(output.name);
  if (options.format == "summary") {
    ASSIGN_OR_RETURN(SourceGraph source, OpenModel(options.model));
    if (!outputs.empty()) {
      ASSIGN_OR_RETURN(source, Subgraph(std::move(source), outputs));
    }
    if (options.optimized) return OptimizedSummary(source, outputs, AllOps());
    return Summary(source, outputs, AllOps());
  }
  proto::GraphDef graph_def;
  RETURN_IF_ERROR(ReadGraphDef(options.model, graph_def));
  if (!outputs.empty()) RETURN_IF_ERROR(KeepNeeded(outputs, graph_def));
  return options.format == "pb" ? GraphDefBytes(graph_def) : GraphDefText(graph_def);
}

}  // namespace

absl::Status DumpCommand(const Options& options) {
  ASSIGN_OR_RETURN(const std::string content, Render(options));
  if (options.to.empty()) return Print(content);
  OutputFiles files;
  RETURN_IF_ERROR(files.Add(options.to, content));
  return files.Commit();
}

}  // namespace tracefn::internal
