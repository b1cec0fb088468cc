#include "tracefn/runtime/graph/declared.h"

#include <algorithm>

#include "tracefn/runtime/core/limits.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/op/structural.h"

namespace tracefn::internal {
namespace {

DType DeclaredType(const SourceNode& node, const OpDef& op, const ArgSpec& arg, size_t position) {
  if (arg.type_attr < 0) return arg.fixed_dtype;
  const AttrValue* value = FindAttr(op, node.attrs, op.signature().attrs[arg.type_attr].name);
  if (const DType* dtype = std::get_if<DType>(value)) return *dtype;
  const auto* list = std::get_if<std::vector<DType>>(value);
  return list != nullptr && position < list->size() ? (*list)[position] : DType::kInvalid;
}

// For a tensor whose own op is not supported, as when a model is fed past its front end.
DType TypeThatReadersExpect(const SourceGraph& source, const TensorName& tensor,
                            const Registry& registry) {
  for (const SourceNode& node : source.nodes) {
    const OpDef* op = DefinitionOf(node, registry);
    if (op == nullptr || op->signature().inputs.empty()) continue;
    const int count = static_cast<int>(DataInputs(node).size());
    for (int i = 0; i < count; ++i) {
      const TensorName input = ParseTensorName(node.inputs[i]);
      if (input.node != tensor.node || input.index != tensor.index || input.is_control) continue;
      const ArgSpec& arg = op->signature().InputAt(i, count, node.attrs);
      const DType dtype = DeclaredType(node, *op, arg, i - (&arg - op->signature().inputs.data()));
      if (dtype != DType::kInvalid) return dtype;
    }
  }
  return DType::kInvalid;
}

}  // namespace

std::optional<int> DeclaredOutputCount(const SourceNode& node, const OpDef& op) {
  const Signature& signature = op.signature();
  int count = 0;
  for (const ArgSpec& arg : signature.outputs) {
    if (!arg.is_list) {
      ++count;
      continue;
    }
    const int attr = arg.count_attr >= 0 ? arg.count_attr : arg.type_attr;
    if (FindAttr(op, node.attrs, signature.attrs[attr].name) == nullptr) return std::nullopt;
    while (NameOutput(op, node.attrs, count).argument == arg.name) ++count;
  }
  return count;
}

absl::StatusOr<Feed> DeclaredFeed(const SourceNode& node, int index, std::string_view tensor,
                                  const Registry& registry) {
  Feed feed = {.tensor = std::string(tensor)};
  const OpDef* op = DefinitionOf(node, registry);
  if (op == nullptr) return feed;
  const OutputName name = NameOutput(*op, node.attrs, index);
  const std::vector<ArgSpec>& outputs = op->signature().outputs;
  const auto arg = std::ranges::find(outputs, name.argument, &ArgSpec::name);
  if (arg == outputs.end()) {
    return InvalidArgument("cannot feed '{}': node '{}' has no output {}", tensor, node.name,
                           index);
  }
  feed.dtype = DeclaredType(node, *op, *arg, name.position);
  const Shape* shape = node.attrs.Find<Shape>("shape");
  if (shape != nullptr && (op == &kPlaceholder || op == &kPlaceholderWithDefault)) {
    RETURN_IF_ERROR(AtNode(Validate(*shape), {node.name, op->name}));
    feed.shape = *shape;
  }
  return feed;
}

absl::StatusOr<Feed> DescribeFeed(const SourceGraph& source, std::string_view tensor,
                                  const Registry& registry) {
  const TensorName name = ParseTensorName(tensor);
  const std::vector<const SourceNode*> path = FindInsideCalls(source, name.node, registry);
  if (path.empty() || name.is_control || !name.argument.empty()) {
    return NoSuchNode(source, tensor, NameRole::kFeed);
  }
  ASSIGN_OR_RETURN(Feed feed, DeclaredFeed(*path.back(), name.index, tensor, registry));
  if (feed.dtype == DType::kInvalid) feed.dtype = TypeThatReadersExpect(source, name, registry);
  return feed;
}

Endpoints UnconsumedNodes(const SourceGraph& source, const Registry& registry) {
  Endpoints endpoints;
  for (const SourceNode* node : NodesWithoutReaders(source)) {
    const OpDef* op = DefinitionOf(*node, registry);
    // Import refuses a graph with more outputs than that, which would take long to spell out.
    const bool is_refused = std::ssize(endpoints.fetches) > ValueOf(Limit::kNodes);
    const int count = op == nullptr || is_refused ? 1 : DeclaredOutputCount(*node, *op).value_or(1);
    (count == 0 ? endpoints.targets : endpoints.fetches).push_back(node->name);
    for (int i = 1; i < count; ++i) {
      endpoints.fetches.push_back(fmt::format("{}:{}", node->name, i));
    }
  }
  return endpoints;
}

}  // namespace tracefn::internal
