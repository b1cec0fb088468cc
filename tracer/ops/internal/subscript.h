// What the subscripts of dense and of ragged tensors share. It expects an open CallSite.
#pragma once

#include <span>

#include "tracefn/tracer/index.h"

namespace tracefn::internal {

// tensor[indices...].
Tensor Subscripted(const Tensor& tensor, std::span<const Index> indices);

// `index` itself. TypeError unless it is a scalar int32 or int64.
const Tensor& CheckedIndex(const Tensor& index);

}  // namespace tracefn::internal
