// The rewrites that let a dense layer of any rank have an epilogue.
#pragma once

#include "tracefn/runtime/passes/rule.h"

namespace tracefn::internal {

// Reshape(MatMul(a, b), shape) -> BatchMatMulV2(_RegroupRows(a, shape), b), if the Reshape keeps
// the columns, as tensordot's does.
extern const Rule kReshapeAheadOfProduct;

// Relu(Einsum("abc,cde->abde", x, w) + bias) -> _FusedContraction(x, w, bias), wherever the last
// axes of x are summed with the first of w, and for the same chains as after a MatMul.
extern const Rule kFuseEinsumEpilogue;

}  // namespace tracefn::internal
