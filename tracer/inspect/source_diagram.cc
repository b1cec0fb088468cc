// Draws a graph as it was traced or loaded. Unlike Import it visits every node, and refuses none.

#include <algorithm>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/core/limits.h"
#include "tracefn/runtime/graph/frame.h"
#include "tracefn/runtime/graph/import_control.h"
#include "tracefn/runtime/graph/weight.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/runtime/tf1/lower.h"
#include "tracefn/tracer/inspect/diagram.h"
#include "tracefn/tracer/inspect/diagram_types.h"

namespace tracefn::internal {
namespace {

using Role = DiagramNode::Role;

// Past this many nodes, calls and bodies stay closed. A heavy one counts as several.
constexpr size_t kMostOpenedNodes = 250'000;
// Calls that hand an argument on can form a cycle that has no node.
constexpr int kMostHops = 4000;
constexpr int kNowhere = -1;

// Whether the body gives back its argument `index` as it is.
bool HandsOn(const SourceFunction& body, const NodeIndex& nodes, size_t index) {
  if (index >= body.results.size()) return false;
  std::string_view tensor = body.results[index].tensor;
  for (int hops = 0; tensor != body.arguments[index].name; ++hops) {
    const SourceNode* node = nodes.Find(ParseTensorName(tensor).node);
    if (node == nullptr || node->op != "Identity" || node->inputs.empty() || hops == kMostHops) {
      return false;
    }
    tensor = node->inputs[0];
  }
  return true;
}

// A trace holds the handle of a variable that it has captured as a constant.
void ShowAsVariable(DiagramNode& node) {
  const VariableCell* variable = CellIn(node);
  if (variable == nullptr) return;
  node.attrs = Attrs{{"dtype", variable->dtype()},
                     {"shape", variable->shape()},
                     {"shared_name", variable->name()}};
  node.op = "VarHandleOp";
}

class Drawer {
 public:
  explicit Drawer(const Subject& subject)
      : subject_(subject),
        source_(subject.graph),
        registry_(*subject.registry),
        frames_(source_, registry_, indices_),
        lowered_ops_(LoweredOps(registry_)) {}

  Diagram Draw() && {
    const absl::StatusOr<NodeIndex> index = NodeIndex::Build(source_.nodes);
    const NodeIndex no_nodes;
    const Frame top = {index.ok() ? &*index : &no_nodes, nullptr};
    pending_.push_back({&top});
    for (size_t i = 0; i < pending_.size(); ++i) AddNodes(Place(pending_[i]));
    for (size_t i = 0; i < items_.size(); ++i) Connect(static_cast<int>(i));

    std::vector<int> needed;
    for (const Subject::Port& input : subject_.inputs) {
      const DiagramEdge edge = Locate(top, input.tensor, needed);
      diagram_.inputs.push_back({input.name, edge});
      if (edge.node != kNowhere) items_[edge.node].node.role = Role::kInput;
    }
    for (const Subject::Port& output : subject_.outputs) {
      diagram_.outputs.push_back({output.name, Locate(top, output.tensor, needed)});
    }
    for (const std::string& target : subject_.targets) Locate(top, "^" + target, needed);
    MarkNeeded(std::move(needed));
    return std::move(*this).Finish();
  }

 private:
  // A frame whose nodes are to be added.
  struct Place {
    const Frame* frame = nullptr;
    std::string body = {};  // the path of the innermost body
    std::string owner_name = {};
  };

  // A tensor, as a node of that frame would name it.
  struct Link {
    const Frame* frame = nullptr;
    std::string tensor;
  };

  // An opened call is an item too, which stands for its effects and is not drawn.
  struct Item {
    DiagramNode node;
    const SourceNode* source = nullptr;
    std::vector<Link> links = {};
    const Frame* callee = nullptr;
    std::vector<int> waits_for = {};  // opened calls
  };

  // What an argument of a body is: an item, or else a tensor outside.
  struct Argument {
    int item = kNowhere;
    Link link = {};
  };

