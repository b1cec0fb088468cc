// Gradients through calls, conditionals, loaded models and custom gradients.
#include <thread>

#include "tracefn/tests/support/scratch_folder.h"
#include "tracefn/tests/tracer/gradients/both_ways.h"

namespace tracefn::test {
namespace {

using Unary = Function<Tensor(Tensor)>;

Tensor Cube(const Tensor& x) { return x * x * x; }

TEST(Calls, PassGradientsOfAnyOrder) {
  const Unary cube(Cube);
  const Unary nested([&](const Tensor& x) { return cube(x) + cube(x * 2); });
  ExpectBothWays(TwoDerivatives(nested), {1.0F, 2.0F}, {Of({27, 108}), Of({54, 108})});
  const ConcreteFunction open = cube.get_concrete_function(TensorSpec({none}));
  const Body through_open = Derivative([&](const Tensor& x) { return open(x)[0]; });
  ExpectValues(through_open(constant({1.0F})), {Of({3})});
  ExpectValues(through_open(constant({1.0F, 2.0F})), {Of({3, 12})});
  ExpectValues(through_open(zeros({0})), {Of({})});
}

TEST(Calls, ReachWhatAFunctionCapturesAndItsVariableArguments) {
  const Variable captured(3.0F);
  const Variable passed(5.0F);
  const Tensor small = constant(2.0F);
  const Tensor large = ones({200});
  const auto f = function([&](const Tensor& x, const Variable& v) {
    return x * captured * v * v * small + reduce_sum(large);
  });
  const Body body = [&](const Tensor& x) {
    GradientTape tape;
    tape.watch({small, large});
    Tensors gradients = tape.gradient(f(x, passed), {captured, passed, small, x, large});
    gradients[4] = reduce_sum(gradients[4]);
    return gradients;
  };
  ExpectBothWays(body, 1.0F, {Of({50}), Of({60}), Of({75}), kNone, Of({200})});
}

TEST(Calls, NeverRepeatAReadADrawOrAnEffect) {
  const Variable v(0.0F);
  const Unary f([&](const Tensor& x) {
    const Tensor y = x * (v + random::uniform({}));
    v.assign_add(10);
    return y;
  });
  const Body body = [&](const Tensor& x) {
    v.assign(1);
    GradientTape tape;
    tape.watch(x);
    const Tensor y = f(x);
    return Tensors{tape.gradient(y, x) - y, v};
  };
  ExpectBothWays(body, 1.0F, {Of({0}), Of({11})});
}

TEST(Calls, AnotherOutputGivesZeroAndAnIgnoredArgumentNone) {
  const auto f = function(
      [](const Tensor& a, const Tensor& b, const Tensor&) { return Tensors{a * 2, b * 3, a}; });
  const Tensors sources = {constant(1.0F), constant(1.0F), constant(1.0F)};
  GradientTape tape;
  tape.watch(sources);
  ExpectValues(tape.gradient(f(sources[0], sources[1], sources[2])[0], sources),
               {Of({2}), Of({0}), kNone});
}

TEST(Calls, ReportAMissingRuleOnlyOnTheWayOfTheGradient) {
  const auto f = function([](const Tensor& x) { return Tensors{x * 2, WithoutRule(x)}; });
  ExpectBothWays(Derivative([&](const Tensor& x) { return f(x)[0]; }), 1.0F, {Of({2})});
  ExpectBothWaysRaise<LookupError>(Derivative([&](const Tensor& x) { return f(x)[1]; }),
                                   constant(1.0F), "no entry for: Ruleless");
}

TEST(Calls, AreNotRecordedWhileTheTapeIsPaused) {
  const Unary same([](const Tensor& x) { return x; });
  const Tensor x = constant(1.0F);
  GradientTape tape;
  tape.watch(x);
  const auto pause = tape.stop_recording();
  EXPECT_FALSE(tape.gradient(same(x), x).has_value());
}

TEST(Calls, OneTapeCannotDifferentiateItsOwnGradientOfACall) {
  const Unary f([](const Tensor& x) { return exp(x); });
  const Tensor x = constant(1.0F);
  GradientTape tape({.persistent = true});
  tape.watch(x);
  const Tensor first = tape.gradient(f(x), x);
  EXPECT_THAT([&] { tape.gradient(first, x); }, Raises<LookupError>("a tape that was made before"));
}

TEST(Calls, ThreadsShareTheBackwardFunction) {
  const Unary cube(Cube);
  const auto differentiate = [&](float x) {
    for (int i = 0; i < 50; ++i) ExpectValues(Derivative(cube)(constant(x)), {Of({3 * x * x})});
  };
  std::thread other(differentiate, 2);
  differentiate(3);
  other.join();
  EXPECT_EQ(cube.trace_count(), 1);
}

// Eagerly, traced, and with the tape outside the trace.
void ExpectDerivatives(const std::function<Tensor(Tensor)>& f, const Operand& x,
                       const Values& expected) {
  ExpectBothWays(TwoDerivatives(f), x, expected);
  ExpectBothWays(TwoDerivatives(Unary(f)), x, expected);
}

TEST(Conditionals, DifferentiateTheBranchThatRan) {
  const auto with_cond = [](const Tensor& x) {
    return cond(
        reduce_sum(x) > 0, [&] { return Cube(x); },
        [&] { return cond(reduce_sum(x) > -5, [&] { return x * x; }, [&] { return -Cube(x); }); });
  };
  const auto with_case = [](const Tensor& x) {
    const Tensor index = cast(reduce_sum(x) <= 0, int32) + cast(reduce_sum(x) <= -5, int32);
    return switch_case(
        index, [&] { return Cube(x); }, [&] { return x * x; }, [&] { return -Cube(x); });
  };
  const auto native = [](const Tensor& x) {
    if (reduce_sum(x) > 0) return Cube(x);
    return reduce_sum(x) > -5 ? x * x : -Cube(x);
  };
  for (const auto& f : std::vector<std::function<Tensor(Tensor)>>{with_cond, with_case, native}) {
    ExpectDerivatives(f, {1.0F, 2.0F}, {Of({3, 12}), Of({6, 12})});
    ExpectDerivatives(f, {-1.0F, -2.0F}, {Of({-2, -4}), Of({2, 2})});
    ExpectDerivatives(f, {-3.0F, -4.0F}, {Of({-27, -48}), Of({18, 24})});
  }
}

TEST(Conditionals, MayComeAheadOfANativeBranch) {
  const auto f = [](const Tensor& x) {
    const Tensor y = cond(x > 0, [&] { return Cube(x); }, [&] { return x * x; });
    return y > 1 ? y * 2 : y;
  };
  ExpectDerivatives(f, 2.0F, {Of({24}), Of({24})});
  ExpectDerivatives(f, -1.0F, {Of({-2}), Of({2})});
}

TEST(Conditionals, GiveZeroForTheOtherBranchAndRunEffectsOnce) {
  const Variable a(2.0F);
  const Variable b(ones({2}));
  const Function<Tensors(Tensor)> traced([&](const Tensor& pick) {
    GradientTape tape;
    const auto square_and_change = [&] {
      const Tensor y = a * a;
      a.assign_add(1);
      return y;
    };
    return tape.gradient(cond(pick, square_and_change, [&] { return reduce_sum(b); }), {a, b});
  });
  ExpectValues(traced(true), {Of({4}), Of({0, 0})});
  ExpectValues(traced(false), {Of({0}), Of({1, 1})});
  ExpectValues({a}, {Of({3})});
}

Tensor DoubledThrice(const Tensor& x) {
  return std::get<1>(while_loop(
      [](const Tensor& i, const Tensor&) { return i < 3; },
      [](const Tensor& i, const Tensor& y) { return std::tuple(i + 1, y * 2); }, std::tuple(0, x)));
}

TEST(Loops, HaveAGradientOnlyEagerly) {
  const Tensor x = constant(1.0F);
  ExpectValues(Derivative(DoubledThrice)(x), {Of({8})});
  const Function<Tensors(Tensor)> traced(Derivative(DoubledThrice));
  EXPECT_THAT([&] { traced(x); }, Raises<LookupError>("no entry for: StatelessWhile"));
  ExpectBothWaysRaise<LookupError>(Derivative(Unary(DoubledThrice)), x, "no entry for: While");
  const Unary beside([](const Tensor& y) { return y * stop_gradient(DoubledThrice(y)); });
  ExpectBothWays(Derivative(beside), x, {Of({8})});
}

TEST(Loops, ReportAVariableThatOnlyTheirBodyReads) {
  const Variable v(2.0F);
  const Unary power([&](const Tensor& x) {
    return while_loop([](const Tensor& y) { return y < 10; },
                      [&](const Tensor& y) { return y * v; }, x);
  });
  const Body body = [&](const Tensor& x) {
    GradientTape tape;
    return Tensors{tape.gradient(power(x), v)};
  };
  ExpectBothWaysRaise<LookupError>(body, constant(1.0F), "While");
}

TEST(LoadedModels, PassGradientsToInputsAndVariablesAndCanBeTrained) {
  const Model model = load("fixtures/saved_model_v1/module");
  const ConcreteFunction serve = model.signature();
  const Variable kernel = model.variable("kernel");  // [[1, 2], [3, 4]]
  const Body body = [&](const Tensor& x) {
    GradientTape tape;
    tape.watch(x);
    return tape.gradient(serve(ensure_shape(x, {none, 2}))["y"], {x, kernel});
  };
  // The relu lets only the second column through.
  const Tensor x = constant({{2.0F, -0.75F}});
  ExpectBothWays(body, x, {Of({2, 4}), Of({0, 2, 0, -0.75})});

  const optimizers::SGD sgd({.learning_rate = 0.125});
  function([&] { sgd.apply_gradients({body(x)[1]}, {kernel}); })();
  ExpectValues({kernel, serve(x)["y"]}, {Of({1, 1.75, 3, 4.09375}), Of({0, 0.4296875})});
}

TEST(LoadedModels, PassGradientsThroughTensorFlow1Variables) {
  const Model model = load("fixtures/saved_model_v1/session");
  const ConcreteFunction lookup = model.signature("lookup");
  const Body body = [&](const Tensor& scale) {
    GradientTape tape;
    tape.watch(scale);
    const Tensor y = lookup({{"ids", {1, 1}}, {"scale", reshape(scale, TensorShape())}})["y"];
    return tape.gradient(y, {scale, model.variable("bias")});
  };
  ExpectBothWays(body, 2.0F, {Of({10}), Of({2, 2})});
}

TEST(LoadedModels, ReportTensorFlowsOwnCustomGradientsButThatOfSilu) {
  const auto derivative = [](const std::string& activation) {
    const std::string graph = fmt::format(R"(
      node {{ name: 'x' op: 'Placeholder' attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }} }}
      node {{ name: 'beta' op: 'Const' attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }}
              attr {{ key: 'value' value {{ tensor {{ dtype: DT_FLOAT float_val: 1 }} }} }} }}
      node {{ name: 'scaled' op: 'Mul' input: ['beta', 'x'] }}
      node {{ name: 'gate' op: '{}' input: 'scaled' }}
      node {{ name: 'gated' op: 'Mul' input: ['x', 'gate'] }}
      node {{ name: 'y' op: 'IdentityN' input: ['gated', 'x', 'beta']
              attr {{ key: '_gradient_op_type' value {{ s: 'CustomGradient-7' }} }} }})",
                                          activation);
    const ConcreteFunction f = load_from_buffer(graph).prune({"x"}, {"y"});
    return Derivative([f](const Tensor& x) { return f(x)[0]; });
  };
  ExpectBothWays(derivative("Sigmoid"), 0.0F, {Of({0.5})});
  ExpectBothWaysRaise<LookupError>(derivative("Tanh"), constant(1.0F),
                                   "no entry for: CustomGradient-7");
}

