#include "tracefn/tracer/control_flow.h"

#include <algorithm>
#include <limits>

#include "tracefn/runtime/op/structural.h"
#include "tracefn/tracer/internal/body.h"
#include "tracefn/tracer/internal/callables.h"
#include "tracefn/tracer/internal/key_text.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"

namespace tracefn::internal {
namespace {

Tensor AsPredicate(const Tensor& tensor, std::string_view what) {
  if (tensor.dtype() != bool_) {
    Fail<InvalidArgumentError>("{} must be a bool tensor, but is {}", what, tensor.dtype());
  }
  if (!MayHaveOneElement(StaticShape(tensor))) {
    Fail("{} must have exactly one element, but has shape {}", what, tensor.shape());
  }
  return AsScalar(tensor);
}

void CheckScalar(const Tensor& tensor, std::string_view what) {
  if (Compatible(StaticShape(tensor), Shape())) return;
  Fail("{} must be a scalar, but has shape {}", what, tensor.shape());
}

// "cond_1/" gives "cond_1".
std::string StemOf(const NameScope& scope) {
  return std::string(scope.name().substr(0, scope.name().size() - 1));
}

std::vector<Tensor> AddOwner(const ControlOp& control, std::span<const Callee> callees,
                             std::span<const Tensor> inputs, std::span<const TensorInfo> outputs,
                             const NameScope& scope) {
  Trace& trace = *thread_state.trace;
  return trace.AddOwner(*control.op, control.attrs, callees, inputs, outputs,
                        trace.ReserveNodeName(scope.name(), scope.location()), scope.location());
}

// An If for a bool selector, else a Case.
Nest AddConditional(const Tensor& selector, std::span<const NestFunction> branches,
                    const NameScope& scope) {
  const bool is_if = selector.dtype() == bool_;
  std::vector<Traced> bodies;
  Nest returned;
  for (const NestFunction& branch : branches) {
    TracedFunction traced = TraceCallable(branch, {}, {});
    returned = std::move(traced.returned);
    const TraceKey& key = bodies.emplace_back(std::move(traced.body)).result.key();
    if (bodies.size() == 1 || bodies[0].result.Widen(key)) continue;
    Fail<TypeError>(
        "{} must have the same number, type, and overall structure of return values. {} gives {}, "
        "but {} gives {}",
        is_if ? "true_fn and false_fn arguments to tf.cond" : "The branches of tf.switch_case",
        is_if ? "true_fn" : "Branch 0", KeyText(bodies[0].result.key().parts()),
        is_if ? "false_fn" : fmt::format("branch {}", bodies.size() - 1), KeyText(key.parts()));
  }

  std::vector<Tensor> inputs = CapturesOf(bodies);
  std::vector<Callee> callees;
  for (const Traced& body : bodies) {
    const size_t i = callees.size();
    const std::string role = is_if ? (i == 0 ? "true" : "false") : fmt::format("branch{}", i);
    callees.push_back(ToCallee(StemOf(scope) + '_' + role, body, inputs));
  }
  inputs.insert(inputs.begin(), selector);
  const TracedResult& result = bodies[0].result;
  const std::vector<TensorInfo> infos = InfosOf(result.key().parts());
  std::vector<Tensor> outputs = AddOwner(is_if ? IfOf(callees, infos) : CaseOf(callees, infos),
                                         callees, inputs, infos, scope);
  for (Tensor& output : outputs) output = Apply(kIdentity, {output});
  return returned.Holding(result.pattern()).With(outputs);
}

// The loop variables as every turn finds them.
TraceKey InvariantsOf(const Nest& variables, const std::vector<TensorShape>& shapes) {
  TraceKey key = KeyOf(variables);
  const std::vector<TensorInfo> infos = InfosOf(key.parts());
  if (std::ranges::count(infos, DType::kResource, &TensorInfo::dtype) > 0) {
    Fail<TypeError>("a struct of loop variables cannot hold a Variable: capture it instead");
  }
  if (shapes.empty()) return key;
  if (shapes.size() != infos.size()) {
    Fail(".shape_invariants has {} shapes, but the loop variables have {} tensors", shapes.size(),
         infos.size());
  }
  size_t position = 0;
  for (KeyPart& part : key.parts()) {
    if (!part.token.is_tensor()) continue;
    const TensorShape& invariant = shapes[position++];
    if (part.dtype == DType::kVariant) continue;
    if (!Covers(ToShape(invariant), part.shape)) {
      Fail(
          "loop variable {} enters the loop with shape {}, which the shape invariant {} does not "
          "cover",
          position - 1, ToTensorShape(part.shape), invariant);
    }
    part.shape = ToShape(invariant);
  }
  return key;
}

constexpr std::string_view kLoopCondition = "the condition of tf::while_loop";

Nest LoopEagerly(const NestFunction& condition, const NestFunction& body, Nest variables,
                 const TraceKey& entry, int64_t most) {
  for (int64_t turn = 0;; ++turn) {
    const Nest holds = CallEagerly(condition, {&variables, 1});
    if (!AsPredicate(holds.get<Tensor>(), kLoopCondition) || turn >= most) return variables;
    variables = CallEagerly(body, {&variables, 1});
    CheckTurn(entry.parts(), KeyOf(variables).parts(), /*with_shapes=*/false);
  }
}

// As in TensorFlow, the node carries a counter, the limit, the user's variables and the captures.
Nest AddLoop(const NestFunction& condition, const NestFunction& body, const Nest& variables,
             const TraceKey& entry, const Tensor& limit, const NameScope& scope) {
  constexpr size_t kOwnVariables = 2;
  const Tensor most = limit.has_value() ? limit : ToTensor(-1, int32, "maximum_iterations");
  std::vector<Tensor> inputs = {ToTensor(0, most.dtype(), "loop_counter"), most};
  std::ranges::copy(TensorsIn(variables), std::back_inserter(inputs));
  std::vector<TensorInfo> infos = InfosOf(entry.parts());
  infos.insert(infos.begin(), kOwnVariables, {most.dtype(), Shape()});

  const auto test = [&](std::span<Tensor> tensors, KeyTokens& tokens) {
    const Nest present = variables.With(tensors.subspan(kOwnVariables));
    const Nest holds = condition({&present, 1});
    const CallSite site(scope.location());
    Tensor goes_on = AsPredicate(holds.get<Tensor>(), kLoopCondition);
    if (limit.has_value()) goes_on = logical_and(tensors[0] < tensors[1], goes_on);
    const Nest result = Nest::Of(goes_on);
    result.AddTokens(tokens);
    return result.value();
  };
  Tensor count;
  const auto step = [&](std::span<Tensor> tensors, KeyTokens& tokens) {
    const Nest present = variables.With(tensors.subspan(kOwnVariables));
    const Nest next = body({&present, 1});
    const CallSite site(scope.location());
    count = tensors[0] + 1;
    tokens.Add(TensorToken(count));
    tokens.Add(TensorToken(tensors[1]));
    next.AddTokens(tokens);
    CheckTurn(entry.parts(), KeyOf(next).parts(), /*with_shapes=*/true);
    return next.value();
  };
  Traced parts[] = {TraceBody(infos, test, scope.location()),
                    TraceBody(infos, step, scope.location())};

  // The result may also be what entered, but a TensorArray keeps what the body has told of it.
  KeyTokens initial;
  for (size_t i = 0; i < kOwnVariables; ++i) initial.Add(TensorToken(inputs[i]));
  variables.AddTokens(initial);
  TracedResult& result = parts[1].result;
  result.Widen(TraceKey(initial.span()));

  const std::vector<Tensor> captures = CapturesOf(parts);
  Callee callees[] = {ToCallee(StemOf(scope) + "_cond", parts[0], captures),
                      ToCallee(StemOf(scope) + "_body", parts[1], captures, Captures::kHandedOn)};
  for (const Tensor& capture : captures) {
    inputs.push_back(capture);
    infos.push_back({capture.dtype(), WithoutSymbols(StaticShape(capture))});
  }
  std::vector<Tensor> outputs = AddOwner(WhileOf(callees, infos), callees, inputs, infos, scope);
  return variables.Holding(result.pattern()).With(std::span(outputs).subspan(kOwnVariables));
}

}  // namespace

Nest Cond(const Operand& pred, const NestFunction& true_fn, const NestFunction& false_fn) {
  const NameScope scope("cond", pred.location());
  if (IsTracing() && pred.literal() != nullptr && DTypeOf(pred) == bool_) {
    Fail<TypeError>("pred must not be a C++ bool while a function is traced: use a native `if`");
  }
  const Tensor predicate = AsPredicate(ToTensor(pred), "the predicate of tf::cond");
  if (!IsTracing()) return CallEagerly(predicate ? true_fn : false_fn, {});
  const NestFunction branches[] = {true_fn, false_fn};
  return AddConditional(predicate, branches, scope);
}

Nest SwitchCase(const Operand& branch_index, std::span<const NestFunction> branches) {
  const NameScope outer("switch_case", branch_index.location());
  if (branches.empty()) Fail("tf::switch_case needs at least one branch");
  const Tensor index = ToTensor(branch_index, int32, "branch_index");
  if (index.dtype() != int32) {
    Fail<TypeError>("branch_index must be an int32 tensor, but is {}", index.dtype());
  }
  CheckScalar(index, "branch_index");
  if (!IsTracing()) {
    const int32_t chosen = EagerArray(index, CallerLine()).elements<int32_t>()[0];
    const bool in_range = chosen >= 0 && chosen < std::ssize(branches);
    return CallEagerly(in_range ? branches[chosen] : branches.back(), {});
  }
  return AddConditional(index, branches, NameScope("indexed_case", {}));
}

Nest WhileLoop(const NestFunction& condition, const NestFunction& body, const Nest& variables,
               const WhileLoopOptions& options, SourceLocation location) {
  const NameScope scope("while", location);
  Tensor limit;
  if (options.maximum_iterations.has_value()) {
    limit = ToTensor(*options.maximum_iterations, DType::kInvalid, "maximum_iterations");
    if (!kIntegerTypes.contains(limit.dtype())) {
      Fail<TypeError>("maximum_iterations must be an integer, but is {}", limit.dtype());
    }
    CheckScalar(limit, "maximum_iterations");
    limit = AsScalar(limit);
  }
  const TraceKey entry = InvariantsOf(variables, options.shape_invariants);
  if (IsTracing()) return AddLoop(condition, body, variables, entry, limit, scope);
  const int64_t endless = std::numeric_limits<int64_t>::max();
  int64_t most = limit.has_value() ? cast(limit, int64).item<int64_t>() : endless;
  if (most < 0 && limit.dtype() == uint64) most = endless;
  return LoopEagerly(condition, body, variables, entry, most);
}

}  // namespace tracefn::internal
