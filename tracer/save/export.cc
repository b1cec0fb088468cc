#include "tracefn/tracer/save/export.h"

#include <algorithm>

#include "tracefn/ops/lookup/table.h"
#include "tracefn/ops/state/operand.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/tracer/internal/concrete.h"
#include "tracefn/tracer/save/signature.h"
#include "tracefn/tracer/save/unique_names.h"

namespace tracefn::internal {
namespace {

using Kind = SavedObject::Kind;

SourceNode ConstNode(std::string name, const Array& value) {
  return {std::move(name), "Const", {}, {{"dtype", value.dtype()}, {"value", value}}};
}

Array StringList(const std::vector<std::string>& strings) {
  return MakeArray<std::string>({std::ssize(strings)}, strings);
}

Kind KindOf(Field::Kind kind) {
  if (kind == Field::Kind::kVariable) return Kind::kVariable;
  if (kind == Field::Kind::kDict) return Kind::kDict;
  return kind == Field::Kind::kList ? Kind::kList : Kind::kPlain;
}

// The graph has a node for each variable, table and large constant, a call for each signature, and
// the nodes that save, restore and initialize. The first objects are the live ones, by their ids.
class Exporter {
 public:
  explicit Exporter(LiveObjects& live) : live_(live), copier_(model_) {}

  ExportedModel Run(const saved_model::Signatures& signatures) && {
    std::map<std::string, WrappedSignature> wrapped = Wrap(signatures);
    AdoptVariables(wrapped);
    AddLiveObjects();
    const size_t map = AddChild(0, "signatures", {Kind::kSignatureMap});
    for (auto& [key, signature] : wrapped) AddChild(map, key, AddSignature(key, signature));
    AddSaver();
    if (!initializers_.empty()) {
      model_.init_node = AddNode({"init", "NoOp", std::move(initializers_)});
    }
    return std::move(model_);
  }

 private:
  std::map<std::string, WrappedSignature> Wrap(const saved_model::Signatures& signatures) {
    std::map<std::string, const Concrete*> by_key;
    for (const auto& [key, function] : signatures.entries()) {
      CheckSavedName(key, "the key of a signature");
      if (key.empty() || key == kInitSignature || key == kTrainSignature) {
        throw ValueError(fmt::format("'{}' cannot be the key of a signature", key));
      }
      if (!by_key.emplace(key, &ConcreteAccess::Get(function)).second) {
        throw ValueError(fmt::format("two signatures have the key '{}'", key));
      }
    }
    std::map<std::string, WrappedSignature> wrapped;
    for (const auto& [key, concrete] : by_key)
      wrapped[key] = WrapSignature(key, *concrete, copier_);
    return wrapped;
  }

  // Python restores only the variables that the root leads to.
  void AdoptVariables(const std::map<std::string, WrappedSignature>& wrapped) {
    std::vector<Variable> strays;
    HashSet<const VariableCell*> seen;
    for (const auto& [key, signature] : wrapped) {
      for (const Array& capture : signature.captures) {
        const VariableCell* cell = ConstantVariable(capture);
        if (cell == nullptr || live_.Find(*cell) || !seen.insert(cell).second) continue;
        strays.push_back(VariableAccess::Make(TensorAccess::Make(capture)));
      }
    }
    if (strays.empty()) return;
    const char* name = live_.all().size() == 1 ? "variables" : "_captured_variables";
    live_.AddToRoot({ListField(name, strays)});
  }

  void AddLiveObjects() {
    for (const LiveObject& live : live_.all()) {
      SavedObject object = {KindOf(live.kind), live.children};
      std::string node;
      if (object.kind == Kind::kVariable) {
        const VariableCell& cell = VariableAccess::cell(live.variable);
        object.dtype = cell.dtype();
        object.shape = cell.shape();
        object.trainable = cell.trainable();
        node = object.name =
            AddNode({AsNodeName(cell.name()), "VarHandleOp", {}, {{"dtype", object.dtype}}});
        LastNode().attrs.Set("shape", object.shape);
        LastNode().attrs.Set("shared_name", node);
      }
      AddObject(std::move(object), std::move(node));
    }
  }

