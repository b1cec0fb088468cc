// Calls, conditionals and custom gradients, nested at random, against the same ops run eagerly.
#include <random>

#include "tracefn/tests/tracer/gradients/both_ways.h"

namespace tracefn::test {
namespace {

using Program = std::function<Tensor(Tensor)>;

Program RandomProgram(std::mt19937& random, const Variable& v, int depth) {
  if (depth == 0) {
    if (random() % 2 == 0) return [v](const Tensor& x) { return tanh(x * v); };
    return [](const Tensor& x) { return sin(x * 2) + x; };
  }
  const Program a = RandomProgram(random, v, depth - 1);
  const Program b = RandomProgram(random, v, depth - 1);
  const auto is_positive = [](const Tensor& x) { return reduce_sum(x) > 0; };
  switch (random() % 6) {
    case 0:
      return [=](const Tensor& x) { return a(x) * b(x); };
    case 1:
      return [=, called = Function<Tensor(Tensor)>(a)](const Tensor& x) { return b(called(x)); };
    case 2:
      return [=](const Tensor& x) {
        return cond(is_positive(x), [&] { return a(x); }, [&] { return b(-x); });
      };
    case 3:
      return [=](const Tensor& x) {
        const Tensor y = a(x);
        return switch_case(
            cast(is_positive(y), int32), [&] { return b(y); }, [&] { return x * y; });
      };
    case 4:
      return [=](const Tensor& x) { return is_positive(x) ? a(x) : b(x) * x; };
    default:
      const auto damped = custom_gradient([](const Tensor& x) {
        return std::pair(x * x, [x](const Tensor& dy) { return dy * cos(x); });
      });
      return [=](const Tensor& x) { return b(damped(a(x))); };
  }
}

// First and second derivatives, for the argument and the variable.
Body Derivatives(const Program& program, const Variable& v) {
  return [=](const Tensor& x) {
    const GradientOptions zero = {.unconnected_gradients = UnconnectedGradients::kZero};
    GradientTape outer;
    GradientTape inner;
    outer.watch(x);
    inner.watch(x);
    Tensors all = inner.gradient(program(x), {x, v}, zero);
    for (const Tensor& second : outer.gradient(all, {x, v}, zero)) all.push_back(second);
    return all;
  };
}

TEST(RandomPrograms, HaveTheGradientsOfTheirEagerOps) {
  const Variable v(0.7);
  for (int seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    const Program program = RandomProgram(random, v, 3);
    const FunctionOptions open = {.input_signature = {TensorSpec({none}, float64)}};
    const Body ways[] = {Function<Tensors(Tensor)>(Derivatives(program, v), open),
                         Derivatives(Function<Tensor(Tensor)>(program, open), v)};
    for (const Tensor& x : {constant({0.3, 0.9}), constant({-0.8, 0.1, -0.4})}) {
      const Tensors expected = [&] {
        const RunEagerly eagerly;
        return Derivatives(program, v)(x);
      }();
      for (const Body& way : ways) {
        const Tensors actual = way(x);
        for (size_t i = 0; i < expected.size(); ++i) {
          EXPECT_THAT(
              actual[i].to_vector<double>(),
              testing::Pointwise(testing::DoubleNear(1e-9), expected[i].to_vector<double>()))
              << "seed " << seed << ", result " << i;
        }
      }
    }
  }
}

}  // namespace
}  // namespace tracefn::test
