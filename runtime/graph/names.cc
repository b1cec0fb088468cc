#include "tracefn/runtime/graph/names.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/op/structural.h"

namespace tracefn::internal {
namespace {

constexpr size_t kMostListed = 40;
constexpr size_t kMostSimilar = 3;
// Keeps the search for similar names linear in the size of the graph.
constexpr size_t kComparedLength = 64;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != b[j - 1])});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

std::string_view Ending(std::string_view name) {
  return name.substr(name.size() - std::min(name.size(), kComparedLength));
}

std::vector<std::string> SimilarNames(const SourceGraph& source, std::string_view name) {
  std::vector<std::pair<size_t, std::string_view>> near;
  for (const SourceNode& node : source.nodes) {
    const size_t distance = EditDistance(Ending(name), Ending(node.name));
    if (distance <= (Ending(name).size() + 2) / 3) near.emplace_back(distance, node.name);
  }
  std::ranges::sort(near);
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(near.size(), kMostSimilar); ++i)
    names.emplace_back(near[i].second);
  return names;
}

}  // namespace

TensorName ParseTensorName(std::string_view text) {
  if (text.starts_with('^')) return {.node = text.substr(1), .argument = {}, .is_control = true};
  TensorName name = {.node = text, .argument = {}};
  const size_t last = text.rfind(':');
  if (last == std::string_view::npos) return name;
  const char* end = text.data() + text.size();
  int index = 0;
  const auto [stop, error] = std::from_chars(text.data() + last + 1, end, index);
  if (error != std::errc() || stop != end || index < 0) return name;
  const size_t first = text.find(':');
  name.node = text.substr(0, first);
  if (first < last) name.argument = text.substr(first + 1, last - first - 1);
  name.index = index;
  return name;
}

absl::StatusOr<NodeIndex> NodeIndex::Build(std::span<const SourceNode> nodes) {
  NodeIndex index;
  index.nodes_.reserve(nodes.size());
  for (const SourceNode& node : nodes) {
    if (!index.nodes_.emplace(node.name, &node).second) {
      return InvalidArgument("two nodes have the same name, '{}'", node.name);
    }
  }
  return index;
}

const SourceNode* NodeIndex::Find(std::string_view name) const {
  const auto found = nodes_.find(name);
  return found != nodes_.end() ? found->second : nullptr;
}

const OpDef* DefinitionOf(const SourceNode& node, const Registry& registry) {
  if (node.definition != nullptr) return node.definition;
  if (const OpDef* op = registry.Find(node.op)) return op;
  static const auto* const structural = new Registry({StructuralOps()});
  return structural->Find(node.op);
}

std::span<const std::string> DataInputs(const SourceNode& node) {
  return {node.inputs.begin(),
          std::ranges::find_if(node.inputs, [](auto& input) { return input.starts_with('^'); })};
}

absl::StatusOr<const SourceFunction*> FindFunction(const FunctionLibrary& library,
                                                   std::string_view name) {
  const auto found = library.find(name);
  if (found == library.end()) return NotFound("function '{}' is not in the graph's library", name);
  return found->second.get();
}

absl::StatusOr<const SourceFunction*> FunctionInAttr(const SourceNode& node, std::string_view attr,
                                                     const FunctionLibrary& library) {
  const auto* function = node.attrs.Find<FunctionName>(attr);
  if (function == nullptr) return InvalidArgument("attribute '{}' must name a function", attr);
  return FindFunction(library, function->name);
}

bool IsCall(const SourceGraph& source, const SourceNode& node, const Registry& registry) {
  const OpDef* op = DefinitionOf(node, registry);
  return op == nullptr ? source.library.contains(node.op)
                       : op == &kPartitionedCall || op == &kStatefulPartitionedCall;
}

absl::StatusOr<const SourceFunction*> CalleeOf(const SourceGraph& source, const SourceNode& call,
                                               const Registry& registry) {
  return DefinitionOf(call, registry) != nullptr ? FunctionInAttr(call, "f", source.library)
                                                 : FindFunction(source.library, call.op);
}

std::vector<const SourceNode*> FindInsideCalls(const SourceGraph& source, std::string_view name,
                                               const Registry& registry) {
  std::vector<const SourceNode*> path;
  for (std::span<const SourceNode> nodes = source.nodes;;) {
    if (const auto node = std::ranges::find(nodes, name, &SourceNode::name); node != nodes.end()) {
      path.push_back(&*node);
      return path;
    }
    const SourceNode* call = nullptr;  // the one with the longest name
    for (const SourceNode& node : nodes) {
      if (name.starts_with(node.name) && name.substr(node.name.size()).starts_with('/') &&
          (call == nullptr || node.name.size() > call->name.size()) &&
          IsCall(source, node, registry)) {
        call = &node;
      }
    }
    if (call == nullptr) return {};
    const absl::StatusOr<const SourceFunction*> callee = CalleeOf(source, *call, registry);
    if (!callee.ok()) return {};
    path.push_back(call);
    name.remove_prefix(call->name.size() + 1);
    nodes = (*callee)->nodes;
  }
}

std::vector<const SourceNode*> NodesWithoutReaders(const SourceGraph& source) {
  HashSet<std::string_view> read;
  for (const SourceNode& node : source.nodes) {
    for (const std::string& input : node.inputs) read.insert(ParseTensorName(input).node);
  }
  std::vector<const SourceNode*> unread;
  for (const SourceNode& node : source.nodes) {
    if (!read.contains(node.name)) unread.push_back(&node);
  }
  return unread;
}

absl::Status NoSuchNode(const SourceGraph& source, std::string_view name, NameRole role) {
  std::vector<std::string> usual;
  if (role == NameRole::kFeed) {
    for (const SourceNode& node : source.nodes) {
      if (node.op == kPlaceholder.name || node.op == kPlaceholderWithDefault.name) {
        usual.push_back(node.name);
      }
    }
  } else {
    for (const SourceNode* node : NodesWithoutReaders(source)) usual.push_back(node->name);
  }
  const std::vector<std::string> similar = SimilarNames(source, name);
  return NotFound("the graph has no node '{}' to {}. Its {} are: {}{}", name,
                  role == NameRole::kFeed ? "feed" : "fetch",
                  role == NameRole::kFeed ? "inputs" : "outputs", JoinSome(usual),
                  similar.empty() ? "" : ". Similar names: " + JoinSome(similar));
}

std::string JoinSome(std::span<const std::string> items) {
  if (items.empty()) return "(none)";
  std::string text = items[0];
  for (size_t i = 1; i < std::min(items.size(), kMostListed); ++i) text += ", " + items[i];
  if (items.size() > kMostListed) text += fmt::format(" and {} more", items.size() - kMostListed);
  return text;
}

}  // namespace tracefn::internal
