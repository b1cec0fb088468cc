#include <cmath>

#include "tracefn/tests/support/op_cases.h"
#include "tracefn/tests/tracer/gradients/both_ways.h"

namespace tracefn::test {
namespace {

using optimizers::Adam;
using optimizers::Optimizer;
using optimizers::SGD;

// Keras 3's formulas, for one element.
struct Reference {
  double Step(double w, double g) {
    ++t;
    if (beta_2 > 0) {
      m += (g - m) * (1 - beta_1);
      v += (g * g - v) * (1 - beta_2);
      const double alpha = rate * std::sqrt(1 - std::pow(beta_2, t)) / (1 - std::pow(beta_1, t));
      return w - m * alpha / (std::sqrt(v) + 1e-7);
    }
    m = m * beta_1 - g * rate;
    return w + (nesterov ? m * beta_1 - g * rate : m);
  }

  double rate;
  double beta_1 = 0;  // or the momentum
  double beta_2 = 0;  // 0 for SGD
  bool nesterov = false;
  double m = 0, v = 0, t = 0;
};

// Five steps on a loss whose gradient is w - 1.
void ExpectSteps(const Optimizer& optimizer, const Reference& reference, DType dtype, int64_t size,
                 bool traced, double tolerance) {
  const Variable w(cast(linspace(-2.0, 0.5, size), dtype));
  std::vector<double> expected = cast(w, float64).to_vector<double>();
  const auto step = [&] { optimizer.apply_gradients({w - 1}, {w}); };
  const Function<void()> compiled(step, {.threads = 2});
  for (int i = 0; i < 5; ++i) traced ? compiled() : step();
  for (double& each : expected) {
    Reference state = reference;
    for (int i = 0; i < 5; ++i) each = state.Step(each, each - 1);
  }
  EXPECT_THAT(cast(w, float64).to_vector<double>(),
              testing::Pointwise(testing::DoubleNear(tolerance), expected));
  EXPECT_EQ(optimizer.iterations.read_value().item<int64_t>(), 5);
  EXPECT_EQ(compiled.trace_count(), traced ? 1 : 0);
}

TEST(Optimizers, FollowTheFormulasOfKeras) {
  const auto check = [](DType dtype, int64_t size, bool traced, double tolerance) {
    SCOPED_TRACE(fmt::format("{} {} traced: {}", dtype, size, traced));
    const auto expect = [&](const Optimizer& optimizer, const Reference& reference) {
      ExpectSteps(optimizer, reference, dtype, size, traced, tolerance);
    };
    expect(SGD(), {0.01F});
    expect(SGD({.learning_rate = 0.125, .momentum = 0.5}), {0.125, 0.5});
    expect(SGD({.momentum = 0.9, .nesterov = true}), {0.01F, 0.9, 0, true});
    expect(Adam({.learning_rate = 0.25, .beta_1 = 0.5, .beta_2 = 0.75}), {0.25, 0.5, 0.75});
    if (dtype != float16) expect(Adam(), {0.001F, 0.9, 0.999});
  };
  internal::ForEachSimdTarget([&] {
    for (const bool traced : {false, true}) {
      check(float32, 37, traced, 2e-6);
      check(float64, 19, traced, 1e-14);
    }
  });
  check(float32, 70'001, true, 2e-6);
  check(float16, 300, false, 1e-2);
}

TEST(Optimizers, ASlotThatDecaysBecomesZeroAndNotSubnormal) {
  const Variable w(0.0F);
  const SGD sgd({.learning_rate = 1, .momentum = 0.25});
  sgd.apply_gradients({constant(2e-38F)}, {w});
  sgd.apply_gradients({constant(0.0F)}, {w});
  EXPECT_EQ(sgd.variables().back().read_value().item<float>(), 0);
}

TEST(Optimizers, ANewLearningRateNeedsNoRetrace) {
  const Variable w(0.0F);
  const SGD sgd({.learning_rate = 1});
  const auto step = function([&] { sgd.apply_gradients({constant(1.0F)}, {w}); });
  for (const float rate : {1.0F, 2.0F, 4.0F, 8.0F}) {
    sgd.learning_rate.assign(rate);
    step();
  }
  ExpectValues({w}, {Of({-15})});
  EXPECT_EQ(step.trace_count(), 1);
}

TEST(Optimizers, AreModulesWhoseCopiesShareTheirSlots) {
  const Variable a(zeros({2}), {.name = "a"});
  const Variable b(1.0F, {.name = "b"});
  const Adam adam;
  Adam(adam).apply_gradients({Tensor(), constant(1.0F)}, {a, b});
  std::vector<std::string> names;
  for (const Variable& variable : adam.variables()) names.push_back(variable.name());
  EXPECT_THAT(names, ElementsAre("adam/iteration:0", "adam/learning_rate:0", "adam/a_momentum:0",
                                 "adam/a_velocity:0", "adam/b_momentum:0", "adam/b_velocity:0"));
  EXPECT_TRUE(adam.trainable_variables().empty());
  ExpectValues({a}, {Of({0, 0})});
}

TEST(Optimizers, RefuseBadStepsWhole) {
  const Variable a(1.0F);
  const Variable b(zeros({2}), {.name = "b"});
  const Adam adam;
  const Tensor one = constant(1.0F);
  const auto step = [&](const Tensors& gradients) {
    return [&, gradients] { adam.apply_gradients(gradients, {a, b}); };
  };
  EXPECT_THAT(step({one}), Raises<ValueError>("1 gradients for 2 variables"));
  EXPECT_THAT(step(Tensors(2)), Raises<ValueError>("No gradients provided for any variable"));
  EXPECT_THAT(step({one, one}), Raises<ValueError>("'b:0' must be float32 of shape [2]"));
  ExpectValues({a, adam.iterations}, {Of({1}), Of({0})});

  const auto open = function([&](const Tensor& g) { adam.apply_gradients({g}, {b}); },
                             {.input_signature = {TensorSpec({none})}});
  EXPECT_THAT([&] { open(ones({3})); }, Raises<InvalidArgumentError>("the same shape"));
  const auto by_argument = function([&](const Variable& v) { adam.apply_gradients({one}, {v}); });
  EXPECT_THAT([&] { by_argument(a); }, Raises<ValueError>("capture it"));
  EXPECT_THAT([&] { adam.build({Variable(1)}); }, Raises<ValueError>("needs floats"));
  EXPECT_THAT([] { SGD({.momentum = 2}); }, Raises<ValueError>(".momentum must be in [0, 1]"));
  EXPECT_THAT([] { Adam({.beta_2 = 1}); }, Raises<ValueError>(".beta_2 must be in [0, 1)"));

  const Tensor& handle = internal::VariableAccess::handle(a);
  EXPECT_THAT([&] { raw_op("ResourceApplyKerasMomentum", {handle, handle, one, one, one}); },
              Raises<InvalidArgumentError>("given twice"));
}

}  // namespace
}  // namespace tracefn::test
