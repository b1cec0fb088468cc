// A float32 matrix product with the elementwise ops that follow it.
#pragma once

#include <optional>
#include <string_view>

#include "tracefn/ops/simd/gemm_kernels.h"
#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

// Its inputs are A, B, and an operand for each step that takes one, which broadcasts to the
// product's shape. `fused_ops` names the ops that its steps stand for, and `alphas` has one number
// for each. `batching` is a Batching.
extern const OpDef kFusedMatMul;

// The step that does the work of the op of this name.
std::optional<EpilogueOp> EpilogueOpFor(std::string_view op_name);

}  // namespace tracefn::internal
