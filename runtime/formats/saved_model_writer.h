// Encodes saved_model.pb. A session runs its graph and signatures, and Python's tf.saved_model.load
// builds its objects from the graph's functions.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tracefn/runtime/formats/meta_graph.h"
#include "tracefn/runtime/formats/object_graph.h"
#include "tracefn/runtime/op/tensor_info.h"

namespace tracefn::internal {

// What a signature gives under one key.
struct ExportedOutput {
  std::string key;
  std::vector<SignatureTensor> parts;  // a dense tensor has one; their keys are not used
  std::optional<CompositeInfo> composite = {};
};

// Both lists are sorted by key.
struct ExportedSignature {
  std::vector<SignatureTensor> inputs = {};
  std::vector<ExportedOutput> outputs = {};

  // As in TensorFlow's own models, the inputs are all dense. If some are the parts of composites,
  // this function that they are passed on to takes them as wholes.
  std::string callee = {};
  std::vector<ExportedOutput> callee_inputs = {};
};

struct SavedObject {
  enum class Kind {
    kPlain,
    kList,
    kDict,
    kSignatureMap,
    kVariable,
    kConstant,
    kResource,   // made and filled by its children `_create_resource` and `_initialize`
    kFunction,   // returns its only output as it is
    kSignature,  // returns its outputs by key
  };

  Kind kind = Kind::kPlain;
  std::vector<ObjectEdge> children = {};
  std::string name = {};  // of a variable, of a constant's node, or of a function in the library

  // Of a variable.
  DType dtype = DType::kInvalid;
  Shape shape = {};
  bool trainable = false;

  // A function takes the signature's inputs and then these objects.
  ExportedSignature signature = {};
  std::vector<size_t> captures = {};
};

// What is known of the arguments of each function. A variable's is the dtype and shape it holds.
using ArgumentInfos = std::map<std::string, std::vector<TensorInfo>, std::less<>>;

struct ExportedModel {
  SourceGraph graph;
  ArgumentInfos arguments;
  // The first is the root. The children of the signature map are also the session's signatures.
  std::vector<SavedObject> objects;

  // Nodes. Saving and restoring are fed the checkpoint's prefix. There need be no init op.
  std::string prefix_node;
  std::string save_node;
  std::string restore_node;
  std::string init_node;
};

// One MetaGraph, tagged "serve". The same model always gives the same bytes.
absl::StatusOr<std::string> SavedModelBytes(const ExportedModel& model);

}  // namespace tracefn::internal
