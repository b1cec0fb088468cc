#pragma once

#include "tracefn/runtime/passes/rule.h"

namespace tracefn::internal {

// Shape(f(x)) -> _Dimensions(x), where each open dimension of f(x) is one of an earlier tensor. So
// the Shape does not keep f(x) from being fused with the ops that read its elements.
extern const Rule kShapeFromEarlier;

}  // namespace tracefn::internal
