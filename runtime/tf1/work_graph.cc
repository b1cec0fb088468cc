#include "tracefn/runtime/tf1/work_graph.h"

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/runtime/op/structural.h"

namespace tracefn::internal::tf1 {
namespace {

// No op has more outputs.
constexpr int kMaxOutputs = 1 << 20;

bool IsBackEdge(const WorkNode& from, const WorkNode& to) {
  return (from.Is("NextIteration") || from.Is("RefNextIteration")) &&
         (to.Is("Merge") || to.Is("RefMerge"));
}

}  // namespace

void WorkNode::Become(std::string_view op) {
  source.op = op;
  source.definition = nullptr;
}

absl::Status WorkNode::Annotate(const absl::Status& status) const {
  if (status.ok()) return status;
  return AtNode(status, {source.name, is_endpoint() ? "" : std::string_view(source.op)});
}

std::string Namer::Unique(const std::string& base) {
  std::string name = base;
  while (!taken_.insert(name).second) name = fmt::format("{}_{}", base, ++suffixes_[base]);
  return name;
}

// Its methods return false for a wrong name.
class WorkGraph::Pruner {
 public:
  explicit Pruner(const NodeIndex& index) : index_(index) {}

  bool AddEndpoints(const Endpoints& endpoints) {
    for (const Feed& feed : endpoints.feeds) {
      if (!AddEndpoint(kFeedOp, ParseTensorName(feed.tensor))) return false;
    }
    for (const std::string& fetch : endpoints.fetches) {
      if (!AddEndpoint(kFetchOp, ParseTensorName(fetch))) return false;
    }
    return std::ranges::all_of(endpoints.targets, [&](const std::string& target) {
      return AddEndpoint(kTargetOp, {.node = target, .argument = {}, .is_control = true});
    });
  }

  bool LinkAll() {
    // Link adds to the list.
    for (size_t next = 0; next < needed_.size(); ++next) {
      const auto [id, node] = needed_[next];
      for (const std::string& input : node->inputs) {
        if (!Link(id, ParseTensorName(input))) return false;
      }
    }
    return true;
  }

  bool Needs(bool (*wanted)(std::string_view op)) const {
    return std::ranges::any_of(needed_, [&](auto& entry) { return wanted(entry.second->op); });
  }

  WorkGraph Finish() && {
    for (const auto& [id, node] : needed_) {
      graph_[id].source = {node->name, node->op, {}, node->attrs, node->definition, node->location};
    }
    return std::move(graph_);
  }

 private:
  int NewNode() {
    graph_.nodes_.emplace_back();
    return graph_.size() - 1;
  }

  bool AddEndpoint(std::string_view op, const TensorName& name) {
    const SourceNode* node = index_.Find(name.node);
    if (node == nullptr || name.is_control != (op == kTargetOp) || !name.argument.empty() ||
        name.index >= kMaxOutputs) {
      return false;
    }
    const int id = NewNode();
    graph_[id].source = {node->name, std::string(op)};
    Mentions& mentions = graph_.mentions_[node->name];
    if (op == kTargetOp) {
      mentions.targets.push_back(id);
      return Link(id, name);
    }
    mentions.outputs = std::max(mentions.outputs, name.index + 1);
    if (op == kFetchOp) {
      mentions.fetches.emplace_back(name.index, id);
      return Link(id, name);
    }
    mentions.fed_node = node;
    feeds_[{node, name.index}] = id;
    return true;
  }

  bool Link(int reader, const TensorName& name) {
    const SourceNode* node = index_.Find(name.node);
    if (node == nullptr || !name.argument.empty()) return false;
    if (const auto fed = feeds_.find({node, name.index}); fed != feeds_.end()) {
      if (!name.is_control) graph_[reader].inputs.push_back({fed->second, name.index});
      // As in Import, other nodes run for a control input although they are fed.
      if (!name.is_control || node->op.starts_with(kPlaceholder.name)) return true;
    }
    const auto [entry, is_new] = ids_.try_emplace(node, graph_.size());
    if (is_new) needed_.emplace_back(NewNode(), node);
    if (name.is_control) {
      graph_[reader].after.push_back(entry->second);
    } else {
      graph_[reader].inputs.push_back({entry->second, name.index});
    }
    return true;
  }

