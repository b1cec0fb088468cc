#include <filesystem>
#include <set>

#include "tracefn/ops/registry.h"
#include "tracefn/proto/saved_model.pb.h"
#include "tracefn/runtime/formats/event_file.h"
#include "tracefn/runtime/formats/file.h"
#include "tracefn/runtime/formats/on_arena.h"
#include "tracefn/tools/command/model.h"
#include "tracefn/tools/command/output.h"
#include "tracefn/tools/command/progress.h"
#include "tracefn/tracer/inspect/render.h"
#include "tracefn/tracer/inspect/subgraph.h"
#include "tracefn/tracer/load/loaded_model.h"

namespace tracefn::internal {
namespace {

namespace fs = std::filesystem;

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

// The names given, with those of its components for a ragged or sparse output.
std::vector<std::string> OutputNames(const TensorNames& names, const Options& options) {
  std::vector<std::string> flat;
  for (const Options::Output& output : options.outputs) {
    if (const SignatureComposite* whole = names.FindComposite(output.name, NameRole::kFetch)) {
      for (const size_t i : whole->components) flat.push_back(names.signature()->outputs[i].key);
    } else {
      flat.push_back(output.name);
    }
  }
  return flat;
}

absl::StatusOr<std::vector<std::string>> Outputs(const TensorNames& names, const Options& options) {
  std::vector<std::string> outputs;
  for (const std::string& name : OutputNames(names, options)) {
    ASSIGN_OR_RETURN(outputs.emplace_back(), names.Resolve(name, NameRole::kFetch));
  }
  return outputs;
}

std::vector<std::string> TensorsOf(std::span<const SignatureTensor> tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const SignatureTensor& tensor : tensors) names.push_back(tensor.tensor);
  return names;
}

absl::StatusOr<std::string> ConvertFile(const Options& options) {
  const OnArena<proto::MetaGraphDef> message;
  RETURN_IF_ERROR(ReadMetaGraphDef(options.model, options.tags, *message));
  if (!options.outputs.empty() || !options.signature.empty()) {
    const OnArena<proto::MetaGraphDef> copy;
    *copy = *message;
    ASSIGN_OR_RETURN(const MetaGraph model, ToMetaGraph(std::move(*copy)));
    ASSIGN_OR_RETURN(const TensorNames names, TensorNames::Of(model, options));
    ASSIGN_OR_RETURN(std::vector<std::string> outputs, Outputs(names, options));
    if (outputs.empty()) outputs = TensorsOf(names.signature()->outputs);
    RETURN_IF_ERROR(KeepNeeded(model.graph, outputs, *message->mutable_graph_def()));
  }
  return Convert(message->graph_def(), options.format);
}

absl::StatusOr<std::string> Describe(const Options& options) {
  // Weights are folded and packed, so the optimized graph depends on the checkpoint.
  ASSIGN_OR_RETURN(const MetaGraph model, options.optimized
                                              ? LoadModel(options.model, options.tags, AllOps())
                                              : ReadModel(options.model, options.tags));
  ASSIGN_OR_RETURN(const TensorNames names, TensorNames::Of(model, options));
  ASSIGN_OR_RETURN(const std::vector<std::string> outputs, Outputs(names, options));
  const bool keeps_pruned = options.format == "html" && !options.optimized;
  ASSIGN_OR_RETURN(Subject subject,
                   SubjectOf(model, {names.signature(), outputs, keeps_pruned}, AllOps()));
  if (model.signatures.empty() || options.format != "code") subject.name = ModelName(options);
  const std::vector<std::string> given = OutputNames(names, options);
  for (size_t i = 0; i < given.size(); ++i) subject.outputs[i].name = given[i];
  for (const Options::InputShape& input : options.shapes) {
    RETURN_IF_ERROR(subject.Specialize(input.name, Shape(input.dims)));
  }
  subject.options = ProgramOptionsOf(options);
  return Render(subject, options.format, options.optimized);
}

absl::StatusOr<std::string> Content(const Options& options) {
  const Progress progress("Reading the graph");
  return IsLossless(options.format, options.optimized) ? ConvertFile(options) : Describe(options);
}

// TensorBoard is given a folder, and finds its files by their names.
absl::StatusOr<std::string> Destination(const Options& options) {
  const fs::path path = options.to;
  std::error_code error;
  const bool names_file = path.filename().string().find(kEventFileMark) != std::string::npos;
  if (options.format != "tensorboard" || (names_file && !fs::is_directory(path, error))) {
    return options.to;
  }
  fs::create_directories(path, error);
  if (error) return FileError("create", options.to, error.value());
  return (path / NewEventFileName()).string();
}

}  // namespace

absl::Status DumpCommand(const Options& options) {
  ASSIGN_OR_RETURN(const std::string content, Content(options));
  if (options.to.empty()) return Print(content);
  ASSIGN_OR_RETURN(const std::string path, Destination(options));
  OutputFiles files;
  RETURN_IF_ERROR(files.Add(path, content));
  return files.Commit();
}

}  // namespace tracefn::internal
