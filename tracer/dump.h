// A graph for people and for other tools. docs/inspecting.md describes the formats.
#pragma once

#include <map>
#include <string>

#include "tracefn/tracer/concrete_function.h"
#include "tracefn/tracer/model.h"

namespace tracefn {

struct DumpOptions {
  // "summary", "tensors", "html", "dot", "code", "pbtxt", "pb", "json" or "tensorboard".
  std::string format = "summary";
  // Shows what will run: the steps, the nodes that each has fused, and the arena's size.
  bool optimized = false;
  // By the inputs' names. Open dimensions that remain count as 1 in FLOPs and in the plan.
  std::map<std::string, TensorShape> input_shapes = {};
};

// The content of a file in that format. ValueError for options that do not suit. Calling one of
// these, or to_code, links every op into the program.
std::string dump(const ConcreteFunction& function, const DumpOptions& options = {});
// Shows the default signature, or without any, the nodes that nothing consumes. Unlike a function,
// it may need unsupported ops.
std::string dump(const Model& model, const DumpOptions& options = {});

namespace autograph {

// The graph as C++ against this API: the format "code".
std::string to_code(const ConcreteFunction& function);

}  // namespace autograph

namespace summary {

// Writes a new event file for TensorBoard's graph view into the folder `logdir`, which it makes if
// need be, and returns the file's path. Throws an OpError if that fails.
std::string graph(const Graph& graph, const std::string& logdir);

}  // namespace summary
}  // namespace tracefn
