// Works from the innermost scope outwards. The nodes of a scope go into functions, and the one node
// that calls those joins the scope around it.
#include "tracefn/runtime/tf1/raise.h"

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/graph/names.h"

namespace tracefn::internal::tf1 {
namespace {

// The nodes of a function and what it returns.
struct Part {
  std::vector<int> nodes;
  std::vector<Edge> results;
};

// What the functions of one If or While take from outside.
struct Captures {
  int IndexOf(Edge edge) {
    const auto [entry, is_new] = indices.try_emplace(edge, static_cast<int>(arguments.size()));
    if (is_new) arguments.push_back(edge);
    return entry->second;
  }

  std::vector<Edge> arguments;
  HashMap<Edge, int> indices;
  std::vector<int> after;
};

// Sets of connected nodes.
class Components {
 public:
  int Find(int id) {
    for (int parent = ParentOf(id); parent != id; parent = ParentOf(id)) {
      const int grandparent = ParentOf(parent);
      parents_[id] = grandparent;
      id = grandparent;
    }
    return id;
  }

  void Connect(int a, int b) {
    const int root = Find(b);
    parents_[Find(a)] = root;
  }

 private:
  int ParentOf(int id) const {
    const auto parent = parents_.find(id);
    return parent != parents_.end() ? parent->second : id;
  }

  HashMap<int, int> parents_;
};

// "cond/If" for "cond/Merge".
std::string Beside(const std::string& name, std::string_view leaf) {
  return name.substr(0, name.rfind('/') + 1).append(leaf);
}

class Raiser {
 public:
  Raiser(WorkGraph& graph, const Structure& structure, const Registry& registry,
         const FunctionLibrary& library)
      : graph_(graph),
        structure_(structure),
        registry_(registry),
        library_(library),
        members_(structure.scopes.size()),
        first_call_(graph.size()) {
    for (int id = 0; id < graph.size(); ++id) members_[graph[id].scope].push_back(id);
  }

  FunctionLibrary Run() && {
    for (int id = static_cast<int>(structure_.scopes.size()) - 1; id > 0; --id) {
      const Scope& scope = structure_.scopes[id];
      if (scope.kind == Scope::Kind::kFrame) {
        RaiseLoop(structure_.loops[scope.owner], scope.parent);
        continue;
      }
      const Conditional& conditional = structure_.conditionals[scope.owner];
      if (id == conditional.branches[0] && !conditional.steers_loop) {
        RaiseConditional(conditional, scope.parent);
      }
    }
    return std::move(added_);
  }

 private:
  // Many functions of a library may have the same nodes, so its size is the suffix to try first.
  std::string FunctionNameFor(const std::string& base) {
    std::string name = function_names_.Unique(base);
    while (library_.contains(name)) {
      name = function_names_.Unique(fmt::format("{}_{}", base, library_.size()));
    }
    return name;
  }

  // kEffect, kStateful or neither. Both for a node that calls a stateful function, or might.
  uint32_t StateTraits(int id) const {
    constexpr uint32_t kBoth = kEffect | kStateful;
    if (id >= first_call_) return stateful_calls_.contains(id) ? kBoth : 0;
    const SourceNode& node = graph_[id].source;
    const OpDef* op = DefinitionOf(node, registry_);
    const bool calls = std::ranges::any_of(node.attrs, [](const Attr& attr) {
      return std::holds_alternative<FunctionName>(attr.value) ||
             std::holds_alternative<std::vector<FunctionName>>(attr.value);
    });
    return op == nullptr || calls ? kBoth : op->traits & kBoth;
  }

  const std::string& ArgumentName(int index) {
    while (std::ssize(argument_names_) <= index)
      argument_names_.push_back(graph_.UniqueName("arg"));
    return argument_names_[index];
  }

