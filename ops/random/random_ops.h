// Random numbers, from the same Philox streams as TensorFlow's.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

// Each node has a stream of its own, which starts from the attributes `seed` and `seed2` and goes
// on from call to call, until a new global seed restarts it. If both are zero it draws fresh
// entropy.
extern const OpDef kMultinomial;
extern const OpDef kRandomStandardNormal;
extern const OpDef kRandomUniform;
extern const OpDef kRandomUniformInt;
extern const OpDef kTruncatedNormal;

// The same ops as tf::random applies them: they take their turns in the streams of streams.h, so
// they are effects. With a `seed`, `seed2` names the stream. They are in no registry.
extern const OpDef kSharedMultinomial;
extern const OpDef kSharedRandomStandardNormal;
extern const OpDef kSharedRandomUniform;
extern const OpDef kSharedRandomUniformInt;
extern const OpDef kSharedTruncatedNormal;

// Gives the state in a generator's variable, and moves it on.
extern const OpDef kRngReadAndSkip;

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
