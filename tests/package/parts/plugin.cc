#include <tracefn/proto.h>
#include <tracefn/tracefn.h>

extern "C" const char* plugin_op() {
  namespace tf = tracefn;
  const auto f = tf::function([](const tf::Tensor& x) { return tf::tanh(x); });
  static const tf::GraphDef graph =
      f.get_concrete_function(tf::constant(1.0F)).graph().as_graph_def();
  return graph.message().node(1).op().c_str();
}
