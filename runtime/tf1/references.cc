#include "tracefn/runtime/tf1/references.h"

#include <algorithm>

#include "tracefn/runtime/graph/names.h"

namespace tracefn::internal::tf1 {
namespace {

enum class Role {
  kVariable,
  kWriter,     // changes its first input, and returns that reference
  kQuery,      // asks about its first input
  kForwarder,  // passes references on
  kTable,      // differs from its successor only in the dtype of the handle
};

struct Successor {
  std::string_view op;
  Role role;
};

const HashMap<std::string_view, Successor>& Successors() {
  using enum Role;
  static const auto* const successors = new HashMap<std::string_view, Successor>{
      {"Variable", {"VarHandleOp", kVariable}},
      {"VariableV2", {"VarHandleOp", kVariable}},
      {"Assign", {"AssignVariableOp", kWriter}},
      {"AssignAdd", {"AssignAddVariableOp", kWriter}},
      {"AssignSub", {"AssignSubVariableOp", kWriter}},
      {"ScatterUpdate", {"ResourceScatterUpdate", kWriter}},
      {"ScatterAdd", {"ResourceScatterAdd", kWriter}},
      {"ScatterSub", {"ResourceScatterSub", kWriter}},
      {"ApplyGradientDescent", {"ResourceApplyGradientDescent", kWriter}},
      {"IsVariableInitialized", {"VarIsInitializedOp", kQuery}},
      {"RefEnter", {"Enter", kForwarder}},
      {"RefExit", {"Exit", kForwarder}},
      {"RefIdentity", {"Identity", kForwarder}},
      {"RefMerge", {"Merge", kForwarder}},
      {"RefNextIteration", {"NextIteration", kForwarder}},
      {"RefSwitch", {"Switch", kForwarder}},
      {"HashTable", {"HashTableV2", kTable}},
      {"MutableHashTable", {"MutableHashTableV2", kTable}},
      {"MutableHashTableOfTensors", {"MutableHashTableOfTensorsV2", kTable}},
      {"MutableDenseHashTable", {"MutableDenseHashTableV2", kTable}},
      {"InitializeTable", {"InitializeTableV2", kTable}},
      {"InitializeTableFromTextFile", {"InitializeTableFromTextFileV2", kTable}},
      {"LookupTableExport", {"LookupTableExportV2", kTable}},
      {"LookupTableFind", {"LookupTableFindV2", kTable}},
      {"LookupTableImport", {"LookupTableImportV2", kTable}},
      {"LookupTableInsert", {"LookupTableInsertV2", kTable}},
      {"LookupTableSize", {"LookupTableSizeV2", kTable}}};
  return *successors;
}

const Successor* SuccessorOf(std::string_view op) {
  const auto found = Successors().find(op);
  return found != Successors().end() ? &found->second : nullptr;
}

bool HasRole(std::string_view op, Role role) {
  const Successor* successor = SuccessorOf(op);
  return successor != nullptr && successor->role == role;
}

bool AttrIs(const SourceNode& node, std::string_view name, bool value) {
  const bool* attr = node.attrs.Find<bool>(name);
  return attr != nullptr && *attr == value;
}

// The variables that an Assign may give another shape. All prunings of a model must declare a
// variable alike, so this looks at the whole graph.
HashSet<std::string_view> ReshapedVariables(const SourceGraph& source) {
  HashSet<std::string_view> reached;
  std::optional<NodeIndex> index;
  for (const SourceNode& assign : source.nodes) {
    if (assign.op != "Assign" || !AttrIs(assign, "validate_shape", false)) continue;
    if (!index) index = NodeIndex::Build(source.nodes).value_or(NodeIndex());
    const SourceNode* node = &assign;
    while (node != nullptr && reached.insert(node->name).second && !node->inputs.empty()) {
      node = index->Find(ParseTensorName(node->inputs[0]).node);
    }
  }
  return reached;
}

class Replacer {
 public:
  Replacer(WorkGraph& graph, const SourceGraph& source, const Registry& registry)
      : graph_(graph),
        registry_(registry),
        reshaped_(ReshapedVariables(source)),
        references_(graph.size()) {
    for (int id = 0; id < graph.size(); ++id) {
      has_writers_ = has_writers_ || HasRole(graph[id].source.op, Role::kWriter);
    }
  }

  absl::Status Replace(int id) {
    WorkNode& node = graph_[id];
    const Successor* successor = SuccessorOf(node.source.op);
    if (successor == nullptr) {
      if (SharesMemory(node)) return Forward(id);
      ReadInputs(node, 0);
      return absl::OkStatus();
    }
    switch (successor->role) {
      case Role::kVariable:
        RETURN_IF_ERROR(Declare(id));
        break;
      case Role::kWriter:
      case Role::kQuery:
        RETURN_IF_ERROR(Access(id, successor->role));
        break;
      case Role::kForwarder:
        node.Become(successor->op);
        return Forward(id);
      case Role::kTable:
        ReadInputs(node, 0);
        break;
    }
    if (registry_.Find(successor->op) != nullptr) node.Become(successor->op);
    return absl::OkStatus();
  }

 private:
  // What a node's outputs refer to.
  struct Reference {
    int handle = -1;  // the node that gives the handles in their place
    DType dtype = DType::kInvalid;
  };

