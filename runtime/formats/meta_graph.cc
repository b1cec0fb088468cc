#include "tracefn/runtime/formats/meta_graph.h"

#include <absl/strings/str_join.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "tracefn/proto/saved_model.pb.h"
#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/formats/binary_message.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/runtime/formats/on_arena.h"
#include "tracefn/runtime/formats/tensor_proto.h"
#include "tracefn/runtime/formats/wire.h"
#include "tracefn/runtime/graph/names.h"

namespace tracefn::internal {
namespace {

// A field of MetaGraphDef.

using TagSet = std::set<std::string_view>;

TagSet TagsOf(const proto::MetaGraphDef& message) {
  return {message.meta_info_def().tags().begin(), message.meta_info_def().tags().end()};
}

std::string Spell(const TagSet& tags) {
  return "{" + absl::StrJoin(std::vector<std::string>(tags.begin(), tags.end()), ", ") + "}";
}

std::string NodeOf(std::string_view tensor) { return std::string(ParseTensorName(tensor).node); }

void AddTensor(const std::string& key, const proto::TensorInfo& info,
               std::vector<SignatureTensor>& tensors) {
  const DType dtype = ToDType(info.dtype());
  if (info.has_coo_sparse()) {
    const auto& parts = info.coo_sparse();
    tensors.push_back({key + "/indices", parts.indices_tensor_name(), DType::kInt64});
    tensors.push_back({key + "/values", parts.values_tensor_name(), dtype});
    tensors.push_back({key + "/dense_shape", parts.dense_shape_tensor_name(), DType::kInt64});
  } else if (info.has_composite_tensor()) {
    int position = 0;
    for (const proto::TensorInfo& part : info.composite_tensor().components()) {
      AddTensor(fmt::format("{}/{}", key, position++), part, tensors);
    }
  } else {
    tensors.push_back({key, info.name(), dtype});
    if (!info.has_tensor_shape()) return;
    tensors.back().shape = ToShape(info.tensor_shape()).value_or(Shape::UnknownRank());
  }
}

std::optional<CompositeInfo> CompositeInfoOf(const proto::TensorInfo& info) {
  if (!info.has_coo_sparse()) {
    if (!info.has_composite_tensor()) return std::nullopt;
    return ParseTypeSpec(info.composite_tensor().encoded_type_spec());
  }
  CompositeInfo sparse = {ToDType(info.dtype())};
  if (info.has_tensor_shape()) sparse.shape = ToShape(info.tensor_shape()).value_or(sparse.shape);
  return sparse.IsValid() ? std::optional(sparse) : std::nullopt;
}

// Unless the components' dtypes contradict it, or another has one of them.
void AddComposite(SignatureComposite composite, const std::vector<SignatureTensor>& tensors,
                  std::vector<SignatureComposite>& composites) {
  const auto dtype_at = [&](size_t position) { return tensors[position].dtype; };
  const auto overlaps = [&](const SignatureComposite& other) {
    return std::ranges::find_first_of(other.components, composite.components) !=
           other.components.end();
  };
  if (std::ranges::equal(composite.components, composite.info.ComponentDTypes(), {}, dtype_at) &&
      std::ranges::none_of(composites, overlaps)) {
    composites.push_back(std::move(composite));
  }
}

void AddEntries(const google::protobuf::RepeatedPtrField<proto::SignatureDef::Entry>& entries,
                std::vector<SignatureTensor>& tensors,
                std::vector<SignatureComposite>& composites) {
  std::map<std::string, const proto::TensorInfo*> by_key;
  for (const auto& entry : entries) by_key[entry.key()] = &entry.value();
  for (const auto& [key, info] : by_key) {
    const size_t first = tensors.size();
    AddTensor(key, *info, tensors);
    if (const std::optional<CompositeInfo> whole = CompositeInfoOf(*info)) {
      std::vector<size_t> components(tensors.size() - first);
      std::iota(components.begin(), components.end(), first);
      AddComposite({key, *whole, std::move(components)}, tensors, composites);
    }
  }
}

// Finds the composite inputs that a signature lists as dense ones. Only the object graph knows of
// them, as arguments of the function to which the signature's wrapper passes its inputs on.
class InputGrouper {
 public:
  InputGrouper(const SourceGraph& graph, std::string_view object_graph, ModelSignature& signature)
      : graph_(graph), object_graph_(object_graph), signature_(signature) {}

