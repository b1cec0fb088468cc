#include <random>

#include "tracefn/tests/tracer/control/helpers.h"

namespace tracefn::test {
namespace {

auto Refused(const std::string& text) {
  return testing::AllOf(Raises<OperatorNotAllowedInGraphError>(text),
                        Raises<Error>("tf::cond or tf::while_loop"));
}

TEST(AutoGraph, OneTraceServesBothSigns) {
  int runs = 0;
  const auto relu = function(
      [&](const Tensor& x) {
        ++runs;
        if (x > 0) return x;
        return zeros_like(x);
      },
      {.args = {"x"}});
  EXPECT_EQ(relu(3).item<int>(), 3);
  EXPECT_EQ(relu(-3).item<int>(), 0);
  EXPECT_EQ(relu.trace_count(), 1);
  EXPECT_EQ(runs, 2);
  EXPECT_THAT(Nodes(relu.get_concrete_function(1)),
              ElementsAre("x:Placeholder", "Greater/y:Const", "Greater:Greater", "cond:StatelessIf",
                          "Identity:Identity"));
}

TEST(AutoGraph, ShortCircuitsAsCppDoes) {
  const auto f = [](const Tensor& i) {
    const Tensor table = constant({5, 0, 7});
    if (i < 0 || i >= 3) return constant(-1);
    return i != 2 && gather(table, i) ? gather(table, i) : i * 100;
  };
  for (const auto& [i, result] : {std::pair(-1, -1), {0, 5}, {1, 100}, {2, 200}, {3, -1}}) {
    EXPECT_EQ(BothWays(f, i).item<int>(), result);
  }
}

TEST(AutoGraph, TestsAnyTensorOfOneElement) {
  const auto truth = [](const Tensor& x) { return constant(x ? 1 : 0); };
  EXPECT_EQ(BothWays(truth, {{0.5F}}).item<int>(), 1);
  EXPECT_EQ(BothWays(truth, {false}).item<int>(), 0);
  EXPECT_EQ(BothWays(truth, std::nanf("")).item<int>(), 1);
  EXPECT_EQ(BothWays(truth, "").item<int>(), 0);
  ExpectBothRaise<ValueError>([&] { truth(Ones({2})); }, "shape (2,) is ambiguous");
  const auto open = function(truth, {.input_signature = {TensorSpec({none})}});
  EXPECT_THROW(open({1, 2}), InvalidArgumentError);
}

TEST(AutoGraph, EffectsHappenOnceAndOnlyWhereTaken) {
  Variable v(0);
  const auto body = [&](const Tensor& x) {
    print("start");
    v.assign(1);
    if (x > 0) {
      print("positive");
      if (x > 5) v.assign_add(10);
    } else {
      debugging::assert_greater(x, -9);
    }
    v.assign(v * 2);
    if (x % 2 == 0) print("even", v);
    return v + 0;
  };
  const auto traced = function(body);
  for (int x : {7, 6, 2, 1, 0, -1}) {
    const auto outcome = [&](const auto& f) {
      const Printed printed;
      const int result = f(constant(x)).template item<int>();
      return std::pair(result, printed.text());
    };
    EXPECT_EQ(outcome(traced), outcome(body)) << x;
  }
  const Printed printed;
  EXPECT_THROW(traced(-9), InvalidArgumentError);
  EXPECT_EQ(CountOps(traced.get_concrete_function(0), "PrintV2"), 3);
}

TEST(AutoGraph, SuccessiveBranchesDoNotMultiplyTheGraph) {
  const auto f = [](Tensor x) {
    x = tanh(x);
    for (int i = 0; i < 6; ++i) {
      if (x > 0.1 * i) x = cos(x);
    }
    return exp(x);
  };
  for (float x : {-1.0F, 0.05F, 3.0F}) {
    EXPECT_FLOAT_EQ(function(f)(x).item<float>(), f(constant(x)).item<float>());
  }
  const ConcreteFunction traced = function(f).get_concrete_function(1.0F);
  EXPECT_EQ(CountOps(traced, "Tanh"), 1);
  EXPECT_EQ(CountOps(traced, "StatelessIf"), 6);
  EXPECT_EQ(CountOps(traced, "Exp"), 1);
}

TEST(AutoGraph, WorksInsideAndAfterOtherControlFlow) {
  const auto collatz = [](const Tensor& start) {
    const auto next =
        function([](const Tensor& n) { return n % 2 ? 3 * n + 1 : math::floordiv(n, 2); });
    const auto step = [&](const Tensor& n, const Tensor& peak) {
      if (n > peak) return std::tuple(next(n), n);
      return std::tuple(next(n), peak);
    };
    const auto [last, peak] = while_loop([](auto n, auto) { return n > 0 && n != 1; }, step,
                                         std::tuple(start, zeros_like(start)));
    return peak > 10 ? peak : next(last);
  };
  EXPECT_EQ(BothWays(collatz, 7).item<int>(), 52);
  EXPECT_EQ(BothWays(collatz, 8).item<int>(), 4);
  const auto clipped = [](const Tensor& x) {
    return map_fn([](const Tensor& item) { return item < 0 ? zeros_like(item) : item; }, x);
  };
  EXPECT_THAT(Integers(BothWays(clipped, {-1, 2})), ElementsAre(0, 2));
}

TEST(AutoGraph, AnswersOneTensorOnce) {
  int runs = 0;
  const auto f = function([&](Tensor x, const Tensor& flag) {
    ++runs;
    for (int i = 0; i < 100; ++i) x = flag ? x + 1 : x - 1;
    return cond(x != 0, [&] { return flag ? x : x * 2; }, [&] { return x; });
  });
  EXPECT_EQ(f(0, true).item<int>(), 100);
  EXPECT_EQ(f(0, false).item<int>(), -200);
  EXPECT_EQ(runs, 2);
  EXPECT_EQ(CountOps(f.get_concrete_function(0, true), "StatelessIf"), 3);
}

TEST(AutoGraph, AKnownConditionNeedsNoReplay) {
  const Tensor outside = constant(2.0F);
  const auto f = function([&, runs = 0](Tensor x) mutable {
    EXPECT_EQ(++runs, 1);
    if (outside && shape(x)[0] == 1) x = x * 2;
    for (Tensor i = constant(0.0F); i < 100; i = i + 1) x = x + 1;
    return x;
  });
  EXPECT_THAT(Integers(f({3})), ElementsAre(106));
}

TEST(AutoGraph, PathsMayDifferInShapeAlone) {
  const auto shapes = function([](const Tensor& p) { return p ? Ones({2, 3}) : Ones({2, 4}); });
  EXPECT_EQ(shapes.get_concrete_function(true).outputs()[0].shape(), TensorShape({2, none}));
  EXPECT_EQ(shapes(false).shape(), TensorShape({2, 4}));
  const auto dtypes = function([](const Tensor& p) { return p ? constant(1) : constant(1.0); });
  EXPECT_THAT([&] { dtypes(true); }, Raises<TypeError>("and another float64 Tensor"));
  const auto counts = function([](const Tensor& p) { return std::vector<Tensor>(p ? 1 : 2, p); });
  EXPECT_THAT([&] { counts(true); }, Raises<TypeError>("overall structure"));
}

Tensor CountAbove(const Tensor& x, int most) {
  int count = 0;
  while (count < most && x > count) ++count;
  return constant(count);
}

TEST(AutoGraph, AllowsSixtyFourPaths) {
  const auto f = function(CountAbove);
  for (int x : {0, 17, 99}) EXPECT_EQ(f(x, 63).item<int>(), std::min(x, 63));
  EXPECT_THAT([&] { f(1, 64); }, Refused("more than 64 paths"));
}

TEST(AutoGraph, RefusesANativeLoop) {
  const auto trace = [](auto f) { return [f] { function(f)(1); }; };
  EXPECT_THAT(trace([](Tensor x) {
                while (x < 10) x = x + 1;
              }),
              Refused("more than 64 paths"));
  EXPECT_THAT(trace([](Tensor x) {
                try {
                  while (!(x > 10)) x = x + 1;
                } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
                }
              }),
              Refused("more than 64 paths"));
  EXPECT_THAT(trace([](const Tensor& x) {
                while (x) continue;
              }),
              Refused("never end"));
}

TEST(AutoGraph, RefusesWhatCannotBeRepeated) {
  const auto changing = function([n = 0](const Tensor& x) mutable { return x > 0 ? x + ++n : x; });
  EXPECT_THAT([&] { changing(1); }, Refused("`mutable`"));
  int runs = 0;
  const auto counting = function([&](const Tensor& x) { return x > ++runs ? x : -x; });
  EXPECT_THAT([&] { counting(1); }, Refused("another node 'Greater/y'"));
  const auto inside = function([&](const Tensor& x) {
    return cond(x > 0, [&] { return x + ++runs; }, [&] { return x; }) ? x : -x;
  });
  EXPECT_THAT([&] { inside(1); }, Refused("another node 'cond'"));
  runs = 0;
  const auto once = function([&](const Tensor& x) { return runs++ % 2 == 0 && x ? x : -x; });
  EXPECT_THAT([&] { once(1); }, Refused("did not test"));
}

TEST(AutoGraph, APathThatThrowsFailsTheTrace) {
  const auto f = function([](const Tensor& x) {
    if (x > 0) return x;
    throw std::domain_error("negative");
  });
  EXPECT_THROW(f(1), std::domain_error);
  EXPECT_EQ(f.trace_count(), 0);
}

TEST(AutoGraph, ALeakedTensorHasNoTruth) {
  Tensor leaked;
  function([&](const Tensor& x) { leaked = x > 0; })(1);
  ExpectBothRaise<TypeError>([&] { return leaked ? print("yes") : print("no"); }, "out of scope");
}

TEST(AutoGraph, MakesEachVariableOnce) {
  Variable shared;
  Variable negative;
  Variable inner;
  const auto f = function([&](const Tensor& x) {
    if (!shared.has_value()) shared = Variable(x * 2);
    shared.assign_add(1);
    if (x > 0) return shared + 0;
    if (!negative.has_value()) negative = Variable(100);
    const auto branch = [&] {
      if (!inner.has_value()) inner = Variable(constant(1000) * 2);
      return x < -5 ? inner + 0 : -inner;
    };
    return negative.assign_add(1) + cond(x < 0, branch, [] { return 0; });
  });
  EXPECT_EQ(f(3).item<int>(), 7);
  EXPECT_EQ(f(-1).item<int>(), 101 - 2000);
  EXPECT_EQ(f(-6).item<int>(), 102 + 2000);
  EXPECT_EQ(f(3).item<int>(), 10);
  const auto always = function([](const Tensor& x) { return x > 0 ? x : Variable(1) + 0; });
  EXPECT_THAT([&] { always(1); }, Raises<ValueError>("singleton tf.Variables"));
}

TEST(AutoGraph, TakesVariablesAsArguments) {
  const auto f = function([](Variable a, Variable b, const Tensor& x) {
    (x > 0 ? a : b).assign_add(x);
    return a + b;
  });
  const Variable a(10);
  const Variable b(20);
  EXPECT_EQ(f(a, b, 1).item<int>(), 31);
  EXPECT_EQ(f(a, b, -2).item<int>(), 29);
  EXPECT_EQ(f(a, a, -2).item<int>(), 18);
}

TEST(AutoGraph, ATapeWorksOnEachPath) {
  const auto slope = [](const Tensor& x) {
    GradientTape tape;
    tape.watch(x);
    const Tensor square = x * x;
    return tape.gradient(x > 0 ? square * x : square * 5, x);
  };
  EXPECT_EQ(BothWays(slope, 2.0F).item<float>(), 12);
  EXPECT_EQ(BothWays(slope, -1.0F).item<float>(), -10);
}

TEST(AutoGraph, OnlyTheBranchThatIsTakenDraws) {
  const auto f = [](const Tensor& skips) {
    if (skips) random::uniform({2});
    return random::uniform({2});
  };
  for (bool skips : {false, true}) {
    random::set_seed(1);
    const Tensor eager = f(constant(skips));
    random::set_seed(1);
    EXPECT_EQ(Floats(function(f)(skips)), Floats(eager));
  }
  random::set_seed(std::nullopt);
}

// A seeded program over a few registers, two variables and the print stream.
class RandomProgram {
 public:
  explicit RandomProgram(uint32_t seed) : random_(seed), body_(MakeBlock(0)) {}

