#pragma once

#include <functional>
#include <span>
#include <vector>

#include "tracefn/runtime/graph/graph.h"

namespace tracefn::internal {

// Refuse a call that does not suit the graph's inputs.
absl::Status CheckInputCount(const Graph& graph, size_t count);
absl::Status CheckInput(const Graph& graph, int index, DType dtype, const Shape& shape);

// Sees each input of the graph, and then each output of a node, in bodies too.
using ValueObserver = std::function<void(const Node& node, const Array& value)>;

// Runs the graph op by op, as eager calls. Plans must agree with this. No threads means all cores.
absl::StatusOr<std::vector<Array>> Interpret(const Graph& graph, std::span<const Array> inputs,
                                             int threads = 0, const ValueObserver& observer = {});

}  // namespace tracefn::internal
