// The value of a symbol in the call that is being traced.
#pragma once

#include "tracefn/runtime/core/source_location.h"
#include "tracefn/tracer/tensor.h"

namespace tracefn::internal {

// Runs what the trace has recorded so far, as far as `tensor` needs it. ValueError if that takes an
// effect, or an argument of which only a spec is known.
Array ComputeInitialValue(const Tensor& tensor, SourceLocation location);

}  // namespace tracefn::internal
