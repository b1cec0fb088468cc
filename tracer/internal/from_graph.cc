#include "tracefn/tracer/internal/from_graph.h"

#include <algorithm>

#include "tracefn/runtime/tf1/lower.h"
#include "tracefn/tracer/internal/concrete.h"
#include "tracefn/tracer/load/callee.h"
#include "tracefn/tracer/structure.h"

namespace tracefn::internal {
namespace {

// The key of tensors in a row, which with `as_list` are the items of one list.
TraceKey KeyOf(const std::vector<TensorInfo>& tensors, bool as_list) {
  std::vector<TensorSpec> specs;
  specs.reserve(tensors.size());
  for (const TensorInfo& info : tensors) specs.emplace_back(ToTensorShape(info.shape), info.dtype);
  KeyTokens tokens;
  Flatten<std::vector<Tensor>>(specs, tokens);
  return TraceKey(tokens.span().subspan(as_list ? 0 : 1));
}

// Without those whose components the graph gives other dtypes or shapes.
Composites Confirmed(Composites composites, const std::vector<TensorInfo>& tensors) {
  const auto suits = [&](const TensorSpec& spec, size_t position) {
    return spec.dtype() == tensors[position].dtype &&
           Compatible(ToShape(spec.shape()), tensors[position].shape);
  };
  std::erase_if(composites, [&](const NamedComposite& whole) {
    return !std::ranges::equal(whole.spec.component_specs(), whole.components, suits);
  });
  return composites;
}

}  // namespace

ConcreteFunction FunctionFromGraph(SourceGraph source, Endpoints endpoints,
                                   const Registry& registry, const ProgramOptions& options,
                                   FunctionNames names) {
  if (auto lowered = ValueOrThrow(LowerTf1(source, endpoints, registry)))
    source = *std::move(lowered);
  Graph graph = ValueOrThrow(Import(source, endpoints, registry));
  std::vector<TensorInfo> inputs;
  const bool names_inputs = names.inputs.empty();
  for (Feed& feed : endpoints.feeds) {
    const Value input = graph.inputs()[inputs.size()]->output();
    feed.dtype = input.dtype();
    feed.shape = WithoutSymbols(input.shape());
    inputs.push_back({feed.dtype, feed.shape});
    if (names_inputs) names.inputs.push_back(feed.tensor);
  }
  std::vector<TensorInfo> outputs;
  for (Value result : graph.results())
    outputs.push_back({result.dtype(), WithoutSymbols(result.shape())});
  if (names.outputs.empty()) names.outputs = endpoints.fetches;

  Concrete::Definition definition = {
      .name = std::move(names.function),
      // Without the type's name, g++ 12 destroys the graph twice if a later initializer throws.
      .recording = Recording{.graph = std::move(source)},
      .endpoints = std::move(endpoints),
      .input_names = names.inputs,
      .output_names = std::move(names.outputs),
      .outputs = outputs,
      .options = options,
      .parameters = names.inputs,
      .arguments = KeyOf(inputs, false),
      .result = KeyOf(outputs, outputs.size() != 1),
      .composite_inputs = Confirmed(std::move(names.composite_inputs), inputs),
      .composite_outputs = Confirmed(std::move(names.composite_outputs), outputs)};
  definition.import = [&registry](const Concrete::Definition& self) {
    return ValueOrThrow(Import(self.recording.graph, self.endpoints, registry));
  };
  definition.to_callee = [&registry](const Concrete::Definition& self) {
    return ValueOrThrow(ToCallee(self.name, self.recording.graph, self.endpoints, registry));
  };
  return ConcreteAccess::Make(std::make_shared<Concrete>(std::move(definition), std::move(graph)));
}

}  // namespace tracefn::internal
