// The ops that give a graph its form. They are the only ones that the runtime knows by name.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kConst;
extern const OpDef kIdentity;
extern const OpDef kIdentityN;
extern const OpDef kNoOp;
extern const OpDef kPlaceholder;
extern const OpDef kPlaceholderWithDefault;
// Import inlines these two, so they never run.
extern const OpDef kPartitionedCall;
extern const OpDef kStatefulPartitionedCall;

// These, and TensorFlow's ops in control.h.
OpList StructuralOps();

// The `infer` and `prepare` of any op with the trait kForwardsInputs.
absl::Status InferIdentity(InferContext& context);
absl::StatusOr<KernelPtr> PrepareIdentity(PrepareContext& context);

}  // namespace tracefn::internal
