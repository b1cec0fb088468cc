#include "tracefn/runtime/formats/file_kind.h"

#include <algorithm>

#include "tracefn/runtime/formats/wire.h"

namespace tracefn::internal {
namespace {

constexpr size_t kProbeBytes = 4096;

FileKind RecognizeMessage(std::string_view content) {
  if (content.starts_with('\x08')) {                            // a version number comes first
    if (HasFieldPath(content, {7, 1})) return FileKind::kOnnx;  // graph.node
    if (HasFieldPath(content, {2, 1})) return FileKind::kSavedModel;  // meta_graphs.meta_info_def
  }
  // meta_graphs.graph_def.node.op, and graph_def.node.op. A GraphDef has neither path.
  if (HasFieldPath(content, {2, 2, 1, 2})) return FileKind::kSavedModel;
  return HasFieldPath(content, {2, 1, 2}) ? FileKind::kMetaGraph : FileKind::kOther;
}

FileKind RecognizeText(std::string_view text) {
  while (!text.empty()) {
    const size_t skipped =
        text.front() == '#' ? text.find_first_of("\r\n") : text.find_first_not_of(" \t\r\n");
    if (skipped == 0) break;
    text.remove_prefix(std::min(skipped, text.size()));
  }
  const auto starts = [&](auto... prefixes) { return (text.starts_with(prefixes) || ...); };
  if (starts("saved_model_schema_version", "meta_graphs")) return FileKind::kSavedModel;
  if (starts("meta_info_def", "graph_def", "saver_def", "collection_def", "signature_def")) {
    return FileKind::kMetaGraph;
  }
  if (starts("model_checkpoint_path")) return FileKind::kCheckpoint;
  if (starts("version https://git-lfs")) return FileKind::kLfsPointer;
  if (starts("<!", "<html", "<HTML", "<?xml", "<head")) return FileKind::kWebPage;
  if (starts("{\"", "{\n", "{\r", "{ ")) return FileKind::kJson;
  return FileKind::kOther;
}

FileKind RecognizeZip(std::string_view head) {
  const auto has = [&](auto... names) { return ((head.find(names) != head.npos) || ...); };
  if (has(".npy")) return FileKind::kNpz;
  return has("metadata.json", "config.json", ".weights.h5") ? FileKind::kKeras : FileKind::kZip;
}

}  // namespace

FileKind RecognizeFile(std::string_view content) {
  if (content.starts_with("\x93NUMPY")) return FileKind::kNpy;
  if (content.starts_with("\x89HDF\r\n")) return FileKind::kHdf5;
  if (content.starts_with("PK\x03\x04")) return RecognizeZip(content.substr(0, kProbeBytes));
  if (content.starts_with("\x1f\x8b")) return FileKind::kGzip;
  if (content.size() >= 8 && content[3] == 0 && content.substr(4, 4) == "TFL3") {
    return FileKind::kTfLite;
  }
  if (content.ends_with("\x57\xfb\x80\x8b\x24\x75\x47\xdb")) return FileKind::kCheckpoint;
  // A binary message may start with bytes that read as white space and then as text.
  const std::string_view head = content.substr(0, kProbeBytes);
  const bool is_binary = head.find_first_of("\x08\x12") != std::string_view::npos;
  return is_binary ? RecognizeMessage(content) : RecognizeText(content);
}

std::string_view Describe(FileKind kind) {
  switch (kind) {
    case FileKind::kSavedModel:
      return "a SavedModel";
    case FileKind::kMetaGraph:
      return "a MetaGraphDef";
    case FileKind::kCheckpoint:
      return "part of a TensorFlow checkpoint, which holds weights but no graph";
    case FileKind::kTfLite:
      return "a TensorFlow Lite (TFLite) model";
    case FileKind::kOnnx:
      return "an ONNX model";
    case FileKind::kHdf5:
      return "an HDF5 file, such as a Keras .h5 model";
    case FileKind::kKeras:
      return "a .keras archive";
    case FileKind::kNpy:
      return "a NumPy .npy array";
    case FileKind::kNpz:
      return "a NumPy .npz archive of several arrays";
    case FileKind::kZip:
      return "a zip archive";
    case FileKind::kGzip:
      return "a gzip archive";
    case FileKind::kLfsPointer:
      return "a Git LFS pointer (`git lfs pull` fetches the real file)";
    case FileKind::kWebPage:
      return "a web page (HTML), as a failed download leaves";
    case FileKind::kJson:
      return "JSON";
    case FileKind::kOther:
      break;
  }
  return "a file of unknown kind";
}

}  // namespace tracefn::internal