  const Reference* ReferenceOf(Edge edge) const {
    const bool is_index = edge.output == 1 && graph_[edge.node].Is("Merge");
    return references_[edge.node].handle < 0 || is_index ? nullptr : &references_[edge.node];
  }

  // In TensorFlow these ops do not copy a variable, so their readers see later assignments. Graphs
  // rely on that: every use of a variable goes through its one Identity, "v/read".
  bool SharesMemory(const WorkNode& node) const {
    return has_writers_ && !node.inputs.empty() && ReferenceOf(node.inputs[0]) != nullptr &&
           (node.Is("Identity") || node.Is("Switch") ||
            (node.Is("Enter") && AttrIs(node.source, "is_constant", true)));
  }

  absl::Status Declare(int id) {
    SourceNode& node = graph_[id].source;
    const DType* dtype = node.attrs.Find<DType>("dtype");
    if (dtype == nullptr) return InvalidArgument("{} lacks its attribute 'dtype'", node.op);
    references_[id] = {id, *dtype};
    // The first version of the op cannot tell a scalar from an unknown shape.
    const Shape* shape = node.attrs.Find<Shape>("shape");
    if (shape == nullptr || (node.op == "Variable" && *shape == Shape()) ||
        reshaped_.contains(node.name)) {
      node.attrs.Set("shape", Shape::UnknownRank());
    }
    const auto* shared_name = node.attrs.Find<std::string>("shared_name");
    if (shared_name == nullptr || shared_name->empty()) node.attrs.Set("shared_name", node.name);
    return absl::OkStatus();
  }

  absl::Status Access(int id, Role role) {
    WorkNode& node = graph_[id];
    const Reference* variable = node.inputs.empty() ? nullptr : ReferenceOf(node.inputs[0]);
    if (variable == nullptr) {
      return InvalidArgument("its first input must be a variable that is not fed");
    }
    ReadInputs(node, 1);
    if (role == Role::kWriter) {
      const int changed = graph_.Add(node.source.name + "/handle", "Identity", {node.inputs[0]},
                                     {{"T", DType::kResource}});
      graph_[changed].after = {id};
      references_[id] = {changed, variable->dtype};
    }
    return absl::OkStatus();
  }

  absl::Status Forward(int id) {
    WorkNode& node = graph_[id];
    for (const Edge input : std::span(node.inputs).first(HandleCount(node))) {
      if (const Reference* reference = ReferenceOf(input)) references_[id] = {id, reference->dtype};
    }
    node.source.attrs.Set("T", DType::kResource);
    ReadInputs(node, HandleCount(node));
    return absl::OkStatus();
  }

  static size_t HandleCount(const WorkNode& forwarder) {
    return forwarder.Is("Merge") || forwarder.inputs.empty() ? forwarder.inputs.size() : 1;
  }

  // Gives the node handles for the references among its first inputs, and values for the others.
  void ReadInputs(WorkNode& node, size_t handles) {
    std::vector<std::pair<Edge*, DType>> reads;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Reference* reference = ReferenceOf(node.inputs[i]);
      if (reference == nullptr) continue;
      node.inputs[i].node = reference->handle;
      if (i >= handles) reads.emplace_back(&node.inputs[i], reference->dtype);
    }
    if (reads.empty()) return;
    const std::vector<int> after = WhenReady(node);
    for (const auto& [input, dtype] : reads) {
      const int read = graph_.Add(node.source.name + "/ReadVariableOp", "ReadVariableOp", {*input},
                                  {{"dtype", dtype}});
      graph_[read].after = after;
      *input = {read};
    }
  }

  // The control inputs that put a read at the time when the node itself can run.
  std::vector<int> WhenReady(const WorkNode& node) {
    if (node.Is("Merge")) return {};  // it waits for only one input
    std::vector<int> after = node.after;
    for (const Edge input : node.inputs) {
      if (has_writers_ && !graph_[input.node].Is(kFeedOp)) after.push_back(input.node);
    }
    if (after.size() <= 1) return after;
    const int ready = graph_.Add(node.source.name + "/ready", "NoOp");
    graph_[ready].after = std::move(after);
    return {ready};
  }

  WorkGraph& graph_;
  const Registry& registry_;
  const HashSet<std::string_view> reshaped_;
  std::vector<Reference> references_;  // by node
  bool has_writers_ = false;
};

}  // namespace

bool IsReferenceOp(std::string_view op) { return SuccessorOf(op) != nullptr; }

std::vector<std::pair<std::string_view, std::string_view>> ReferenceOps() {
  std::vector<std::pair<std::string_view, std::string_view>> ops;
  ops.reserve(Successors().size());
  for (const auto& [op, successor] : Successors()) ops.emplace_back(op, successor.op);
  return ops;
}

absl::Status ReplaceReferences(WorkGraph& graph, const SourceGraph& source,
                               const Registry& registry) {
  ASSIGN_OR_RETURN(const std::vector<int> order, graph.Order());
  Replacer replacer(graph, source, registry);
  for (const int id : order) RETURN_IF_ERROR(graph[id].Annotate(replacer.Replace(id)));
  return absl::OkStatus();
}

}  // namespace tracefn::internal::tf1
