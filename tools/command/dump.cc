#include <absl/strings/str_join.h>

#include <set>

#include "tracefn/ops/registry.h"
#include "tracefn/proto/saved_model.pb.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/tools/command/model.h"
#include "tracefn/tools/command/output.h"
#include "tracefn/tracer/inspect/subgraph.h"
#include "tracefn/tracer/inspect/summary.h"
#include "tracefn/tracer/load/loaded_model.h"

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
absl::Status KeepNeeded(SourceGraph source, const std::vector<std::string>& outputs,
                        proto::GraphDef& graph_def) {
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

absl::StatusOr<std::vector<std::string>> Outputs(const TensorNames& names, const Options& options) {
  std::vector<std::string> outputs;
  for (const Options::Output& output : options.outputs) {
    ASSIGN_OR_RETURN(outputs.emplace_back(), names.Resolve(output.name, NameRole::kFetch));
  }
  return outputs;
}

std::vector<std::string> TensorsOf(std::span<const SignatureTensor> tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const SignatureTensor& tensor : tensors) names.push_back(tensor.tensor);
  return names;
}

absl::StatusOr<std::string> Convert(const Options& options) {
  proto::MetaGraphDef message;
  RETURN_IF_ERROR(ReadMetaGraphDef(options.model, options.tags, message));
  if (!options.outputs.empty() || !options.signature.empty()) {
    ASSIGN_OR_RETURN(const MetaGraph model, ToMetaGraph(proto::MetaGraphDef(message)));
    ASSIGN_OR_RETURN(const TensorNames names, TensorNames::Of(model, options));
    ASSIGN_OR_RETURN(std::vector<std::string> outputs, Outputs(names, options));
    if (outputs.empty()) outputs = TensorsOf(names.signature()->outputs);
    RETURN_IF_ERROR(KeepNeeded(model.graph, outputs, *message.mutable_graph_def()));
  }
  return options.format == "pb" ? GraphDefBytes(message.graph_def())
                                : GraphDefText(message.graph_def());
}

std::string Heading(const MetaGraph& model, const ModelSignature* shown) {
  std::string text;
  if (!model.tags.empty()) text = fmt::format("Tags: {}\n", absl::StrJoin(model.tags, ", "));
  std::vector<std::string> keys;
  keys.reserve(model.signatures.size());
  for (const auto& [key, signature] : model.signatures) {
    keys.push_back(&signature == shown ? key + " (shown)" : key);
  }
  if (!keys.empty()) text += fmt::format("Signatures: {}\n", absl::StrJoin(keys, ", "));
  return text;
}

absl::StatusOr<std::string> Describe(const Options& options) {
  // Weights are folded and packed, so the optimized graph depends on the checkpoint.
  ASSIGN_OR_RETURN(MetaGraph model, options.optimized
                                        ? LoadModel(options.model, options.tags, AllOps())
                                        : ReadModel(options.model, options.tags));
  ASSIGN_OR_RETURN(const TensorNames names, TensorNames::Of(model, options));
  ASSIGN_OR_RETURN(const std::vector<std::string> outputs, Outputs(names, options));
  const ModelSignature* signature = names.signature();
  if (signature == nullptr && outputs.empty() && !model.signatures.empty()) {
    signature = &model.signatures.begin()->second;
  }
  std::vector<std::string> kept = outputs;
  if (signature != nullptr) {
    if (kept.empty()) kept = TensorsOf(signature->outputs);
    for (const SignatureTensor& input : signature->inputs) kept.push_back(input.tensor);
  }
  if (!kept.empty()) {
    ASSIGN_OR_RETURN(model.graph, Subgraph(std::move(model.graph), kept));
  }
  if (options.format == "tensors") return TensorList(model.graph, outputs, AllOps(), signature);
  const std::string heading = Heading(model, signature);
  if (!options.optimized) return heading + Summary(model.graph, outputs, AllOps(), signature);
  ASSIGN_OR_RETURN(const std::string summary,
                   OptimizedSummary(model.graph, outputs, AllOps(), signature));
  return heading + summary;
}

}  // namespace

absl::Status DumpCommand(const Options& options) {
  ASSIGN_OR_RETURN(const std::string content,
                   options.format.starts_with("pb") ? Convert(options) : Describe(options));
  if (options.to.empty()) return Print(content);
  OutputFiles files;
  RETURN_IF_ERROR(files.Add(options.to, content));
  return files.Commit();
}

}  // namespace tracefn::internal
