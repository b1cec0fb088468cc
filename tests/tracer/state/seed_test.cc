// The numbers are those that TensorFlow draws eagerly.
#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {
namespace {

auto Near(const std::vector<float>& expected) {
  return testing::Pointwise(testing::FloatNear(1e-6F), expected);
}

Tensor Pair() { return random::uniform({2}); }

class Seed : public testing::Test {
  void TearDown() override { random::set_seed(std::nullopt); }
};

TEST_F(Seed, GivesTensorFlowsEagerNumbers) {
  random::set_seed(1);
  EXPECT_THAT(Floats(Pair()), Near({0.16513085, 0.9014813}));
  EXPECT_THAT(Floats(Pair()), Near({0.51010704, 0.44353175}));
  EXPECT_THAT(Floats(random::normal({2})), Near({-0.45701224, -0.40686727}));
  random::set_seed(-(int64_t{1} << 40));
  EXPECT_THAT(Floats(Pair()), Near({0.35261524, 0.96225786}));
  random::set_seed(0);
  EXPECT_THAT(Floats(random::uniform({2}, {.seed = 0})), Near({0.019757032, 0.0070421696}));
}

TEST_F(Seed, DrawsWithOneOpSeedShareAStreamAlsoInATrace) {
  const auto draw = [] {
    const Tensor first = random::uniform({2}, {.seed = 2});
    return concat({first, random::uniform({2}, {.seed = 2})}, 0);
  };
  const auto expected = Near({0.40639675, 0.8575996, 0.6038654, 0.52610815});
  random::set_seed(1);
  EXPECT_THAT(Floats(draw()), expected);
  random::set_seed(1);
  EXPECT_THAT(Floats(function(draw)()), expected);
}

TEST_F(Seed, TracedCodeDrawsWhatEagerCodeDoesAndIsReseeded) {
  const auto inner = function([] { return random::normal({3}); });
  const auto body = [&] {
    const Tensor first = random::uniform({3});
    random::truncated_normal({1000});  // takes its turn, although nothing needs it
    inner();
    random::uniform({5}, {.seed = 7});
    const Tensor classes = random::categorical(zeros({1, 9}), 3);
    const Tensor whole = random::uniform({3}, {.maxval = 99, .dtype = int32});
    const Tensor last = inner() + random::uniform({3}, {.seed = 7});
    return stack({last, cast(whole, float32), cast(classes[0], float32), first});
  };
  const auto traced = function(body);
  traced();
  std::vector<float> previous;
  for (const int seed : {1, 2}) {
    random::set_seed(seed);
    const std::vector<float> calls[] = {Floats(body()), Floats(body())};
    random::set_seed(seed);
    EXPECT_EQ(Floats(traced()), calls[0]);
    EXPECT_EQ(Floats(traced()), calls[1]);
    EXPECT_NE(calls[0], calls[1]);
    EXPECT_NE(std::exchange(previous, calls[0]), calls[0]);
  }
  EXPECT_EQ(traced.trace_count(), 1);
}

TEST_F(Seed, TwoFunctionsDoNotRepeatEachOther) {
  random::set_seed(1);
  EXPECT_NE(Floats(function(Pair)()), Floats(function(Pair)()));
}

TEST_F(Seed, AnUnusedDrawIsNotComputed) {
  const auto f = function([](Tensor size) {
    random::uniform(gather(size, {5}));
    return size;
  });
  EXPECT_EQ(f(constant({1})).item<int>(), 1);
}

TEST_F(Seed, ALoadedNodeKeepsItsOwnSeedsAndIsRestarted) {
  const auto node = [](int seed2) {
    return raw_op("RandomUniform", {constant({2})},
                  {{"dtype", float32}, {"seed", 1}, {"seed2", seed2}})[0];
  };
  const auto graph = function([&] { return concat({node(0), node(1)}, 0); });
  const ConcreteFunction loaded =
      Model(graph.get_concrete_function().graph().as_graph_def()).prune({}, {"Identity"});
  for (const int seed : {5, 6}) {
    random::set_seed(seed);
    EXPECT_THAT(Floats(loaded()[0]), Near({0.81269646, 0.07857466, 0.05554414, 0.01869845}));
    EXPECT_THAT(Floats(loaded()[0][Slice{.stop = 2}]), Near({0.8489425, 0.09832478}));
  }
}

TEST_F(Seed, AGeneratorHasAStreamOfItsOwn) {
  const auto generator = random::Generator::from_seed(1);
  const auto draw = [&] {
    const Tensor first = generator.uniform({2});
    const Tensor second = generator.normal({2});
    const Tensor third = cast(generator.uniform({3}, {.maxval = 10, .dtype = int32}), float32);
    return concat({generator.truncated_normal({2}), third, second, first}, 0);
  };
  const auto expected =
      Near({-0.63026065, -1.4281083, 4, 5, 1, 1.6307176, 0.00784778, 0.78749514, 0.3906511});
  EXPECT_THAT(Floats(draw()), expected);
  EXPECT_THAT(generator.variables()[0].read_value().to_vector<int64_t>(), ElementsAre(2305, 0, 0));
  generator.reset_from_seed(1);
  EXPECT_THAT(Floats(function(draw)()), expected);
  generator.reset_from_seed(-5);
  EXPECT_THAT(generator.variables()[0].read_value().to_vector<int64_t>(), ElementsAre(-5, -1, -1));
  EXPECT_NE(Floats(random::Generator::from_non_deterministic_state().uniform({4})),
            Floats(random::Generator::from_non_deterministic_state().uniform({4})));
}

TEST_F(Seed, AVariableMadeInATraceStartsAsAnEagerOneWould) {
  Variable a;
  Variable b;
  random::set_seed(1);
  function([&] {
    if (a.has_value()) return;
    a = Variable(Pair());
    b = Variable(Pair());
  })();
  EXPECT_THAT(Floats(concat({a, b}, 0)), Near({0.16513085, 0.9014813, 0.51010704, 0.44353175}));
}

}  // namespace
}  // namespace tracefn::test