  SavedObject AddSignature(const std::string& key, WrappedSignature& wrapped) {
    SavedObject object = {.kind = Kind::kSignature,
                          .name = wrapped.function,
                          .signature = std::move(wrapped.signature)};
    std::vector<std::string> inputs;
    for (SignatureTensor& input : object.signature.inputs) {
      inputs.push_back(AddPlaceholder(AsNodeName(key + '_' + input.key), input.dtype, input.shape));
      input.tensor = inputs.back() + ":0";
    }
    for (const Array& capture : wrapped.captures) {
      object.captures.push_back(ObjectFor(capture));
      inputs.push_back(nodes_[object.captures.back()]);
    }
    std::vector<Shape> shapes;
    for (const ExportedOutput& output : object.signature.outputs) {
      for (const SignatureTensor& part : output.parts) shapes.push_back(part.shape);
    }
    const std::string call = AddCall(object.name, std::move(inputs), std::move(shapes));
    int index = 0;
    for (ExportedOutput& output : object.signature.outputs) {
      for (SignatureTensor& part : output.parts) part.tensor = fmt::format("{}:{}", call, index++);
    }
    return object;
  }

  size_t ObjectFor(const Array& value) {
    if (const VariableCell* variable = ConstantVariable(value))
      return live_.Find(*variable).value();
    const bool is_handle = kHandleTypes.contains(value.dtype());
    const void* identity = is_handle ? value.elements<Handle>()[0].get() : value.data();
    const auto key = std::pair(identity, fmt::format("{}{}", NameOf(value.dtype()), value.shape()));
    if (const auto found = captured_.find(key); found != captured_.end()) return found->second;
    if (!is_handle) {
      const std::string node = AddNode(ConstNode("Const", value));
      return captured_[key] = AddObject({.kind = Kind::kConstant, .name = node}, node);
    }
    const auto* table = dynamic_cast<const Table*>(value.elements<Handle>()[0].get());
    if (table == nullptr) {
      throw UnimplementedError(
          fmt::format("cannot save a function that captures a {} other than a variable or a table",
                      NameOf(value.dtype())));
    }
    return captured_[key] = AddTable(*table);
  }

  // It is filled from constants with the entries that it has now, so it needs no asset.
  size_t AddTable(const Table& table) {
    const Table::Spec& spec = table.spec();
    SourceNode maker = {"table",
                        spec.is_mutable ? "MutableHashTableV2" : "HashTableV2",
                        {},
                        {{"key_dtype", spec.key_dtype}, {"value_dtype", spec.value_dtype}}};
    if (spec.value_shape.rank() > 0) {
      maker.op = "MutableHashTableOfTensorsV2";
      maker.attrs.Set("value_shape", spec.value_shape);
    }
    const std::string node = AddNode(std::move(maker));
    LastNode().attrs.Set("shared_name", node);

    if (tables_ == 0) tables_ = AddChild(0, "_tables", {Kind::kList});
    const std::string position = std::to_string(model_.objects[tables_].children.size());
    const size_t id = AddChild(tables_, position, {Kind::kResource});
    nodes_[id] = node;
    AddChild(id, "_create_resource",
             AddFunction({"__inference_create_table",
                          {},
                          {{"handle", DType::kResource, node + ":table_handle:0"}},
                          {LastNode()},
                          {}}));
    if (!spec.is_mutable && !table.is_initialized()) return id;

    const Table::Entries entries = ValueOrThrow(table.Export());
    const SourceNode fill = {"fill",
                             "LookupTableImportV2",
                             {"handle", "keys:output:0", "values:output:0"},
                             {{"Tin", spec.key_dtype}, {"Tout", spec.value_dtype}}};
    SourceNode done = ConstNode("done", MakeScalar(true));
    done.inputs = {"^fill"};
    SavedObject initialize = AddFunction(
        {"__inference_fill_table",
         {{"handle", DType::kResource}},
         {{"output", DType::kBool, "done:output:0"}},
         {ConstNode("keys", entries.keys), ConstNode("values", entries.values), fill, done},
         {"fill"}});
    initialize.captures = {id};
    initializers_.push_back('^' + AddCall(initialize.name, {node}, {Shape()}));
    AddChild(id, "_initialize", std::move(initialize));
    return id;
  }

  // For a function that has no inputs but captures, and gives one scalar.
  SavedObject AddFunction(SourceFunction function) {
    function.is_stateful = true;
    const ExportedOutput output = {"", {{"", "", function.results[0].dtype, Shape()}}};
    std::vector<TensorInfo> arguments(function.arguments.size());
    return {.kind = Kind::kFunction,
            .name = copier_.AddAsItIs(std::move(function), std::move(arguments)),
            .signature = {.outputs = {output}}};
  }

