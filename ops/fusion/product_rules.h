// The rewrites that start from MatMul and the BatchMatMuls.
#pragma once

#include "tracefn/runtime/passes/rule.h"

namespace tracefn::internal {

// MatMul(Transpose(a), b) -> MatMul(a, b, transpose_a), and the same for b and for batches.
extern const Rule kTransposeIntoProduct;

// Relu(BiasAdd(MatMul(a, b), bias)) -> _FusedMatMul(a, b, bias), for any short chain of sums,
// multiplications and activations that keeps the product's shape and that nothing else reads.
extern const Rule kFuseProductEpilogue;

}  // namespace tracefn::internal
