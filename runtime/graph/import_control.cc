#include "tracefn/runtime/graph/import_control.h"

#include <algorithm>
#include <numeric>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/runtime/op/control.h"

namespace tracefn::internal {
namespace {

std::vector<DType> DTypesOf(std::span<const Value> values) {
  std::vector<DType> dtypes(values.size());
  std::ranges::transform(values, dtypes.begin(), &Value::dtype);
  return dtypes;
}

std::string ListDTypes(std::span<const Value> values) {
  std::vector<std::string> names;
  for (Value value : values) names.emplace_back(NameOf(value.dtype()));
  return JoinSome(names);
}

Graph FailingBody(const absl::Status& error, std::span<const Value> arguments,
                  const std::vector<DType>& results) {
  Graph body;
  for (Value argument : arguments) body.AddInput(argument.dtype(), Shape::UnknownRank(), {});
  Node& fail = *body.Add({&kFail, FailAttrs(error, results), {}, {{}}}).value();
  body.SetMustRun(fail, true);
  body.SetResults(fail.outputs());
  return body;
}

absl::StatusOr<ControlNode> AddOwner(Graph& graph, NodeSpec spec) {
  // The effects inside are promised, so their owner runs although nothing reads it.
  const bool has_effects = std::ranges::any_of(spec.bodies, &Graph::HasEffects);
  ASSIGN_OR_RETURN(Node* const node, graph.Add(std::move(spec)));
  if (has_effects) graph.SetMustRun(*node, true);
  return ControlNode{node, node->outputs()};
}

// Whether the step's result `index` is its input `index`, which the loop is given as `initial`.
bool IsHandedOn(const Graph& step, size_t index, Value initial) {
  Value result = step.results()[index];
  while (result.node->op().Has(kForwardsInputs)) result = result.node->input(result.index);
  if (result == step.inputs()[index]->output()) return true;
  return result.constant() && initial.constant() &&
         Identical(result.constant(), initial.constant());
}

}  // namespace

ControlKind ControlKindOf(const OpDef* op) {
  if (op == &kIf || op == &kStatelessIf) return ControlKind::kIf;
  if (op == &kCase || op == &kStatelessCase) return ControlKind::kCase;
  return op == &kWhile || op == &kStatelessWhile ? ControlKind::kWhile : ControlKind::kNone;
}

absl::StatusOr<std::vector<const SourceFunction*>> FunctionsOf(const SourceNode& node,
                                                               ControlKind kind,
                                                               const FunctionLibrary& library) {
  std::vector<const SourceFunction*> functions;
  if (kind == ControlKind::kCase) {
    const auto* names = node.attrs.Find<std::vector<FunctionName>>("branches");
    if (names == nullptr || names->empty()) {
      return InvalidArgument("attribute 'branches' must name functions");
    }
    for (const FunctionName& name : *names) {
      ASSIGN_OR_RETURN(functions.emplace_back(), FindFunction(library, name.name));
    }
    return functions;
  }
  const bool is_if = kind == ControlKind::kIf;
  for (const char* attr : {is_if ? "then_branch" : "cond", is_if ? "else_branch" : "body"}) {
    ASSIGN_OR_RETURN(functions.emplace_back(), FunctionInAttr(node, attr, library));
  }
  return functions;
}

absl::StatusOr<ControlNode> AddBranch(Graph& graph, ControlKind kind, std::vector<Value> inputs,
                                      std::vector<absl::StatusOr<Graph>> bodies, Origin origin) {
  const auto first = std::ranges::find_if(bodies, [](const auto& body) { return body.ok(); });
  const std::vector<DType> results = DTypesOf((*first)->results());
  for (const absl::StatusOr<Graph>& body : bodies) {
    if (!body.ok() || DTypesOf(body->results()) == results) continue;
    return InvalidArgument("its branches must give the same dtypes, but give {} and {}",
                           ListDTypes((*first)->results()), ListDTypes(body->results()));
  }
  NodeSpec spec = {&kBranch,
                   {{"Tout", results}, {"by_index", kind == ControlKind::kCase}},
                   std::move(inputs),
                   {std::move(origin)}};
  for (absl::StatusOr<Graph>& body : bodies) {
    spec.bodies.push_back(
        body.ok() ? *std::move(body)
                  : FailingBody(body.status(), std::span(spec.inputs).subspan(1), results));
  }
  return AddOwner(graph, std::move(spec));
}

absl::StatusOr<ControlNode> AddLoop(Graph& graph, std::span<const Value> inputs, Graph condition,
                                    Graph step, Origin origin) {
  if (condition.results().size() != 1) {
    return InvalidArgument("its condition must give one result, but gives {}",
                           condition.results().size());
  }
  if (DTypesOf(step.results()) != DTypesOf(inputs)) {
    return InvalidArgument("its body is given {}, and must give the same, but gives {}",
                           ListDTypes(inputs), ListDTypes(step.results()));
  }
  std::vector<int> order(inputs.size());
  std::iota(order.begin(), order.end(), 0);
  const size_t carried =
      std::stable_partition(order.begin(), order.end(),
                            [&](int i) { return !IsHandedOn(step, i, inputs[i]); }) -
      order.begin();

  NodeSpec spec = {.op = &kLoop, .origins = {std::move(origin)}};
  std::vector<Value> next;
  for (int i : order) {
    spec.inputs.push_back(inputs[i]);
    if (next.size() == carried) continue;
    if (inputs[i].dtype() == DType::kResource && inputs[i].constant()) {
      return Unimplemented("its body exchanges the resource in input {} for another", i);
    }
    next.push_back(step.results()[i]);
  }
  spec.attrs.Set("Tout", DTypesOf(next));
  step.SetResults(std::move(next));
  for (Graph* body : {&condition, &step}) {
    body->ReorderInputs(order);
    body->Compact();
    spec.bodies.push_back(std::move(*body));
  }
  ASSIGN_OR_RETURN(ControlNode loop, AddOwner(graph, std::move(spec)));
  loop.outputs.assign(inputs.begin(), inputs.end());
  for (size_t i = 0; i < carried; ++i)
    loop.outputs[order[i]] = loop.node->output(static_cast<int>(i));
  return loop;
}

}  // namespace tracefn::internal