  void AddNodes(const Place& place) {
    const Frame& frame = *place.frame;
    for (const SourceNode& source : frame.function ? frame.function->nodes : source_.nodes) {
      Item item = {DiagramNode{frame.FullName(source), "", source.op}, &source};
      DiagramNode& node = item.node;
      node.path =
          place.body.empty() ? node.name : PathInBody(place.body, place.owner_name, node.name);
      node.attrs = source.attrs;
      node.location = source.location;
      weight_ += 1 + WeightOfName(node.name);
      for (const std::string& input : source.inputs) item.links.push_back({&frame, input});
      const OpDef* op = DefinitionOf(source, registry_);
      if (frames_.IsCall(source)) {
        OpenCall(place, item);
      } else if (ControlKindOf(op) != ControlKind::kNone) {
        OpenBodies(frame, ControlKindOf(op), item);
      } else {
        node.is_unsupported = op == nullptr && !std::ranges::binary_search(lowered_ops_, source.op);
      }
      item_of_[{&frame, &source}] = static_cast<int>(items_.size());
      items_.push_back(std::move(item));
    }
  }

  // The frames that wait count already, since there may be very many.
  bool HasRoomFor(const SourceFunction& function) {
    const size_t most = std::min<size_t>(kMostOpenedNodes, ValueOf(Limit::kNodes));
    if (promised_ <= most) promised_ += WeightOf(function);
    return std::max(weight_, promised_) <= most;
  }

  static void AddEffects(const Frame& frame, Item& item) {
    for (const std::string& effect : frame.function->effects) {
      item.links.push_back({&frame, "^" + effect});
    }
  }

  void OpenCall(const Place& place, Item& item) {
    const absl::StatusOr<const Frame*> callee = frames_.EnterCall(*place.frame, *item.source);
    if (!callee.ok() || !HasRoomFor(*(*callee)->function)) return;
    item.callee = *callee;
    std::erase_if(item.links, [](const Link& link) { return !link.tensor.starts_with('^'); });
    AddEffects(**callee, item);
    pending_.push_back({*callee, place.body, place.owner_name});
  }

  void OpenBodies(const Frame& frame, ControlKind kind, Item& owner) {
    const auto functions = FunctionsOf(*owner.source, kind, source_.library);
    const bool is_loop = kind == ControlKind::kWhile;
    std::span<const std::string> inputs = DataInputs(*owner.source);
    if (!functions.ok() || inputs.empty()) return;
    inputs = inputs.subspan(is_loop ? 0 : 1);
    std::vector<Frame*> bodies;
    for (const SourceFunction* function : *functions) {
      const auto body = frames_.Enter(frame, *owner.source, *function, inputs.size());
      if (!body.ok() || !HasRoomFor(*function)) return;
      bodies.push_back(*body);
    }

    // Frames hands a body's arguments back as they are, so their numbers can stand for them.
    std::vector<Value> arguments;
    for (const std::string& input : inputs) {
      const size_t i = arguments.size();
      arguments.push_back({nullptr, static_cast<int>(arguments_.size())});
      arguments_.push_back({.link = {&frame, input}});
      if (is_loop && !HandsOn(*bodies[1]->function, *bodies[1]->nodes, i)) {
        AddCarried(owner, *bodies[1]->function, i);
      }
    }
    owner.node.role = Role::kOwner;
    const auto first = owner.links.begin() + (is_loop ? 0 : 1);
    owner.links.erase(first, first + std::ssize(inputs));
    for (size_t i = 0; i < bodies.size(); ++i) {
      bodies[i]->body_arguments = arguments;
      for (const SourceFunction::Result& result : bodies[i]->function->results) {
        owner.links.push_back({bodies[i], result.tensor});
      }
      AddEffects(*bodies[i], owner);
      const std::string body = BodyName(is_loop, kind == ControlKind::kCase, i);
      pending_.push_back({bodies[i], owner.node.path + '/' + body, owner.node.name});
    }
  }

  // Makes the latest argument an item of its own.
  void AddCarried(const Item& loop, const SourceFunction& body, size_t index) {
    const SourceFunction::Argument& argument = body.arguments[index];
    const auto* shapes = loop.node.attrs.Find<std::vector<Shape>>("output_shapes");
    const bool has_shape =
        shapes != nullptr && index < shapes->size() && Validate((*shapes)[index]).ok();
    Item item = {
        .node = DiagramNode{.name = loop.node.name + '/' + argument.name,
                            .path = loop.node.path + '/' + argument.name,
                            .op = "LoopVariable",
                            .role = Role::kArgument,
                            .outputs = {{argument.dtype,
                                         has_shape ? (*shapes)[index] : Shape::UnknownRank()}}},
        .links = {arguments_.back().link}};
    weight_ += 1 + WeightOfName(item.node.name);
    arguments_.back().item = static_cast<int>(items_.size());
    items_.push_back(std::move(item));
  }

