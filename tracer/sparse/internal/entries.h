// What the sparse ops share. All of it expects an open CallSite.
#pragma once

#include <cstdint>

#include "tracefn/runtime/core/shape.h"
#include "tracefn/tracer/sparse/sparse_tensor.h"

namespace tracefn::internal {

// With kUnknown for what is open.
Shape StaticShapeOf(const SparseTensor& x);

// An int64 scalar.
Tensor DenseSizeOf(const SparseTensor& x, int axis);

// InvalidArgumentError, eagerly or in each call, for an entry outside the dense shape.
void CheckInBounds(const SparseTensor& x);

}  // namespace tracefn::internal
