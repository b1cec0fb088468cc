#pragma once

#include "tracefn/runtime/op/registry.h"

namespace tracefn::internal {

// Every op. Calling this links all kernels, so only loading and raw_op do.
const Registry& AllOps();

}  // namespace tracefn::internal