// The value is the square, and the gradient that of the cube.
Tensor Liar(const Tensor& given) {
  return custom_gradient([](const Tensor& x) {
    const Tensor squared = x * x;
    return std::pair(squared, [squared](const Tensor& dy) { return dy * 3 * squared; });
  })(given);
}

TEST(CustomGradient, TakesThePlaceOfTheOpsWhereverTheTapeIs) {
  ExpectBothWays([](const Tensor& x) { return Tensors{Liar(x)}; }, 2.0F, {Of({4})});
  ExpectDerivatives(Liar, 2.0F, {Of({12}), Of({12})});
  const auto in_branch = [](const Tensor& x) {
    return cond(x > 0, [&] { return Liar(x); }, [&] { return x * x; });
  };
  ExpectDerivatives(in_branch, 2.0F, {Of({12}), Of({12})});
  ExpectDerivatives([](const Tensor& x) { return Liar(x) > 0 ? Liar(x) : x * x; }, 2.0F,
                    {Of({12}), Of({12})});
  EXPECT_THAT(fmt::format("{}", Unary(Liar).get_concrete_function(2.0F).graph().as_graph_def()),
              HasSubstr("op: \"IdentityN\""));
}

TEST(CustomGradient, SurvivesSavingAndLoading) {
  const ScratchFolder folder;
  const Unary branching([](const Tensor& x) { return x > 0 ? Liar(x) : x * x; });
  saved_model::save(folder / "liar", branching.get_concrete_function(TensorSpec(TensorShape())));
  const ConcreteFunction loaded = load(folder / "liar").signature();
  const auto call = [&](const Tensor& x) { return loaded(reshape(x, TensorShape()))[0]; };
  ExpectBothWays(Derivative(call), 2.0F, {Of({12})});
}

