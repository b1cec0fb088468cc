// Reads the bytes of a tensor as another dtype.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kBitcast;

}  // namespace tracefn::internal
