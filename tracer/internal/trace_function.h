// Runs a function's body on symbols, and makes a Concrete of what it records.
#pragma once

#include <memory>

#include "tracefn/tracer/function.h"
#include "tracefn/tracer/internal/concrete.h"

namespace tracefn::internal {

// Traces nested deeper than this are taken for a recursion that never ends.
inline constexpr int kMaxTraceDepth = 100;

// `options` identifies the function by its address, and `location` is where it was made.
// RecursionError if this thread is already tracing it for `key`. Only its first trace may make
// variables.
std::shared_ptr<const Concrete> TraceFunction(const FunctionOptions& options,
                                              SourceLocation location, const TraceKey& key,
                                              Invocation& invocation, bool is_first);

// The tensors among `tokens`, in order. TypeError if a TensorSpec stands for one.
Tensors TensorsOf(std::span<const KeyToken> tokens);

}  // namespace tracefn::internal
