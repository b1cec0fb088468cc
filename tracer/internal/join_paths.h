// Makes one graph of the paths that replay has recorded.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tracefn/tracer/internal/trace.h"

namespace tracefn::internal {

// A place where a path asked for the truth of a symbol.
struct Fork {
  size_t position = 0;  // the number of nodes before it
  Tensor predicate;     // a bool scalar of the path's trace
  std::string node;     // the name that is reserved for its If
  bool answer = true;
};

// One whole run of a callable, whose trace was not finished.
struct Path {
  SourceGraph graph;
  std::vector<NodeFacts> facts;
  std::vector<Fork> forks;
  std::vector<Tensor> results;  // symbols of its trace, of the same dtypes on all paths
};

// Records the paths in `trace`, which has the same parameters and nothing else, and returns the
// results. The paths are in the order of their answers, true first. What they share before a fork,
// or at their ends, is recorded once.
std::vector<Tensor> JoinPaths(std::span<const Path> paths, Trace& trace);

// For a run that did not repeat an earlier one. `what` is the difference.
[[noreturn]] void ThrowUnrepeatable(std::string_view what, SourceLocation location);

}  // namespace tracefn::internal
