// Draws what will run.

#include <numeric>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/op/control.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/runtime/passes/freeze.h"
#include "tracefn/tracer/inspect/diagram.h"
#include "tracefn/tracer/inspect/text.h"
#include "tracefn/tracer/load/loaded_model.h"

namespace tracefn::internal {
namespace {

using Role = DiagramNode::Role;

class Drawer {
 public:
  Drawer(const Subject& subject, const Graph& graph, const Plan* plan) : plan_(plan) {
    diagram_.title = subject.name;
    for (const Node* input : graph.inputs()) {
      const int node = Add(*input, {});
      diagram_.nodes[node].role = Role::kInput;
      values_[input->output()] = {node};
    }
    AddNodes(graph, {});
    size_t fed = 0;
    for (const Subject::Port& input : subject.inputs) {
      if (!subject.IsFed(input)) continue;
      diagram_.inputs.push_back({input.name, values_.at(graph.inputs()[fed++]->output())});
    }
    for (size_t i = 0; i < subject.outputs.size(); ++i) {
      diagram_.outputs.push_back({subject.outputs[i].name, values_.at(graph.results()[i])});
    }
    std::vector<int> order(diagram_.nodes.size());
    std::iota(order.begin(), order.end(), 0);
    diagram_.FindParameters(order);
    if (plan == nullptr) {
      NumberSteps(graph);
    } else {
      for (const Step& step : plan->steps) {
        if (step.node != nullptr) NumberStep(*step.node);
      }
    }
  }

  void AddTimes(const Profile& profile, double calls) {
    for (const Profile::Entry& entry : profile.entries()) {
      const auto found = nodes_.find(entry.node);
      if (found != nodes_.end()) diagram_.nodes[found->second].micros = entry.nanos / calls / 1e3;
    }
  }

  Diagram Finish() && {
    diagram_.note = Note();
    if (plan_ != nullptr) diagram_.arena_bytes = plan_->arena_bytes;
    return std::move(diagram_);
  }

 private:
  struct Place {
    std::string body = {};
    std::string owner_name = {};
    int depth = 0;
  };

  static DiagramNode Describe(const Node& node, const Place& place) {
    DiagramNode drawn = {.name = {}, .path = {}, .op = std::string(node.op().name)};
    for (const Origin& origin : node.origins()) {
      if (!origin.name.empty()) drawn.origins.push_back(origin);
    }
    drawn.name = drawn.origins.empty() ? drawn.op : drawn.origins[0].name;
    if (!drawn.origins.empty()) drawn.location = drawn.origins[0].location;
    drawn.path =
        place.body.empty() ? drawn.name : PathInBody(place.body, place.owner_name, drawn.name);
    drawn.outputs.assign(node.output_infos().begin(), node.output_infos().end());
    drawn.attrs = node.attrs();
    if (node.Is(kConst)) drawn.attrs.Set("value", node.output().constant());
    drawn.depth = place.depth;
    return drawn;
  }

  int Append(DiagramNode node) {
    diagram_.nodes.push_back(std::move(node));
    return static_cast<int>(diagram_.nodes.size()) - 1;
  }

  int Add(const Node& node, const Place& place) {
    DiagramNode drawn = Describe(node, place);
    for (const Value input : node.inputs()) drawn.inputs.push_back(values_.at(input));
    if (!node.bodies().empty()) AddBodies(node, drawn);
    return nodes_[&node] = Append(std::move(drawn));
  }

  void AddNodes(const Graph& graph, const Place& place) {
    for (const Node& node : graph.nodes()) {
      if (node.Is(kPlaceholder)) continue;
      const int index = Add(node, place);
      for (int i = 0; i < node.num_outputs(); ++i) values_[node.output(i)] = {index, i};
    }
  }

  void AddBodies(const Node& node, DiagramNode& owner) {
    const bool is_loop = node.Is(kLoop);
    std::vector<DiagramEdge> arguments(owner.inputs.begin() + (is_loop ? 0 : 1),
                                       owner.inputs.end());
    owner.inputs.resize(is_loop ? 0 : 1);
    owner.role = Role::kOwner;
    for (int i = 0; is_loop && i < node.num_outputs(); ++i) {
      const Node& carried = *node.bodies()[kLoopStep].inputs()[i];
      const std::string name = '/' + Describe(carried, {}).name;
      arguments[i] = {Append({owner.name + name,
                              owner.path + name,
                              "LoopVariable",
                              Role::kArgument,
                              {arguments[i]},
                              {node.output(i).info()}})};
    }
    size_t index = 0;
    for (const Graph& body : node.bodies()) {
      for (size_t i = 0; i < arguments.size(); ++i)
        values_[body.inputs()[i]->output()] = arguments[i];
      const std::string scope = BodyName(is_loop, !is_loop && node.attr<bool>("by_index"), index++);
      AddNodes(body, {owner.path + '/' + scope, owner.name, owner.depth + 1});
      for (const Value result : body.results()) owner.inputs.push_back(values_.at(result));
    }
  }

  void NumberStep(const Node& node) {
    diagram_.nodes[nodes_.at(&node)].step = ++steps_;
    // A body is planned when it first runs, so all its nodes count.
    for (const Graph& body : node.bodies()) NumberSteps(body);
  }

  void NumberSteps(const Graph& graph) {
    for (const Node& node : graph.nodes()) {
      if (!node.Is(kConst) && !node.Is(kPlaceholder)) NumberStep(node);
    }
  }

  std::string Note() const {
    const std::string steps = fmt::format("{} step{}", WithCommas(steps_), steps_ == 1 ? "" : "s");
    if (plan_ == nullptr) return "at most " + steps + "; the arena depends on the inputs' shapes";
    std::string note = fmt::format("{} and an arena of {}", steps,
                                   WithPrefix(static_cast<double>(plan_->arena_bytes), "B"));
    constexpr size_t kMostShownInputs = 4;
    for (size_t i = 0; i < std::min(plan_->inputs.size(), kMostShownInputs); ++i) {
      note += fmt::format(", {}{} {}", i == 0 ? "for " : "", Legible(diagram_.inputs[i].name),
                          plan_->inputs[i].shape);
    }
    return plan_->inputs.size() > kMostShownInputs ? note + ", ..." : note;
  }

  const Plan* plan_;
  Diagram diagram_;
  HashMap<const Node*, int> nodes_;
  HashMap<Value, DiagramEdge> values_;
  int steps_ = 0;
};

}  // namespace

absl::StatusOr<Compiled> Compile(const Subject& subject) {
  ASSIGN_OR_RETURN(Graph graph,
                   ImportLoaded(subject.graph, subject.endpoints(), *subject.registry));
  std::vector<Shape> shapes;
  for (const Node* input : graph.inputs()) shapes.push_back(WithOnes(input->output().shape()));
  if (!std::ranges::all_of(shapes, &Shape::has_rank)) {
    FreezeVariables(graph);
    Optimize(graph, subject.options.optimize);
    graph.Compact();
    return Compiled{std::make_shared<const Graph>(std::move(graph)), nullptr};
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Workspace> workspace,
                   Program(std::move(graph), subject.options).NewWorkspace(shapes));
  return Compiled{workspace->plan().graph, std::move(workspace)};
}

Diagram DrawPlan(const Subject& subject, const Graph& graph, const Plan* plan,
                 const Profile* profile, double calls) {
  Drawer drawer(subject, graph, plan);
  if (profile != nullptr) drawer.AddTimes(*profile, calls);
  return std::move(drawer).Finish();
}

}  // namespace tracefn::internal
