// From scopes to If and While nodes with library functions.
#pragma once

#include "tracefn/runtime/tf1/scopes.h"

namespace tracefn::internal::tf1 {

// Adds the If and While nodes to the graph, and gives their functions, under names that `library`
// lacks. The nodes of scope 0 then make a whole graph. Without cuts it may have a cycle.
FunctionLibrary Raise(WorkGraph& graph, const Structure& structure, const Registry& registry,
                      const FunctionLibrary& library);

}  // namespace tracefn::internal::tf1
