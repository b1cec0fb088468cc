#include "tracefn/ops/array/simplify.h"

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {

bool Bypass(Graph& graph, Node& node) {
  if (node.must_run() || node.output().uses().empty()) return false;
  graph.ReplaceUses(node.output(), node.input(0));
  return true;
}

bool BypassIfSameShape(Graph& graph, Node& node) {
  return SurelyEqual(node.input(0).shape(), node.output().shape()) && Bypass(graph, node);
}

bool IsConstantOf(Value value, int64_t element) {
  return value.constant() && std::ranges::all_of(ReadIndices(value.constant()),
                                                 [&](int64_t each) { return each == element; });
}

}  // namespace tracefn::internal
