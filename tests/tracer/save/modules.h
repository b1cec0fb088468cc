// The modules that the tests of saving share. Their weights follow from `scale` alone.
#pragma once

#include <vector>

#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {

struct Dense : Module {
  Variable w, b;
  TRACEFN_FIELDS(w, b);

  Dense(int in, int out, float scale) : Module("dense") {
    const auto scope = name_scope();
    const Tensor steps = reshape(cast(range(in * out), float32), {in, out});
    w = Variable(sin(steps + 1) * scale, {.name = "w"});
    b = Variable(Ones({out}) * (scale / 4), {.name = "b"});
  }
  Tensor operator()(const Tensor& x) const { return tanh(matmul(x, w) + b); }
};

// From 2 features to 2.
struct Mlp : Module {
  std::vector<Dense> layers;
  TRACEFN_FIELDS(layers);

  explicit Mlp(float scale = 1, int hidden = 3) : Module("mlp") {
    const auto scope = name_scope();
    layers.emplace_back(2, hidden, scale);
    layers.emplace_back(hidden, 2, scale);
  }
  Tensor operator()(Tensor x) const {
    for (const Dense& layer : layers) x = layer(x);
    return x;
  }
};

inline Tensor Batch() { return constant({{0.5F, -1.0F}, {2.0F, 0.25F}, {-0.75F, 0.0F}}); }

// A function of `x`, which is any number of rows like Batch()'s.
template <typename F>
auto OfRows(F f) {
  return function(
      [f](const Tensor& x) { return f(x); },
      {.name = "serve", .args = {"x"}, .input_signature = {TensorSpec({none, 2}, float32)}});
}

// One step towards swapping the two features. Returns the loss before it.
inline Tensor TrainStep(const Mlp& net, const optimizers::Optimizer& optimizer, const Tensor& x) {
  const std::vector<Variable> variables = net.trainable_variables();
  GradientTape tape;
  Tensor loss = reduce_mean(square(net(x) - gather(x, {1, 0}, {.axis = 1}) / 4));
  optimizer.apply_gradients(tape.gradient(loss, variables), variables);
  return loss;
}

inline auto Near(const Tensor& expected) {
  return testing::Pointwise(testing::FloatNear(1e-5), Floats(expected));
}

inline std::vector<std::vector<float>> ValuesOf(const std::vector<Variable>& variables) {
  std::vector<std::vector<float>> values;
  values.reserve(variables.size());
  for (const Variable& variable : variables) values.push_back(Floats(cast(variable, float32)));
  return values;
}

}  // namespace tracefn::test
