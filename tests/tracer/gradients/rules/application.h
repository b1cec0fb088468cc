// A RuleCase with its tensors made.
#pragma once

#include <functional>
#include <optional>
#include <sstream>

#include "tracefn/ops/registry.h"
#include "tracefn/tests/support/arrays.h"
#include "tracefn/tests/tracer/gradients/rules/cases.h"
#include "tracefn/tracefn.h"
#include "tracefn/tracer/internal/apply.h"

namespace tracefn::test {

using Tensors = std::vector<Tensor>;

inline bool HoldsFloats(const Tensor& tensor) {
  return (internal::kFloatingTypes | internal::kComplexTypes).contains(tensor.dtype());
}

inline Tensor RandomTensor(DType dtype, const internal::Shape& shape, uint32_t seed,
                           double low = -1, double high = 1) {
  if (dtype != complex128) {
    return internal::TensorAccess::Make(internal::RandomArray(dtype, shape, seed, low, high));
  }
  return raw_op("Complex",
                {RandomTensor(float64, shape, seed), RandomTensor(float64, shape, seed + 50)},
                {{"Tout", complex128}});
}

inline Tensor MakeInput(std::string text, uint32_t seed) {
  if (text.starts_with('=')) text.erase(0, 1);
  if (text.find(' ') != text.npos) return internal::TensorAccess::Make(internal::Parse(text));
  internal::Dims dims;
  std::istringstream sizes(text.substr(text.find('(') + 1));
  for (int64_t size = 0; sizes >> size; sizes.ignore()) dims.push_back(size);
  const char kind = text[0];
  const DType dtype = kind == 'f' || kind == 'q' ? float32 : kind == 'c' ? complex128 : float64;
  if (kind == 'p' || kind == 'q') return RandomTensor(dtype, dims, seed, 1.2, 2);
  return kind == 'd' ? nn::softmax(RandomTensor(dtype, dims, seed))
                     : RandomTensor(dtype, dims, seed);
}

// A function, and the point at which to differentiate it.
struct Application {
  std::function<Tensors(const Tensors&)> function;  // gives only floats
  Tensors inputs;
  std::vector<size_t> sources;       // the inputs to differentiate
  std::optional<Variable> variable;  // takes the place of the first input

  static Application Of(const RuleCase& row) {
    Application result;
    for (const std::string& text : row.inputs) {
      const Tensor& input = result.inputs.emplace_back(MakeInput(text, result.inputs.size() + 1));
      if (text[0] != '=' && HoldsFloats(input)) result.sources.push_back(result.inputs.size() - 1);
    }
    if (row.inputs[0].starts_with("v(")) result.variable.emplace(result.inputs[0]);
    result.function = [row, variable = result.variable](Tensors inputs) mutable {
      if (variable) {
        variable->assign(inputs[0]);
        inputs[0] = internal::VariableAccess::handle(*variable);
      }
      const std::vector<internal::Input> operands(inputs.begin(), inputs.end());
      Tensors outputs = internal::ApplyAll(*internal::AllOps().Find(row.op), operands, row.attrs);
      std::erase_if(outputs, [](const Tensor& output) { return !HoldsFloats(output); });
      return outputs;
    };
    return result;
  }

  // The inputs, and then a random weight for each element of each output.
  Tensors Arguments() const {
    Tensors all = inputs;
    for (const Tensor& output : function(inputs)) {
      all.push_back(
          RandomTensor(output.dtype(), internal::ToShape(output.shape()), 20 + all.size()));
    }
    return all;
  }

  // The gradients of the weighted sum, by source. An output whose weight is None is left out.
  Tensors Gradients(const Tensors& arguments) const {
    Tensors watched;
    for (const size_t i : sources) watched.push_back(arguments[i]);
    GradientTape tape;
    if (!variable) tape.watch(watched);
    const Tensors outputs = function({arguments.begin(), arguments.begin() + std::ssize(inputs)});
    Tensors targets;
    GradientOptions options = {.unconnected_gradients = UnconnectedGradients::kZero};
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& weight = arguments[inputs.size() + i];
      if (!weight.has_value()) continue;
      targets.push_back(outputs[i]);
      options.output_gradients.push_back(weight);
    }
    if (variable) return {tape.gradient(targets, *variable, options)};
    return tape.gradient(targets, watched, options);
  }

  enum class Known { kShapes, kRanksAndIntegers, kRanks, kNothing };

  // Gradients() as a graph that takes all arguments. It ignores those that it holds as constants.
  ConcreteFunction Traced(const Tensors& arguments, Known known) const {
    std::vector<TensorSpec> specs;
    for (const Tensor& argument : arguments) {
      TensorShape shape = argument.shape();
      if (known != Known::kShapes) shape = std::vector<int64_t>(shape.rank(), -1);
      specs.emplace_back(known == Known::kNothing ? TensorShape(none) : shape, argument.dtype());
    }
    const auto body = [&](Tensors symbols) {
      for (size_t i = 0; i < inputs.size() && known <= Known::kRanksAndIntegers; ++i) {
        if (!HoldsFloats(inputs[i])) symbols[i] = inputs[i];
      }
      return Gradients(symbols);
    };
    return tracefn::function(body, {.input_signature = specs}).get_concrete_function(arguments);
  }
};

}  // namespace tracefn::test
