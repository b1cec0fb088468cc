// From a source graph, feeds and fetches to the nodes that must run.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tracefn/runtime/graph/graph.h"
#include "tracefn/runtime/graph/source.h"
#include "tracefn/runtime/op/registry.h"

namespace tracefn::internal {

struct Feed {
  std::string tensor;  // "node" or "node:index"; inside a called function, "call/node"
  DType dtype = DType::kInvalid;
  Shape shape = Shape::UnknownRank();
};

struct Endpoints {
  std::vector<Feed> feeds = {};
  std::vector<std::string> fetches = {};
  std::vector<std::string> targets = {};  // nodes to run for their effects
  bool fetches_handles = false;           // whether a fetch may be a resource or a variant
};

// Prunes and inlines. The graph's inputs are the feeds and its results the fetches, in order. Only
// needed nodes are checked. Unsupported ops are reported all at once, and so are missing feeds.
// What is wrong in a branch is an error only once that branch is taken.
// `registry` serves the nodes that do not carry their definition.
absl::StatusOr<Graph> Import(const SourceGraph& source, const Endpoints& endpoints,
                             const Registry& registry = Registry());

// What the graph declares about a tensor that is to be fed. The dtype is kInvalid if neither its
// producer nor a reader tells. Only a placeholder has a shape. A wrong name lists the real ones.
absl::StatusOr<Feed> DescribeFeed(const SourceGraph& source, std::string_view tensor,
                                  const Registry& registry);

// The nodes that nothing consumes: their tensors as fetches, or if they have none, as targets.
Endpoints UnconsumedNodes(const SourceGraph& source, const Registry& registry);

}  // namespace tracefn::internal
