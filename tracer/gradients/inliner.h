// Shows tapes the inside of a function, traced or loaded: it is imported, which inlines and prunes
// it, and then applied op by op in the present trace.
#pragma once

#include <span>
#include <vector>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/graph/graph.h"
#include "tracefn/tracer/gradients/tape.h"
#include "tracefn/tracer/internal/recorder.h"

namespace tracefn::internal {

// A call, a conditional or a loop, with its inputs. Its symbols must stay in scope.
class Inliner {
 public:
  explicit Inliner(const OwnerNode& owner);
  // A call. Its nodes are named within `scope`.
  Inliner(const Callee& callee, std::span<const Tensor> inputs, const std::string& scope,
          SourceLocation location);

  // All that a gradient may reach through it: the inputs that it reads, and the variables and the
  // eager tensors that it holds.
  std::vector<Tensor> Operands() const { return OperandsOf(graph_, arguments_); }

  // Adds its nodes to the present trace, and returns its outputs.
  std::vector<Tensor> Run() const { return RunGraph(graph_, arguments_); }

 private:
  void ImportNode(SourceNode node, std::span<const Callee> callees, std::span<const Tensor> inputs,
                  size_t outputs);
  Tensor TensorOf(const Array& constant) const;
  std::vector<Tensor> OperandsOf(const Graph& graph, std::span<const Tensor> arguments) const;

  std::vector<Tensor> RunGraph(const Graph& graph, std::span<const Tensor> arguments) const;
  std::vector<Tensor> RunNode(const Node& node, std::span<const Tensor> inputs) const;
  std::vector<Tensor> RunBranch(const Node& node, std::span<const Tensor> inputs) const;
  std::vector<Tensor> RunLoop(const Node& node, std::span<const Tensor> inputs) const;
  std::vector<Tensor> OperandsOfBodies(const Node& node, std::span<const Tensor> arguments) const;

  FunctionLibrary library_;
  Graph graph_;
  std::vector<Tensor> arguments_;  // by input of the graph
  // The graph has a constant in place of each symbolic handle, as it has for any other variable.
  HashMap<const void*, Tensor> handles_;
};

}  // namespace tracefn::internal
