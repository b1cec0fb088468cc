// Ops on resource variables.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kVarHandleOp;

// A read of a frozen variable becomes a constant, which folds and packs like any other.
extern const OpDef kReadVariableOp;
extern const OpDef kResourceGather;
extern const OpDef kResourceGatherNd;
extern const OpDef kVariableShape;
extern const OpDef kVarIsInitializedOp;
extern const OpDef kDisableCopyOnRead;  // a hint, which changes nothing

// Each is atomic, and changes nothing if it fails.
extern const OpDef kAssignVariableOp;
extern const OpDef kAssignAddVariableOp;
extern const OpDef kAssignSubVariableOp;
extern const OpDef kResourceScatterAdd;
extern const OpDef kResourceScatterSub;
extern const OpDef kResourceScatterUpdate;
extern const OpDef kResourceStridedSliceAssign;
extern const OpDef kResourceApplyGradientDescent;

OpList VariableOps();

}  // namespace tracefn::internal
