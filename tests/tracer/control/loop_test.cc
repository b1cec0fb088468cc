#include "tracefn/tests/tracer/control/helpers.h"

namespace tracefn::test {
namespace {

using testing::Contains;
using testing::IsSupersetOf;
using testing::MatchesRegex;
using testing::UnorderedElementsAre;

Tensor SumBelow(const Tensor& n) {
  Tensor i = constant(0);
  Tensor sum = constant(0);
  std::tie(i, sum) =
      while_loop([&](auto i, auto) { return i < n; },
                 [](auto i, auto sum) { return std::tuple(i + 1, sum + i); }, std::tuple(i, sum));
  return sum;
}

TEST(WhileLoop, TurnsAsOftenAsTheDataSays) {
  EXPECT_EQ(BothWays(SumBelow, 5).item<int>(), 10);
  EXPECT_EQ(BothWays(SumBelow, 0).item<int>(), 0);
}

TEST(WhileLoop, HasTensorFlowsNames) {
  std::string result;
  const auto f = function([&](const Tensor& x) {
    result = to_string(while_loop([](auto i) { return i < 3; }, [](auto i) { return i + 1; }, x));
  });
  const ConcreteFunction traced = f.get_concrete_function(constant(1));
  EXPECT_THAT(result, HasSubstr("\"while:2\""));
  EXPECT_THAT(Nodes(traced), IsSupersetOf({"while/maximum_iterations:Const",
                                           "while/loop_counter:Const", "while:StatelessWhile"}));
  EXPECT_THAT(FunctionNames(traced), UnorderedElementsAre(MatchesRegex("while_cond_[0-9]+"),
                                                          MatchesRegex("while_body_[0-9]+")));
}

TEST(WhileLoop, TracesItsBodyForZeroTurns) {
  int calls = 0;
  const auto f = [&] { while_loop([] { return false; }, [&] { ++calls; }); };
  f();
  EXPECT_EQ(calls, 0);
  function(f)();
  EXPECT_EQ(calls, 1);
}

TEST(WhileLoop, MaximumIterationsStopsSilently) {
  const auto f = [](const Tensor& most) {
    return while_loop([](auto i) { return i < 10; }, [](auto i) { return i + 2; }, 0,
                      {.maximum_iterations = most});
  };
  EXPECT_EQ(BothWays(f, 3).item<int>(), 6);
  EXPECT_EQ(BothWays(f, int64_t{100}).item<int>(), 10);
  EXPECT_EQ(BothWays(f, -1).item<int>(), 0);
  ExpectBothRaise<TypeError>([&] { f(constant(1.5F)); }, "but is float32");
  ExpectBothRaise<ValueError>([&] { f(constant({1, 2})); }, "must be a scalar");
}

TEST(WhileLoop, EffectsOfTheConditionRunOnceMoreThanTheBody) {
  Variable tests(0);
  Variable turns(0);
  const auto f = [&](const Tensor& most) {
    tests.assign(0);
    turns.assign(0);
    while_loop([&] { return tests.assign_add(1), turns < 4; }, [&] { turns.assign_add(1); },
               {.maximum_iterations = most});
    return stack({tests + 0, turns + 0});
  };
  EXPECT_THAT(Integers(BothWays(f, 9)), ElementsAre(5, 4));
  EXPECT_THAT(Integers(BothWays(f, 2)), ElementsAre(3, 2));
  EXPECT_THAT(Nodes(function(f).get_concrete_function(constant(1))), Contains("while:While"));
}

TEST(WhileLoop, AnUnusedPureLoopIsSkipped) {
  const auto f = function([](const Tensor& x) {
    while_loop([](auto) { return true; }, [](auto y) { return gather(y, {3}); }, x);
    return x;
  });
  EXPECT_THAT(Integers(f({1})), ElementsAre(1));
}

TEST(WhileLoop, NestsAndCarriesStructures) {
  using State = std::map<std::string, Tensor>;
  const auto f = [](const Tensor& n) {
    const auto step = [&](const State& state) {
      const Tensor& i = state.at("i");
      const Tensor term = cond(i % 2 == 0, [&] { return SumBelow(i); }, [&] { return n; });
      return State{{"i", i + 1}, {"total", state.at("total") + term}};
    };
    return while_loop([&](const State& state) { return state.at("i") < n; }, step,
                      State{{"i", constant(0)}, {"total", zeros_like(n)}})
        .at("total");
  };
  EXPECT_EQ(function(f)(5).item<int>(), 0 + 5 + 1 + 5 + 6);
  EXPECT_EQ(f(constant(5)).item<int>(), 17);
}

TEST(WhileLoop, VariablesKeepStructureAndDType) {
  const auto always = [](auto) { return true; };
  const auto longer = [](std::vector<Tensor> list) { return list.push_back(list[0]), list; };
  ExpectBothRaise<ValueError>([&] { while_loop(always, longer, std::vector{1}); }, "structure");
  ExpectBothRaise<TypeError>(
      [&] { while_loop(always, [](auto x) { return cast(x, float32); }, 1); },
      "enters the loop with dtype int32, but has dtype float32 after one iteration");
  ExpectBothRaise<InvalidArgumentError>([] { while_loop([] { return 1; }, [] {}); }, "is int32");
}

TEST(WhileLoop, ShapesGrowOnlyEagerlyOrUnderInvariants) {
  WhileLoopOptions options;
  const auto f = [&](const Tensor& x) {
    return while_loop([](auto y) { return size(y) < 4; }, [](auto y) { return concat({y, y}, 0); },
                      x, options);
  };
  const auto trace = [&] { function(f)({7}); };
  EXPECT_EQ(f(constant({7})).shape(), TensorShape({4}));
  EXPECT_THAT(trace, Raises<ValueError>("enters the loop with shape (1,), but has shape (2,) after "
                                        "one iteration"));
  options.shape_invariants = {{none}};
  EXPECT_THAT(Integers(function(f)({7})), ElementsAre(7, 7, 7, 7));
  options.shape_invariants = {{2}};
  EXPECT_THAT(trace, Raises<ValueError>("shape invariant (2,)"));
  options.shape_invariants = {{none}, {}};
  EXPECT_THAT(trace, Raises<ValueError>("2 shapes"));
}

TEST(MapFn, StacksTheResultOfEachRow) {
  const auto norms = [](const Tensor& x) {
    return map_fn([&](auto row) { return cast(reduce_sum(row * row) + size(x), float32); }, x);
  };
  EXPECT_THAT(Floats(BothWays(norms, {{1, 2}, {3, 4}})), ElementsAre(9, 29));
  const Tensor empty = zeros({0, 2}, int32);
  EXPECT_EQ(to_string(norms(empty)), "tf.Tensor([], shape=(0,), dtype=float32)");
  EXPECT_EQ(to_string(function(norms)(empty)), to_string(norms(empty)));
  EXPECT_EQ(function(norms).get_concrete_function(TensorSpec({3, 2}, int32)).outputs()[0].shape(),
            TensorShape({3}));
}

TEST(MapFn, TakesAndGivesStructures) {
  const auto f = [](const Tensor& x) {
    const auto [sums, products] =
        map_fn([](auto row) { return std::pair(row.first + row.second, row.first * row.second); },
               std::pair(x, x + 1));
    return concat({sums, products}, 0);
  };
  EXPECT_THAT(Integers(BothWays(f, {1, 2})), ElementsAre(3, 5, 2, 6));
}

TEST(MapFn, RunsEffectsInOrder) {
  const Printed printed;
  function([](const Tensor& x) { map_fn([](auto row) { print(row); }, x); })({3, 1, 2});
  EXPECT_EQ(printed.text(), "3\n1\n2\n");
}

TEST(MapFn, NeedsEquallyManyRows) {
  const auto first = [](auto row) { return row.first; };
  ExpectBothRaise<ValueError>([&] { map_fn(first, std::pair(Ones({2}), Ones({3}))); }, "2 and 3");
  ExpectBothRaise<ValueError>([&] { map_fn(first, std::pair(Ones({}), Ones({}))); }, "scalar");
  ExpectBothRaise<ValueError>([] { map_fn([](auto) {}, std::vector<Tensor>()); }, "no tensor");
  ExpectBothRaise<TypeError>([] { map_fn([](auto) {}, TensorArray(int32)); }, "only dense");
  const auto open = function([&](Tensor a, Tensor b) { return map_fn(first, std::pair(a, b)); },
                             {.input_signature = {TensorSpec({none}), TensorSpec({none})}});
  EXPECT_THAT([&] { open({1}, {1, 2}); }, Raises<InvalidArgumentError>("equally many rows"));
}

TEST(Scan, StacksEachAccumulator) {
  const auto digits = [](auto number, auto digit) { return number * 10 + digit; };
  const auto with = [&](const ScanOptions& options) {
    return [=](const Tensor& x) { return scan(digits, x, zeros_like(reduce_sum(x)) + 9, options); };
  };
  const auto without = [&](const ScanOptions& options) {
    return [=](const Tensor& x) { return scan(digits, x, options); };
  };
  const Tensor x = constant({1, 2, 3});
  for (const auto& [f, expected] :
       {std::pair<std::function<Tensor(Tensor)>, std::vector<int>>{with({}), {91, 912, 9123}},
        {with({.reverse = true}), {9321, 932, 93}},
        {without({}), {1, 12, 123}},
        {without({.reverse = true}), {321, 32, 3}}}) {
    EXPECT_EQ(Integers(f(x)), expected);
    EXPECT_EQ(Integers(function(f)(x)), expected);
    EXPECT_EQ(Integers(function(f, {.input_signature = {TensorSpec({none}, int32)}})(x)), expected);
  }
  const Tensor empty = zeros({0}, int32);
  EXPECT_EQ(with({})(empty).shape(), TensorShape({0}));
  EXPECT_EQ(function(with({}))(empty).shape(), TensorShape({0}));
  ExpectBothRaise<ValueError>([&] { scan(digits, empty); }, "needs an initializer");
  ExpectBothRaise<TypeError>([&] { scan([](auto, auto y) { return y; }, x, 1.0F); }, "dtype");
}

TEST(Scan, CarriesStructures) {
  const auto fibonacci = [](const Tensor& x) {
    const auto next = [](auto two, auto) { return std::pair(two.second, two.first + two.second); };
    return scan(next, x, std::pair(0, 1)).first;
  };
  EXPECT_THAT(Integers(BothWays(fibonacci, zeros({6}))), ElementsAre(1, 1, 2, 3, 5, 8));
}

TEST(TensorArray, IsFilledByALoop) {
  TensorShape shape;
  const auto squares = [&](const Tensor& n) {
    const auto [count, array] = while_loop(
        [&](auto i, auto) { return i < n; },
        [](auto i, auto array) { return std::tuple(i + 1, array.write(i, stack({i, i * i}))); },
        std::tuple(0, TensorArray(int32, {.size = n})));
    shape = array.stack().shape();
    return array.stack();
  };
  EXPECT_THAT(Integers(BothWays(squares, 3)), ElementsAre(0, 0, 1, 1, 2, 4));
  EXPECT_EQ(shape, TensorShape({none, 2}));
  EXPECT_EQ(squares(constant(0)).shape(), TensorShape({0}));
}

TEST(TensorArray, GrowsInBranches) {
  const auto positives = [](const Tensor& x) {
    const auto step = [&](const Tensor& i, const TensorArray& kept) {
      const auto keep = [&] { return kept.write(kept.size(), x[i]); };
      return std::pair(i + 1, cond(x[i] <= 0, [&] { return kept; }, keep));
    };
    return while_loop([&](auto i, auto) { return i < size(x); }, step,
                      std::pair(0, TensorArray(int32, {.dynamic_size = true})))
        .second.stack();
  };
  const Tensor x = constant({3, -1, 0, 5});
  EXPECT_THAT(Integers(positives(x)), ElementsAre(3, 5));
  EXPECT_THAT(Integers(function(positives)(x)), ElementsAre(3, 5));
  EXPECT_EQ(function(positives)({-1}).shape(), TensorShape({0}));
}

TEST(TensorArray, ReadsAndWritesManyElements) {
  const auto f = [](const Tensor& x) {
    const TensorArray rows = TensorArray(int32).unstack(x);
    const TensorArray changed = rows.scatter({2, 0}, {{7, 7}, {8, 8}});
    const TensorArray pieces = TensorArray(int32, {.size = 2}).split(x, {1, 2});
    const TensorArray holed = TensorArray(int32, {.size = 2}).write(1, {9, 9});
    return concat({rows.read(0), changed.concat(), reshape(rows.gather({2}), {-1}),
                   pieces.concat()[1], holed.read(0), stack({rows.size(), size(pieces.read(1))})},
                  0);
  };
  EXPECT_THAT(Integers(BothWays(f, {{1, 2}, {3, 4}, {5, 6}})),
              ElementsAre(1, 2, 8, 8, 3, 4, 7, 7, 5, 6, 3, 4, 0, 0, 3, 4));
}

TEST(TensorArray, PassesThroughANestedFunctionAndFromEagerCode) {
  const auto append = function([](TensorArray array, Tensor x) { return array.write(1, x); });
  const TensorArray eager = TensorArray(int32, {.size = 2}).write(0, 4);
  EXPECT_THAT(Integers(function([&](Tensor x) { return append(eager, x).stack(); })(5)),
              ElementsAre(4, 5));
  EXPECT_THAT(Integers(eager.stack()), ElementsAre(4, 0));
}

TEST(TensorArray, RefusesWhatDoesNotFit) {
  const auto two = [] { return TensorArray(int32, {.size = 2}); };
  const auto show = [](const TensorArray& array) { print(array.stack()); };
  ExpectBothRaise<InvalidArgumentError>([&] { show(two().write(2, 1)); }, "element 2");
  ExpectBothRaise<InvalidArgumentError>([&] { print(two().read(-1)); }, "element -1");
  ExpectBothRaise<InvalidArgumentError>([&] { (void)two().scatter({2}, {1}); }, "past the end");
  ExpectBothRaise<InvalidArgumentError>([&] { show(TensorArray(int32, {.size = -2})); }, "-2");
  ExpectBothRaise<TypeError>([&] { show(two().write(0, Ones({}))); }, "holds int32");
  ExpectBothRaise<ValueError>([&] { show(two().write(0, {1}).write(1, {1, 2})); },
                              "Inconsistent shapes: saw (2,) but expected (1,)");
  ExpectBothRaise<ValueError>([&] { show(two().unstack(1)); }, "no rows");
  ExpectBothRaise<ValueError>([&] { show(TensorArray()); }, "has no value");
  const TensorArray uneven = TensorArray(int32, {.size = 2, .infer_shape = false});
  EXPECT_THAT(Integers(uneven.write(0, {1}).write(1, {2, 3}).concat()), ElementsAre(1, 2, 3));
  const auto shrinks = [&] {
    while_loop([](auto) { return true; }, [](auto array) { return array.unstack({1}); }, two());
  };
  EXPECT_THAT([&] { function(shrinks)(); }, Raises<ValueError>("size=1"));
}

TEST(MovingSlice, AgreesWithEagerSlicesAlsoOnErrors) {
  const Tensor x = reshape(range(20), {4, 5});
  const auto slice = [&](const Tensor& i, const Tensor& j, const Tensor& step) {
    return x[{i, Slice{j, none, step}}];
  };
  const auto traced = function(slice);
  const auto outcome = [](const auto& f, int64_t i, int64_t j, int64_t step) -> std::string {
    try {
      return to_string(f(constant(i), constant(j), constant(step)));
    } catch (const InvalidArgumentError&) {
      return "refused";
    }
  };
  const int64_t numbers[] = {INT64_MIN, -5, -4, -1, 0, 1, 3, 4, INT64_MAX};
  for (const int64_t i : numbers) {
    for (const int64_t j : numbers) {
      for (const int64_t step : numbers) {
        ASSERT_EQ(outcome(traced, i, j, step), outcome(slice, i, j, step));
      }
    }
  }
}

TEST(RecycledLists, ShowNothingOfAnEarlierCall) {
  const auto f = function([](const Tensor& size, const Tensor& at) {
    return TensorArray(float32, {.size = size}).write(at, 7.0F).stack();
  });
  for (const auto& [size, at] : {std::pair(3, 0), {3, 2}, {90, 80}, {2, 1}, {200, 5}}) {
    std::vector<float> expected(size);
    expected[at] = 7;
    EXPECT_EQ(Floats(f(constant(size), constant(at))), expected);
  }
}

}  // namespace
}  // namespace tracefn::test
