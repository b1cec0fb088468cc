// Orders a plan's steps so that lists change in place.
#pragma once

#include "tracefn/runtime/exec/plan.h"

namespace tracefn::internal {

// A step copies the list that it changes if a later step still reads the old one, which makes a
// loop take quadratic time. So such a step, and those that follow from it, wait for the readers.
// Effects do not move, and only steps without state overtake others.
void ReadListsBeforeChanges(Plan& plan);

}  // namespace tracefn::internal
