// Finding a source graph's nodes and tensors by name.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/graph/source.h"
#include "tracefn/runtime/op/registry.h"

namespace tracefn::internal {

// "node", "node:1", "node:output:1" or "^node".
struct TensorName {
  std::string_view node;
  std::string_view argument;  // only in the third form
  int index = 0;
  bool is_control = false;
};
TensorName ParseTensorName(std::string_view text);

// It refers to the nodes, which must outlive it.
class NodeIndex {
 public:
  // Refuses two nodes of one name.
  static absl::StatusOr<NodeIndex> Build(std::span<const SourceNode> nodes);

  const SourceNode* Find(std::string_view name) const;  // or null

 private:
  HashMap<std::string_view, const SourceNode*> nodes_;
};

// Null for an op that is not supported, and for a library function called by its own name.
const OpDef* DefinitionOf(const SourceNode& node, const Registry& registry);

// Control inputs come last, and are left out.
std::span<const std::string> DataInputs(const SourceNode& node);

absl::StatusOr<const SourceFunction*> FindFunction(const FunctionLibrary& library,
                                                   std::string_view name);
absl::StatusOr<const SourceFunction*> FunctionInAttr(const SourceNode& node, std::string_view attr,
                                                     const FunctionLibrary& library);
// A call is a PartitionedCall, or a node whose op is a function's name.
bool IsCall(const SourceGraph& source, const SourceNode& node, const Registry& registry);
absl::StatusOr<const SourceFunction*> CalleeOf(const SourceGraph& source, const SourceNode& call,
                                               const Registry& registry);

// The calls that lead to the node "call/inner_call/node", and then that node. Empty if there is
// none.
std::vector<const SourceNode*> FindInsideCalls(const SourceGraph& source, std::string_view name,
                                               const Registry& registry);

std::vector<const SourceNode*> NodesWithoutReaders(const SourceGraph& source);

// The error for a wrong name. It lists the graph's inputs or its outputs, and similar names.
enum class NameRole { kFeed, kFetch };
absl::Status NoSuchNode(const SourceGraph& source, std::string_view name, NameRole role);

// "a, b, c", or for a long list "a, b and 7 more".
std::string JoinSome(std::span<const std::string> items);

}  // namespace tracefn::internal
