#include "tracefn/runtime/graph/weight.h"

namespace tracefn::internal {
namespace {

struct HeapBytes {
  size_t operator()(const auto&) const { return 0; }
  size_t operator()(const std::string& text) const { return text.size(); }
  size_t operator()(const FunctionName& function) const { return function.name.size(); }
  size_t operator()(const EncodedAttr& encoded) const { return encoded.bytes.size(); }
  size_t operator()(const Shape& shape) const {
    return shape.has_rank() ? shape.rank() * sizeof(int64_t) : 0;
  }
  template <typename T>
  size_t operator()(const std::vector<T>& items) const {
    size_t bytes = 0;
    for (const T& item : items) bytes += sizeof(T) + (*this)(item);
    return bytes;
  }
};

}  // namespace

size_t WeightOf(const Attrs& attrs) {
  constexpr size_t kBytesPerNode = 2000;
  size_t bytes = 0;
  for (const Attr& attr : attrs) {
    bytes += sizeof(attr) + attr.name.size() + std::visit(HeapBytes(), attr.value);
  }
  return bytes / kBytesPerNode;
}

size_t WeightOf(const SourceFunction& function) {
  size_t nodes = 1 + WeightOfInputs(function.arguments.size() + function.results.size());
  for (const SourceNode& node : function.nodes) {
    nodes += 1 + WeightOfName(node.name) + WeightOfName(node.op) +
             WeightOfInputs(node.inputs.size()) + WeightOf(node.attrs);
  }
  return nodes;
}

}  // namespace tracefn::internal
