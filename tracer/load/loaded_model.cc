#include "tracefn/tracer/load/loaded_model.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <filesystem>

#include "tracefn/proto/saved_model.pb.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/limits.h"
#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/runtime/exec/interpret.h"
#include "tracefn/runtime/formats/bare_graph.h"
#include "tracefn/runtime/formats/file.h"
#include "tracefn/runtime/formats/folder.h"
#include "tracefn/runtime/formats/on_arena.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/runtime/tf1/lower.h"
#include "tracefn/tracer/load/restore.h"
#include "tracefn/tracer/load/set_up.h"

namespace tracefn::internal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNoGraph = "holds weights but no graph";

bool IsNamedLikeGraph(const fs::path& file) {
  const std::string extension = absl::AsciiStrToLower(file.extension().string());
  return (extension == ".pb" || extension == ".pbtxt") && file.stem() != "fingerprint" &&
         file.stem() != "keras_metadata";
}

absl::Status NoModelIn(const fs::path& folder) {
  std::string hint;
  std::error_code error;
  for (const std::string& name : NamesInFolder(folder)) {
    const fs::path path = JoinPath(folder.native(), name);
    // TensorFlow Serving and Estimators keep each version in a folder of its own.
    if (fs::exists(path / kGraphFiles[0], error) || path.extension() == ".meta" ||
        IsNamedLikeGraph(path)) {
      hint = fmt::format("; did you mean {}?", path.string());
      break;
    }
    if (path.extension() == ".index") hint = fmt::format("; its checkpoint {}", kNoGraph);
  }
  return NotFound("{}: it is a folder with no saved_model.pb{}", folder.string(), hint);
}

absl::StatusOr<std::string> GraphFile(const std::string& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) {
    std::optional<std::string> file = SavedModelFile(path);
    if (!file) return NoModelIn(path);
    if (fs::is_regular_file(*file, error)) return *std::move(file);
    return InvalidArgument("cannot read {}: it is not a regular file", *file);
  }
  // Neither a checkpoint's prefix nor one of its shards has content to tell it by.
  const bool is_shard = fs::path(path).extension().string().starts_with(".data-0");
  const std::string prefix = is_shard ? fs::path(path).replace_extension().string() : path;
  if ((!is_shard && Exists(path)) || !Exists(prefix + ".index")) return path;
  return InvalidArgument(
      "{}: it names a TensorFlow checkpoint, which {}{}", path, kNoGraph,
      Exists(prefix + ".meta") ? fmt::format("; did you mean {}.meta?", prefix) : "");
}

absl::StatusOr<FileKind> Parse(std::string_view content, Tags tags, proto::MetaGraphDef& message) {
  RETURN_IF_ERROR(CheckFileSize("the graph", content.size()));
  // The arena of `message` owns it, so the move copies nothing.
  proto::SavedModel& model = *proto::SavedModel::default_instance().New(message.GetArena());
  ASSIGN_OR_RETURN(const FileKind kind, ParseModel(content, model));
  ASSIGN_OR_RETURN(proto::MetaGraphDef* const picked, PickMetaGraph(model, tags));
  message = std::move(*picked);
  return kind;
}

absl::StatusOr<FileKind> ParseFile(const std::string& file, Tags tags,
                                   proto::MetaGraphDef& message) {
  ASSIGN_OR_RETURN(const std::string content, ReadFile(file));
  absl::StatusOr<FileKind> kind = Parse(content, tags, message);
  if (!kind.ok()) return WithContext(kind.status(), file);
  return kind;
}

// Where a model's state comes from. Either may be null.
struct Surroundings {
  std::shared_ptr<const ModelFiles> for_ops = nullptr;
  std::shared_ptr<const ModelFiles> checkpoint = nullptr;
  std::string prefix = kVariablesPrefix;
};

// Only a SavedModel under its proper name has a folder of its own, which its ops may read.
absl::StatusOr<Surroundings> SurroundingsOf(const fs::path& file, FileKind kind) {
  Surroundings surroundings;
  if (kind == FileKind::kMetaGraph) {
    std::error_code error;
    const bool has_checkpoint = file.extension() == ".meta" &&
                                fs::exists(fs::path(file).replace_extension(".index"), error);
    if (!has_checkpoint) return surroundings;
    surroundings.prefix = file.stem().string();
  } else if (kind != FileKind::kSavedModel) {
    return surroundings;
  }
  ASSIGN_OR_RETURN(surroundings.checkpoint, FolderFiles(file.string()));
  if (kind == FileKind::kSavedModel && file.stem() == "saved_model") {
    surroundings.for_ops = surroundings.checkpoint;
  }
  return surroundings;
}

// The file has a placeholder for each, or a path on its author's disk.
void PointToAssets(MetaGraph& model) {
  for (SourceNode& node : model.graph.nodes) {
    const auto asset = model.assets.find(node.name);
    if (asset == model.assets.end()) continue;
    node = {
        node.name, "Const", {}, {{"dtype", DType::kString}, {"value", MakeScalar(asset->second)}}};
  }
}

absl::Status RunInitOp(const MetaGraph& model, const Registry& registry) {
  ASSIGN_OR_RETURN(const Graph graph,
                   ImportSetUp(model.graph, {.targets = {model.init_op}}, registry));
  return Interpret(graph, {}, 1).status();
}

