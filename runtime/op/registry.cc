#include "tracefn/runtime/op/registry.h"

#include <algorithm>

namespace tracefn::internal {

Registry::Registry(std::initializer_list<OpList> families) {
  for (OpList family : families) ops_.insert(ops_.end(), family.begin(), family.end());
  std::ranges::sort(ops_, {}, &OpDef::name);
}

const OpDef* Registry::Find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(ops_, name, {}, &OpDef::name);
  return found != ops_.end() && (*found)->name == name ? *found : nullptr;
}

}  // namespace tracefn::internal
