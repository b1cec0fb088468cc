// Seeded programs that mix variables, control flow, draws, tapes, an optimizer and a loaded model.
// Every way of running one must do what eager code does.
#include <random>

#include "tracefn/tests/support/scratch_folder.h"
#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {
namespace {

using Registers = std::array<Tensor, 3>;  // each is float64 of shape (2,)
using Tensors = std::vector<Tensor>;

Model LoadScaler() {
  const Variable factor(constant({0.5, -1.5}));
  const auto scale = [&](const Tensor& x) {
    factor.assign_add({0.01, 0.02});
    return x[0] > 0.3 ? x * factor : sin(x + factor);
  };
  const ScratchFolder folder;
  saved_model::save(folder / "scaler",
                    function(scale).get_concrete_function(TensorSpec({2}, float64)));
  return load(folder / "scaler");
}

class Program {
 public:
  Program(uint32_t seed, const Model& scaler, bool draws)
      : random_(seed),
        draws_(draws),
        scale_(scaler.signature()),
        variables_{Variable(constant({0.7, -0.2})), Variable(constant({-0.4, 0.9})),
                   scaler.variables()[0].assign({0.5, -1.5}), Variable(constant({0.3, 0.6})),
                   Variable(constant({-0.8, 0.1}))},
        body_(MakeBlock(0)) {}

  // The first three are trained. Either of the others is the argument, and the fourth is captured.
  const std::vector<Variable>& variables() const { return variables_; }
  bool gradient_may_reach_a_loop() const { return has_open_loop_; }

  Tensor Forward(const Tensor& x, const Variable& argument) const {
    Registers r = {x[0], x[1], x[2]};
    body_(r, argument);
    return r[0] + r[1] * 2 + r[2] * r[0];
  }

  // The result of `forward`, and its gradients.
  Tensors Train(const Tensor& x, const std::function<Tensor()>& forward) const {
    GradientTape tape;
    tape.watch(x);
    const Tensor y = forward();
    const std::vector<Variable> trained(variables_.begin(), variables_.begin() + 3);
    auto [of_x, gradients] = tape.gradient(y, std::pair(x, trained),
                                           {.unconnected_gradients = UnconnectedGradients::kZero});
    optimizer_.apply_gradients(gradients, trained);
    gradients.insert(gradients.end(), {y, of_x});
    return gradients;
  }

 private:
  using Code = std::function<void(Registers&, const Variable&)>;

  int Below(int limit) { return static_cast<int>(random_() % limit); }

  Code MakeBlock(int depth) {
    std::vector<Code> statements(depth == 0 ? 2 + Below(5) : Below(4));
    for (Code& statement : statements) {
      statement = nested_ < 5 && depth < 3 && Below(5) < 2 ? MakeNested(depth) : MakeSimple();
    }
    return [statements](Registers& r, const Variable& argument) {
      for (const Code& statement : statements) statement(r, argument);
    };
  }

  Code MakeSimple() {
    const int a = Below(3);
    const int b = Below(3);
    const int k = Below(5);
    const int kind = Below(draws_ ? 19 : 16);
    return [=, this](Registers& r, const Variable& argument) {
      RunSimple(kind, r[a], r[b], k == 4 ? argument : variables_[k]);
    };
  }

  void RunSimple(int kind, Tensor& x, const Tensor& y, const Variable& v) const {
    if (kind == 0) x = sin(x * y);
    if (kind == 1) x = y;
    if (kind == 2) x = constant({0.25, -0.5});
    if (kind == 3) x = tanh(y * v);
    if (kind == 4) x = v.read_value();
    if (kind == 5) x = y * gather(v, {1, 1});
    if (kind == 6) v.assign(cos(y));
    if (kind == 7) v.assign_add(y / 8);
    if (kind == 8) v.scatter_add({1}, y[Slice{.stop = 1}]);
    if (kind == 9) print(cast(y * 97.3, int32), cast(v * 97.3, int32));
    if (kind == 10) x = x + stop_gradient(y);
    if (kind == 11) x = scale_(y)[0];
    if (kind == 12) x = y * generator_.uniform({2}, {.dtype = float64});
    if (kind == 13) x = Clipped(y);
    if (kind == 14) x = y + Counter().assign_add(0.125);
    if (kind == 15) x = Weighted(y, v);
    if (kind == 16) x = y * random::uniform({2}, {.dtype = float64});
    if (kind == 17) x = y + random::normal({2}, {.dtype = float64, .seed = 5});
    if (kind == 18) random::uniform({3});
  }

