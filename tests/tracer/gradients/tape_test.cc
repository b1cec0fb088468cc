#include <cmath>
#include <map>
#include <thread>

#include "tracefn/tests/tracer/gradients/both_ways.h"

namespace tracefn::test {
namespace {

TEST(Tape, WatchesTrainableVariablesAlone) {
  const Variable trained(3.0F);
  const Variable frozen(4.0F, {.trainable = false});
  const auto body = [&](const GradientTapeOptions& options, bool watches) -> Body {
    return [&, options, watches](const Tensor& x) {
      GradientTape tape(options);
      if (watches) tape.watch({x, frozen});
      return tape.gradient(x * trained * frozen, {x, trained, frozen});
    };
  };
  ExpectBothWays(body({}, false), 2.0F, {kNone, Of({8}), kNone});
  ExpectBothWays(body({}, true), 2.0F, {Of({12}), Of({8}), Of({6})});
  ExpectBothWays(body({.watch_accessed_variables = false}, true), 2.0F, {Of({12}), kNone, Of({6})});

  GradientTape tape;
  const Tensor product = frozen * trained * trained;
  ASSERT_EQ(tape.watched_variables().size(), 1);
  EXPECT_TRUE(tape.watched_variables()[0].is(trained));
}

TEST(Tape, GivesNoneOrZerosWhereNothingFlows) {
  const Variable unused(zeros({2}));
  const Variable assigned(0.0F);
  const auto body = [&](UnconnectedGradients unconnected) -> Body {
    return [&, unconnected](const Tensor& x) {
      GradientTape tape({.persistent = true});
      const Tensor count = constant({1, 2, 3});
      tape.watch({x, count});
      assigned.assign(x);
      const GradientOptions options = {.unconnected_gradients = unconnected};
      Tensors gradients = tape.gradient(x * cast(count, float32), {unused, count}, options);
      for (const Tensor& y : {cast(cast(x, int32), float32), floor(x), round(x), stop_gradient(x),
                              assigned * 2, cast(x, int32)}) {
        gradients.push_back(tape.gradient(y, x, options));
      }
      return gradients;
    };
  };
  const Tensor x = constant(1.5F);
  ExpectBothWays(body(UnconnectedGradients::kNone), x, Values(8));
  Values all_zeros(8, Of({0}));
  all_zeros[0] = Of({0, 0});
  all_zeros[1] = Of({0, 0, 0});
  ExpectBothWays(body(UnconnectedGradients::kZero), x, all_zeros);
}

TEST(Tape, SumsATargetAndWeightsIt) {
  ExpectBothWays(Derivative([](const Tensor& x) { return x * constant({1.0F, 2.0F, 4.0F}); }), 5.0F,
                 {Of({7})});
  const Body weighted = [](const Tensor& x) {
    GradientTape tape;
    tape.watch(x);
    const Tensor twice = x * 2;
    return tape.gradient(std::tuple(twice * x, x), {x, twice},
                         {.output_gradients = {constant({1.0F, 10.0F}), Tensor()}});
  };
  ExpectBothWays(weighted, {1.0F, 2.0F}, {Of({5, 81}), Of({1, 20})});
}

TEST(Tape, UsesTheValuesOfTheForwardPass) {
  const Variable v(0.0F);
  const Body body = [&](const Tensor& x) {
    v.assign(3);
    GradientTape tape;
    tape.watch(x);
    const Tensor y = v * v * x;
    v.assign_add(100);
    return tape.gradient(y, {x, v});
  };
  ExpectBothWays(body, 2.0F, {Of({9}), Of({12})});
}

TEST(Tape, TellsTwoReadsOfAVariableApart) {
  const Variable v(3.0F);
  const Tensor watched = v.read_value();
  const Tensor other = v.read_value();
  ExpectValues(Derivative([&](const Tensor& x) { return x * other; })(watched), {Of({3})});
}

TEST(Tape, CopiesBorrowedMemory) {
  std::vector<float> memory = {1, 2};
  const Tensor x = borrow(memory);
  GradientTape outer;
  GradientTape inner;
  outer.watch(x);
  inner.watch(x);
  const Tensor y = x * x * x;
  memory[0] = memory[1] = 0;
  const Tensor first = inner.gradient(y, x);
  ExpectValues({first, outer.gradient(first, x)}, {Of({3, 12}), Of({6, 12})});
}

TEST(Tape, NestsForHigherOrders) {
  ExpectBothWays(TwoDerivatives([](const Tensor& x) { return pow(x, 3); }), 3.0F,
                 {Of({27}), Of({18})});
  const Body with_one_tape = [](const Tensor& x) {
    GradientTape tape({.persistent = true});
    tape.watch(x);
    return Tensors{tape.gradient(tape.gradient(x * x * x, x), x)};
  };
  ExpectBothWays(with_one_tape, 3.0F, {Of({18})});
}

TEST(Tape, AGatherSumsRepeatedRows) {
  const Variable rows(ones({3, 1}));
  const Body body = [&](const Tensor& indices) {
    GradientTape tape;
    return Tensors{tape.gradient(gather(rows, indices), rows)};
  };
  ExpectBothWays(body, {2, 0, 2}, {Of({1, 0, 2})});
}

TEST(Tape, KinksAndTies) {
  ExpectBothWays(Derivative([](const Tensor& x) { return nn::relu(x); }), 0.0F, {Of({0})});
  ExpectBothWays(Derivative([](const Tensor& x) { return abs(x); }), 0.0F, {Of({0})});
  ExpectBothWays(Derivative([](const Tensor& x) { return sign(x); }), 0.0F, {Of({0})});
  ExpectBothWays(Derivative([](const Tensor& x) { return sqrt(x); }), 0.0F, {Of({INFINITY})});
  ExpectBothWays(Derivative([](const Tensor& x) { return maximum(x[0], x[1]); }), {1.0F, 1.0F},
                 {Of({1, 0})});
  ExpectBothWays(Derivative([](const Tensor& x) { return reduce_max(x); }), {1.0F, 1.0F},
                 {Of({0.5, 0.5})});
}

TEST(Tape, GivesOneSetUnlessItIsPersistent) {
  const Body twice = [](const Tensor& x) {
    GradientTape tape;
    return Tensors{tape.gradient(x, x), tape.gradient(x, x)};
  };
  ExpectBothWaysRaise<RuntimeError>(twice, constant(1.0F),
                                    "A non-persistent GradientTape can only be used to compute one "
                                    "set of gradients (or jacobians)");
}

TEST(Tape, NamesAnOpWithoutARuleOnlyIfAGradientReachesIt) {
  ExpectBothWaysRaise<LookupError>(Derivative(WithoutRule), constant(1.0F),
                                   "gradient registry has no entry for: Ruleless");
  const Variable v(2.0F);
  const Body beside = [&](const Tensor& x) {
    GradientTape tape;
    tape.watch(x);
    return Tensors{tape.gradient(WithoutRule(v) * x + stop_gradient(WithoutRule(x)), x)};
  };
  ExpectBothWays(beside, 1.0F, {Of({2})});
}

TEST(Tape, PausesAndResets) {
  const Body body = [](const Tensor& x) {
    GradientTape tape;
    tape.watch(x);
    Tensor unseen;
    {
      const auto pause = tape.stop_recording();
      unseen = identity(x);
    }
    const Tensor y = unseen * x;
    Tensors gradients = {tape.gradient(y, x)};
    tape.reset();
    tape.watch(x);
    gradients.push_back(tape.gradient(y + x * 7, x));
    return gradients;
  };
  ExpectBothWays(body, 3.0F, {Of({3}), Of({7})});
}

struct Pair {
  Tensor a, b;
  TRACEFN_STRUCT(a, b);
};

TEST(Tape, KeepsTheStructureOfTheSources) {
  const Variable v(2.0F);
  const Pair pair = {constant(3.0F), constant(5.0F)};
  GradientTape tape;
  tape.watch(pair);
  const std::map<std::string, Variable> named = {{"v", v}};
  const auto [of_pair, of_named] = tape.gradient(v * pair.a, std::tie(pair, named));
  ExpectValues({of_pair.a, of_pair.b, of_named.at("v")}, {Of({2}), kNone, Of({3})});
}

TEST(Tape, NamesBackwardNodesAsTensorFlowDoes) {
  const Function<Tensors(Tensor)> traced(Derivative([](const Tensor& x) { return x * x; }));
  const std::string text =
      fmt::format("{}", traced.get_concrete_function(TensorSpec({2})).graph().as_graph_def());
  EXPECT_THAT(text, HasSubstr("name: \"gradient_tape/mul/Mul\""));
  EXPECT_THAT(text, HasSubstr("name: \"AddN\""));
}

TEST(Tape, RefusesMisuse) {
  const Tensor x = constant({1.0F, 2.0F});
  GradientTape tape;
  tape.watch(x);
  EXPECT_THAT([&] { tape.watch(Tensor()); }, Raises<TypeError>("is None"));
  EXPECT_THAT([&] { tape.gradient(Tensor(), x); }, Raises<TypeError>("is None"));
  const auto weighted = [&](const Tensors& weights) {
    return [&, weights] { tape.gradient(x, x, {.output_gradients = weights}); };
  };
  EXPECT_THAT(weighted({x, x}), Raises<ValueError>(".output_gradients has 2"));
  EXPECT_THAT(weighted({constant(1.0F)}), Raises<ValueError>("must be float32 of shape [2]"));
  const Function<Tensors(Tensor)> inside(
      [&](const Tensor& y) { return Tensors{tape.gradient(y * x, x)}; });
  EXPECT_THAT([&] { inside(x); }, Raises<ValueError>("make the tape inside"));
  ExpectValues({tape.gradient(x * 3, x)}, {Of({3, 3})});
}

TEST(Tape, TapesCloseInAnyOrderAndSeeOnlyTheirThread) {
  const Tensor x = constant(2.0F);
  auto first = std::make_unique<GradientTape>();
  GradientTape second;
  second.watch(x);
  first.reset();
  Tensor elsewhere;
  std::thread([&] { elsewhere = x * 100; }).join();
  ExpectValues({second.gradient(x * 3 + elsewhere, x)}, {Of({3})});
}

TEST(RegisteredOp, HasTheGradientThatItCameWith) {
  const auto add = [](const char* name, const OpGradientFunction& gradient) {
    register_op(
        name, [](const std::vector<TensorSpec>& inputs, const OpAttributes&) { return inputs; },
        [](const Tensors& inputs, const OpAttributes& attributes) {
          return Tensors{inputs[0] * attributes.get<float>("factor")};
        },
        {.gradient = gradient});
    return [name](const Tensor& x) { return raw_op(name, {x}, {{"factor", 3.0F}})[0]; };
  };
  const auto scale = add("RuledScale", [](const OpGradientArgs& op) {
    return Tensors{op.output_gradients[0] * op.attributes.get<float>("factor")};
  });
  ExpectBothWays(Derivative(scale), 1.0F, {Of({3})});
  ExpectBothWays(Derivative(function(scale)), 1.0F, {Of({3})});
  const auto wrong = add("MisruledScale", [](const OpGradientArgs&) { return Tensors(); });
  ExpectBothWaysRaise<ValueError>(Derivative(wrong), constant(1.0F), "gave 0 tensors for 1 inputs");
}

}  // namespace
}  // namespace tracefn::test
