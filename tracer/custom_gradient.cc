#include "tracefn/tracer/custom_gradient.h"

#include <algorithm>

#include "tracefn/runtime/graph/origin.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/gradients/backprop.h"
#include "tracefn/tracer/gradients/custom_rule.h"
#include "tracefn/tracer/gradients/inliner.h"
#include "tracefn/tracer/internal/apply.h"
#include "tracefn/tracer/internal/library_function.h"
#include "tracefn/tracer/internal/variables.h"

namespace tracefn::internal {
namespace {

constexpr std::string_view kRuleAttr = "_gradient_function";
constexpr std::string_view kResultsAttr = "_gradient_results";  // how many there are

// The user's rule, for the inputs and then the variables.
struct UsersRule {
  std::vector<Tensor> operator()(std::vector<Tensor> upstream) const {
    const CallSite site(location);
    auto [of_inputs, of_variables] = call.rule(std::move(upstream), variables);
    const size_t inputs = sources.size() - variables.size();
    if (of_inputs.size() != inputs) {
      throw ValueError(AtLine(fmt::format("custom_gradient function expected to return {} "
                                          "gradients, but returned {} instead.",
                                          inputs, of_inputs.size()),
                              location));
    }
    if (of_variables.size() != variables.size()) {
      throw ValueError(
          AtLine(fmt::format("Must return gradient for each variable from "
                             "@custom_gradient grad_fn: it was given {}, and returned {}",
                             variables.size(), of_variables.size()),
                 location));
    }
    std::vector<Tensor> gradients;
    gradients.reserve(sources.size());
    for (const Watchable& given : of_inputs) {
      gradients.push_back(given.is_variable ? ReadVariable(given.tensor, location) : given.tensor);
    }
    gradients.insert(gradients.end(), of_variables.begin(), of_variables.end());
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (i < inputs && !IsDifferentiable(sources[i])) gradients[i] = {};
      CheckGradient(gradients[i], sources[i], fmt::format("gradient {} of a custom_gradient", i));
    }
    return gradients;
  }

  CustomCall call = {};
  std::vector<Variable> variables = {};
  std::vector<Tensor> sources = {};
  SourceLocation location;
};

std::vector<Tensor> ApplyEagerly(std::vector<Tensor> results, UsersRule rule) {
  for (Tensor& result : results) {
    EagerArray(result, rule.location);
    result = WithNewId(result);
  }
  const Tapes tapes = TapesTracking(rule.sources);
  TapeEntry entry = {&kIdentityN, {}, rule.sources, results, rule.location};
  entry.backward = [rule = std::move(rule)](GradientContext& context) {
    std::ranges::transform(
        rule(GradientsOrZeros(context)), context.input_gradients.begin(),
        [](const Tensor& given) { return given.has_value() ? Kept(given) : given; });
  };
  Record(tapes, std::move(entry));
  return results;
}

// It adds the rule to the trace's library. Only a tape calls it.
std::vector<Tensor> AddNode(const Attrs& attrs, std::span<const Callee> rule,
                            std::span<const Tensor> inputs, std::string_view name) {
  const PausedTapes paused;
  std::vector<TensorInfo> infos;
  for (const Tensor& input : inputs) infos.push_back({input.dtype(), StaticShape(input)});
  Trace& trace = *thread_state.trace;
  const SourceLocation location = thread_state.call_site;
  return trace.AddOwner(kIdentityN, attrs, rule, inputs, infos,
                        trace.ReserveNodeName(name, location), location);
}

std::vector<Tensor> AddRuledNode(const Callee& rule, size_t results, std::span<const Tensor> inputs,
                                 std::string_view name) {
  const Attrs attrs = {{std::string(kRuleAttr), FunctionName{rule.function->name}},
                       {std::string(kResultsAttr), static_cast<int64_t>(results)}};
  std::vector<Tensor> outputs = AddNode(attrs, {&rule, 1}, inputs, name);
  const std::span<const Tensor> sources = inputs.subspan(results, rule.function->results.size());
  // The captures are inputs of the step too, so that the tape copies those that are borrowed.
  const auto backward = [rule, sources = sources.size()](GradientContext& context) {
    std::vector<Tensor> arguments = GradientsOrZeros(context);
    arguments.insert(arguments.end(), context.inputs.begin() + sources, context.inputs.end());
    const std::string& scope = thread_state.trace->prefix();
    const Inliner inliner(rule, arguments, scope + "rule", thread_state.call_site);
    std::ranges::move(inliner.Run(), context.input_gradients.begin());
  };
  Record(TapesTracking(sources), {.op = &kIdentityN,
                                  .inputs = {sources.begin(), inputs.end()},
                                  .outputs = {outputs.data(), outputs.data() + results},
                                  .location = thread_state.call_site,
                                  .backward = backward});
  return outputs;
}

std::vector<Tensor> ApplyInTrace(std::vector<Tensor> results, const UsersRule& rule) {
  std::vector<Tensor> inputs;  // of the node
  std::ranges::copy_if(results, std::back_inserter(inputs), IsDifferentiable);
  const size_t count = inputs.size();
  if (count == 0) return results;

  Callee callee;
  {
    Trace trace;
    Endpoints endpoints;
    std::vector<Tensor> upstream(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      if (!IsDifferentiable(results[i])) continue;
      const TensorInfo info = GradientInfoOf(results[i]);
      upstream[i] = trace.AddArgument(info.dtype, info.shape, "upstream", rule.location);
      endpoints.feeds.push_back({SymbolOf(upstream[i]).node, info.dtype, info.shape});
    }
    std::vector<Tensor> gradients = rule(std::move(upstream));
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i].has_value()) inputs.push_back(rule.sources[i]);
    }
    std::erase_if(gradients, [](const Tensor& gradient) { return !gradient.has_value(); });
    const Recording recording = trace.Finish(gradients, rule.location);
    std::vector<TensorInfo> outputs;
    for (const Tensor& gradient : gradients) {
      endpoints.fetches.push_back(SymbolOf(gradient).node);
      outputs.push_back({gradient.dtype()});
    }
    for (const CapturedInput& capture : recording.captures) inputs.push_back(capture.value);
    callee = {std::make_shared<SourceFunction>(
                  ToLibraryFunction("custom_gradient", recording, endpoints, outputs)),
              recording.graph.library};
  }
  const std::vector<Tensor> outputs = AddRuledNode(callee, count, inputs, "IdentityN");
  auto output = outputs.begin();
  for (Tensor& result : results) {
    if (IsDifferentiable(result)) result = *output++;
  }
  return results;
}

