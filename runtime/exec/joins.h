// Spares the copies of concatenations.
#pragma once

#include "tracefn/runtime/exec/plan.h"

namespace tracefn::internal {

// Makes steps write into the output of the concatenation that alone reads theirs, where they can.
// Such a buffer then has several writers, so this comes after scheduling and ahead of placement.
void WriteIntoJoins(Plan& plan);

}  // namespace tracefn::internal
