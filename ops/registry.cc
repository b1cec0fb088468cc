#include "tracefn/ops/registry.h"

#include "tracefn/runtime/op/structural.h"

namespace tracefn::internal {

const Registry& AllOps() {
  // Never destroyed, so that it serves static destructors too.
  static const auto* const registry = new Registry({
      StructuralOps(),
  });
  return *registry;
}

}  // namespace tracefn::internal
