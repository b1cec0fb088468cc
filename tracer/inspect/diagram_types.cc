#include "tracefn/tracer/inspect/diagram_types.h"

#include <algorithm>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/formats/encoded_attr.h"
#include "tracefn/runtime/graph/declared.h"
#include "tracefn/runtime/graph/import_control.h"
#include "tracefn/runtime/graph/inference.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/runtime/op/shape_rules.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/tracer/internal/bridge.h"

namespace tracefn::internal {
namespace {

// Of a node that only its attributes and its readers describe.
constexpr int kMostDeclaredOutputs = 1024;

using Types = std::vector<TensorInfo>;
// Null for a name that several nodes have, as those of two branches may.
using NodesByName = HashMap<std::string_view, const Node*>;

void AddNodes(const Graph& graph, NodesByName& nodes) {
  for (const Node& node : graph.nodes()) {
    for (const Graph& body : node.bodies()) AddNodes(body, nodes);
    // Import drops and reorders the outputs of a conditional or a loop.
    if (node.origins().empty() || !node.bodies().empty()) continue;
    const auto [entry, is_new] = nodes.try_emplace(node.origins()[0].name, &node);
    if (!is_new) entry->second = nullptr;
  }
}

class Typer {
 public:
  Typer(const Subject& subject, const Graph* imported, const Diagram& diagram)
      : registry_(*subject.registry), diagram_(diagram) {
    if (imported != nullptr) AddNodes(*imported, imported_);
  }

  Types Of(const DiagramNode& node, const SourceNode& source) {
    if (node.op == kConst.name) return {Constant(node)};
    const OpDef* op = DefinitionOf(source, registry_);
    Types types = Imported(node);
    if (types.empty() && op != nullptr && node.role != DiagramNode::Role::kOwner) {
      types = Inferred(node, *op);
    }
    if (types.empty()) types = Declared(node, source, op);
    // Symbols mean nothing outside the graph or the call that has made them.
    for (TensorInfo& type : types) type = {type.dtype, WithoutSymbols(type.shape), type.value};
    return types;
  }

 private:
  static TensorInfo Constant(const DiagramNode& node) {
    if (const auto* value = node.attrs.Find<Array>("value")) return TensorInfo::Of(*value);
    const auto* encoded = node.attrs.Find<EncodedAttr>("value");
    return encoded != nullptr ? DescribeTensor(*encoded) : TensorInfo();
  }

  Types Imported(const DiagramNode& node) const {
    const auto found = imported_.find(std::string_view(node.name));
    if (found == imported_.end() || found->second == nullptr) return {};
    const Node& imported = *found->second;
    if (imported.origins()[0].op != node.op) return {};
    return {imported.output_infos().begin(), imported.output_infos().end()};
  }

  Types Inferred(const DiagramNode& node, const OpDef& op) {
    TensorInfos inputs;
    DTypes dtypes;
    for (const DiagramEdge input : node.inputs) {
      if (input.output == DiagramEdge::kControl) continue;
      dtypes.push_back(inputs.emplace_back(diagram_.TypeOf(input)).dtype);
      if (SizeOf(dtypes.back()) == 0 || !Validate(inputs.back().shape).ok()) return {};
    }
    if (node.op == "ReadVariableOp" && !inputs.empty()) {
      TensorInfo variable = VariableOf(diagram_.nodes[node.inputs[0].node]);
      if (variable.dtype != DType::kInvalid) return {std::move(variable)};
    }
    if (op.infer == nullptr || op.signature().open != nullptr ||
        ControlKindOf(&op) != ControlKind::kNone) {
      return {};
    }
    const absl::StatusOr<DTypes> results = CheckCall(op, node.attrs, dtypes, Wording::kGraph);
    if (!results.ok()) return {};
    Types types;
    for (const DType dtype : *results) types.push_back({dtype});
    return InferSymbolically({op, node.attrs, inputs}, types, symbols_).ok() ? types : Types();
  }