  SourceFunction Outline(const Part& part, Captures& captures) {
    const HashSet<int> inside(part.nodes.begin(), part.nodes.end());
    const auto spell = [&](Edge edge) {
      return inside.contains(edge.node) ? graph_.Spell(edge) : ArgumentName(captures.IndexOf(edge));
    };
    SourceFunction function;
    for (const int id : part.nodes) {
      SourceNode& node = function.nodes.emplace_back(graph_[id].source);
      for (const Edge input : graph_[id].inputs) node.inputs.push_back(spell(input));
      for (const int input : graph_[id].after) {
        if (inside.contains(input)) {
          node.inputs.push_back("^" + graph_.Spell({input}));
        } else {
          captures.after.push_back(input);
        }
      }
      const uint32_t traits = StateTraits(id);
      if ((traits & kEffect) != 0) function.effects.push_back(node.name);
      function.is_stateful = function.is_stateful || traits != 0;
    }
    for (const Edge result : part.results) AddResult(function, spell(result));
    return function;
  }

  static void AddResult(SourceFunction& function, std::string tensor) {
    function.results.push_back(
        {fmt::format("result_{}", function.results.size()), DType::kInvalid, std::move(tensor)});
  }

  // Adds a node that passes the captures to two functions, each named by an attribute.
  int AddCall(const std::string& name, std::string_view op, int scope, Captures captures,
              std::array<std::pair<std::string_view, SourceFunction>, 2> functions) {
    const int id = graph_.Add(name, op, captures.arguments);
    WorkNode& node = graph_[id];
    std::ranges::sort(captures.after);
    std::ranges::unique_copy(captures.after, std::back_inserter(node.after));
    for (auto& [attr, function] : functions) {
      function.name = FunctionNameFor(fmt::format("{}/{}", node.source.name, attr));
      for (int i = 0; i < std::ssize(captures.arguments); ++i) {
        function.arguments.push_back({ArgumentName(i)});
      }
      if (function.is_stateful) stateful_calls_.insert(id);
      node.source.attrs.Set(attr, FunctionName{function.name});
      const auto shared = std::make_shared<const SourceFunction>(std::move(function));
      added_[shared->name] = shared;
    }
    return AddMember(id, scope);
  }

  int AddMember(int id, int scope) {
    graph_[id].scope = scope;
    members_[scope].push_back(id);
    return id;
  }

  int AddIf(const std::string& name, int scope, Edge predicate,
            const std::array<Part, 2>& branches) {
    Captures captures;
    SourceFunction if_true = Outline(branches[1], captures);
    SourceFunction if_false = Outline(branches[0], captures);
    const int id =
        AddCall(name, "If", scope, std::move(captures),
                {{{"then_branch", std::move(if_true)}, {"else_branch", std::move(if_false)}}});
    graph_[id].inputs.insert(graph_[id].inputs.begin(), predicate);
    return id;
  }

  void Forward(int id, Edge value) {
    graph_[id].Become("Identity");
    graph_[id].inputs = {value};
  }

  // One If for each connected part, since one part may wait for the results of another.
  void RaiseConditional(const Conditional& conditional, int parent) {
    Components components;
    for (const int branch : conditional.branches) {
      for (const int id : members_[branch]) {
        ForEachInputIn(branch, id, [&](int input) { components.Connect(id, input); });
      }
    }
    for (const int merge : conditional.merges) {
      for (const Edge input : graph_[merge].inputs) components.Connect(merge, input.node);
    }

    struct Group {
      std::array<Part, 2> branches;
      std::vector<int> merges;
    };
    std::map<int, Group> groups;
    for (const int side : {0, 1}) {
      for (const int id : members_[conditional.branches[side]]) {
        groups[components.Find(id)].branches[side].nodes.push_back(id);
      }
    }
    for (const int merge : conditional.merges) {
      Group& group = groups[components.Find(merge)];
      group.merges.push_back(merge);
      for (const int side : {0, 1})
        group.branches[side].results.push_back(graph_[merge].inputs[side]);
    }
    for (const auto& [root, group] : groups) {
      if (group.merges.empty()) continue;
      const int call = AddIf(Beside(graph_[group.merges[0]].source.name, "If"), parent,
                             conditional.predicate, group.branches);
      for (int i = 0; i < std::ssize(group.merges); ++i) Forward(group.merges[i], {call, i});
    }
  }