TEST(CustomGradient, TakesAndGivesStructures) {
  const auto f = custom_gradient([](const Tensor& a, const Tensor& b, float scale) {
    return std::pair(std::tuple(a + b, a - b), [scale](const Tensor& first, const Tensor& second) {
      return std::tuple(first * scale + second, Tensor());
    });
  });
  const Variable v(1.0F);
  const Body body = [&](const Tensor& x) {
    GradientTape tape;
    tape.watch(x);
    return tape.gradient(std::get<0>(f(v, x, 5.0F)), {v, x});
  };
  ExpectBothWays(body, 1.0F, {Of({5}), kNone});
}

TEST(CustomGradient, GivesTheGradientsOfTheVariablesThatItReads) {
  const Variable v(3.0F);
  const auto f = custom_gradient([&](const Tensor& x) {
    return std::pair(x * v, [x](const Tensor& dy, const std::vector<Variable>& variables) {
      return std::pair(dy * variables.at(0) * 10, Tensors{dy * x * 100});
    });
  });
  for (const auto& g : std::vector<std::function<Tensor(Tensor)>>{f, Unary(f)}) {
    const Body body = [&](const Tensor& x) {
      GradientTape tape;
      tape.watch(x);
      return tape.gradient(g(x), {x, v});
    };
    ExpectBothWays(body, 2.0F, {Of({30}), Of({200})});
  }
}

