// Rules for a loop that goes through the rows of a tensor, as a recurrent layer does. Both start
// from the TensorListFromTensor that hands it the rows.
#pragma once

#include "tracefn/runtime/passes/rule.h"

namespace tracefn::internal {

// The loop reads rows from the tensor itself, so no list is made and their shape is known.
extern const Rule kReadRowsInPlace;

// The products of each row with the same weights become one large product ahead of the loop.
extern const Rule kHoistRowProducts;

}  // namespace tracefn::internal