absl::StatusOr<MetaGraph> Load(proto::MetaGraphDef&& message, const Surroundings& surroundings,
                               const Registry& registry) {
  MemoryMeter meter;
  ASSIGN_OR_RETURN(MetaGraph model, ToMetaGraph(std::move(message)));
  model.graph.environment = std::make_shared<Environment>(surroundings.for_ops);
  PointToAssets(model);
  if (surroundings.checkpoint && !model.restore_op.empty()) {
    const absl::Status status =
        Restore(model, surroundings.checkpoint, surroundings.prefix, registry);
    if (!status.ok()) return WithContext(status, "cannot restore the model");
  }
  if (!model.init_op.empty()) {
    const absl::Status status = RunInitOp(model, registry);
    if (!status.ok()) return WithContext(status, "cannot initialize the model");
  }
  for (const Handle& resource : model.graph.environment->resources()) {
    auto* variable = dynamic_cast<VariableCell*>(resource.get());
    if (variable && model.untrainable.contains(variable->name())) variable->set_trainable(false);
  }
  return model;
}

}  // namespace

absl::Status ReadMetaGraphDef(const std::string& path, Tags tags, proto::MetaGraphDef& message) {
  ASSIGN_OR_RETURN(const std::string file, GraphFile(path));
  return ParseFile(file, tags, message).status();
}

absl::StatusOr<MetaGraph> ReadModel(const std::string& path, Tags tags) {
  const OnArena<proto::MetaGraphDef> message;
  RETURN_IF_ERROR(ReadMetaGraphDef(path, tags, *message));
  return ToMetaGraph(std::move(*message));
}

absl::StatusOr<MetaGraph> LoadModel(const std::string& path, Tags tags, const Registry& registry) {
  ASSIGN_OR_RETURN(const std::string file, GraphFile(path));
  const OnArena<proto::MetaGraphDef> message;
  ASSIGN_OR_RETURN(BareGraph bare, ReadBareGraph(file));
  const absl::StatusOr<FileKind> kind = Parse(std::string(std::move(bare.content)), tags, *message);
  if (!kind.ok()) return WithContext(kind.status(), file);
  ASSIGN_OR_RETURN(const Surroundings surroundings, SurroundingsOf(file, *kind));
  absl::StatusOr<MetaGraph> model = Load(std::move(*message), surroundings, registry);
  if (!model.ok()) return WithContext(model.status(), path);
  bare.RestoreWeights(model->graph);
  return model;
}

absl::StatusOr<MetaGraph> LoadModelFromBuffer(std::string_view content, Tags tags,
                                              const Registry& registry) {
  const OnArena<proto::MetaGraphDef> message;
  ASSIGN_OR_RETURN(const FileKind kind, Parse(content, tags, *message));
  // So that a SavedModel which needs its checkpoint fails now, naming the missing file.
  return Load(std::move(*message),
              {.checkpoint = kind == FileKind::kSavedModel ? BorrowedFiles({}) : nullptr},
              registry);
}

absl::StatusOr<MetaGraph> LoadModelFromBuffers(const FileViews& files, Tags tags,
                                               const Registry& registry) {
  auto graph_file = files.find(kGraphFiles[0]);
  if (graph_file == files.end()) graph_file = files.find(kGraphFiles[1]);
  if (graph_file == files.end()) {
    std::vector<std::string> paths;
    paths.reserve(files.size());
    for (const auto& file : files) paths.push_back(file.first);
    return NotFound("no buffer is named saved_model.pb; they are named {}", JoinSome(paths));
  }
  const OnArena<proto::MetaGraphDef> message;
  RETURN_IF_ERROR(Parse(graph_file->second, tags, *message).status());
  FileViews assets = files;
  std::erase_if(assets, [](const auto& file) { return !file.first.starts_with("assets/"); });
  ASSIGN_OR_RETURN(
      MetaGraph model,
      Load(std::move(*message), {CopiedFiles(std::move(assets)), BorrowedFiles(files)}, registry));
  // The buffers are only borrowed, so no variable can wait to be read.
  for (const Handle& resource : model.graph.environment->resources()) {
    const auto* variable = dynamic_cast<const VariableCell*>(resource.get());
    if (variable != nullptr && variable->is_initialized())
      RETURN_IF_ERROR(variable->Read().status());
  }
  return model;
}

absl::StatusOr<Feed> DescribeLoadedFeed(const MetaGraph& model, std::string_view tensor,
                                        const Registry& registry) {
  ASSIGN_OR_RETURN(Feed feed, DescribeFeed(model.graph, tensor, registry));
  for (const auto& [key, signature] : model.signatures) {
    for (const SignatureTensor& input : signature.inputs) {
      if (feed.dtype == DType::kInvalid && input.tensor == tensor) feed.dtype = input.dtype;
    }
  }
  return feed;
}

bool HasDefault(const SourceGraph& source, std::string_view tensor) {
  const auto node =
      std::ranges::find(source.nodes, ParseTensorName(tensor).node, &SourceNode::name);
  return node != source.nodes.end() && node->op == kPlaceholderWithDefault.name;
}

absl::StatusOr<Graph> ImportLoaded(const SourceGraph& source, const Endpoints& endpoints,
                                   const Registry& registry) {
  ASSIGN_OR_RETURN(const std::optional<SourceGraph> lowered, LowerTf1(source, endpoints, registry));
  return Import(lowered ? *lowered : source, endpoints, registry);
}

}  // namespace tracefn::internal