TEST(CustomGradient, RefusesARuleThatDoesNotFit) {
  const auto same = [](const Tensor& dy) { return dy; };
  const auto sum =
      custom_gradient([=](const Tensor& a, const Tensor& b) { return std::pair(a + b, same); });
  ExpectBothWaysRaise<ValueError>(
      Derivative([&](const Tensor& x) { return sum(x, x); }), constant(1.0F),
      "custom_gradient function expected to return 2 gradients, but returned 1 instead.");
  const auto total =
      custom_gradient([=](const Tensor& x) { return std::pair(reduce_sum(x), same); });
  ExpectBothWaysRaise<ValueError>(Derivative(total), ones({2}), "must be float32 of shape [2]");
  const Variable v(1.0F, {.name = "w"});
  const auto reads = custom_gradient([&](const Tensor& x) { return std::pair(x * v, same); });
  ExpectBothWaysRaise<TypeError>(Derivative(reads), constant(1.0F), "must accept `variables`");
}

TEST(Calls, AZeroGradientPassesTheSingularitiesOfRoots) {
  for (const auto& root : std::vector<std::function<Tensor(Tensor)>>{
           [](const Tensor& x) { return sqrt(x) * 2; },
           [](const Tensor& x) { return math::rsqrt(x) * -2; },
           [](const Tensor& x) { return -math::reciprocal(x); }}) {
    ExpectBothWays(Derivative([&](const Tensor& x) { return where(x > 0, root(x), 0.0F); }),
                   {-1.0F, 0.0F, 1.0F}, {Of({0, 0, 1})});
  }
  const auto with_norm = function([](const Tensor& x) { return std::pair(x * 3, sqrt(x * x)); });
  ExpectBothWays(Derivative([&](const Tensor& x) { return with_norm(x).first; }), 0.0F, {Of({3})});
}

TEST(Calls, AConstantThatABranchPassesOnKeepsItsSecondDerivative) {
  const Body body = [](const Tensor& test) {
    const auto cube = [&](const Tensor& x) {
      return cond(test > 0, [&] { return Cube(identity(x)); }, [&] { return x; });
    };
    return TwoDerivatives(cube)(constant(3.0F));
  };
  ExpectBothWays(body, 1.0F, {Of({27}), Of({18})});
}

TEST(Calls, OneFunctionTakesVariablesOfSeveralShapes) {
  const auto sum =
      function([](const Variable& v) { return reduce_mean(v) * cast(size(v), float32); });
  const ConcreteFunction open =
      sum.get_concrete_function(Variable(zeros({1}), {.shape = TensorShape({none})}));
  for (const int size : {2, 4}) {
    const Variable v(zeros({size}));
    GradientTape tape;
    EXPECT_EQ(Floats(tape.gradient(open(v)[0], v)), std::vector<float>(size, 1));
  }
}

}  // namespace
}  // namespace tracefn::test
