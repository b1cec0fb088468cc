// Activations that graphs spell out as several ops.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tracefn/runtime/graph/graph.h"

namespace tracefn::internal {

struct Activation {
  std::string_view name;  // "_Swish", "_HardSwish" or "_PRelu"
  // The last gives the result. Nothing else needs the others, or the activation's argument.
  std::vector<const Node*> nodes;
  float alpha = 0;
  // Of a PReLU: constant, and surely broadcast to the argument's shape.
  Array slopes = {};
};

// The one that is applied to the float32 value `x`, if any. It may differ from the nodes in the
// last bit, or in the sign of a zero.
std::optional<Activation> FindActivation(Value x);

}  // namespace tracefn::internal