  void Run() {
    constexpr int kMaxWrappers = 3;
    for (size_t i = 0; i < signature_.inputs.size(); ++i) {
      inputs_[NodeOf(signature_.inputs[i].tensor)] = i;
    }
    const std::vector<SourceNode>* nodes = &graph_.nodes;
    for (int depth = 0; depth <= kMaxWrappers && signature_.composite_inputs.empty(); ++depth) {
      const SourceFunction* callee = EnterCall(*nodes);
      if (callee == nullptr) return;
      for (const CompositeArgument& argument : CompositeArgumentsOf(object_graph_, callee->name)) {
        Group(*callee, argument);
      }
      nodes = &callee->nodes;
    }
  }

 private:
  // The function that is passed all the inputs, or null.
  const SourceFunction* EnterCall(const std::vector<SourceNode>& nodes) {
    CheckInterrupt();
    for (const SourceNode& node : nodes) {
      const auto* name =
          node.op.ends_with("PartitionedCall") ? node.attrs.Find<FunctionName>("f") : nullptr;
      const auto found = name != nullptr ? graph_.library.find(name->name) : graph_.library.end();
      if (found == graph_.library.end()) continue;
      const SourceFunction& callee = *found->second;
      std::map<std::string, size_t> passed;
      for (size_t i = 0; i < std::min(node.inputs.size(), callee.arguments.size()); ++i) {
        const auto input = inputs_.find(node.inputs[i]);
        if (input != inputs_.end()) passed[callee.arguments[i].name] = input->second;
      }
      if (passed.size() != inputs_.size()) continue;
      inputs_ = std::move(passed);
      return &callee;
    }
    return nullptr;
  }

  void Group(const SourceFunction& callee, const CompositeArgument& argument) {
    std::vector<size_t> components;
    const size_t end = argument.first + argument.info.ComponentDTypes().size();
    if (end > callee.arguments.size()) return;
    for (size_t i = argument.first; i < end; ++i) {
      const auto input = inputs_.find(callee.arguments[i].name);
      if (input == inputs_.end() || std::ranges::count(components, input->second) > 0) return;
      components.push_back(input->second);
    }
    AddComposite({signature_.inputs[components[0]].key, argument.info, components},
                 signature_.inputs, signature_.composite_inputs);
  }

