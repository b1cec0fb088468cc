#include "tracefn/tracer/inspect/subgraph.h"

#include <unordered_map>

#include "tracefn/runtime/graph/import.h"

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

// The node of "node", "node:1" or "^node".
std::string_view NodeOfTensor(std::string_view tensor) {
  if (tensor.starts_with('^')) tensor.remove_prefix(1);
  return tensor.substr(0, tensor.find(':'));
}

}  // namespace

absl::StatusOr<SourceGraph> Subgraph(SourceGraph source, std::span<const std::string> outputs,
                                     const Registry& registry) {
  std::unordered_map<std::string_view, size_t> positions;
  for (size_t i = 0; i < source.nodes.size(); ++i) positions.emplace(source.nodes[i].name, i);
  std::vector<std::string_view> pending;
  for (const std::string& output : outputs) {
    // DescribeFeed's error lists the real names.
    if (!positions.contains(output)) {
      RETURN_IF_ERROR(DescribeFeed(source, output, registry).status());
    }
    pending.push_back(output);
  }
  std::vector<bool> needed(source.nodes.size());
  while (!pending.empty()) {
    const auto found = positions.find(NodeOfTensor(pending.back()));
    pending.pop_back();
    if (found == positions.end() || needed[found->second]) continue;
    needed[found->second] = true;
    const std::vector<std::string>& inputs = source.nodes[found->second].inputs;
    pending.insert(pending.end(), inputs.begin(), inputs.end());
  }

  SourceGraph kept;
  kept.producer = source.producer;
  for (size_t i = 0; i < needed.size(); ++i) {
    if (needed[i]) kept.nodes.push_back(std::move(source.nodes[i]));
  }
  kept.library = CalledFunctions(kept.nodes, source.library);
  return kept;
}

}  // namespace tracefn::internal
