// What counts against Limit::kNodes besides a node itself. Calls multiply their function's nodes,
// so one with much to copy counts as several.
#pragma once

#include <cstddef>
#include <string_view>

#include "tracefn/runtime/graph/source.h"

namespace tracefn::internal {

inline size_t WeightOfName(std::string_view name) { return name.size() / 100; }
inline size_t WeightOfInputs(size_t count) { return count / 8; }
// Tensors weigh nothing, since copies share them.
size_t WeightOf(const Attrs& attrs);
// Of one copy, with its nodes.
size_t WeightOf(const SourceFunction& function);

}  // namespace tracefn::internal
