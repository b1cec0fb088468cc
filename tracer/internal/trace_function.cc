#include "tracefn/tracer/internal/trace_function.h"

#include "tracefn/tracer/internal/composites.h"
#include "tracefn/tracer/internal/key_text.h"
#include "tracefn/tracer/internal/replay.h"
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

std::vector<Tensor> AddPlaceholders(Trace& trace, std::span<const std::string> parameters,
                                    std::span<const KeyParts> arguments, SourceLocation location) {
  std::vector<Tensor> placeholders;
  std::vector<Tensor> handles;
  for (size_t i = 0; i < arguments.size(); ++i) {
    for (const KeyPart& part : arguments[i]) {
      if (!part.token.is_tensor()) continue;
      const std::string& name = part.name.empty() ? parameters[i] : part.name;
      const std::optional<VariableKey> variable = VariableKeyAt(arguments[i], part);
      Tensor symbol = variable ? trace.AddVariableArgument(variable->described, name, location)
                               : trace.AddArgument(part.dtype, part.shape, name, location);
      if (variable) {
        handles.push_back(symbol);
        symbol = handles[variable->first_of_it];
      }
      placeholders.push_back(WithKnownDenseShape(std::move(symbol), arguments[i], part));
    }
  }
  return placeholders;
}

void NoteActualValues(Trace& trace, std::span<const Tensor> placeholders,
                      std::span<const KeyToken> call) {
  auto placeholder = placeholders.begin();
  for (const KeyToken& token : call) {
    if (!token.is_tensor()) continue;
    const std::string& node = SymbolOf(*placeholder++).node;
    if (token.kind() == TokenKind::kTensor) trace.actual_values()[node] = TensorOf(token);
  }
}

}  // namespace

std::shared_ptr<const Concrete> TraceFunction(const FunctionOptions& options,
                                              SourceLocation location, const TraceKey& key,
                                              Invocation& invocation, bool is_first) {
  const Unfinished unfinished(options, key, invocation.location);
  const std::vector<KeyParts> arguments = SplitValues(key.parts());
  Concrete::Definition definition = {
      .name = options.name,
      .options = {.threads = options.threads, .optimize = {.exact = options.exact}},
      .parameters = ParameterNames(options, arguments.size(), location),
      .arguments = key};

  const auto declare = [&](Trace& trace) {
    std::vector<Tensor> symbols =
        AddPlaceholders(trace, definition.parameters, arguments, location);
    NoteActualValues(trace, symbols, invocation.arguments.span());
    return symbols;
  };
  const auto run = [&](std::span<Tensor> symbols, KeyTokens& result) {
    return invocation.RunBody(symbols, result);
  };
  DistinctHandles::Collector distinct_handles;
  Traced traced = TraceAllPaths(
      {declare, run, is_first ? NewVariables::kAllowed : NewVariables::kNotFirstTrace, location});

  definition.recording = std::move(traced.recording);
  definition.endpoints = EndpointsOf(traced);
  definition.endpoints.targets = definition.recording.effects;
  for (const Feed& feed : definition.endpoints.feeds) definition.input_names.push_back(feed.tensor);
  definition.outputs = std::move(traced.output_infos);
  definition.result = traced.result.key();
  definition.result_pattern = traced.result.pattern();
  definition.output_names = ResultNames(definition.result.parts());
  definition.composite_inputs = CompositesOf(key.parts(), definition.input_names);
  definition.composite_outputs = CompositesOf(definition.result.parts(), definition.output_names);
  definition.distinct_handles = std::move(distinct_handles).Finish();
  return std::make_shared<Concrete>(std::move(definition));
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
