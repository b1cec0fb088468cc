// From a trace to a function of a graph's library, spelt as TensorFlow spells it.
#pragma once

#include <span>
#include <string_view>

#include "tracefn/runtime/graph/import.h"
#include "tracefn/tracer/internal/trace.h"

namespace tracefn::internal {

// <stem>_<id>, with an id that no other has.
std::string UniqueFunctionName(std::string_view stem);
// __inference_<name>_<id>.
std::string NewFunctionName(std::string_view name);

// Its arguments are the feeds
// and then the captures. The feeds and the fetches name whole nodes.
SourceFunction ToLibraryFunction(std::string_view name, const Recording& recording,
                                 const Endpoints& endpoints, std::span<const TensorInfo> outputs);

}  // namespace tracefn::internal
