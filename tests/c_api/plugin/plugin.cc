// A plug-in that uses the parts of tracefn whose dependencies libtensorflow has too.
#include "tracefn/tests/c_api/plugin/plugin.h"

#include <algorithm>

#include "tracefn/proto.h"
#include "tracefn/tracefn.h"

size_t plugin_run(float* numbers, char* graph_def, size_t capacity) {
  namespace tf = tracefn;
  if (!tf::strings::regex_full_match("plug-in", "p.*n").item<bool>()) return 0;

  const tf::Tensor x = tf::constant(std::vector<float>(numbers, numbers + 4));
  const auto function = tf::function([](tf::Tensor x) { return tf::tanh(x) * 2.0F; });
  const tf::GraphDef traced = function.get_concrete_function(x).graph().as_graph_def();

  // Protobuf's inline functions, its reflection and its parser.
  tf::proto::GraphDef edited = traced.message();
  const std::string old_name = edited.node(0).name();
  edited.mutable_node(0)->set_name("x");
  for (tf::proto::NodeDef& node : *edited.mutable_node()) {
    std::ranges::replace(*node.mutable_input(), old_name, std::string("x"));
  }
  const tf::GraphDef renamed(edited);
  const tf::Tensor y = tf::load_from_buffer(to_string(renamed)).prune({"x"}, {"Identity"})(x)[0];
  std::ranges::copy(y.to_vector<float>(), numbers);
  return renamed.serialize().copy(graph_def, capacity);
}
