#include <fmt/ranges.h>

#include <thread>

#include "tracefn/tests/tracer/helpers.h"
#include "tracefn/tracer/internal/concrete.h"

namespace tracefn::test {
namespace {

float Value(const Tensor& tensor) { return tensor.item<float>(); }

// "name:Op(inputs)" for each node.
std::vector<std::string> Nodes(const ConcreteFunction& function) {
  std::vector<std::string> nodes;
  for (const auto& node : internal::ConcreteAccess::Get(function).source().nodes) {
    nodes.push_back(fmt::format("{}:{}({})", node.name, node.op, fmt::join(node.inputs, " ")));
  }
  return nodes;
}

// Each test runs with its functions traced, and again with them eager.
class BothModes : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override { config::run_functions_eagerly(GetParam()); }
  void TearDown() override { config::run_functions_eagerly(false); }
};
INSTANTIATE_TEST_SUITE_P(Variable, BothModes, testing::Bool());

TEST(Variable, DescribesItself) {
  const Variable v({1.0F, 2.0F});
  EXPECT_EQ(to_string(v),
            "<tf.Variable 'Variable:0' shape=(2,) dtype=float32, numpy=array([1., 2.], "
            "dtype=float32)>");
  EXPECT_EQ(fmt::format("{}", Variable({{1, 2}, {3, 4}}, {.name = "m"})),
            "<tf.Variable 'm:0' shape=(2, 2) dtype=int32, numpy=\n"
            "array([[1, 2],\n       [3, 4]], dtype=int32)>");
  EXPECT_EQ(to_string(Variable(1, {.dtype = float64})),
            "<tf.Variable 'Variable:0' shape=() dtype=float64, numpy=1.0>");
  EXPECT_THAT(
      to_string(Variable(range(30))),
      HasSubstr(
          "numpy=\narray([ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15, 16,\n"
          "       17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29], dtype=int32)>"));
  EXPECT_THAT(to_string(Variable(ones({2, 1, 2}, {.dtype = float64}))),
              HasSubstr("array([[[1., 1.]],\n\n       [[1., 1.]]])>"));
  EXPECT_THAT(to_string(Variable(zeros({0, 2}))),
              HasSubstr("array([], shape=(0, 2), dtype=float32)"));
  EXPECT_EQ(Variable({1.0F}).shape(), TensorShape({1}));
  EXPECT_EQ(Variable({{1.0F}}).shape(), TensorShape({1, 1}));
  EXPECT_EQ(Variable{1.0F}.shape(), TensorShape({}));
  EXPECT_EQ(Variable("text").read_value().item<std::string>(), "text");
  EXPECT_TRUE(v.trainable());
  EXPECT_THAT([] { Variable() + 1; }, Raises<ValueError>("this Variable has no value"));
}

TEST(Variable, CopiesShareButReadsAreSnapshots) {
  const Variable v(1.0F);
  const Variable same = v;  // NOLINT(performance-unnecessary-copy-initialization)
  const Variable other(v, {.name = "other"});
  const Tensor before = v.read_value();
  const Variable returned = v.assign(2);
  v.assign_add(3);
  EXPECT_TRUE(same.is(v) && !other.is(v));
  EXPECT_EQ(Value(same), 5);
  EXPECT_EQ(Value(returned), 5);
  EXPECT_EQ(Value(other), 1);
  EXPECT_EQ(Value(before), 1);
}

TEST(Variable, CopiesBorrowedMemory) {
  std::vector<float> memory = {1, 2};
  const Variable v(borrow(memory));
  memory[0] = 7;
  EXPECT_THAT(Floats(v), ElementsAre(1, 2));
  v.assign(borrow(memory));
  memory[1] = 8;
  EXPECT_THAT(Floats(v), ElementsAre(7, 2));
}

TEST_P(BothModes, RefusesOtherShapesAndDTypes) {
  const Variable v({1.0F, 2.0F});
  EXPECT_THAT(function([&] { v.assign({1, 2, 3}); }),
              Raises<ValueError>("The variable shape (2,), and the assigned value shape (3,) are"));
  EXPECT_THAT(function([&] { v.assign(1); }), Raises<ValueError>("incompatible"));
  EXPECT_THAT(function([&] { v.assign(constant({1, 2})); }),
              Raises<ValueError>("is float32, but was given a int32 tensor"));
  EXPECT_THAT(function([&] { v.assign_add(1); }),
              Raises<Error>("Cannot update variable with shape [2] using a Tensor with shape []"));
  EXPECT_THAT(Floats(v), ElementsAre(1, 2));
}

TEST(Variable, AShapeThatOnlyTheCallKnowsIsCheckedThen) {
  const Variable v({1.0F, 2.0F});
  const auto set =
      function([&](Tensor x) { v.assign(x); }, {.input_signature = {TensorSpec({none})}});
  EXPECT_THAT([&] { set(Ones({3})); }, Raises<InvalidArgumentError>("incompatible"));
  EXPECT_THAT([&] { v.assign_add(1); }, Raises<InvalidArgumentError>("shapes must be equal"));
}

TEST_P(BothModes, AnOpenShapeMayChange) {
  const Variable v({1.0F}, {.shape = TensorShape({none})});
  const auto grow = function([&] { return size(v.assign(concat({v, v}, 0))); });
  EXPECT_EQ(grow().item<int>(), 2);
  EXPECT_EQ(grow().item<int>(), 4);
}

TEST_P(BothModes, AssignsToASlice) {
  const Variable v({{1.0F, 2.0F, 3.0F}, {4.0F, 5.0F, 6.0F}});
  const auto f = function([&](Tensor row) {
    const Tensor before = v[0];
    v[0].assign(7);
    v[{row, Slice{.step = -2}}].assign({8, 9});
    v[{all, newaxis, 1}].assign({{0}, {-1}});
    v[Slice{.start = 2}].assign(100);
    return before + v[{0, 0}];
  });
  EXPECT_THAT(Floats(f(1)), ElementsAre(8, 9, 10));
  EXPECT_THAT(Floats(v), ElementsAre(7, 0, 7, 9, -1, 8));
  EXPECT_THAT(
      function([&] { v[0].assign({1, 2}); }),
      Raises<InvalidArgumentError>("Cannot broadcast input shape [2] into final shape [3]"));
  EXPECT_THAT([&] { f(2); }, Raises<InvalidArgumentError>("out of bounds"));
  EXPECT_THAT(Floats(function([&] { return v[1]; })()), ElementsAre(9, -1, 8));
}

TEST_P(BothModes, StaysLiveWhenCaptured) {
  const Variable v(2.0F);
  const auto f = function([&](Tensor x) { return x * v; });
  for (int i = 2; i < 7; ++i) {
    v.assign(i);
    EXPECT_EQ(Value(f(3.0F)), 3 * i);
  }
}

TEST(Variable, AnAssignmentReachesPackedWeights) {
  const Variable w(Ones({64, 64}));
  const auto f = function([&](Tensor x) { return reduce_max(nn::relu(matmul(x, w) + 1)); });
  Runner runner(f.get_concrete_function(Ones({4, 64})));
  runner.bind_input(Ones({4, 64}));
  for (int i = 1; i < 5; ++i) {
    EXPECT_EQ(Value(f(Ones({4, 64}))), 64 * i + 1);
    ASSERT_TRUE(runner.run().ok());
    EXPECT_EQ(Value(runner.output()), 64 * i + 1);
    w.assign_add(Ones({64, 64}));
  }
  EXPECT_EQ(f.trace_count(), 1);
}

TEST(Variable, IsCapturedOnceAndReadAtEachUse) {
  const Variable v(2.0F);
  const auto f = function(
      [&](Tensor x) {
        const Tensor product = x * v;
        return product + v;
      },
      {.args = {"x"}});
  EXPECT_THAT(Nodes(f.get_concrete_function(1.0F)),
              ElementsAre("x:Placeholder()", "mul/ReadVariableOp/resource:Placeholder()",
                          "mul/ReadVariableOp:ReadVariableOp(mul/ReadVariableOp/resource)",
                          "mul:Mul(x mul/ReadVariableOp)",
                          "add/ReadVariableOp:ReadVariableOp(mul/ReadVariableOp/resource)",
                          "add:AddV2(mul add/ReadVariableOp)", "Identity:Identity(add ^NoOp)",
                          "NoOp:NoOp(^add/ReadVariableOp ^mul/ReadVariableOp)"));
}

TEST(Variable, NoEdgeJoinsTwoVariablesOrAVariableAndAPrint) {
  const Variable a(1.0F);
  const Variable b(1.0F);
  const auto f = function(
      [&](Tensor x) {
        a.read_value();
        b.assign(x);
        print("between");
        a.assign(x);
        a.read_value();
      },
      {.args = {"x"}});
  EXPECT_THAT(
      Nodes(f.get_concrete_function(1.0F)),
      testing::IsSupersetOf(
          {"AssignVariableOp:AssignVariableOp(AssignVariableOp/resource x)",
           "AssignVariableOp_1:AssignVariableOp(ReadVariableOp/resource x ^ReadVariableOp)",
           "ReadVariableOp_1:ReadVariableOp(ReadVariableOp/resource ^AssignVariableOp_1)"}));
}

TEST_P(BothModes, EffectsRunInProgramOrderAlthoughUnused) {
  const Variable v(1.0F);
  const auto triple = function([&] { v.assign(v * 3); });
  const auto read = function([&] { return v + 0; });
  const auto f = function([&] {
    const Tensor first = read();
    v.assign_add(1);
    const Tensor second = v;
    triple();
    const Tensor third = read();
    v.assign_sub(1);
    return std::tuple(third, second, first, v);
  });
  const auto [third, second, first, last] = f();
  EXPECT_THAT(Floats(stack({first, second, third, last})), ElementsAre(1, 2, 6, 5));
}

TEST_P(BothModes, AnErrorStopsLaterEffectsAndRollsNothingBack) {
  const Variable before(0);
  const Variable after(0);
  const auto f = function([&](Tensor x) {
    before.assign_add(1);
    debugging::assert_equal(x, 0);
    after.assign_add(1);
  });
  EXPECT_THROW(f(1), InvalidArgumentError);
  EXPECT_EQ(before.read_value().item<int>(), 1);
  EXPECT_EQ(after.read_value().item<int>(), 0);
}

TEST(Variable, PruningReachesInsideACall) {
  const Variable v({1.0F});
  const auto inner = function([&] {
    v.assign_add({1});
    return gather(v, {3});
  });
  function([&] {
    inner();
    gather(v, {4});
  })();
  EXPECT_THAT(Floats(v), ElementsAre(2));
}

TEST_P(BothModes, AGatherSeesTheValueOfItsPlace) {
  const Variable v({1.0F, 2.0F});
  const auto look_up = function([&] { return gather(v, 0); });
  const auto f = function([&] {
    const Tensor inside = look_up();
    const Tensor direct = gather(v, 1);
    v.scatter_add({0, 1, 1}, {10, 10, 10});
    return stack({gather(v, 1), direct, inside});
  });
  EXPECT_THAT(Floats(f()), ElementsAre(22, 2, 1));
  EXPECT_THAT(Floats(v.scatter_update({1}, {0}).scatter_sub({0}, {1})), ElementsAre(10, 0));
}

TEST(Variable, AsAnArgumentIsKeyedByLooksAndAliasing) {
  const auto f = function(
      [](const Variable& a, const Variable& b) {
        a.assign_add(1);
        return b * 10;
      },
      {.name = "f", .args = {"a", "b"}});
  const Variable v1(1.0F);
  const Variable v2(5.0F);
  EXPECT_EQ(Value(f(v1, v2)), 50);
  EXPECT_EQ(Value(f(v2, v1)), 20);
  EXPECT_EQ(f.trace_count(), 1);
  EXPECT_EQ(Value(f(v1, v1)), 30);
  EXPECT_EQ(f.trace_count(), 2);
  EXPECT_THAT(f.retrace_reasons()[0].new_key, HasSubstr("alias_id=0"));
  f(v1, Variable(1.0F, {.trainable = false}));
  f(v1, Variable({1.0F, 2.0F}));
  EXPECT_EQ(f.trace_count(), 4);
  EXPECT_THAT(f.pretty_printed_concrete_signatures(), HasSubstr("a: <float32 Variable, shape=()>"));

  const ConcreteFunction two = f.get_concrete_function(v1, v2);
  EXPECT_EQ(Value(two(v2, v1)[0]), 50);
  EXPECT_EQ(Value(v2), 7);
  EXPECT_THAT([&] { two(v1, Variable(1)); }, Raises<TypeError>("needs a float32 variable"));
  EXPECT_THAT([&] { f.get_concrete_function(v1, v1)(v1, v2); }, Raises<TypeError>("but got two"));
}

TEST_P(BothModes, AnArgumentMayBeACapturedVariableToo) {
  const Variable v({1.0F});
  const auto f = function([&](const std::vector<Variable>& given) {
    const Tensor before = gather(given[0], 0);
    v.assign({2});
    return before * 10 + given[0];
  });
  EXPECT_THAT(Floats(f({v})), ElementsAre(12));
  v.assign({3});
  EXPECT_THAT(Floats(function([&] { return f({v}); })()), ElementsAre(32));
}

TEST(Variable, NeverMatchesATensorButIsReadForOne) {
  const Variable v(2.0F);
  const auto generic = function([](auto x) { return x + 1; });
  EXPECT_EQ(Value(generic(v)), 3);
  EXPECT_EQ(Value(generic(constant(1.0F))), 2);
  EXPECT_EQ(generic.trace_count(), 2);
  const auto typed =
      function([](Tensor x) { return x + 1; }, {.input_signature = {TensorSpec({})}});
  EXPECT_EQ(Value(typed(v)), 3);
  EXPECT_EQ(Value(typed.get_concrete_function()(v)[0]), 3);
}

TEST_P(BothModes, IsMadeOnceFromTheArguments) {
  Variable v;
  int runs = 0;
  const auto f = function([&](Tensor x) {
    ++runs;
    if (!v.has_value()) v = Variable(x * 2);
    return v.assign_add(x);
  });
  EXPECT_EQ(Value(f(3.0F)), 9);
  EXPECT_EQ(runs, GetParam() ? 1 : 2);
  EXPECT_EQ(Value(f(3.0F)), 12);
}

TEST_P(BothModes, IsMadeInANestedTraceFromOneDraw) {
  const Variable scale(10.0F);
  Variable a;
  Variable b;
  const auto inner = function([&](Tensor x, const Variable& given) {
    if (a.has_value()) return;
    const Tensor drawn = random::uniform({3}) + x * given;
    a = Variable(drawn);
    b = Variable(drawn * 2);
  });
  function([&](Tensor x) { inner(x + 1, scale); })(2.0F);
  EXPECT_THAT(Floats(a), testing::Each(testing::AllOf(testing::Ge(30), testing::Le(31))));
  EXPECT_EQ(Floats(a * 2), Floats(b));
}

TEST(Variable, IsMadeInTheFirstTraceOnly) {
  EXPECT_THAT(function([] { return Variable(1.0F) + 1; }),
              Raises<ValueError>("only supports singleton tf.Variables created on the first call"));
  Variable v;
  const auto late = function([&](bool make) {
    if (make && !v.has_value()) v = Variable(1.0F);
  });
  late(false);
  EXPECT_THAT([&] { late(true); }, Raises<ValueError>("Creating variables on a non-first call"));
}

TEST(Variable, SaysWhatAnInitialValueCannotDependOn) {
  Variable v;
  const Variable counter(0.0F);
  const auto from_argument = function([&](Tensor x) { v = Variable(x + 1); }, {.args = {"x"}});
  EXPECT_THAT([&] { from_argument.get_concrete_function(TensorSpec({2})); },
              Raises<ValueError>("cannot depend on 'x'"));
  EXPECT_THAT(function([&] { v = Variable(counter.assign_add(1) + 1); }),
              Raises<ValueError>("cannot depend on an assignment"));
  EXPECT_EQ(Value(counter), 0);
}

TEST(Variable, AnInitScopeRunsEagerly) {
  const Variable traces(0);
  const auto f = function([&] {
    EXPECT_FALSE(executing_eagerly());
    const init_scope eager;
    traces.assign_add(1);
  });
  f();
  f();
  EXPECT_EQ(traces.read_value().item<int>(), 1);
}

TEST(Variable, ConcurrentAssignmentsAreAtomic) {
  constexpr int kThreads = 4;
  constexpr int kCalls = 200;
  const Variable v(zeros({512}));
  const auto add = function([&] { v.assign_add(ones({512})); });
  const auto spread = function([&] {
    const Tensor value = v;
    return reduce_max(value) - reduce_min(value);
  });
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int t = 0; t < kThreads; ++t) {
    threads.emplace_back([&] {
      for (int i = 0; i < kCalls; ++i) {
        add();
        v.assign_add(ones({512}));
        EXPECT_EQ(Value(spread()), 0);
      }
    });
  }
  threads.clear();
  EXPECT_THAT(Floats(v), testing::Each(2 * kThreads * kCalls));
}

TEST(VariableAfterANativeBranch, CannotStartFromAnArgument) {
  const auto start_from = [](const std::function<Tensor(const Tensor&)>& initial) {
    Variable v;
    return function([&](const Tensor& x) {
             const Tensor positive = x > 0 ? x : -x;
             if (!v.has_value()) v = Variable(initial(positive));
             return v * positive;
           })(-3.0F)
        .item<float>();
  };
  const auto refused = Raises<ValueError>("an argument after a native branch");
  EXPECT_THAT([&] { start_from([](const Tensor& x) { return x; }); }, refused);
  EXPECT_THAT([&] { start_from([](const Tensor& x) { return x + 1; }); }, refused);
  EXPECT_EQ(start_from([](const Tensor&) { return random::uniform({}) * 0 + 2; }), 6);
}

}  // namespace
}  // namespace tracefn::test