  Tensor Run(const Tensor& input) const {
    variables_[0].assign(1);
    variables_[1].assign(2);
    Registers registers = {input[0], input[1], input[2]};
    body_(registers);
    return stack({registers[0], registers[1], registers[2], variables_[0], variables_[1]});
  }

 private:
  using Registers = std::array<Tensor, 3>;
  using Code = std::function<void(Registers&)>;

  int Below(int limit) { return static_cast<int>(random_() % limit); }

  Code MakeBlock(int depth) {
    std::vector<Code> statements(Below(depth == 0 ? 6 : 3) + (depth == 0 ? 2 : 0));
    for (Code& statement : statements) statement = MakeStatement(depth);
    return [statements](Registers& r) {
      for (const Code& statement : statements) statement(r);
    };
  }

  Code MakeStatement(int depth) {
    const int a = Below(3);
    const int b = Below(3);
    const int k = Below(2);
    const int kind = Below(forks_ < 5 && depth < 3 ? 13 : 7);
    if (kind == 0) return [=](Registers& r) { r[a] = r[a] + r[b]; };
    if (kind == 1) return [=](Registers& r) { r[a] = r[b] - k; };
    if (kind == 2) return [=](Registers& r) { r[a] = k ? constant(b) : r[b]; };
    if (kind == 3) return [=, this](Registers& r) { r[a] = r[b] + variables_[k]; };
    if (kind == 4) return [=, this](Registers& r) { variables_[k].assign_add(r[a]); };
    if (kind == 5) return [=, this](Registers& r) { r[a] = r[b] + gather(large_, k); };
    if (kind == 6) return [=](Registers& r) { print(r[a]); };
    ++forks_;
    const Code first = MakeBlock(depth + 1);
    const Code second = MakeBlock(depth + 1);
    const auto after = [](const Code& code, Registers r) { return code(r), r; };
    if (kind == 7) {
      return [=](Registers& r) {
        r = cond(r[a] > r[b], [&] { return after(first, r); }, [&] { return after(second, r); });
      };
    }
    if (kind == 8) {
      return [=](Registers& r) {
        r = while_loop([&](const Registers& now) { return now[a] < 3; },
                       [&](const Registers& now) { return after(first, now); }, r,
                       {.maximum_iterations = 2});
      };
    }
    return [=](Registers& r) { (r[a] > k ? first : second)(r); };
  }

  std::mt19937 random_;
  int forks_ = 0;
  mutable std::array<Variable, 2> variables_ = {Variable(0), Variable(0)};
  const Tensor large_ = range(3, 200);
  const Code body_;
};

TEST(AutoGraph, RandomProgramsGiveTheirEagerResults) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    const RandomProgram program(seed);
    const auto eager = [&](const Tensor& input) { return program.Run(input); };
    const auto traced = function(eager);
    for (int bits = 0; bits < 8; ++bits) {
      const Tensor input = constant({bits & 1 ? 2 : -1, bits & 2 ? 3 : 0, bits & 4 ? 1 : -4});
      const auto outcome = [&](const auto& f) {
        const Printed printed;
        const std::vector<int> results = Integers(f(input));
        return std::pair(results, printed.text());
      };
      ASSERT_EQ(outcome(traced), outcome(eager)) << "seed " << seed << ", input " << input;
    }
  }
}

}  // namespace
}  // namespace tracefn::test