  Code MakeNested(int depth) {
    ++nested_;
    const int a = Below(3);
    const int b = Below(3);
    const int kind = Below(12);
    const Code first = MakeBlock(depth + 1);
    const Code second = MakeBlock(depth + 1);
    const auto after = [](const Code& code, Registers r, const Variable& v) {
      return code(r, v), r;
    };
    const auto test = [b](const Registers& r) { return r[b][0] > 0.137; };
    if (kind < 3) return [=](Registers& r, const Variable& v) { (test(r) ? first : second)(r, v); };
    if (kind < 5) {
      return [=](Registers& r, const Variable& v) {
        r = cond(test(r), [&] { return after(first, r, v); }, [&] { return after(second, r, v); });
      };
    }
    if (kind == 5) {
      return [=](Registers& r, const Variable& v) {
        r = switch_case(
            cast(r[b][1] * 2.9, int32), [&] { return after(first, r, v); }, [&] { return r; },
            [&] { return after(second, r, v); });
      };
    }
    if (kind < 8) {
      const auto call =
          function([=](const Registers& r, const Variable& v) { return after(first, r, v); });
      return [=](Registers& r, const Variable& v) { r = call(r, v); };
    }
    if (kind == 8) {
      return [=](Registers& r, const Variable& v) {
        GradientTape tape;
        const Tensor source = r[b] = cos(r[b]);
        tape.watch(source);
        first(r, v);
        r[a] = tanh(tape.gradient(r[0] * r[1] + r[2], source,
                                  {.unconnected_gradients = UnconnectedGradients::kZero}));
      };
    }
    const bool is_open = Below(6) == 0;
    has_open_loop_ |= is_open;
    return [=](Registers& r, const Variable& v) {
      const auto turn = [&](const Registers& now) { return after(first, now, v); };
      const auto row = [&](const Tensor& x) { return turn({x, r[a], r[b]})[b]; };
      const Tensor result = kind == 9
                                ? map_fn(row, stack({r[0], r[1]}))[1]
                                : while_loop([&](const Registers& now) { return test(turn(now)); },
                                             turn, r, {.maximum_iterations = 2})[b];
      r[a] = r[a] + (is_open ? result : stop_gradient(result));
    };
  }

  static Tensor Clipped(const Tensor& input) {
    return custom_gradient([](const Tensor& x) {
      return std::pair(sin(x), [x](const Tensor& dy) { return dy * tanh(x); });
    })(input);
  }

  // A call that reads its variable only if its result is needed.
  static Tensor Weighted(const Tensor& x, const Variable& weights) {
    return function([](const Tensor& y, const Variable& v) { return y + gather(v, {1, 0}); })(
        x, weights);
  }

  const Variable& Counter() const {
    if (!counter_.has_value()) counter_ = Variable(0.0, {.trainable = false});
    return counter_;
  }

  std::mt19937 random_;
  const bool draws_;
  int nested_ = 0;
  bool has_open_loop_ = false;
  const ConcreteFunction scale_;
  const std::vector<Variable> variables_;
  mutable Variable counter_;
  const random::Generator generator_ = random::Generator::from_seed(3);
  const optimizers::SGD optimizer_{{.learning_rate = 0.03125, .momentum = 0.5}};
  const Code body_;
};

using Step = std::function<Tensors(Tensor, Variable)>;
using Way = std::function<Step(const Program&)>;

struct Outcome {
  std::vector<double> numbers;
  std::string printed;
};

class RandomPrograms : public testing::Test {
 protected:
  ~RandomPrograms() override { random::set_seed(std::nullopt); }

