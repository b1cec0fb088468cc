#include "tracefn/tracer/gradients/calls.h"

#include "tracefn/tracer/internal/bridge.h"

namespace tracefn::internal {

std::vector<Tensor> CallUnderTapes(const Concrete&, std::vector<Tensor>, SourceLocation location) {
  throw UnimplementedError(AtLine("a tape cannot record the call of a function", location));
}

std::optional<std::vector<Tensor>> AddOwnerUnderTapes(const OwnerNode& owner) {
  throw UnimplementedError(
      AtLine(fmt::format("a tape cannot record a {}", owner.op.name), owner.location));
}

}  // namespace tracefn::internal
