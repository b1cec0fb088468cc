// The ops that loaded graphs and raw_op can use: the library's and the user's.
#pragma once

#include "tracefn/runtime/op/registry.h"

namespace tracefn::internal {

// As they are now. The result never changes, and is never destroyed.
const Registry& RegisteredOps();

// `op` takes the place of a built-in op of its name, and must live for ever. It cannot take that of
// a structural op, or of one that was added before.
absl::Status AddRegisteredOp(const OpDef& op);

}  // namespace tracefn::internal
