#include "tracefn/tests/interop/tensorflow.h"
#include "tracefn/tracer/dump.h"
#include "tracefn/tracer/profile.h"

namespace tracefn::test {
namespace {

TEST_F(TensorFlow, ReadsEveryLosslessDumpAndSoDoesTensorBoard) {
  const Model model = load("fixtures/saved_model_v1/module");
  for (const std::string format : {"pb", "pbtxt", "json"}) {
    Write("graph." + format, dump(model, {.format = format}));
  }
  summary::graph(model.graph(), PathOf("logs"));
  Write("plan.json", dump(model, {.format = "json", .optimized = true}));
  Write("trace.json",
        profile(model.signature(), {constant({{1.0F, 2.0F}})}, {.seconds = 0}).chrome_trace());
  ASSERT_TRUE(Start("read", "interop/dump_peer.py"));
  EXPECT_EQ(dump(load(PathOf("theirs.json")), {.format = "pb"}), Read("graph.pb"));
}

}  // namespace
}  // namespace tracefn::test
