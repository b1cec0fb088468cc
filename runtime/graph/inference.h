// Shape inference with symbols, for graphs and for traces as they are recorded.
#pragma once

#include <span>

#include "tracefn/runtime/op/context.h"

namespace tracefn::internal {

// Gives each kUnknown dimension a new symbol. `symbols` counts those made so far.
void NameUnknownDims(Shape& shape, int64_t& symbols);

// Infer, and then two things more. It works out small integer results, in numbers or symbols, since
// they may be the shape or the axes of a later op. And it names unknown dimensions. `outputs` come
// with their dtypes.
absl::Status InferSymbolically(const Call& call, std::span<TensorInfo> outputs, int64_t& symbols);

}  // namespace tracefn::internal
