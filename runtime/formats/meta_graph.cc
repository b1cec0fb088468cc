#include "tracefn/runtime/formats/meta_graph.h"

#include <absl/strings/str_join.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <set>

#include "tracefn/proto/saved_model.pb.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/runtime/formats/tensor_proto.h"
#include "tracefn/runtime/formats/wire.h"
#include "tracefn/runtime/graph/names.h"

namespace tracefn::internal {
namespace {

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

std::vector<SignatureTensor> ToTensors(
    const google::protobuf::RepeatedPtrField<proto::SignatureDef::Entry>& entries) {
  std::map<std::string, const proto::TensorInfo*> by_key;
  for (const auto& entry : entries) by_key[entry.key()] = &entry.value();
  std::vector<SignatureTensor> tensors;
  for (const auto& [key, info] : by_key) AddTensor(key, *info, tensors);
  return tensors;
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
    proto::AssetFileDef asset;
    if (!asset.ParseFromString(packed.value())) return DataLoss("the list of assets is damaged");
    add(asset);
  }
  for (const proto::AssetFileDef& asset : message.asset_file_def()) add(asset);
  return absl::OkStatus();
}

// The SavedObjectGraph, which the schema leaves out.
std::string_view ObjectGraphOf(const proto::MetaGraphDef& message) {
  constexpr int kObjectGraphDef = 7;
  const auto& fields = proto::MetaGraphDef::GetReflection()->GetUnknownFields(message);
  for (int i = 0; i < fields.field_count(); ++i) {
    const auto& field = fields.field(i);
    if (field.number() == kObjectGraphDef && field.type() == field.TYPE_LENGTH_DELIMITED) {
      return {field.length_delimited().data(), field.length_delimited().size()};
    }
  }
  return {};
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
    meta_graph.signatures[entry.key()] = {ToTensors(entry.value().inputs()),
                                          ToTensors(entry.value().outputs())};
  }
  meta_graph.restore_op = NodeOf(message.saver_def().restore_op_name());
  meta_graph.prefix_tensor = message.saver_def().filename_tensor_name();
  ASSIGN_OR_RETURN(meta_graph.init_op, InitOp(message));
  RETURN_IF_ERROR(AddAssets(message, meta_graph));
  meta_graph.untrainable = UntrainableVariables(ObjectGraphOf(message));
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