  template <typename F>
  void ForEachInputIn(int scope, int id, F visit) const {
    for (const Edge input : graph_[id].inputs) {
      if (graph_[input.node].scope == scope) visit(input.node);
    }
    for (const int input : graph_[id].after) {
      if (graph_[input].scope == scope) visit(input);
    }
  }

  // `nodes`, and after them all that they need from `scope`.
  std::vector<int> WithNeedsIn(int scope, std::vector<int> nodes) const {
    HashSet<int> seen(nodes.begin(), nodes.end());
    for (size_t next = 0; next < nodes.size(); ++next) {
      ForEachInputIn(scope, nodes[next], [&](int input) {
        if (seen.insert(input).second) nodes.push_back(input);
      });
    }
    return nodes;
  }

  bool ShareState(const Part& a, const Part& b) const {
    const HashSet<int> in_a(a.nodes.begin(), a.nodes.end());
    return std::ranges::any_of(b.nodes,
                               [&](int id) { return in_a.contains(id) && StateTraits(id) != 0; });
  }

  void RaiseLoop(const Loop& loop, int parent) {
    const std::string name = Beside(graph_[loop.condition].source.name, "While");
    Part condition = {{loop.condition}, {{loop.condition}}};
    std::ranges::copy_if(members_[loop.frame], std::back_inserter(condition.nodes),
                         [&](int id) { return (StateTraits(id) & kEffect) != 0; });
    condition.nodes = WithNeedsIn(loop.frame, std::move(condition.nodes));
    // The body computes again what it needs of the condition's values.
    Part body = {WithNeedsIn(loop.frame, members_[loop.body]), {}};
    Captures captures;
    for (const Loop::Variable& variable : loop.variables) {
      captures.IndexOf({variable.first});
      body.results.push_back({variable.next});
    }
    if (ShareState(condition, body)) {
      const int goes_on =
          AddMember(graph_.AddConstant(name + "/goes_on", MakeScalar(true)), parent);
      captures.IndexOf({goes_on});
      condition = {{}, {{goes_on}}};
      body = WholeTurn(loop, std::move(body.results));
    }

    SourceFunction test = Outline(condition, captures);
    SourceFunction turn = Outline(body, captures);
    while (turn.results.size() < captures.arguments.size()) {
      AddResult(turn, ArgumentName(static_cast<int>(turn.results.size())));
    }
    const int call = AddCall(name, "While", parent, std::move(captures),
                             {{{"cond", std::move(test)}, {"body", std::move(turn)}}});
    for (int i = 0; i < std::ssize(loop.variables); ++i) {
      for (const int exit : loop.variables[i].exits) Forward(exit, {call, i});
    }
  }

  // For a condition that must not run twice: it, and the body under an If. The last result says
  // whether the condition held.
  Part WholeTurn(const Loop& loop, std::vector<Edge> next_values) {
    std::array<Part, 2> branches = {Part(), {members_[loop.body], std::move(next_values)}};
    for (const Loop::Variable& variable : loop.variables) {
      branches[0].results.push_back({variable.current});
    }
    const int call = AddIf(Beside(graph_[loop.condition].source.name, "If"), loop.frame,
                           {loop.condition}, branches);
    Part turn = {members_[loop.frame], {}};
    for (int i = 0; i < std::ssize(loop.variables); ++i) turn.results.push_back({call, i});
    turn.results.push_back({loop.condition});
    return turn;
  }

  WorkGraph& graph_;
  const Structure& structure_;
  const Registry& registry_;
  const FunctionLibrary& library_;
  FunctionLibrary added_;

  std::vector<std::vector<int>> members_;  // by scope
  const int first_call_;                   // the first node made here
  HashSet<int> stateful_calls_;
  std::deque<std::string> argument_names_;
  Namer function_names_;
};

}  // namespace

FunctionLibrary Raise(WorkGraph& graph, const Structure& structure, const Registry& registry,
                      const FunctionLibrary& library) {
  return Raiser(graph, structure, registry, library).Run();
}

}  // namespace tracefn::internal::tf1
