// Ops that parse tf.Example records.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kParseExample;
extern const OpDef kParseExampleV2;
extern const OpDef kParseSingleExample;

OpList ParsingOps();

}  // namespace tracefn::internal
