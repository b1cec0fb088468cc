// What a traced call runs and what it skips, and how it fails.
#include <cmath>

#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {
namespace {

Tensor UnusedBadGather(const Tensor& x) {
  gather(x, {3});
  return x;
}

TEST(Pruning, AnUnusedGatherStaysInTheGraphButNeverRuns) {
  const Tensor x = constant({0.0F});
  const auto out_of_range = Raises<InvalidArgumentError>("indices[0] = 3 is not in [0, 1)");
  EXPECT_THAT([&] { UnusedBadGather(x); }, out_of_range);
  const auto f = function(UnusedBadGather);
  EXPECT_EQ(to_string(f(x)), "tf.Tensor([0.], shape=(1,), dtype=float32)");
  EXPECT_THAT(to_string(f.get_concrete_function(x).graph().as_graph_def()),
              HasSubstr("op: \"GatherV2\""));
  const RunEagerly eagerly;
  EXPECT_THAT([&] { f(x); }, out_of_range);
}

TEST(Pruning, SkipsUnusedChecksOfShapeRandomOpsAndPureCalls) {
  const auto pure = function([](const Tensor& x) { return gather(x, {3}); });
  const auto f = function(
      [&](const Tensor& x, const Tensor& size) {
        raw_op("EnsureShape", {x}, {{"shape", {5}}});
        raw_op("RandomUniform", {size}, {{"dtype", float32}});
        pure(x);
        return x;
      },
      {.input_signature = {TensorSpec({none}), TensorSpec({1}, int32)}});
  EXPECT_THAT(Floats(f({7}, {-1})), ElementsAre(7));
}

TEST(Pruning, ReachesInsideANestedFunction) {
  const Printed printed;
  const auto inner = function([](const Tensor& x) {
    print("inner");
    return gather(x, {3});
  });
  EXPECT_EQ(function([&](const Tensor& x) { return inner(x), x; })({1}).item<int>(), 1);
  EXPECT_EQ(printed.text(), "inner\n");
}

TEST(Effects, TheHostActsOncePerTraceAndTheGraphOncePerCall) {
  const Printed printed;
  int host_effects = 0;
  const auto mse = function([&](const Tensor& y_true, const Tensor& y_pred) {
    ++host_effects;
    print("running");
    return reduce_mean(pow(y_true - y_pred, 2));
  });
  for (int call = 0; call < 3; ++call)
    EXPECT_EQ(mse({8, 0, 6, 3, 9}, {9, 5, 9, 3, 9}).item<int>(), 7);
  EXPECT_EQ(host_effects, 1);
  EXPECT_EQ(printed.text(), "running\nrunning\nrunning\n");
  const RunEagerly eagerly;
  mse({1}, {2});
  EXPECT_EQ(host_effects, 2);
  EXPECT_EQ(mse.trace_count(), 1);
}

TEST(Effects, KeepProgramOrderWithoutAnyOutputAndAreNotRolledBack) {
  const auto inner = function([](const Tensor& x) { print(x * 2); });
  const auto f = function([&](const Tensor& x) {
    print(x);
    inner(x);
    raw_op("Assert", {x > 0, "boom", x});
    inner(x + 1);
  });
  const Printed printed;
  f(1);
  EXPECT_EQ(printed.text(), "1\n2\n4\n");
  EXPECT_THAT([&] { f(0); }, Raises<InvalidArgumentError>("assertion failed: [boom] [0]"));
  EXPECT_EQ(printed.text(), "1\n2\n4\n0\n0\n");
}

TEST(Effects, RunAllThatTheyConsume) {
  const auto checked =
      function([](const Tensor& x) { raw_op("CheckNumerics", {x / x}, {{"message", "ratio"}}); });
  checked(1.0F);
  EXPECT_THAT([&] { checked(0.0F); }, Raises<InvalidArgumentError>("NaN"));
  const auto compared = function([](const Tensor& x) { debugging::assert_equal(x + 1, 2); });
  compared(1);
  EXPECT_THAT([&] { compared(2); }, Raises<InvalidArgumentError>("assertion failed"));
  const auto shown = function([](const Tensor& x) { print(gather(x, {3})); });
  EXPECT_THAT([&] { shown({1}); }, Raises<InvalidArgumentError>("is not in [0, 1)"));
}

TEST(Effects, ARandomOpDrawsAnewInEachCall) {
  const auto inner = function([] { return random::uniform({8}); });
  const auto f = function([&] { return std::pair(inner(), inner()); });
  const auto [a, b] = f();
  EXPECT_NE(Floats(a), Floats(b));
  EXPECT_NE(Floats(a), Floats(f().first));
}

TEST(Errors, OfStaticShapesAreRaisedByTheTraceUsedOrNot) {
  const auto add = [] { Ones({2}) + Ones({3}); };
  EXPECT_THAT(add, Raises<InvalidArgumentError>("Incompatible shapes: [2] vs. [3]"));
  EXPECT_THAT(function(add), Raises<ValueError>("Dimensions must be equal, but are 2 and 3"));
  const auto product = [] { matmul(Ones({2, 3}), Ones({2, 3})); };
  EXPECT_THAT(product,
              Raises<InvalidArgumentError>("Matrix size-incompatible: In[0]: [2,3], In[1]: [2,3]"));
  EXPECT_THAT(function(product), Raises<ValueError>("MatMul"));
  EXPECT_THAT(function([] { Ones({2})[3]; }),
              Raises<ValueError>("slice index 3 of dimension 0 out of bounds."));
}

TEST(Errors, OfDTypesAreWordedAsTensorFlowWordsThem) {
  const auto add = [] { constant(1) + constant(1.0F); };
  EXPECT_THAT(add,
              Raises<InvalidArgumentError>("cannot compute AddV2 as input #1(zero-based) was "
                                           "expected to be a int32 tensor but is a float tensor"));
  EXPECT_THAT(function(add), Raises<TypeError>("Input 'y' of 'AddV2' Op has type float32 that does "
                                               "not match type int32 of argument 'x'."));
}

TEST(Errors, NameTheLineThatRecordedTheOp) {
  const int line = __LINE__ + 1;
  const auto add = [](const Tensor& a, const Tensor& b) { return a + b; };
  const Tensor two = Ones({2}), three = Ones({3});
  EXPECT_THAT([&] { add(two, three); }, Raises<InvalidArgumentError>(LineText(line)));
  EXPECT_THAT([&] { function(add)(two, three); }, Raises<ValueError>(LineText(line)));
  const auto open = function(add, {.input_signature = {TensorSpec({none}), TensorSpec({none})}});
  EXPECT_THAT([&] { open(two, three); }, Raises<InvalidArgumentError>(LineText(line)));
  const auto outer = function([&](const Tensor& a, const Tensor& b) { return -open(a, b); });
  EXPECT_THAT([&] { outer(two, three); }, Raises<InvalidArgumentError>("node PartitionedCall/add"));
  EXPECT_THAT([&] { outer(two, three); }, Raises<InvalidArgumentError>(LineText(line)));
  EXPECT_THAT(Floats(open(two, two)), ElementsAre(2, 2));
}

TEST(Rewrites, KeepEagerValues) {
  const auto traced = [](auto body, float x) { return function(body)(x).template item<float>(); };
  EXPECT_EQ(traced([](const Tensor& x) { return (x + 1e8) - 1e8; }, 1), 0);
  EXPECT_EQ(traced([](const Tensor& x) { return x / 3; }, 5), 5.0F / 3);
  EXPECT_EQ(
      traced([](const Tensor& x) { return raw_op("Reciprocal", {raw_op("Reciprocal", {x})[0]}); },
             7),
      1 / (1 / 7.0F));
  EXPECT_EQ(traced([](const Tensor& x) { return raw_op("Log", {1 + x}); }, 1e-10F), 0);
}

}  // namespace
}  // namespace tracefn::test
