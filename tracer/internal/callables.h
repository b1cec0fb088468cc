// The callables that users give to conditionals and loops, and the structures that those exchange.
// Errors name the line of the open CallSite.
#pragma once

#include <span>
#include <vector>

#include "tracefn/tracer/internal/replay.h"
#include "tracefn/tracer/nest.h"

namespace tracefn::internal {

TraceKey KeyOf(const Nest& nest);
std::vector<Tensor> TensorsIn(const Nest& nest);

// The callable is the user's own code again, whose ops name their own lines.
Nest CallEagerly(const NestFunction& function, std::span<const Nest> arguments);

struct TracedFunction {
  Traced body;
  Nest returned;  // tells the type

  Nest ResultWith(std::span<Tensor> tensors) const {
    return returned.Holding(body.result.pattern()).With(tensors);
  }
};

// Its arguments are structures like `examples`, with these tensors.
TracedFunction TraceCallable(const NestFunction& function, std::span<const Nest> examples,
                             std::span<const TensorInfo> parameters);

// Throws unless a turn of a loop has kept the structure and dtypes of its variables, and if asked,
// their shapes.
void CheckTurn(KeyParts before, KeyParts after, bool with_shapes);

}  // namespace tracefn::internal
