// What an Einsum's equation says about operands of given shapes.
#pragma once

#include <absl/container/inlined_vector.h>

#include <span>
#include <string_view>

#include "tracefn/runtime/core/shape.h"

namespace tracefn::internal {

// The label of each axis of an array, as an index into EinsumLabels::sizes.
using AxisLabels = absl::InlinedVector<int, 6>;

// Each axis that an ellipsis stands for has a label too. Only such an axis may have the size 1
// where its label has another.
struct EinsumLabels {
  // False if an ellipsis stands for an unknown number of axes. The rest is then empty.
  bool has_ranks = false;
  Dims sizes;
  absl::InlinedVector<AxisLabels, 2> inputs;
  AxisLabels output;

  Shape ShapeOf(const AxisLabels& labels) const;
};

// Takes partial shapes.
absl::StatusOr<EinsumLabels> LabelAxes(std::string_view equation, std::span<const Shape> inputs);

}  // namespace tracefn::internal
