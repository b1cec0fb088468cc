#include "tracefn/tracer/load/callee.h"

#include <algorithm>
#include <list>
#include <set>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/runtime/op/signature.h"

namespace tracefn::internal {
namespace {

bool TouchesState(const Node& node) {
  const auto is_resource = [](Value input) { return input.dtype() == DType::kResource; };
  const auto has_state = [](const Graph& body) {
    return std::ranges::any_of(body.nodes(), TouchesState);
  };
  return node.op().Has(kEffect) || std::ranges::any_of(node.bodies(), has_state) ||
         (node.op().Has(kStateful) && std::ranges::any_of(node.inputs(), is_resource));
}

void AppendType(SourceNode& call, std::string_view attr, DType dtype) {
  if (call.attrs.Find("f") == nullptr) return;  // a call by the function's name states no types
  const auto* stated = call.attrs.Find<std::vector<DType>>(attr);
  std::vector<DType> dtypes = stated != nullptr ? *stated : std::vector<DType>();
  dtypes.push_back(dtype);
  call.attrs.Set(attr, std::move(dtypes));
}

// The graph becomes a function. A feed or a fetch inside a call becomes one more argument or result
// of each function on the way there, which for that is copied.
class Converter {
 public:
  Converter(std::string name, const SourceGraph& source, const Registry& registry)
      : source_(source), registry_(registry), suffix_(name.substr(name.rfind('_'))) {
    top_.name = std::move(name);
    top_.environment = source.environment;
  }

  absl::StatusOr<Callee> Run(const Endpoints& endpoints, const Graph& imported) && {
    RETURN_IF_ERROR(CopyNodes());
    for (const Feed& feed : endpoints.feeds) AddArgument(feed);
    for (size_t i = 0; i < endpoints.fetches.size(); ++i) {
      AddResult(endpoints.fetches[i], imported.results()[i].dtype());
    }
    AddEffects(endpoints.targets, imported);
    RETURN_IF_ERROR(DropUnreached());
    Callee callee;
    AdoptCallees(top_, callee.library);
    while (!pending_.empty()) {
      SourceFunction& function = *pending_.back();
      pending_.pop_back();
      AdoptCallees(function, callee.library);
    }
    const bool changes = imported.HasEffects();
    callee.use = {.writes = changes, .prints = changes, .has_own_resources = !top_.effects.empty()};
    callee.function = std::make_shared<SourceFunction>(std::move(top_));
    return callee;
  }

 private:
  // A function on the way to a tensor, and in it the next call, or at last the tensor's node.
  struct Level {
    SourceFunction* function;
    SourceNode* node;
  };

  // As a function's nodes refer to that output.
  std::string Spell(const SourceNode& node, int index) const {
    if (const OpDef* op = DefinitionOf(node, registry_)) {
      const OutputName output = NameOutput(*op, node.attrs, index);
      return fmt::format("{}:{}:{}", node.name, output.argument, output.position);
    }
    const SourceFunction* function = Find(node.op);
    if (function != nullptr && index >= 0 && index < std::ssize(function->results)) {
      return fmt::format("{}:{}:0", node.name, function->results[index].name);
    }
    return fmt::format("{}:output:{}", node.name, index);
  }

  const SourceFunction* Find(std::string_view name) const {
    const auto copy = std::ranges::find(copies_, name, &SourceFunction::name);
    return copy != copies_.end() ? &*copy : FindFunction(source_.library, name).value_or(nullptr);
  }

  absl::Status CopyNodes() {
    ASSIGN_OR_RETURN(const NodeIndex index, NodeIndex::Build(source_.nodes));
    top_.nodes = source_.nodes;
    for (SourceNode& node : top_.nodes) {
      for (std::string& input : node.inputs) {
        const TensorName name = ParseTensorName(input);
        const SourceNode* producer = index.Find(name.node);
        if (producer != nullptr && !name.is_control) input = Spell(*producer, name.index);
      }
      // The node's own name, which stands in for a missing one, gets a prefix inside a call.
      const OpDef* op = DefinitionOf(node, registry_);
      const auto* shared_name = node.attrs.Find<std::string>("shared_name");
      if (op != nullptr && op->Has(kMakesResource) && (!shared_name || shared_name->empty())) {
        node.attrs.Set("shared_name", node.name);
      }
    }
    return absl::OkStatus();
  }

  SourceFunction& OwnCallee(SourceNode& call) {
    const auto* attr = call.attrs.Find<FunctionName>("f");
    const std::string name = attr != nullptr ? attr->name : call.op;
    const auto found = std::ranges::find(copies_, name, &SourceFunction::name);
    if (found != copies_.end()) return *found;
    SourceFunction& copy = copies_.emplace_back(*Find(name));
    copy.name = fmt::format("{}_cut{}", name, copies_.size());
    if (attr != nullptr) {
      call.attrs.Set("f", FunctionName{copy.name});
    } else {
      call.op = copy.name;
    }
    return copy;
  }

  std::vector<Level> PathTo(std::string_view node) {
    std::vector<Level> path;
    for (const SourceNode* step : FindInsideCalls(source_, node, registry_)) {
      SourceFunction& function = path.empty() ? top_ : OwnCallee(*path.back().node);
      path.push_back(
          {&function, &*std::ranges::find(function.nodes, step->name, &SourceNode::name)});
    }
    return path;
  }

  // For an argument or a result. Neither may be named as a node is.
  std::string NewName(std::string_view stem) {
    return fmt::format("{}_{}{}", stem, names_++, suffix_);
  }