// The function of that name, with just those of `library` that it needs.
Callee CalleeNamed(const std::string& name, const FunctionLibrary& library) {
  Callee callee;
  for (std::vector<std::string_view> pending = {name}; !pending.empty();) {
    const auto found = library.find(pending.back());
    pending.pop_back();
    if (found == library.end() || !callee.library.insert(*found).second) continue;
    if (callee.function == nullptr) callee.function = found->second;
    for (const SourceNode& node : found->second->nodes) {
      pending.push_back(node.op);
      for (const Attr& attr : node.attrs) {
        if (const auto* one = std::get_if<FunctionName>(&attr.value)) pending.push_back(one->name);
        if (const auto* list = std::get_if<std::vector<FunctionName>>(&attr.value)) {
          for (const FunctionName& each : *list) pending.push_back(each.name);
        }
      }
    }
  }
  return callee;
}

// A file may hold anything.
bool Suits(const SourceFunction& rule, int64_t results, std::span<const Tensor> inputs) {
  const int64_t sources = std::ssize(rule.results);
  if (results < 1 || results > std::ssize(rule.arguments) ||
      std::ssize(inputs) != sources + std::ssize(rule.arguments)) {
    return false;
  }
  return std::ranges::all_of(inputs.first(results), IsDifferentiable);
}

}  // namespace

bool HasCustomRule(const Attrs& attrs) {
  return attrs.Find(kRuleAttr) != nullptr || attrs.Find(kTensorFlowsRuleAttr) != nullptr;
}

std::vector<Tensor> ReapplyCustomRule(const Attrs& attrs, const FunctionLibrary& library,
                                      std::span<const Tensor> inputs, std::string_view name) {
  const auto* function = attrs.Find<FunctionName>(kRuleAttr);
  const auto* results = attrs.Find<int64_t>(kResultsAttr);
  const Callee rule = function != nullptr ? CalleeNamed(function->name, library) : Callee();
  if (rule.function != nullptr && results != nullptr && Suits(*rule.function, *results, inputs)) {
    return AddRuledNode(rule, *results, inputs, name);
  }
  const auto* type = attrs.Find<std::string>(kTensorFlowsRuleAttr);
  const std::string missing = type != nullptr ? *type : "a damaged custom_gradient";
  std::vector<Tensor> outputs =
      AddNode({{std::string(kTensorFlowsRuleAttr), missing}}, {}, inputs, name);
  const Origin origin = {SymbolOf(outputs.at(0)).node, kIdentityN.name, thread_state.call_site};
  const auto refuse = [=](GradientContext&) { ThrowNoRule(missing, origin); };
  Record(TapesTracking(inputs),
         {&kIdentityN, {}, {inputs.begin(), inputs.end()}, outputs, origin.location, refuse});
  return outputs;
}

std::vector<Tensor> ApplyCustomGradient(const std::vector<Watchable>& inputs,
                                        const std::function<CustomCall()>& body,
                                        SourceLocation location) {
  UsersRule rule = {.location = location};
  for (const Watchable& input : inputs) rule.sources.push_back(input.tensor);
  {
    const OpenTape noting;  // it watches nothing, and so records nothing
    rule.call = body();
    for (const Tensor& handle : noting->used_variables()) {
      const VariableCell& variable = *CellOf(handle);
      if (!variable.trainable() || !(kFloatingTypes | kComplexTypes).contains(variable.dtype()))
        continue;
      rule.variables.push_back(VariableAccess::Make(handle));
      rule.sources.push_back(handle);
    }
  }
  if (!rule.variables.empty() && !rule.call.takes_variables) {
    throw TypeError(
        AtLine(fmt::format("the rule of a custom_gradient must accept `variables`, since "
                           "its function uses variable '{}'",
                           rule.variables[0].name()),
               location));
  }
  const CallSite site(location);
  std::vector<Tensor> results;
  results.reserve(rule.call.results.size());
  for (const Watchable& result : rule.call.results) results.push_back(result.tensor);
  return IsTracing() ? ApplyInTrace(std::move(results), rule)
                     : ApplyEagerly(std::move(results), std::move(rule));
}

}  // namespace tracefn::internal
