// Gradients through the functions that a tape's thread calls: the hooks of a Recorder.
#pragma once

#include <optional>
#include <vector>

#include "tracefn/tracer/internal/recorder.h"

namespace tracefn::internal {

// If a tape tracks an input of the function or something that it captures, runs a compiled variant
// that also gives what the backward pass needs. That pass is compiled too, and both are cached.
std::vector<Tensor> CallUnderTapes(const Concrete& function, std::vector<Tensor> inputs,
                                   SourceLocation location);

// On the same condition a call is inlined, so that the tapes see its ops; a conditional also gives
// what its backward pass needs; and a loop is noted as a step without a rule.
std::optional<std::vector<Tensor>> AddOwnerUnderTapes(const OwnerNode& owner);

}  // namespace tracefn::internal
