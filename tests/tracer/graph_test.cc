#include <fstream>
#include <map>

#include "tracefn/proto.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/tests/tracer/helpers.h"
#include "tracefn/tracer/internal/apply.h"

namespace tracefn::test {
namespace {

// Each as "name:Op(inputs)".
std::vector<std::string> Describe(const auto& nodes) {
  std::vector<std::string> lines;
  for (const auto& node : nodes) {
    std::string inputs;
    for (const std::string& input : node.input()) inputs += (inputs.empty() ? "" : ", ") + input;
    lines.push_back(
        fmt::format("{}:{}{}", node.name(), node.op(), inputs.empty() ? "" : "(" + inputs + ")"));
  }
  return lines;
}

proto::GraphDef Message(const ConcreteFunction& function) {
  const GraphDef graph_def = function.graph().as_graph_def();
  return graph_def.message();
}

// The graph of `body`, whose one parameter is x, for a float32 vector of two.
template <typename Body>
proto::GraphDef Trace(Body body) {
  return Message(function(body, {.args = {"x"}}).get_concrete_function(TensorSpec({2})));
}

std::vector<std::string> Names(const proto::GraphDef& graph) {
  std::vector<std::string> names;
  for (const auto& node : graph.node()) names.push_back(node.name());
  return names;
}

TEST(GraphDef, TheReferenceExampleByteForByte) {
  const auto f =
      function([](const Tensor& x, const Tensor& w, const Tensor& b) { return matmul(x, w) + b; },
               {.name = "f", .args = {"x", "w", "b"}});
  const Tensor x = constant({{1.0F, 2.0F}}), w = constant({{2.0F}, {3.0F}}), b = constant(4.0F);
  EXPECT_EQ(to_string(f(x, w, b)), "tf.Tensor([[12.]], shape=(1, 1), dtype=float32)");
  std::ostringstream expected;
  expected << std::ifstream("tracer/reference_graph.pbtxt").rdbuf();
  const GraphDef graph_def = f.get_concrete_function(x, w, b).graph().as_graph_def();
  EXPECT_EQ(fmt::format("{}", graph_def), expected.str());

  proto::GraphDef parsed;
  ASSERT_TRUE(parsed.ParseFromString(graph_def.serialize()));
  EXPECT_EQ(to_string(GraphDef(parsed)), expected.str());
}

TEST(GraphDef, APlainFunctionIsInlined) {
  const auto inner = [](const Tensor& x, const Tensor& y, const Tensor& b) {
    return matmul(x, y) + b;
  };
  const auto outer = function(
      [&](const Tensor& x) {
        const Tensor y = constant({{2.0F}, {3.0F}});
        const Tensor b = constant(4.0F);
        return inner(x, y, b);
      },
      {.args = {"x"}});
  EXPECT_THAT(Names(Message(outer.get_concrete_function(Ones({1, 2})))),
              ElementsAre("x", "Const", "Const_1", "MatMul", "add", "Identity"));
}

TEST(Names, AreUniqueIgnoringCaseAndSkipTakenOnes) {
  EXPECT_THAT(Names(Trace([](const Tensor& x) {
                for (const char* name : {"Add", "add", "Add", "add_3", "add", "add_1"})
                  raw_op("AddV2", {x, x}, {}, name);
              })),
              ElementsAre("x", "Add", "add_1", "Add_2", "add_3", "add_4", "add_1_1"));
}

TEST(Names, AReopenedScopeGetsASuffixAndTheUsersLine) {
  const auto composite = [](const Operand& x) {
    const internal::NameScope scope("s", x.location());
    return internal::Apply(internal::kIdentity, {x + x}, {}, scope.name());
  };
  EXPECT_THAT(Names(Trace([&](const Tensor& x) { return -composite(composite(x)); })),
              ElementsAre("x", "s/add", "s", "s_1/add", "s_1", "Neg", "Identity"));
  EXPECT_THAT([&] { composite(true); }, Raises<InvalidArgumentError>(LineText(__LINE__)));
}

TEST(Names, MustBeValid) {
  for (const char* name : {"_a", "a b", "a:0", "^a", "/", "a b/"}) {
    EXPECT_THAT(function([&] { raw_op("Neg", {1}, {}, name); }),
                Raises<ValueError>("not a valid node name"))
        << name;
  }
}

TEST(Names, OfPlainDataFollowTheirNode) {
  EXPECT_THAT(Describe(Trace([](const Tensor& x) {
                         return raw_op("Pack", {2 * (x + 1 + 1), {1, 2}});
                       }).node()),
              ElementsAre("x:Placeholder", "add/y:Const", "add:AddV2(x, add/y)", "add_1/y:Const",
                          "add_1:AddV2(add, add_1/y)", "mul/x:Const", "mul:Mul(mul/x, add_1)",
                          "Pack/values_1:Const", "Pack:Pack(mul, Pack/values_1)",
                          "Identity:Identity(Pack)"));
}

TEST(Placeholders, ComeFirstAndOutputsGetIdentitiesInKeyOrder) {
  const auto f = function(
      [](const std::vector<Tensor>& x, int, const Tensor& y, const Tensor& z) {
        return std::map<std::string, Tensor>{{"b", x[1]}, {"a", y}, {"c", z}, {"d", z}};
      },
      {.args = {"x", "n", "y"}});
  const proto::GraphDef graph = Message(f.get_concrete_function(
      std::vector{TensorSpec({none, 0}), TensorSpec(none)}, 1, TensorSpec({}, int32, "named"), 1));
  EXPECT_THAT(
      Describe(graph.node()),
      ElementsAre("x:Placeholder", "x_1:Placeholder", "named:Placeholder", "args_3:Placeholder",
                  "Identity:Identity(named)", "Identity_1:Identity(x_1)",
                  "Identity_2:Identity(args_3)", "Identity_3:Identity(args_3)"));
  EXPECT_EQ(graph.node(0).attr().at("shape").shape().dim(0).size(), -1);
  EXPECT_TRUE(graph.node(1).attr().at("shape").shape().unknown_rank());
}

TEST(Captures, AreAddedOnceAndHiddenFrom129Elements) {
  const Tensor small = Ones({128, 1}), large = Ones({129, 1, 1});
  const auto f = function([&](const Tensor& x) { return (x + small - small) * large / large; },
                          {.args = {"x"}});
  const ConcreteFunction concrete = f.get_concrete_function(1.0F);
  const std::vector<std::string> nodes = Describe(Message(concrete).node());
  EXPECT_THAT(nodes, ElementsAre("x:Placeholder", "add/y:Const", "add:AddV2(x, add/y)",
                                 "sub:Sub(add, add/y)", "mul/y:Placeholder", "mul:Mul(sub, mul/y)",
                                 "truediv:RealDiv(mul, mul/y)", "Identity:Identity(truediv)"));
  EXPECT_EQ(concrete.inputs().size(), 1);
  concrete(2.0F);
  EXPECT_EQ(Describe(Message(concrete).node()), nodes) << "compiling leaves the graph as it was";
}

TEST(Effects, FormAChainThatEndsInOneNoOp) {
  const proto::GraphDef graph = Trace([](const Tensor& x) {
    const Tensor text = constant("a");
    raw_op("PrintV2", {text});
    raw_op("PrintV2", {text});
    return x;
  });
  EXPECT_THAT(Describe(graph.node()),
              ElementsAre("x:Placeholder", "Const:Const", "PrintV2:PrintV2(Const)",
                          "PrintV2_1:PrintV2(Const, ^PrintV2)", "Identity:Identity(x, ^NoOp)",
                          "NoOp:NoOp(^PrintV2, ^PrintV2_1)"));
}

TEST(Nested, IsAPartitionedCallWithOneLibraryFunction) {
  const Tensor large = Ones({129, 1});
  const auto inner =
      function([&](const Tensor& x) { return x * 2 + large; }, {.name = "inner", .args = {"X"}});
  const proto::GraphDef graph = Trace([&](const Tensor& x) { return inner(x), inner(x); });
  EXPECT_THAT(Describe(graph.node()),
              ElementsAre("x:Placeholder", "PartitionedCall/args_1:Placeholder",
                          "PartitionedCall:PartitionedCall(x, PartitionedCall/args_1)",
                          "PartitionedCall_1:PartitionedCall(x, PartitionedCall/args_1)",
                          "Identity:Identity(PartitionedCall_1)"));
  ASSERT_EQ(graph.library().function_size(), 1);
  const auto& callee = graph.library().function(0);
  const auto& attrs = graph.node(2).attr();
  EXPECT_THAT(callee.signature().name(), testing::MatchesRegex("__inference_inner_[0-9]+"));
  EXPECT_EQ(attrs.at("f").func().name(), callee.signature().name());
  EXPECT_EQ(attrs.at("Tin").list().type_size(), 2);
  EXPECT_EQ(attrs.at("Tout").list().type_size(), 1);
  EXPECT_THAT(Describe(callee.node_def()),
              ElementsAre("mul/y:Const", "mul:Mul(x, mul/y:output:0)", "add:AddV2(mul:z:0, add_y)",
                          "Identity:Identity(add:z:0)"));
  EXPECT_EQ(callee.ret().at("identity"), "Identity:output:0");
}

TEST(Nested, WithEffectsIsStatefulAndJoinsTheChain) {
  const auto innermost = function([] { raw_op("PrintV2", {"a"}); });
  const auto inner = function([&] { innermost(); });
  const proto::GraphDef graph = Trace([&](const Tensor&) { inner(), inner(); });
  EXPECT_THAT(
      Describe(graph.node()),
      ElementsAre("x:Placeholder", "StatefulPartitionedCall:StatefulPartitionedCall",
                  "StatefulPartitionedCall_1:StatefulPartitionedCall(^StatefulPartitionedCall)",
                  "NoOp:NoOp(^StatefulPartitionedCall, ^StatefulPartitionedCall_1)"));
  ASSERT_EQ(graph.library().function_size(), 2);
  for (const auto& callee : graph.library().function()) EXPECT_EQ(callee.control_ret_size(), 1);
}

TEST(Nested, ArgumentsNeverTakeTheNameOfANode) {
  const auto inner =
      function([](const Tensor& a, const Tensor& b) { return raw_op("Sub", {a, b}, {}, "a_b"); },
               {.args = {"a/b", "a.b"}});
  EXPECT_EQ(function([&](const Tensor& x) { return inner(x, 1); })(5).item<int>(), 4);
}

TEST(Tracing, HandlesALongChain) {
  const auto f = function([](Tensor x) {
    for (int i = 0; i < 20'000; ++i) x = x + 1;
    return x;
  });
  EXPECT_EQ(f(0).item<int>(), 20'000);
}

}  // namespace
}  // namespace tracefn::test