  Types Declared(const DiagramNode& node, const SourceNode& source, const OpDef* op) const {
    if (op == nullptr) {
      if (TensorInfo variable = VariableOf(node); variable.dtype != DType::kInvalid) {
        return {std::move(variable)};
      }
      // TensorFlow 1's control flow hands its first input on.
      const bool is_switch = node.op == "Switch" || node.op == "RefSwitch";
      if (!node.inputs.empty() && (is_switch || node.op == "Enter" || node.op == "Exit" ||
                                   node.op == "NextIteration" || node.op == "LoopCond")) {
        return Types(is_switch ? 2 : 1, diagram_.TypeOf(node.inputs[0]));
      }
      const auto* dtype = node.attrs.Find<DType>("T");
      if (node.op != "Merge" || dtype == nullptr) return Types(1);
      return Types{{*dtype}, {DType::kInt32, {}}};
    }
    const auto* shapes = node.attrs.Find<std::vector<Shape>>("_output_shapes");
    if (shapes == nullptr && node.role == DiagramNode::Role::kOwner) {
      shapes = node.attrs.Find<std::vector<Shape>>("output_shapes");
    }
    Types types;
    while (std::ssize(types) < kMostDeclaredOutputs) {
      const size_t i = types.size();
      const absl::StatusOr<Feed> declared =
          DeclaredFeed(source, static_cast<int>(i), "", registry_);
      if (!declared.ok()) break;
      const bool has_shape = shapes != nullptr && i < shapes->size() && Validate((*shapes)[i]).ok();
      types.push_back({declared->dtype, has_shape ? (*shapes)[i] : declared->shape});
    }
    return types;
  }

  const Registry& registry_;
  const Diagram& diagram_;
  NodesByName imported_;
  int64_t symbols_ = 0;
};

// Adds what a signature or Import knows of a tensor.
void Refine(DiagramEdge tensor, const TensorInfo& known, Diagram& diagram) {
  if (tensor.node < 0 || tensor.output < 0 || tensor.output >= kMostDeclaredOutputs) return;
  Types& types = diagram.nodes[tensor.node].outputs;
  if (tensor.output >= std::ssize(types)) types.resize(tensor.output + 1);
  TensorInfo& type = types[tensor.output];
  if (type.dtype == DType::kInvalid) type.dtype = known.dtype;
  if (!Validate(known.shape).ok()) return;
  type.shape = MergeShapes(type.shape, WithoutSymbols(known.shape)).value_or(type.shape);
}

}  // namespace

std::vector<int> ProducersFirst(const Diagram& diagram) {
  std::vector<int> order;
  std::vector<bool> is_seen(diagram.nodes.size());
  std::vector<std::pair<int, size_t>> open;  // each with its next input
  const auto visit = [&](int node) {
    if (!is_seen[node]) open.emplace_back(node, 0);
    is_seen[node] = true;
  };
  for (int root = 0; root < std::ssize(diagram.nodes); ++root) {
    for (visit(root); !open.empty();) {
      const int node = open.back().first;
      const size_t next = open.back().second++;
      if (next == diagram.nodes[node].inputs.size()) {
        order.push_back(node);
        open.pop_back();
      } else if (const int input = diagram.nodes[node].inputs[next].node;
                 diagram.nodes[input].op != "NextIteration") {
        visit(input);
      }
    }
  }
  return order;
}

void AddTypes(const Subject& subject, std::span<const SourceNode* const> sources,
              std::span<const int> order, Diagram& diagram) {
  const absl::StatusOr<Graph> imported = subject.Import();
  diagram.import_status = imported.status();
  Typer typer(subject, imported.ok() ? &*imported : nullptr, diagram);
  HashMap<int, std::vector<size_t>> inputs_at;  // by node
  for (size_t i = 0; i < diagram.inputs.size(); ++i) {
    inputs_at[diagram.inputs[i].tensor.node].push_back(i);
  }
  for (const int index : order) {
    DiagramNode& node = diagram.nodes[index];
    if (sources[index] != nullptr) node.outputs = typer.Of(node, *sources[index]);
    if (node.role != DiagramNode::Role::kInput) continue;
    for (const size_t i : inputs_at[index]) {
      Refine(diagram.inputs[i].tensor, {subject.inputs[i].dtype, subject.inputs[i].shape}, diagram);
    }
  }
  for (size_t i = 0; i < diagram.outputs.size(); ++i) {
    const DiagramEdge tensor = diagram.outputs[i].tensor;
    if (imported.ok()) Refine(tensor, imported->results()[i].info(), diagram);
    Refine(tensor, {subject.outputs[i].dtype, subject.outputs[i].shape}, diagram);
  }
}

}  // namespace tracefn::internal
