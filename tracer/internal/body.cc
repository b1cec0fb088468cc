#include "tracefn/tracer/internal/body.h"

#include <algorithm>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/op/control.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/library_function.h"
#include "tracefn/tracer/ops/array.h"

namespace tracefn::internal {
namespace {

ControlOp ControlOpOf(const OpDef& op, std::span<const TensorInfo> outputs, bool has_tout) {
  std::vector<DType> dtypes;
  std::vector<Shape> shapes;
  for (const TensorInfo& output : outputs) {
    dtypes.push_back(output.dtype);
    shapes.push_back(output.shape);
  }
  ControlOp control = {&op, {{"output_shapes", std::move(shapes)}}};
  if (has_tout) control.attrs.Set("Tout", std::move(dtypes));
  return control;
}

bool AnyIsStateful(std::span<const Callee> callees) {
  return std::ranges::any_of(callees,
                             [](const Callee& each) { return each.function->is_stateful; });
}

FunctionName NameOf(const Callee& callee) { return {callee.function->name}; }

}  // namespace

Callee ToCallee(std::string_view stem, const Traced& body, std::span<const Tensor> captures,
                Captures use) {
  SourceFunction function =
      ToLibraryFunction(stem, body.recording, EndpointsOf(body), body.output_infos);
  function.name = UniqueFunctionName(stem);

  HashSet<std::string> names;
  for (const auto& argument : function.arguments) names.insert(argument.name);
  for (const auto& result : function.results) names.insert(result.name);
  for (const SourceNode& node : function.nodes) names.insert(node.name);
  HashMap<const void*, std::string> used;
  size_t position = body.parameters.size();
  for (const CapturedInput& capture : body.recording.captures) {
    used[IdentityOf(capture.value)] = function.arguments[position++].name;
  }
  function.arguments.resize(body.parameters.size());
  const auto unique = [&](std::string name) {
    while (!names.insert(name).second) name += '_';
    return name;
  };
  for (const Tensor& capture : captures) {
    std::string name = used[IdentityOf(capture)];
    if (name.empty()) name = unique(fmt::format("unused_{}", function.arguments.size()));
    function.arguments.push_back({name, capture.dtype()});
    if (use == Captures::kHandedOn) {
      function.results.push_back({unique(name + "_next"), capture.dtype(), name});
    }
  }
  return {std::make_shared<SourceFunction>(std::move(function)), body.recording.graph.library,
          body.recording.use};
}

Traced TraceBody(std::span<const TensorInfo> parameters, Script::Run run, SourceLocation location) {
  const std::string prefix = thread_state.trace != nullptr ? thread_state.trace->prefix() : "";
  const auto declare = [&](Trace& trace) {
    trace.ExchangePrefix(prefix);
    std::vector<Tensor> arguments;
    for (const TensorInfo& parameter : parameters) {
      arguments.push_back(
          trace.AddArgument(parameter.dtype, parameter.shape, "Placeholder", location));
    }
    return arguments;
  };
  Traced body = TraceAllPaths({.declare = declare, .run = run, .location = location});
  if (std::ranges::count(body.output_infos, DType::kResource, &TensorInfo::dtype) > 0) {
    throw TypeError(
        AtLine("a branch or a loop cannot return a struct that holds a Variable: "
               "return its value, or capture it",
               location));
  }
  return body;
}

std::vector<Tensor> CapturesOf(std::span<const Traced> bodies) {
  std::vector<Tensor> captures;
  HashSet<const void*> seen;
  for (const Traced& body : bodies) {
    for (const CapturedInput& capture : body.recording.captures) {
      if (seen.insert(IdentityOf(capture.value)).second) captures.push_back(capture.value);
    }
  }
  return captures;
}

ControlOp IfOf(std::span<const Callee> branches, std::span<const TensorInfo> outputs) {
  ControlOp control =
      ControlOpOf(AnyIsStateful(branches) ? kIf : kStatelessIf, outputs, /*has_tout=*/true);
  control.attrs.Set("then_branch", NameOf(branches[0]));
  control.attrs.Set("else_branch", NameOf(branches[1]));
  return control;
}

ControlOp CaseOf(std::span<const Callee> branches, std::span<const TensorInfo> outputs) {
  ControlOp control =
      ControlOpOf(AnyIsStateful(branches) ? kCase : kStatelessCase, outputs, /*has_tout=*/true);
  std::vector<FunctionName> names;
  for (const Callee& branch : branches) names.push_back(NameOf(branch));
  control.attrs.Set("branches", std::move(names));
  return control;
}

ControlOp WhileOf(std::span<const Callee> parts, std::span<const TensorInfo> outputs) {
  ControlOp control =
      ControlOpOf(AnyIsStateful(parts) ? kWhile : kStatelessWhile, outputs, /*has_tout=*/false);
  control.attrs.Set("cond", NameOf(parts[0]));
  control.attrs.Set("body", NameOf(parts[1]));
  return control;
}

Tensor AsScalar(const Tensor& tensor) {
  return StaticShape(tensor) == Shape() ? tensor : reshape(tensor, TensorShape());
}

}  // namespace tracefn::internal
