#include "tracefn/tracer/inspect/flops.h"

#include <cmath>
#include <limits>
#include <map>

namespace tracefn::internal {
namespace {

constexpr double kUnknownSize = std::numeric_limits<double>::quiet_NaN();

double Size(int64_t dim) { return IsKnown(dim) ? static_cast<double>(dim) : kUnknownSize; }
double Elements(const Shape& shape) { return Size(shape.num_elements()); }

// Axis 1 is the last.
double FromEnd(const Shape& shape, int axis) {
  return shape.rank() >= axis ? Size(shape[shape.rank() - axis]) : kUnknownSize;
}

// Each of the result's elements sums over all of the filter but its `kept` last axes.
double FilterTerms(const Shape& result, const Shape& filter, int kept) {
  if (filter.rank() < kept) return kUnknownSize;
  return Elements(result) * Size(filter.Product(0, filter.rank() - kept));
}

// The product of the sizes of all labels, and of the axes that an ellipsis stands for.
double EinsumTerms(std::string_view equation, const Shape& a, const Shape& b) {
  std::map<int, double> sizes;
  for (const Shape* shape : {&a, &b}) {
    const std::string_view labels = equation.substr(0, equation.find_first_of(",-"));
    equation.remove_prefix(std::min(equation.size(), labels.size() + 1));
    const size_t dots = std::min(labels.find("..."), labels.size());
    const int named = static_cast<int>(labels.size()) - (dots < labels.size() ? 3 : 0);
    const int unnamed = shape->rank() - named;
    if (!shape->has_rank() || unnamed < 0 || (dots == labels.size() && unnamed > 0)) {
      return kUnknownSize;
    }
    for (int axis = 0; axis < shape->rank(); ++axis) {
      const int past_dots = axis - static_cast<int>(dots) - unnamed;
      const int label = axis < static_cast<int>(dots) ? labels[axis]
                        : past_dots < 0               ? past_dots
                                                      : labels[dots + 3 + past_dots];
      double& size = sizes.try_emplace(label, 1).first->second;
      if (size == 1) size = Size((*shape)[axis]);
    }
  }
  double terms = 1;
  for (const auto& [label, size] : sizes) terms *= size;
  return terms;
}

double Terms(const DiagramNode& node, const Diagram& diagram) {
  if (node.inputs.size() < 2 || node.inputs[1].output == DiagramEdge::kControl) return 0;
  const auto input = [&](size_t i) {
    return i < node.inputs.size() ? diagram.TypeOf(node.inputs[i]).shape : Shape::UnknownRank();
  };
  const auto flag = [&](std::string_view name) {
    const bool* value = node.attrs.Find<bool>(name);
    return value != nullptr && *value;
  };
  const Shape result = node.outputs.empty() ? Shape::UnknownRank() : node.outputs[0].shape;
  const std::string_view op = node.op;
  if (op == "MatMul" || op.starts_with("BatchMatMul")) {
    return Elements(result) * FromEnd(input(0), flag("transpose_a") || flag("adj_x") ? 2 : 1);
  }
  if (op == "Conv" || op == "Conv2D" || op == "Conv3D") return FilterTerms(result, input(1), 1);
  if (op == "DepthwiseConv2dNative") return FilterTerms(result, input(1), 2);
  if (op == "Conv2DBackpropInput" || op == "Conv3DBackpropInputV2") {
    return FilterTerms(input(2), input(1), 1);
  }
  if (op == "Conv2DBackpropFilter" || op == "Conv3DBackpropFilterV2") {
    return FilterTerms(input(2), result, 1);
  }
  const auto* equation = node.attrs.Find<std::string>("equation");
  return op == "Einsum" && equation != nullptr ? EinsumTerms(*equation, input(0), input(1)) : 0;
}

}  // namespace

Flops CountFlops(const Diagram& diagram) {
  Flops flops;
  for (const DiagramNode& node : diagram.nodes) {
    if (node.is_pruned) continue;
    flops.has_loops = flops.has_loops || node.op.ends_with("While") || node.op == "LoopCond";
    const double terms = Terms(node, diagram);
    if (std::isnan(terms)) {
      flops.is_complete = false;
    } else {
      flops.count += 2 * terms;
    }
  }
  return flops;
}

}  // namespace tracefn::internal