  const SourceGraph& graph_;
  std::string_view object_graph_;
  ModelSignature& signature_;
  std::map<std::string, size_t> inputs_;  // their positions, by their names among the present nodes
};

ModelSignature ToSignature(const proto::SignatureDef& message, const SourceGraph& graph,
                           std::string_view object_graph) {
  ModelSignature signature;
  AddEntries(message.inputs(), signature.inputs, signature.composite_inputs);
  AddEntries(message.outputs(), signature.outputs, signature.composite_outputs);
  if (signature.inputs.size() > 1 && !object_graph.empty()) {
    InputGrouper(graph, object_graph, signature).Run();
  }
  return signature;
}

const proto::CollectionDef& Collection(const proto::MetaGraphDef& message, std::string_view key) {
  for (const auto& entry : message.collection_def()) {
    if (entry.key() == key) return entry.value();
  }
  return proto::CollectionDef::default_instance();
}

absl::StatusOr<std::string> InitOp(const proto::MetaGraphDef& message) {
  for (const auto& entry : message.signature_def()) {
    if (entry.key() != kInitSignature || entry.value().outputs().empty()) continue;
    return NodeOf(entry.value().outputs(0).value().name());
  }
  for (const std::string_view key : {"saved_model_main_op", "legacy_init_op"}) {
    const auto& nodes = Collection(message, key).node_list().value();
    if (nodes.size() > 1) return InvalidArgument("'{}' names {} ops, not one", key, nodes.size());
    if (!nodes.empty()) return NodeOf(nodes[0]);
  }
  return "";
}

absl::Status AddAssets(const proto::MetaGraphDef& message, MetaGraph& meta_graph) {
  const auto add = [&](const proto::AssetFileDef& asset) {
    meta_graph.assets[NodeOf(asset.tensor_info().name())] = "assets/" + asset.filename();
  };
  for (const auto& packed : Collection(message, "saved_model_assets").any_list().value()) {
    const OnArena<proto::AssetFileDef> asset;
    if (!ParseMessage(packed.value(), *asset).ok()) {
      return DataLoss("the list of assets is damaged");
    }
    add(*asset);
  }
  for (const proto::AssetFileDef& asset : message.asset_file_def()) add(asset);
  return absl::OkStatus();
}

// The graph calls variables of one name NAME, NAME_1 and so on, in an order that is not stored. So
// they count only if none of them is trainable.
std::set<std::string, std::less<>> UntrainableVariables(std::string_view object_graph) {
  enum { kNodes = 1, kVariable = 7, kTrainable = 3, kName = 6 };
  const auto find = [](std::string_view message, uint64_t number) {
    WireField found;
    ForEachField(message, [&](const WireField& field) {
      if (field.number == number) found = field;
      return true;
    });
    return found;
  };
  std::map<std::string_view, std::vector<bool>> trainable;
  ForEachField(object_graph, [&](const WireField& node) {
    const std::string_view variable =
        node.number == kNodes ? find(node.bytes, kVariable).bytes : "";
    if (variable.empty()) return true;
    trainable[find(variable, kName).bytes].push_back(find(variable, kTrainable).integer != 0);
    return true;
  });
  std::set<std::string, std::less<>> names;
  for (const auto& [name, flags] : trainable) {
    if (std::ranges::count(flags, true) > 0) continue;
    names.emplace(name);
    for (size_t i = 1; i < flags.size(); ++i) {
      std::string numbered = fmt::format("{}_{}", name, i);
      if (!trainable.contains(numbered)) names.insert(std::move(numbered));
    }
  }
  return names;
}

}  // namespace

absl::StatusOr<proto::MetaGraphDef*> PickMetaGraph(proto::SavedModel& model,
                                                   std::span<const std::string> tags) {
  if (model.meta_graphs().empty()) return InvalidArgument("the SavedModel has no MetaGraph");
  if (tags.empty() && model.meta_graphs_size() == 1) return model.mutable_meta_graphs(0);
  const TagSet wanted = tags.empty() ? TagSet{"serve"} : TagSet(tags.begin(), tags.end());
  std::vector<std::string> known;
  std::vector<proto::MetaGraphDef*> serving;
  for (proto::MetaGraphDef& message : *model.mutable_meta_graphs()) {
    const TagSet own = TagsOf(message);
    if (own == wanted) return &message;
    if (own.contains("serve")) serving.push_back(&message);
    known.push_back(Spell(own));
  }
  if (tags.empty() && serving.size() == 1) return serving[0];
  return NotFound("no MetaGraph has the tags {}; the model has {}", Spell(wanted), JoinSome(known));
}

absl::StatusOr<MetaGraph> ToMetaGraph(proto::MetaGraphDef&& message) {
  MetaGraph meta_graph;
  ASSIGN_OR_RETURN(meta_graph.graph, ToSourceGraph(std::move(*message.mutable_graph_def())));
  const auto& tags = message.meta_info_def().tags();
  meta_graph.tags.assign(tags.begin(), tags.end());
  for (const auto& entry : message.signature_def()) {
    if (entry.key() == kInitSignature || entry.key() == kTrainSignature) continue;
    meta_graph.signatures[entry.key()] =
        ToSignature(entry.value(), meta_graph.graph, message.encoded_object_graph());
  }
  meta_graph.restore_op = NodeOf(message.saver_def().restore_op_name());
  meta_graph.prefix_tensor = message.saver_def().filename_tensor_name();
  ASSIGN_OR_RETURN(meta_graph.init_op, InitOp(message));
  RETURN_IF_ERROR(AddAssets(message, meta_graph));
  meta_graph.untrainable = UntrainableVariables(message.encoded_object_graph());
  return meta_graph;
}

absl::StatusOr<const ModelSignatures::value_type*> FindSignature(const ModelSignatures& signatures,
                                                                 std::string_view key) {
  if (key.empty() && signatures.size() == 1) return &*signatures.begin();
  if (key.empty()) key = kDefaultSignature;
  if (const auto found = signatures.find(key); found != signatures.end()) return &*found;
  std::vector<std::string> keys;
  keys.reserve(signatures.size());
  for (const auto& entry : signatures) keys.push_back(entry.first);
  return NotFound("the model has no signature '{}'; it has {}", key,
                  keys.empty() ? "none" : JoinSome(keys));
}

}  // namespace tracefn::internal
