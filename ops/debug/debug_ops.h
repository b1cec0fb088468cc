// Ops that print and assert.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kAssert;
extern const OpDef kCheckNumerics;
extern const OpDef kPrintV2;
extern const OpDef kStringFormat;

OpList DebugOps();

}  // namespace tracefn::internal
