// The rewrites that let a dense layer of any rank have an epilogue.
#pragma once

#include "tracefn/runtime/passes/rule.h"

namespace tracefn::internal {

// Reshape(MatMul(Reshape(x, [rows, depth]), w), x's leading axes and w's last) -> BatchMatMulV2(x,
// w), which is what tensordot means by it.
extern const Rule kUnflattenProduct;

// Relu(Einsum("abc,cde->abde", x, w) + bias) -> _FusedContraction(x, w, bias), wherever the last
// axes of x are summed with the first of w, and for the same chains as after a MatMul.
extern const Rule kFuseEinsumEpilogue;

}  // namespace tracefn::internal