  // Takes a few steps of a new program.
  Outcome Run(uint32_t seed, const Way& way, bool draws) {
    const Program program(seed, scaler_, draws);
    may_refuse_ = program.gradient_may_reach_a_loop();
    const Step step = way(program);
    const Printed printed;
    random::set_seed(seed);
    Outcome outcome;
    for (int i = 0; i < 4; ++i) {
      const Tensor x = sin(reshape(range(1.0, 7.0), {3, 2}) * (1.7 + i));
      for (const Tensor& result : step(x, program.variables()[4 - i % 2])) {
        std::ranges::copy(result.to_vector<double>(), std::back_inserter(outcome.numbers));
      }
    }
    outcome.printed = printed.text();
    return outcome;
  }

  void Compare(const Way& reference, const Way& way, uint32_t first_seed, uint32_t seeds = 100,
               bool draws = true) {
    for (uint32_t seed = first_seed; seed < first_seed + seeds; ++seed) {
      SCOPED_TRACE(fmt::format("seed {}", seed));
      config::run_functions_eagerly(true);
      const Outcome expected = Run(seed, reference, draws);
      config::run_functions_eagerly(false);
      try {
        const Outcome actual = Run(seed, way, draws);
        EXPECT_THAT(actual.numbers,
                    testing::Pointwise(testing::DoubleNear(1e-7), expected.numbers));
        EXPECT_EQ(actual.printed, expected.printed);
      } catch (const LookupError& error) {
        EXPECT_TRUE(may_refuse_) << error.what();
        EXPECT_THAT(error.what(), testing::ContainsRegex("no entry for: .*(While|TensorList)"));
      } catch (const Error& error) {
        ADD_FAILURE() << error.what();
      }
    }
  }

  const Model scaler_ = LoadScaler();
  bool may_refuse_ = false;
};

// A step also gives the variables as it leaves them.
Tensors WithVariables(Tensors results, const Program& program) {
  for (const Variable& variable : program.variables()) results.push_back(variable.read_value());
  return results;
}

Step Training(const Program& program, std::function<Tensor(Tensor, Variable)> forward) {
  return [&program, forward](const Tensor& x, const Variable& v) {
    return WithVariables(program.Train(x, [&] { return forward(x, v); }), program);
  };
}

auto ForwardOf(const Program& program) {
  return [&program](const Tensor& x, const Variable& v) { return program.Forward(x, v); };
}

Step Eager(const Program& program) { return Training(program, ForwardOf(program)); }

TEST_F(RandomPrograms, TrainInOneTrace) {
  Compare(Eager, [](const Program& program) { return function(Eager(program)); }, 0);
}

TEST_F(RandomPrograms, TrainUnderAnEagerTape) {
  Compare(Eager, [](const Program& p) { return Training(p, function(ForwardOf(p))); }, 10000);
}

TEST_F(RandomPrograms, TrainThroughACallWithOpenShapes) {
  const auto way = [](const Program& program) {
    const FunctionOptions open = {.input_signature = {TensorSpec({none, 2}, float64)}};
    return function(Training(program, function(ForwardOf(program), open)), open);
  };
  Compare(Eager, way, 20000);
}

// A saved graph does not keep the process's seed, so only the generator draws.
TEST_F(RandomPrograms, TrainAfterSavingAndLoading) {
  const auto fixed = [](const Program& program) {
    return [&program](const Tensor& x) { return Eager(program)(x, program.variables()[4]); };
  };
  const auto reference = [&](const Program& program) {
    return [step = fixed(program)](const Tensor& x, const Variable&) { return step(x); };
  };
  const auto loaded = [&](const Program& program) {
    const ScratchFolder folder;
    saved_model::save(folder / "model",
                      function(fixed(program)).get_concrete_function(TensorSpec({3, 2}, float64)));
    return [step = load(folder / "model").signature()](const Tensor& x, const Variable&) {
      const Outputs outputs = step(x);
      Tensors results;
      for (size_t i = 0; i < outputs.size(); ++i) {
        results.push_back(outputs[fmt::format("output_{}", i)]);
      }
      return results;
    };
  };
  Compare(reference, loaded, 30000, 20, /*draws=*/false);
}

}  // namespace
}  // namespace tracefn::test
