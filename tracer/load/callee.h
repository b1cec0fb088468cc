// Makes a loaded graph a function that a trace can call.
#pragma once

#include <span>
#include <string_view>

#include "tracefn/runtime/graph/import.h"
#include "tracefn/tracer/internal/library_function.h"

namespace tracefn::internal {

// Its arguments are the feeds, with their dtypes set, and its results the fetches. It keeps the
// graph's environment, and runs in program order if it uses a resource or has an effect. It and the
// functions that it calls have names that no others have, and need no registry.
//
// Importing `source` for these endpoints must succeed.
absl::StatusOr<Callee> ToCallee(std::string_view name, const SourceGraph& source,
                                const Endpoints& endpoints, const Registry& registry);

}  // namespace tracefn::internal
