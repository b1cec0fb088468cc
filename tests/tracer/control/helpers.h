// What the tests of control flow share.
#pragma once

#include <algorithm>

#include "tracefn/proto.h"
#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {

// "name:Op" for each node of the graph itself.
inline std::vector<std::string> Nodes(const ConcreteFunction& function) {
  const GraphDef graph = function.graph().as_graph_def();
  std::vector<std::string> nodes;
  for (const auto& node : graph.message().node()) nodes.push_back(node.name() + ':' + node.op());
  return nodes;
}

inline std::vector<std::string> FunctionNames(const ConcreteFunction& function) {
  const GraphDef graph = function.graph().as_graph_def();
  std::vector<std::string> names;
  for (const auto& each : graph.message().library().function()) {
    names.push_back(each.signature().name());
  }
  return names;
}

// In the graph and in all of its functions.
inline int CountOps(const ConcreteFunction& function, const std::string& op) {
  const GraphDef graph = function.graph().as_graph_def();
  int count = 0;
  for (const auto& node : graph.message().node()) count += node.op() == op;
  for (const auto& each : graph.message().library().function()) {
    for (const auto& node : each.node_def()) count += node.op() == op;
  }
  return count;
}

// What `f` gives eagerly, which it must also give traced for the argument's shape, and for any.
inline Tensor BothWays(const std::function<Tensor(Tensor)>& f, const Operand& argument) {
  const Tensor x = convert_to_tensor(argument);
  const Tensor eager = f(x);
  EXPECT_EQ(to_string(function(f)(x)), to_string(eager));
  const auto open = function(f, {.input_signature = {TensorSpec(TensorShape(none), x.dtype())}});
  EXPECT_EQ(to_string(open(x)), to_string(eager));
  return eager;
}

// `f` must throw an E with this text, eagerly and traced.
template <typename E>
void ExpectBothRaise(const std::function<void()>& f, const std::string& text) {
  EXPECT_THAT(f, Raises<E>(text));
  EXPECT_THAT([&] { function(f)(); }, Raises<E>(text));
}

inline std::vector<int> Integers(const Tensor& tensor) { return tensor.to_vector<int>(); }

}  // namespace tracefn::test
