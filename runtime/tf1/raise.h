// From scopes to If and While nodes with library functions.
#pragma once

#include "tracefn/runtime/tf1/scopes.h"

namespace tracefn::internal::tf1 {

// Adds the If and While nodes to the graph, and their functions to `library`. The nodes of scope 0
// then make a whole graph. Without cuts it may have a cycle.
void Raise(WorkGraph& graph, const Structure& structure, const Registry& registry,
           FunctionLibrary& library);

}  // namespace tracefn::internal::tf1
