// How far apart two arrays are.
#pragma once

#include "tracefn/runtime/core/array.h"
#include "tracefn/tracer/comparison.h"

namespace tracefn::internal {

// Leaves the name empty. Either may be no array, as of a variable without a value.
Comparison::Output Difference(const Array& eager, const Array& traced,
                              const CompareOptions& options);

// False for any dtype that has no such values.
bool HasNanOrInfinity(const Array& array);

}  // namespace tracefn::internal