  // Follows a tensor through calls and arguments to the item that makes it, and adds the calls on
  // the way to `waits_for`.
  DiagramEdge Follow(absl::StatusOr<Reference> reference, std::vector<int>& waits_for) const {
    const bool is_control = reference.ok() && reference->is_control;
    for (int hops = 0; reference.ok() && hops < kMostHops; ++hops) {
      const Task task = reference->task;
      if (task.node == nullptr) {
        const Argument& argument = arguments_[reference->given.index];
        if (argument.item != kNowhere)
          return {argument.item, is_control ? DiagramEdge::kControl : 0};
        reference = frames_.Resolve(argument.link.frame, argument.link.tensor);
        continue;
      }
      const auto found = item_of_.find(Task{task.frame, task.node});
      if (found == item_of_.end()) break;
      const int output = task.result != Task::kWhole ? task.result : reference->output;
      const Frame* callee = items_[found->second].callee;
      if (callee == nullptr) return {found->second, is_control ? DiagramEdge::kControl : output};
      waits_for.push_back(found->second);
      if (is_control || output >= std::ssize(callee->function->results)) break;
      reference = frames_.Resolve(callee, callee->function->results[output].tensor);
    }
    return {kNowhere};
  }

  void Connect(int index) {
    Item& item = items_[index];
    for (const Link& link : item.links) {
      const DiagramEdge edge = Follow(frames_.Resolve(link.frame, link.tensor), item.waits_for);
      if (edge.node != kNowhere) item.node.inputs.push_back(edge);
    }
  }

  DiagramEdge Locate(const Frame& top, std::string_view tensor, std::vector<int>& needed) {
    const TensorName name = ParseTensorName(tensor);
    const absl::StatusOr<Task> task = frames_.Locate(top, name.node);
    if (!task.ok() || task->node == nullptr) return {kNowhere};
    const DiagramEdge edge = Follow(frames_.ResolveAt(*task, name), needed);
    if (edge.node != kNowhere) needed.push_back(edge.node);
    return edge;
  }

  void MarkNeeded(std::vector<int> pending) {
    for (Item& item : items_) item.node.is_pruned = true;
    while (!pending.empty()) {
      Item& item = items_[pending.back()];
      pending.pop_back();
      if (!std::exchange(item.node.is_pruned, false) || item.node.role == Role::kInput) continue;
      for (const DiagramEdge input : item.node.inputs) pending.push_back(input.node);
      pending.insert(pending.end(), item.waits_for.begin(), item.waits_for.end());
    }
  }

  Diagram Finish() && {
    std::vector<int> renumbered;
    std::vector<const SourceNode*> sources;
    for (Item& item : items_) {
      renumbered.push_back(static_cast<int>(sources.size()));
      if (item.callee != nullptr) continue;
      diagram_.nodes.push_back(std::move(item.node));
      sources.push_back(item.source);
    }
    for (DiagramNode& node : diagram_.nodes) {
      for (DiagramEdge& input : node.inputs) input.node = renumbered[input.node];
    }
    for (auto* ports : {&diagram_.inputs, &diagram_.outputs}) {
      for (Diagram::Port& port : *ports) {
        if (port.tensor.node != kNowhere) port.tensor.node = renumbered[port.tensor.node];
      }
    }
    const std::vector<int> order = ProducersFirst(diagram_);
    AddTypes(subject_, sources, order, diagram_);
    for (DiagramNode& node : diagram_.nodes) ShowAsVariable(node);
    diagram_.FindParameters(order);
    return std::move(diagram_);
  }

  const Subject& subject_;
  const SourceGraph& source_;
  const Registry& registry_;
  FunctionIndices indices_;
  Frames frames_;
  const std::vector<std::string_view> lowered_ops_;

  std::vector<Place> pending_;
  std::vector<Item> items_;
  std::vector<Argument> arguments_;
  HashMap<Task, int> item_of_;
  size_t weight_ = 0;
  size_t promised_ = 0;
  Diagram diagram_ = {subject_.name};
};

}  // namespace

Diagram DrawSource(const Subject& subject) { return Drawer(subject).Draw(); }

}  // namespace tracefn::internal
