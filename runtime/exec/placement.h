// Gives a plan's intermediate values and scratch memory their places in the arena.
#pragma once

#include "tracefn/runtime/exec/plan.h"

namespace tracefn::internal {

// A step writes over its input where its kernel allows that and nothing reads the input later.
// Other memory is reused by lifetime. The lanes of a stage run at the same time, so each has a
// block of its own for the values that never leave it.
void PlaceBuffers(Plan& plan);

// By result: whether it may be bound to the memory of the input that has its index. Its step then
// updates that in place.
std::vector<bool> ResultsInPlace(const Plan& plan);

}  // namespace tracefn::internal
