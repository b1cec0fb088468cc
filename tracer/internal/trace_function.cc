#include "tracefn/tracer/internal/trace_function.h"

#include "tracefn/tracer/internal/key_text.h"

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
  for (size_t i = 0; i < arguments.size(); ++i) {
    for (const KeyPart& part : arguments[i]) {
      if (!part.token.is_tensor()) continue;
      const std::string& name = part.name.empty() ? definition.parameters[i] : part.name;
      placeholders.push_back(trace.AddArgument(part.dtype, part.shape, name, location));
      const std::string& node = SymbolOf(placeholders.back()).node;
      definition.endpoints.feeds.push_back({node, part.dtype, part.shape});
      definition.input_names.push_back(node);
    }
  }
  return placeholders;
}

}  // namespace

std::shared_ptr<const Concrete> TraceFunction(const FunctionOptions& options,
                                              SourceLocation location, const TraceKey& key,
                                              Invocation& invocation) {
  const Unfinished unfinished(options, key, invocation.location);
  const std::vector<KeyParts> arguments = SplitValues(key.parts());
  Concrete::Definition definition = {
      .name = options.name,
      .options = {.threads = options.threads, .optimize = {.exact = options.exact}},
      .parameters = ParameterNames(options, arguments.size(), location),
      .arguments = key};

  Trace trace;
  Tensors placeholders = AddPlaceholders(trace, definition, arguments, location);
  KeyTokens result;
  definition.result_pattern = invocation.RunBody(placeholders, result);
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
