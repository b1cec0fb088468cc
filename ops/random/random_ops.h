// Random numbers, from the same Philox streams as TensorFlow's.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

// Each node has a stream of its own, which starts from the attributes `seed` and `seed2` and goes
// on from call to call. If both are zero it starts from fresh entropy.
extern const OpDef kMultinomial;
extern const OpDef kRandomStandardNormal;
extern const OpDef kRandomUniform;
extern const OpDef kRandomUniformInt;
extern const OpDef kTruncatedNormal;

// These depend on their inputs alone.
extern const OpDef kStatelessMultinomial;
extern const OpDef kStatelessRandomGetAlg;
extern const OpDef kStatelessRandomGetKeyCounter;
extern const OpDef kStatelessRandomNormal;
extern const OpDef kStatelessRandomNormalV2;
extern const OpDef kStatelessRandomUniform;
extern const OpDef kStatelessRandomUniformInt;
extern const OpDef kStatelessRandomUniformIntV2;
extern const OpDef kStatelessRandomUniformV2;
extern const OpDef kStatelessTruncatedNormal;
extern const OpDef kStatelessTruncatedNormalV2;

OpList RandomOps();

}  // namespace tracefn::internal