  const NodeIndex& index_;
  WorkGraph graph_;
  HashMap<std::pair<const SourceNode*, int>, int> feeds_;
  HashMap<const SourceNode*, int> ids_;
  std::vector<std::pair<int, const SourceNode*>> needed_;
};

std::optional<WorkGraph> WorkGraph::Prune(const SourceGraph& source, const Endpoints& endpoints,
                                          bool (*wanted)(std::string_view op)) {
  const absl::StatusOr<NodeIndex> index = NodeIndex::Build(source.nodes);
  if (!index.ok()) return std::nullopt;
  Pruner pruner(*index);
  if (!pruner.AddEndpoints(endpoints) || !pruner.LinkAll() || !pruner.Needs(wanted)) {
    return std::nullopt;
  }
  WorkGraph graph = std::move(pruner).Finish();
  for (const WorkNode& node : graph.nodes_) graph.names_.Reserve(node.source.name);
  return graph;
}

int WorkGraph::Add(const std::string& name, std::string_view op, std::vector<Edge> inputs,
                   Attrs attrs) {
  nodes_.push_back(
      {SourceNode{UniqueName(name), std::string(op), {}, std::move(attrs)}, std::move(inputs)});
  return size() - 1;
}

int WorkGraph::AddConstant(const std::string& name, const Array& value) {
  return Add(name, kConst.name, {}, {{"dtype", value.dtype()}, {"value", value}});
}

absl::StatusOr<std::vector<int>> WorkGraph::Order() const {
  enum class State : uint8_t { kNew, kOpen, kDone };
  std::vector<State> states(size());
  std::vector<int> order;
  std::vector<std::pair<int, size_t>> open;  // with the number of inputs seen
  for (int root = 0; root < size(); ++root) {
    if (states[root] == State::kNew) open.emplace_back(root, 0);
    while (!open.empty()) {
      const auto [id, seen] = open.back();
      ++open.back().second;
      states[id] = State::kOpen;
      const WorkNode& node = nodes_[id];
      if (seen == node.after.size() + node.inputs.size()) {
        states[id] = State::kDone;
        order.push_back(id);
        open.pop_back();
        continue;
      }
      const bool is_control = seen < node.after.size();
      const int input = is_control ? node.after[seen] : node.inputs[seen - node.after.size()].node;
      if (states[input] == State::kDone || (!is_control && IsBackEdge(nodes_[input], node)))
        continue;
      if (states[input] == State::kOpen) {
        return nodes_[input].Annotate(
            InvalidArgument("the graph has a cycle: this node depends on itself"));
      }
      open.emplace_back(input, 0);
    }
  }
  return order;
}

std::string WorkGraph::Spell(Edge edge) const {
  const std::string& name = nodes_[edge.node].source.name;
  return edge.output == 0 ? name : fmt::format("{}:{}", name, edge.output);
}

// A name that is fed belongs to the feed, and no longer to the node that had it.
bool WorkGraph::NeedsAlias(const std::string& name, const Mentions& mentions) const {
  const auto has_name = [&](int id) {
    return nodes_[id].source.name == name &&
           nodes_[id].Is(kFeedOp) == (mentions.fed_node != nullptr);
  };
  for (const auto& [output, fetch] : mentions.fetches) {
    const Edge edge = nodes_[fetch].inputs[0];
    if (edge.output != output || !has_name(edge.node)) return true;
  }
  return !std::ranges::all_of(mentions.targets, [&](int target) {
    return std::ranges::all_of(nodes_[target].after, has_name);
  });
}

SourceNode WorkGraph::MakeAlias(const std::string& name, const Mentions& mentions) {
  SourceNode alias = {name, std::string(mentions.outputs > 0 ? kIdentityN.name : kNoOp.name)};
  alias.inputs.resize(mentions.outputs);
  for (const auto& [output, fetch] : mentions.fetches) {
    alias.inputs[output] = Spell(nodes_[fetch].inputs[0]);
  }
  if (std::ranges::count(alias.inputs, std::string()) > 0) {
    const int unused = AddConstant(name + "/unused", MakeScalar(false));
    std::ranges::replace(alias.inputs, std::string(), Spell({unused}));
  }
  for (const int target : mentions.targets) {
    for (const int id : nodes_[target].after) alias.inputs.push_back("^" + Spell({id}));
  }
  return alias;
}

std::vector<SourceNode> WorkGraph::TakeTopNodes() && {
  const auto is_kept = [](const WorkNode& node) { return node.scope == 0 && !node.is_endpoint(); };
  HashSet<std::string> aliased;
  for (const auto& [name, mentions] : mentions_) {
    if (NeedsAlias(name, mentions)) aliased.insert(name);
  }
  for (WorkNode& node : nodes_) {
    const auto mentions = mentions_.find(node.source.name);
    if (!is_kept(node) || mentions == mentions_.end()) continue;
    if (mentions->second.fed_node != nullptr || aliased.contains(node.source.name)) {
      node.source.name = UniqueName(node.source.name + "/" + node.source.op);
    }
  }

  std::vector<SourceNode> top;
  for (const auto& [name, mentions] : mentions_) {
    if (aliased.contains(name)) {
      top.push_back(MakeAlias(name, mentions));
    } else if (mentions.fed_node != nullptr) {
      top.emplace_back(*mentions.fed_node).inputs.clear();
    }
  }
  for (WorkNode& node : nodes_) {
    if (!is_kept(node)) continue;
    for (const Edge input : node.inputs) node.source.inputs.push_back(Spell(input));
    for (const int id : node.after) node.source.inputs.push_back("^" + Spell({id}));
  }
  for (WorkNode& node : nodes_) {
    if (is_kept(node)) top.push_back(std::move(node.source));
  }
  return top;
}

}  // namespace tracefn::internal::tf1
