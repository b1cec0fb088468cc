#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

// Ops by name. Immutable once built.
class Registry {
 public:
  explicit Registry(std::initializer_list<OpList> families = {});

  const OpDef* Find(std::string_view name) const;  // null if there is none
  OpList ops() const { return ops_; }              // sorted by name

 private:
  std::vector<const OpDef*> ops_;
};

}  // namespace tracefn::internal
