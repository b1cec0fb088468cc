// The graph that the steps of the lowering edit: the needed nodes, linked by number.
#pragma once

#include <deque>
#include <optional>
#include <span>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/graph/import.h"

namespace tracefn::internal::tf1 {

// Output `output` of node `node`.
struct Edge {
  int node = -1;
  int output = 0;

  bool operator==(const Edge&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Edge& edge) {
    return H::combine(std::move(hash), edge.node, edge.output);
  }
};

// Each endpoint is a node under the name that it mentions. A feed is read in place of the tensor
// that it replaces, a fetch has one input, and a target one control input.
inline constexpr std::string_view kFeedOp = "_Feed";
inline constexpr std::string_view kFetchOp = "_Fetch";
inline constexpr std::string_view kTargetOp = "_Target";

struct WorkNode {
  SourceNode source;  // without its inputs
  std::vector<Edge> inputs = {};
  std::vector<int> after = {};  // the control inputs
  int scope = 0;                // see scopes.h

  bool Is(std::string_view op) const { return source.op == op; }
  bool is_endpoint() const { return Is(kFeedOp) || Is(kFetchOp) || Is(kTargetOp); }
  void Become(std::string_view op);
  // `status` with this node to blame.
  absl::Status Annotate(const absl::Status& status) const;
};

// Hands out names that nothing else has.
class Namer {
 public:
  void Reserve(std::string_view name) { taken_.insert(std::string(name)); }
  std::string Unique(const std::string& base);

 private:
  HashSet<std::string> taken_;
  HashMap<std::string, int> suffixes_;
};

class WorkGraph {
 public:
  // None if a name is wrong or used twice, or if no needed node has an op that is `wanted`.
  // `source` must outlive the result.
  static std::optional<WorkGraph> Prune(const SourceGraph& source, const Endpoints& endpoints,
                                        bool (*wanted)(std::string_view op));

  int size() const { return static_cast<int>(nodes_.size()); }
  // References stay valid when nodes are added.
  WorkNode& operator[](int id) { return nodes_[id]; }
  const WorkNode& operator[](int id) const { return nodes_[id]; }

  // Adds a node named `name`, with a suffix if that is taken.
  int Add(const std::string& name, std::string_view op, std::vector<Edge> inputs = {},
          Attrs attrs = {});
  int AddConstant(const std::string& name, const Array& value);
  std::string UniqueName(const std::string& base) { return names_.Unique(base); }

  // All nodes, each after its inputs, but for a loop's edges from NextIteration back to Merge.
  // Fails if there is any other cycle.
  absl::StatusOr<std::vector<int>> Order() const;

  // The nodes of scope 0, and whatever else the endpoints need to find their tensors by name.
  std::vector<SourceNode> TakeTopNodes() &&;

  // As an input of a SourceNode.
  std::string Spell(Edge edge) const;

 private:
  class Pruner;

  // The endpoints that mention one name.
  struct Mentions {
    const SourceNode* fed_node = nullptr;
    int outputs = 0;                           // one more than the highest that is mentioned
    std::vector<std::pair<int, int>> fetches;  // the output and the fetch's node
    std::vector<int> targets;
  };

  bool NeedsAlias(const std::string& name, const Mentions& mentions) const;
  SourceNode MakeAlias(const std::string& name, const Mentions& mentions);

  std::deque<WorkNode> nodes_;
  std::map<std::string, Mentions> mentions_;
  Namer names_;
};

}  // namespace tracefn::internal::tf1
