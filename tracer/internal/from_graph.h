// A ConcreteFunction from a graph that was not traced here.
#pragma once

#include <string>
#include <vector>

#include "tracefn/runtime/exec/program.h"
#include "tracefn/runtime/graph/import.h"
#include "tracefn/tracer/concrete_function.h"
#include "tracefn/tracer/internal/composites.h"

namespace tracefn::internal {

// What callers know the function and its endpoints by. A list is empty, for the tensors' own names,
// or has a name for each.
struct FunctionNames {
  std::string function = "pruned";
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};
  Composites composite_inputs = {};
  Composites composite_outputs = {};
};

// Its inputs are the feeds and its outputs the fetches, in order. Imports the graph now, and throws
// the OpError of a failure. The first call, or a Runner, compiles it. `registry` must outlive it.
ConcreteFunction FunctionFromGraph(SourceGraph source, Endpoints endpoints,
                                   const Registry& registry, const ProgramOptions& options,
                                   FunctionNames names = {});

}  // namespace tracefn::internal
