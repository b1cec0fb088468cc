// The gradient of an op that a user has registered.
#pragma once

#include "tracefn/runtime/op/open_op.h"
#include "tracefn/tracer/register_op.h"

namespace tracefn::internal {

class UserRule : public OpenOp {
 public:
  // Empty if the op came without one.
  virtual const OpGradientFunction& gradient() const = 0;
};

}  // namespace tracefn::internal
