// What a model's file says about how to run it. A plain GraphDef is a MetaGraph that has only a
// graph.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tracefn/runtime/formats/composite_info.h"
#include "tracefn/runtime/formats/file_kind.h"
#include "tracefn/runtime/graph/source.h"

namespace tracefn::proto {
class MetaGraphDef;
class SavedModel;
}  // namespace tracefn::proto

namespace tracefn::internal {

inline constexpr std::string_view kDefaultSignature = "serving_default";
// These two signatures only name nodes.
inline constexpr std::string_view kInitSignature = "__saved_model_init_op";
inline constexpr std::string_view kTrainSignature = "__saved_model_train_op";

struct SignatureTensor {
  std::string key;
  std::string tensor;
  // As the signature declares them. The graph has the last word.
  DType dtype = DType::kInvalid;
  Shape shape = Shape::UnknownRank();
};

// A ragged or sparse input or output.
struct SignatureComposite {
  std::string key;
  CompositeInfo info;
  std::vector<size_t> components;  // positions among the signature's tensors
};

// Sorted by key. The parts of a sparse tensor are KEY/indices, KEY/values and KEY/dense_shape, and
// those of another composite one KEY/0, KEY/1 and so on. But TensorFlow 2 lists those of an
// input as if they were dense inputs, and the first one's key is then also that of the whole.
struct ModelSignature {
  std::vector<SignatureTensor> inputs;
  std::vector<SignatureTensor> outputs;
  std::vector<SignatureComposite> composite_inputs = {};
  std::vector<SignatureComposite> composite_outputs = {};
};

using ModelSignatures = std::map<std::string, ModelSignature, std::less<>>;

struct MetaGraph {
  SourceGraph graph;
  std::vector<std::string> tags;
  ModelSignatures signatures;

  // Nodes, of which any may be missing. Restoring feeds the checkpoint's prefix to a tensor.
  std::string restore_op;
  std::string prefix_tensor;
  std::string init_op;
  // From the node that stands for an asset to the path of its file in the model's folder.
  std::map<std::string, std::string, std::less<>> assets;
  // The names of the variables that the model's objects declare not to be trainable.
  std::set<std::string, std::less<>> untrainable;
};

// Reads a SavedModel, a MetaGraphDef or a GraphDef as ParseGraphDef does. The last two become the
// only MetaGraph of `model`. Returns which it was, with kOther for a GraphDef.
absl::StatusOr<FileKind> ParseModel(std::string_view content, proto::SavedModel& model);

// The one that has just these tags. With none: the only one, or else the one for serving.
absl::StatusOr<proto::MetaGraphDef*> PickMetaGraph(proto::SavedModel& model,
                                                   std::span<const std::string> tags);

// Frees the nodes as it goes.
absl::StatusOr<MetaGraph> ToMetaGraph(proto::MetaGraphDef&& message);

// The entry of that key, or for an empty key, `serving_default` or the only one. An error lists
// the real keys.
absl::StatusOr<const ModelSignatures::value_type*> FindSignature(const ModelSignatures& signatures,
                                                                 std::string_view key);

}  // namespace tracefn::internal