  void AddArgument(const Feed& feed) {
    const TensorName tensor = ParseTensorName(feed.tensor);
    const std::vector<Level> path = PathTo(tensor.node);
    const std::string argument = NewName("feed");
    for (const auto& [function, node] : path) {
      function->arguments.push_back({argument, feed.dtype});
      if (node == path.back().node) continue;
      node->inputs.insert(node->inputs.begin() + std::ssize(DataInputs(*node)), argument);
      AppendType(*node, "Tin", feed.dtype);
    }
    const auto [function, node] = path.back();
    const std::string fed = Spell(*node, tensor.index);
    // Waiting for a placeholder is waiting for its feed.
    const std::string wait = node->op.starts_with("Placeholder") ? "^" + node->name : "";
    for (SourceNode& reader : function->nodes) {
      std::ranges::replace(reader.inputs, fed, argument);
      std::erase(reader.inputs, wait);
    }
    for (SourceFunction::Result& result : function->results) {
      if (result.tensor == fed) result.tensor = argument;
    }
    fed_[{function, fed}] = argument;
  }

  void AddResult(const std::string& fetch, DType dtype) {
    const TensorName tensor = ParseTensorName(fetch);
    const std::vector<Level> path = PathTo(tensor.node);
    int index = tensor.index;
    for (auto level = path.rbegin(); level != path.rend(); ++level) {
      if (level != path.rbegin()) AppendType(*level->node, "Tout", dtype);
      const std::string spelt = Spell(*level->node, index);
      const auto fed = fed_.find({level->function, spelt});
      index = static_cast<int>(level->function->results.size());
      level->function->results.push_back(
          {NewName("fetch"), dtype, fed != fed_.end() ? fed->second : spelt});
    }
  }

  void AddEffects(std::span<const std::string> targets, const Graph& imported) {
    HashSet<std::string_view> top_nodes;
    for (const SourceNode& node : top_.nodes) top_nodes.insert(node.name);
    std::set<std::string_view> added;
    // A call promises the effects inside it.
    const auto add = [&](std::string_view name) {
      while (!top_nodes.contains(name) && name.find('/') != name.npos)
        name = name.substr(0, name.rfind('/'));
      if (top_nodes.contains(name) && added.insert(name).second) top_.effects.emplace_back(name);
    };
    for (const Node& node : imported.nodes()) {
      top_.is_stateful |= node.op().Has(kEffect | kStateful) || TouchesState(node);
      if (TouchesState(node) && !node.origins().empty()) add(node.origins()[0].name);
    }
    for (const std::string& target : targets) add(target);
  }

  absl::Status DropUnreached() {
    ASSIGN_OR_RETURN(const NodeIndex index, NodeIndex::Build(top_.nodes));
    std::vector<std::string_view> pending(top_.effects.begin(), top_.effects.end());
    for (const SourceFunction::Result& result : top_.results) pending.push_back(result.tensor);
    std::vector<bool> reached(top_.nodes.size());
    while (!pending.empty()) {
      const SourceNode* node = index.Find(ParseTensorName(pending.back()).node);
      pending.pop_back();
      if (node == nullptr || reached[node - top_.nodes.data()]) continue;
      reached[node - top_.nodes.data()] = true;
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
    }
    std::vector<SourceNode> kept;
    for (size_t i = 0; i < reached.size(); ++i) {
      if (reached[i]) kept.push_back(std::move(top_.nodes[i]));
    }
    top_.nodes = std::move(kept);
    return absl::OkStatus();
  }

  // Gives the nodes their definitions, and the functions that they name new names in `library`.
  void AdoptCallees(SourceFunction& function, FunctionLibrary& library) {
    const auto rename = [&](std::string& name) {
      const SourceFunction* callee = Find(name);
      if (callee == nullptr) return;
      name += suffix_;
      if (library.contains(name)) return;
      auto copy = std::make_shared<SourceFunction>(*callee);
      copy->name = name;
      pending_.push_back(copy.get());
      library[name] = std::move(copy);
    };
    for (SourceNode& node : function.nodes) {
      node.definition = DefinitionOf(node, registry_);
      if (node.definition == nullptr) rename(node.op);
      for (const Attr& attr : node.attrs) {
        if (const auto* one = std::get_if<FunctionName>(&attr.value)) {
          FunctionName renamed = *one;
          rename(renamed.name);
          node.attrs.Set(attr.name, std::move(renamed));
        } else if (const auto* list = std::get_if<std::vector<FunctionName>>(&attr.value)) {
          std::vector<FunctionName> renamed = *list;
          for (FunctionName& each : renamed) rename(each.name);
          node.attrs.Set(attr.name, std::move(renamed));
        }
      }
    }
  }

  const SourceGraph& source_;
  const Registry& registry_;
  const std::string suffix_;  // "_<id>", of the function's own name
  SourceFunction top_;
  std::list<SourceFunction> copies_;
  std::map<std::pair<const SourceFunction*, std::string>, std::string> fed_;  // to the argument
  int names_ = 0;
  std::vector<SourceFunction*> pending_;
};

}  // namespace

absl::StatusOr<Callee> ToCallee(std::string_view name, const SourceGraph& source,
                                const Endpoints& endpoints, const Registry& registry) {
  ASSIGN_OR_RETURN(const Graph imported, Import(source, endpoints, registry));
  return Converter(NewFunctionName(name), source, registry).Run(endpoints, imported);
}

}  // namespace tracefn::internal
