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

// A graph with a mutable table, in which 4 stands for [1, 2].
inline Model FilledTable() {
  Model model = load_from_buffer(R"(
    node { name: "table" op: "MutableHashTableOfTensorsV2"
           attr { key: "key_dtype" value { type: DT_INT64 } }
           attr { key: "value_dtype" value { type: DT_FLOAT } }
           attr { key: "value_shape" value { shape { dim { size: 2 } } } } }
    node { name: "keys" op: "Placeholder" attr { key: "dtype" value { type: DT_INT64 } } }
    node { name: "values" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "default" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
           attr { key: "value" value { tensor {
             dtype: DT_FLOAT tensor_shape { dim { size: 2 } } float_val: -1 } } } }
    node { name: "find" op: "LookupTableFindV2" input: ["table", "keys", "default"]
           attr { key: "Tin" value { type: DT_INT64 } }
           attr { key: "Tout" value { type: DT_FLOAT } } }
    node { name: "insert" op: "LookupTableInsertV2" input: ["table", "keys", "values"]
           attr { key: "Tin" value { type: DT_INT64 } }
           attr { key: "Tout" value { type: DT_FLOAT } } }
    node { name: "file" op: "Const" attr { key: "dtype" value { type: DT_STRING } }
           attr { key: "value" value { tensor { dtype: DT_STRING string_val: "assets/a" } } } }
    node { name: "read" op: "InitializeTableFromTextFileV2" input: ["table", "file"]
           attr { key: "key_index" value { i: 0 } } attr { key: "value_index" value { i: 1 } } })");
  model.prune({"keys", "values"}, {}, {"insert"})({{"keys", {4}}, {"values", {{1, 2}}}});
  return model;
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
