// A function ready to be called: its optimized graph, and its plans by input shapes.
#pragma once

#include <memory>
#include <span>

#include "tracefn/runtime/exec/workspace.h"
#include "tracefn/runtime/graph/graph.h"
#include "tracefn/runtime/passes/optimize.h"

namespace tracefn::internal {

// A program keeps the plans of this many input shapes, and drops the one unused for longest.
inline constexpr size_t kMaxCachedPlans = 32;

struct ProgramOptions {
  int threads = 0;  // the most that a call may use, the caller's included; 0 means all cores
  OptimizeOptions optimize = {};
};

// Safe to use from many threads at once.
class Program {
 public:
  Program(Graph graph, const ProgramOptions& options);
  ~Program();

  // For its inputs and results. What runs is NewWorkspace(...)->plan().graph.
  const Graph& graph() const;

  // One array for each of the graph's inputs, and a place for each of its results. Dtypes and
  // shapes are checked. Results own their memory. A call with the same shapes as this thread's last
  // takes no lock, and allocates only its results.
  absl::Status Call(std::span<const Array* const> inputs, std::span<Array> results) const;

  // For a caller that binds memory itself. Shapes are checked. The workspace may outlive this.
  absl::StatusOr<std::unique_ptr<Workspace>> NewWorkspace(std::span<const Shape> inputs) const;

 private:
  class Cache;
  std::unique_ptr<Cache> cache_;
};

}  // namespace tracefn::internal
