// DenseBincount's counterparts for a ragged and for a sparse input.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kRaggedBincount;
extern const OpDef kSparseBincount;

}  // namespace tracefn::internal
