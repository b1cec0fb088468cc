// The ops on ragged tensors, which are flat values and the partitions that cut them into rows. All
// take time linear in their inputs and outputs, and check every partition that they read.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kRaggedGather;
extern const OpDef kRaggedRange;
extern const OpDef kRaggedTensorToSparse;
extern const OpDef kRaggedTensorToTensor;

inline OpList RaggedOps() {
  static constexpr const OpDef* kOps[] = {&kRaggedGather, &kRaggedRange, &kRaggedTensorToSparse,
                                          &kRaggedTensorToTensor};
  return kOps;
}

}  // namespace tracefn::internal
