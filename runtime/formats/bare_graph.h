// Reads a frozen graph so that its weights are never copied: they stay where the file was read to,
// and only the rest goes through protobuf.
#pragma once

#include <string>
#include <vector>

#include "tracefn/runtime/core/status.h"
#include "tracefn/runtime/graph/source.h"

namespace tracefn::internal {

struct BareGraph {
  struct Weights {
    size_t node = 0;
    Array value;  // all share one allocation
  };

  // Gives the nodes back their `value` attributes. `graph` is what `content` was parsed to.
  void RestoreWeights(SourceGraph& graph) const;

  std::string content;
  std::vector<Weights> weights;
};

// Takes the float32 constants out of a large binary GraphDef that consists mostly of them. Any
// other file, damaged or not, is left whole. An error names the path.
absl::StatusOr<BareGraph> ReadBareGraph(const std::string& path);

}  // namespace tracefn::internal
