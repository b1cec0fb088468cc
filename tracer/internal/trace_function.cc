#include "tracefn/tracer/internal/trace_function.h"

#include "tracefn/tracer/internal/key_text.h"
#include "tracefn/tracer/internal/variables.h"

namespace tracefn::internal {
namespace {

// An entry of this thread's stack of unfinished traces.
class Unfinished {
 public:
  Unfinished(const FunctionOptions& function, const TraceKey& key, SourceLocation location)
      : function_(function), key_(key), outer_(innermost_) {
    int depth = 0;
    for (const Unfinished* other = outer_; other != nullptr; other = other->outer_) {
      if (&other->function_ == &function && Covers(other->key_.parts(), key.parts()) &&
          Covers(key.parts(), other->key_.parts())) {
        throw RecursionError(AtLine(
            fmt::format("{} calls itself with the same dtypes, shapes and values, so its trace "
                        "would never end. A recursion must end on an argument that is no tensor.",
                        function.name),
            location));
      }
      if (++depth == kMaxTraceDepth) {
        throw RecursionError(
            AtLine(fmt::format("{} is called within {} unfinished traces, which is the limit",
                               function.name, depth),
                   location));
      }
    }
    innermost_ = this;
  }
  Unfinished(const Unfinished&) = delete;
  ~Unfinished() { innermost_ = outer_; }

 private:
  static inline constinit thread_local const Unfinished* innermost_ = nullptr;

  const FunctionOptions& function_;
  const TraceKey& key_;
  const Unfinished* outer_;
};

std::vector<std::string> ParameterNames(const FunctionOptions& options, size_t count,
                                        SourceLocation location) {
  if (options.args.size() > count) {
    throw ValueError(AtLine(fmt::format("{} has {} parameters, but .args names {}", options.name,
                                        count, options.args.size()),
                            location));
  }
  std::vector<std::string> names = options.args;
  while (names.size() < count) names.push_back(fmt::format("args_{}", names.size()));
  return names;
}

Tensors AddPlaceholders(Trace& trace, Concrete::Definition& definition,
                        std::span<const KeyParts> arguments, SourceLocation location) {
  Tensors placeholders;
  std::vector<Tensor> handles;
  for (size_t i = 0; i < arguments.size(); ++i) {
    for (const KeyPart& part : arguments[i]) {
      if (!part.token.is_tensor()) continue;
      const std::string& name = part.name.empty() ? definition.parameters[i] : part.name;
      const std::optional<VariableKey> variable = VariableKeyAt(arguments[i], part);
      Tensor symbol = variable ? trace.AddVariableArgument(variable->described, name, location)
                               : trace.AddArgument(part.dtype, part.shape, name, location);
      const std::string& node = SymbolOf(symbol).node;
      definition.endpoints.feeds.push_back({node, part.dtype, part.shape});
      definition.input_names.push_back(node);
      if (variable) {
        handles.push_back(symbol);
        symbol = handles[variable->first_of_it];
      }
      placeholders.push_back(std::move(symbol));
    }
  }
  return placeholders;
}

void NoteActualValues(Trace& trace, const Tensors& placeholders, std::span<const KeyToken> call) {
  auto placeholder = placeholders.begin();
  for (const KeyToken& token : call) {
    if (!token.is_tensor()) continue;
    const std::string& node = SymbolOf(*placeholder++).node;
    if (token.kind() == TokenKind::kTensor) trace.actual_values()[node] = TensorOf(token);
  }
}

// Null if the body made variables: it would record other nodes the next time.
std::shared_ptr<const Concrete> RunOnce(const FunctionOptions& options, SourceLocation location,
                                        const TraceKey& key, Invocation& invocation,
                                        NewVariables new_variables) {
  const std::vector<KeyParts> arguments = SplitValues(key.parts());
  Concrete::Definition definition = {
      .name = options.name,
      .options = {.threads = options.threads, .optimize = {.exact = options.exact}},
      .parameters = ParameterNames(options, arguments.size(), location),
      .arguments = key};

  Trace trace(new_variables);
  Tensors placeholders = AddPlaceholders(trace, definition, arguments, location);
  NoteActualValues(trace, placeholders, invocation.arguments.span());
  KeyTokens result;
  definition.result_pattern = invocation.RunBody(placeholders, result);
  if (trace.made_variables() && new_variables == NewVariables::kAllowed) return nullptr;
  Tensors outputs = TensorsOf(result.span());
  definition.recording = trace.Finish(outputs, location);

  definition.result = TraceKey(result.span());
  definition.output_names = ResultNames(definition.result.parts());
  definition.endpoints.targets = definition.recording.effects;
  for (const Tensor& output : outputs) {
    definition.endpoints.fetches.push_back(SymbolOf(output).node);
    definition.outputs.push_back({output.dtype(), WithoutSymbols(StaticShape(output))});
  }
  return std::make_shared<Concrete>(std::move(definition));
}

}  // namespace

std::shared_ptr<const Concrete> TraceFunction(const FunctionOptions& options,
                                              SourceLocation location, const TraceKey& key,
                                              Invocation& invocation, bool is_first) {
  const Unfinished unfinished(options, key, invocation.location);
  auto trace = RunOnce(options, location, key, invocation,
                       is_first ? NewVariables::kAllowed : NewVariables::kNotFirstTrace);
  return trace ? trace : RunOnce(options, location, key, invocation, NewVariables::kAlreadyMade);
}

Tensors TensorsOf(std::span<const KeyToken> tokens) {
  Tensors tensors;
  for (const KeyToken& token : tokens) {
    if (token.kind() == TokenKind::kSpec) {
      throw TypeError("a call needs tensors: a TensorSpec is for get_concrete_function");
    }
    if (token.is_tensor()) tensors.push_back(TensorOf(token));
  }
  return tensors;
}

}  // namespace tracefn::internal