  void AddSaver() {
    std::vector<size_t> variables;
    std::vector<std::string> keys;
    std::vector<DType> dtypes;
    for (size_t id = 0; id < live_.all().size(); ++id) {
      if (live_[id].kind != Field::Kind::kVariable) continue;
      variables.push_back(id);
      keys.push_back(CheckpointKeyOf(live_[id].path));
      dtypes.push_back(model_.objects[id].dtype);
    }
    keys.emplace_back(kObjectGraphKey);
    dtypes.push_back(DType::kString);

    model_.prefix_node = AddPlaceholder("saver_filename", DType::kString, Shape());
    std::vector<std::string> inputs = {
        model_.prefix_node, AddNode(ConstNode("save/tensor_names", StringList(keys))),
        AddNode(ConstNode("save/shape_and_slices",
                          StringList(std::vector(keys.size(), std::string()))))};
    const std::string restore =
        AddNode({"save/RestoreV2", "RestoreV2", inputs, {{"dtypes", dtypes}}});
    std::vector<std::string> assignments;
    for (size_t i = 0; i < variables.size(); ++i) {
      const std::string& handle = nodes_[variables[i]];
      const Attrs attrs = {{"dtype", dtypes[i]}};
      const std::string value = fmt::format("{}:{}", restore, i);
      assignments.push_back(
          '^' + AddNode({"save/AssignVariableOp", "AssignVariableOp", {handle, value}, attrs}));
      inputs.push_back(AddNode({"save/ReadVariableOp", "ReadVariableOp", {handle}, attrs}));
    }
    model_.restore_node = AddNode({"save/restore_all", "NoOp", std::move(assignments)});

    inputs.push_back(AddNode(ConstNode("save/object_graph", live_.EncodedGraph())));
    const std::string save = AddNode({"save/SaveV2", "SaveV2", inputs, {{"dtypes", dtypes}}});
    model_.save_node = AddNode(
        {"save/saved_prefix", "Identity", {inputs[0], '^' + save}, {{"T", DType::kString}}});
  }

  // Returns its name, which is made unique.
  std::string AddNode(SourceNode node) {
    node.name = names_.Take(node.name);
    return model_.graph.nodes.emplace_back(std::move(node)).name;
  }
  SourceNode& LastNode() { return model_.graph.nodes.back(); }

  std::string AddPlaceholder(std::string name, DType dtype, const Shape& shape) {
    return AddNode({std::move(name), "Placeholder", {}, {{"dtype", dtype}, {"shape", shape}}});
  }

  std::string AddCall(const std::string& function, std::vector<std::string> inputs,
                      std::vector<Shape> output_shapes) {
    SourceNode call = CallNode("", *model_.graph.library.at(function), std::move(inputs),
                               std::move(output_shapes));
    call.name = call.op;
    return AddNode(std::move(call));
  }

  size_t AddObject(SavedObject object, std::string node = "") {
    model_.objects.push_back(std::move(object));
    nodes_.push_back(std::move(node));
    return nodes_.size() - 1;
  }

  size_t AddChild(size_t parent, const std::string& name, SavedObject object) {
    const size_t id = AddObject(std::move(object));
    std::vector<ObjectEdge>& children = model_.objects[parent].children;
    if (parent == 0 && std::ranges::count(children, name, &ObjectEdge::name) > 0) {
      throw ValueError(
          fmt::format("the module has a field '{}', and a SavedModel reserves that name", name));
    }
    children.push_back({name, id});
    return id;
  }

  LiveObjects& live_;
  ExportedModel model_;
  FunctionCopier copier_;
  UniqueNames names_;
  std::vector<std::string> nodes_;  // by object: the node that stands for it, if any
  std::map<std::pair<const void*, std::string>, size_t> captured_;  // constants and tables
  size_t tables_ = 0;                                               // the object that lists them
  std::vector<std::string> initializers_;                           // as control inputs
};

}  // namespace

ExportedModel Export(LiveObjects& objects, const saved_model::Signatures& signatures) {
  return Exporter(objects).Run(signatures);
}

}  // namespace tracefn::internal
