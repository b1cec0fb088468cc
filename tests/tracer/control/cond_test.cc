#include "tracefn/tests/tracer/control/helpers.h"

namespace tracefn::test {
namespace {

using testing::Contains;
using testing::MatchesRegex;
using testing::UnorderedElementsAre;

Tensor Magnitude(const Tensor& x) {
  return cond(x > 0, [&] { return x; }, [&] { return -x; });
}

TEST(Cond, OneTraceServesBothBranches) {
  EXPECT_EQ(BothWays(Magnitude, 2).item<int>(), 2);
  EXPECT_EQ(BothWays(Magnitude, -3).item<int>(), 3);
  EXPECT_THAT(Integers(BothWays(Magnitude, {-4})), ElementsAre(4));
}

TEST(Cond, HasTensorFlowsNames) {
  const auto traced = function(Magnitude, {.args = {"x"}}).get_concrete_function(constant(1));
  EXPECT_THAT(Nodes(traced),
              ElementsAre("x:Placeholder", "Greater/y:Const", "Greater:Greater", "cond:StatelessIf",
                          "cond/Identity:Identity", "Identity:Identity"));
  EXPECT_THAT(FunctionNames(traced), UnorderedElementsAre(MatchesRegex("cond_true_[0-9]+"),
                                                          MatchesRegex("cond_false_[0-9]+")));
}

TEST(Cond, TracesBothBranchesOfAConstantAndRunsOne) {
  int calls = 0;
  const auto branch = [&](const char* text) {
    return [&calls, text] {
      ++calls;
      print(text);
    };
  };
  const auto f = function([&] { cond(constant(false), branch("yes"), branch("no")); });
  const Printed printed;
  f();
  f();
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(printed.text(), "no\nno\n");
  EXPECT_THAT(Nodes(f.get_concrete_function()), Contains("cond:If"));
}

TEST(Cond, KeepsProgramOrder) {
  Variable v(1);
  const auto f = function([&](const Tensor& doubles) {
    const Tensor before = v + 0;
    print("first");
    cond(doubles, [&] { print("second"), v.assign(v * 2); }, [&] { v.assign_add(1); });
    const Tensor between = cond(doubles, [&] { return v + 0; }, [&] { return -v; });
    print("third");
    v.assign_add(10);
    return stack({before, between, v + 0});
  });
  const Printed printed;
  EXPECT_THAT(Integers(f(true)), ElementsAre(1, 2, 12));
  EXPECT_THAT(Integers(f(false)), ElementsAre(12, -13, 23));
  EXPECT_EQ(printed.text(), "first\nsecond\nthird\nfirst\nthird\n");
}

TEST(Cond, PruningReachesInside) {
  Variable v(0);
  const auto f = function([&](const Tensor& x) {
    const auto bad = [&] { return gather(x, {3}); };
    cond(x > 0, bad, bad);
    cond(x > 0, [&] { return v.assign_add(1), bad(); }, bad);
    return x;
  });
  EXPECT_THAT(Integers(f({5})), ElementsAre(5));
  EXPECT_EQ(v.read_value().item<int>(), 1);
}

struct Pair {
  Tensor low, high;
  TRACEFN_STRUCT(low, high);
};

TEST(Cond, GivesStructuresAndCapturesFromEveryLevel) {
  const Tensor large = range(200);
  const auto f = [&](const Tensor& x) {
    Tensor y = x + 1;
    const auto [pair, number] = cond(
        x > 0,
        [&] {
          const Tensor inner = cond(x > 5, [&] { return y; }, [&] { return reduce_sum(large); });
          return std::tuple(Pair{x, inner}, 1);
        },
        [&] { return std::tuple(Pair{reduce_max(large), y}, x); });
    return stack({pair.low, pair.high, number});
  };
  EXPECT_THAT(Integers(BothWays(f, 7)), ElementsAre(7, 8, 1));
  EXPECT_THAT(Integers(BothWays(f, 2)), ElementsAre(2, 19900, 1));
  EXPECT_THAT(Integers(BothWays(f, -2)), ElementsAre(199, -1, -2));
}

TEST(Cond, MergesShapes) {
  const auto merged = [](const TensorShape& a, const TensorShape& b) {
    TensorShape shape;
    function([&](const Tensor& p) {
      shape = cond(p, [&] { return Ones(a); }, [&] { return Ones(b); }).shape();
    })(true);
    return shape;
  };
  EXPECT_EQ(merged({2, 3}, {2, 4}), TensorShape({2, none}));
  EXPECT_EQ(merged({2, 3}, {2}), TensorShape(none));
}

TEST(Cond, BranchesMustAgreeOnlyInATrace) {
  const auto dtypes = [] { cond(constant(true), [] { return 1; }, [] { return 1.0F; }); };
  const auto counts = [] {
    cond(constant(true), [] { return std::vector{1}; }, [] { return std::vector{1, 2}; });
  };
  const std::string text =
      "true_fn and false_fn arguments to tf.cond must have the same number, type, and overall "
      "structure of return values.";
  EXPECT_THAT([&] { function(dtypes)(); }, Raises<TypeError>(text));
  EXPECT_THAT([&] { function(counts)(); }, Raises<TypeError>(text));
  EXPECT_NO_THROW(dtypes());
  EXPECT_NO_THROW(counts());
}

TEST(Cond, ThePredicateIsABoolTensorOfOneElement) {
  const auto one = [] { return 1; };
  ExpectBothRaise<InvalidArgumentError>([&] { cond(constant(1), one, one); }, "but is int32");
  ExpectBothRaise<ValueError>([&] { cond(constant({true, true}), one, one); }, "shape (2,)");
  EXPECT_EQ(cond(true, one, one).item<int>(), 1);
  EXPECT_THAT([&] { function([&] { cond(true, one, one); })(); },
              Raises<TypeError>("must not be a C++ bool"));
  const auto open = function(Magnitude, {.input_signature = {TensorSpec({none}, int32)}});
  EXPECT_THROW(open({1, 2}), InvalidArgumentError);
}

TEST(Cond, ATensorMayNotLeakFromABranch) {
  const auto f = function([](const Tensor& x) {
    Tensor leaked;
    cond(x > 0, [&] { leaked = x + 1; }, [] {});
    return leaked * 2;
  });
  EXPECT_THAT([&] { f(1); },
              Raises<InaccessibleTensorError>("<tf.Tensor 'cond/add:0' shape=() dtype=int32> is "
                                              "out of scope and cannot be used here."));
}

struct Holder {
  Variable variable;
  TRACEFN_STRUCT(variable);
};

TEST(Cond, GivesTheValueOfAVariableButNeverItsHandle) {
  Holder a = {Variable(1)};
  Holder b = {Variable(2)};
  const auto value = [&](const Tensor& p) {
    return cond(p, [&] { return a.variable; }, [&] { return b.variable; });
  };
  EXPECT_EQ(BothWays(value, false).item<int>(), 2);
  const auto handle = [&](const Tensor& p) { cond(p, [&] { return a; }, [&] { return b; }); };
  EXPECT_THAT([&] { function(handle)(true); }, Raises<TypeError>("holds a Variable"));
}

TEST(SwitchCase, TakesTheLastBranchForAnyOtherIndex) {
  const auto f = [](const Tensor& i) {
    return switch_case(i, [] { return 10; }, [&] { return i + 20; }, [&] { return i * 100; });
  };
  const auto listed = [](const Tensor& i) {
    return switch_case(i, {[] { return constant(10); }, [&] { return i + 20; }});
  };
  for (const auto& [index, result] : {std::pair(0, 10), {1, 21}, {2, 200}, {3, 300}, {-1, -100}}) {
    EXPECT_EQ(BothWays(f, index).item<int>(), result);
  }
  EXPECT_EQ(BothWays(listed, 5).item<int>(), 25);
  EXPECT_THAT(Nodes(function(f).get_concrete_function(constant(0))),
              Contains("switch_case/indexed_case:StatelessCase"));
}

TEST(SwitchCase, RunsTheEffectsOfOneBranch) {
  const auto f = function([](const Tensor& i) {
    switch_case(i, [] { print("zero"); }, [] {}, [] { print("other"); });
  });
  const Printed printed;
  for (int i : {2, 1, 0}) f(i);
  EXPECT_EQ(printed.text(), "other\nzero\n");
}

TEST(SwitchCase, RefusesBadArguments) {
  const auto one = [] { return 1; };
  ExpectBothRaise<TypeError>([&] { switch_case(constant(1.0F), one); }, "but is float32");
  ExpectBothRaise<ValueError>([&] { switch_case(constant({0, 1}), one); }, "shape (2,)");
  ExpectBothRaise<ValueError>([] { switch_case(0, {}); }, "at least one branch");
  EXPECT_THAT([&] { function([&] { switch_case(0, one, one, [] { return "a"; }); })(); },
              Raises<TypeError>("branch 2 gives string Tensor"));
}

TEST(Asserts, CheckRanksAndDTypes) {
  using namespace debugging;
  const Tensor matrix = Ones({2, 3});
  ExpectBothRaise<ValueError>([&] { assert_rank(matrix, 1); }, "Received rank 2, shape (2, 3)");
  ExpectBothRaise<ValueError>([&] { assert_scalar(matrix, {.message = "loss"}); }, "loss. Tensor");
  ExpectBothRaise<ValueError>([&] { assert_rank_in(matrix, {}); }, "needs ranks");
  ExpectBothRaise<TypeError>([&] { assert_type(matrix, int32); }, "int32, but is float32");
  ExpectBothRaise<TypeError>([&] { assert_integer(matrix); }, "integer type");
  const auto f = function(
      [](const Tensor& x) {
        assert_rank_at_least(x, 1);
        assert_rank_in(x, {0, 2});
        assert_type(x, float32);
      },
      {.input_signature = {TensorSpec(TensorShape(none))}});
  EXPECT_NO_THROW(f(matrix));
  EXPECT_THAT([&] { f(1); }, Raises<InvalidArgumentError>("rank at least 1"));
  EXPECT_THAT([&] { f({1}); }, Raises<InvalidArgumentError>("rank 0 or 2"));
}

}  // namespace
}  // namespace tracefn::test
