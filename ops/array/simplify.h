// What the array ops' rewrites share.
//
// They lean on a habit of these ops' `infer`: an output dimension comes from the operand that asks
// for it, and is never deduced from the op's having to succeed. So equal symbols show that the op
// cannot fail.
#pragma once

#include "tracefn/runtime/passes/rule.h"

namespace tracefn::internal {

// Makes the readers of a node's only output read its first input. Returns whether it did.
bool Bypass(Graph& graph, Node& node);

// Bypasses the node if its output surely has the shape of its first input.
bool BypassIfSameShape(Graph& graph, Node& node);

// For ops that neither fail nor change anything when they keep the shape.
inline constexpr Rule kDropSameShape = {.name = "drop-same-shape", .apply = BypassIfSameShape};

// Whether `value` is an int32 or int64 constant whose elements are all `element`.
bool IsConstantOf(Value value, int64_t element);

}  // namespace tracefn::internal
