#include "tracefn/tracer/inspect/subgraph.h"

#include "tracefn/runtime/graph/names.h"

namespace tracefn::internal {
namespace {

// The names in `nodes` that may be those of functions.
void AddCallees(std::span<const SourceNode> nodes, std::vector<std::string_view>& names) {
  for (const SourceNode& node : nodes) {
    names.push_back(node.op);
    for (const Attr& attr : node.attrs) {
      if (const auto* function = std::get_if<FunctionName>(&attr.value)) {
        names.push_back(function->name);
      } else if (const auto* functions = std::get_if<std::vector<FunctionName>>(&attr.value)) {
        for (const FunctionName& listed : *functions) names.push_back(listed.name);
      }
    }
  }
}

bool IsCall(const SourceNode& node, const SourceGraph& source) {
  return node.op.ends_with("PartitionedCall") || source.library.contains(node.op);
}

FunctionLibrary CalledFunctions(std::span<const SourceNode> nodes, const FunctionLibrary& library) {
  FunctionLibrary called;
  std::vector<std::string_view> pending;
  AddCallees(nodes, pending);
  while (!pending.empty()) {
    const auto function = library.find(pending.back());
    pending.pop_back();
    if (function != library.end() && called.insert(*function).second) {
      AddCallees(function->second->nodes, pending);
    }
  }
  return called;
}

}  // namespace

absl::StatusOr<SourceGraph> Subgraph(SourceGraph source, std::span<const std::string> outputs) {
  ASSIGN_OR_RETURN(const NodeIndex index, NodeIndex::Build(source.nodes));
  const auto producer = [&](std::string_view tensor) {
    return index.Find(ParseTensorName(tensor).node);
  };
  std::vector<const SourceNode*> pending;
  for (const std::string& output : outputs) {
    // A tensor inside a call is named after the call, as in "call/inner:0".
    std::string_view name = output;
    while (producer(name) == nullptr && name.find('/') != name.npos)
      name = name.substr(0, name.rfind('/'));
    const SourceNode* node = producer(name);
    const bool is_inside = name.size() < output.size();
    pending.push_back(node != nullptr && is_inside && !IsCall(*node, source) ? nullptr : node);
    if (pending.back() == nullptr) return NoSuchNode(source, output, NameRole::kFetch);
  }
  std::vector<bool> needed(source.nodes.size());
  while (!pending.empty()) {
    const SourceNode* node = pending.back();
    pending.pop_back();
    if (node == nullptr || needed[node - source.nodes.data()]) continue;
    needed[node - source.nodes.data()] = true;
    for (const std::string& input : node->inputs) pending.push_back(producer(input));
  }

  SourceGraph kept;
  kept.producer = source.producer;
  kept.environment = source.environment;
  for (size_t i = 0; i < needed.size(); ++i) {
    if (needed[i]) kept.nodes.push_back(std::move(source.nodes[i]));
  }
  kept.library = CalledFunctions(kept.nodes, source.library);
  return kept;
}

}  // namespace tracefn::internal
