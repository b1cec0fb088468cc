#include "tracefn/tracer/function.h"

#include <algorithm>
#include <ostream>

#include "tracefn/tracer/internal/composites.h"
#include "tracefn/tracer/internal/literals.h"
#include "tracefn/tracer/internal/out_of_memory.h"
#include "tracefn/tracer/internal/retrace_log.h"
#include "tracefn/tracer/internal/settings.h"
#include "tracefn/tracer/internal/trace_cache.h"
#include "tracefn/tracer/internal/trace_function.h"
#include "tracefn/tracer/internal/tracing_lock.h"
#include "tracefn/tracer/name_scope.h"

namespace tracefn {
namespace internal {

namespace {

// How this thread's functions behave while tf::compare runs a callable.
enum class CallMode { kUsual, kEager, kRetrace };
constinit thread_local CallMode call_mode = CallMode::kUsual;

class CallModeScope {
 public:
  explicit CallModeScope(CallMode mode) : outer_(std::exchange(call_mode, mode)) {}
  CallModeScope(const CallModeScope&) = delete;
  ~CallModeScope() { call_mode = outer_; }

 private:
  CallMode outer_;
};

bool RunsEagerly() {
  return call_mode == CallMode::kEager ||
         (call_mode == CallMode::kUsual && functions_run_eagerly.load(std::memory_order_relaxed));
}

}  // namespace

class FunctionState {
 public:
  FunctionState(FunctionOptions options, SourceLocation location)
      : options_(std::move(options)), location_(location), cache_(options_.max_traces) {}

  const FunctionOptions& options() const { return options_; }
  const TraceCache& cache() const { return cache_; }
  const RetraceLog& log() const { return log_; }

  // The path of a hot loop: eager tensors for which there is a trace. False if it did nothing.
  bool CallIfCached(Invocation& invocation) {
    if (thread_state.trace != nullptr || thread_state.recorder != nullptr || RunsEagerly()) {
      return false;
    }
    absl::InlinedVector<const Array*, 64> inputs;
    for (const KeyToken& token : invocation.arguments.span()) {
      if (!token.is_tensor()) continue;
      if (token.type != &kTensorToken || TensorOf(token).is_symbolic()) return false;
      inputs.push_back(&TensorAccess::array(TensorOf(token)));
    }
    Hazard hazard;
    const Concrete* trace = cache_.FindQuickly(invocation.arguments.span(), hazard);
    if (trace == nullptr) return false;
    const DistinctHandles* distinct = trace->definition().distinct_handles.get();
    if (distinct != nullptr && distinct->has_captures()) [[unlikely]]
      return false;
    log_.NoteCallWithoutTrace();
    Tensors results = trace->Run(inputs);
    invocation.SetResult(trace->result_pattern(), results);
    return true;
  }

  [[gnu::noinline]] void Call(Invocation& invocation) {
    Tensors converted;
    ConvertLiterals(invocation, converted);
    if (!converted.empty() && CallIfCached(invocation)) return;
    Tensors inputs = TensorsOf(invocation.arguments.span());
    TraceKey key = KeyFor(invocation);
    if (RunsEagerly()) return RunEagerly(invocation, inputs);
    if (thread_state.trace == nullptr) {
      // A leaked symbol must not cost a trace.
      for (const Tensor& input : inputs) EagerArray(input, invocation.location);
    }

    const auto [trace, is_new] = FindOrTrace(std::move(key), invocation);
    if (is_new) {
      const std::string warning = log_.NoteCallWithTrace(
          fmt::format("<function {} at {}:{}>", options_.name,
                      location_.file != nullptr ? location_.file : "?", location_.line));
      if (!warning.empty()) Warn(warning);
    } else {
      log_.NoteCallWithoutTrace();
    }
    std::vector<const Tensor*> pointers;
    for (const Tensor& input : inputs) pointers.push_back(&input);
    Tensors results = trace->Call(pointers, invocation.location);
    invocation.SetResult(trace->result_pattern(), results);
  }

  std::shared_ptr<const Concrete> GetConcrete(Invocation& invocation) {
    Tensors converted;
    ConvertLiterals(invocation, converted);
    return FindOrTrace(KeyFor(invocation), invocation).trace;
  }

  void Inspect(Invocation& invocation, const Inspector& inspector) {
    const init_scope no_trace_or_tape;
    Tensors converted;
    ConvertLiterals(invocation, converted);
    const Tensors inputs = TensorsOf(invocation.arguments.span());
    const auto run_eagerly = [&] {
      const CallModeScope mode(CallMode::kEager);
      Tensors copies = inputs;
      KeyTokens tokens;
      const std::shared_ptr<const void> result = invocation.RunBody(copies, tokens);
      const Tensors results = TensorsOf(tokens.span());
      return std::vector<Tensor>(results.begin(), results.end());
    };
    const auto retrace = [&] {
      const CallModeScope mode(CallMode::kRetrace);
      return FindOrTrace(KeyFor(invocation), invocation).trace;
    };
    inspector({FindOrTrace(KeyFor(invocation), invocation).trace, inputs, run_eagerly, retrace});
  }

 private:
  struct Found {
    std::shared_ptr<const Concrete> trace;
    bool is_new = false;
  };

  // An input_signature has no specs for the handles of variables.
  static bool TakesSpec(const KeyToken& token) {
    return token.is_tensor() &&
           (token.kind() != TokenKind::kTensor || TensorOf(token).dtype() != DType::kResource);
  }

  // Turns the tokens of plain data into those of tensors, which point into `converted`.
  void ConvertLiterals(Invocation& invocation, Tensors& converted) const {
    const std::span<KeyToken> tokens = invocation.arguments.span();
    const TypeSpecs& specs = options_.input_signature;
    converted.reserve(std::ranges::count(tokens, &kLiteralToken, &KeyToken::type));
    size_t position = 0;
    for (size_t i = 0; i < tokens.size(); ++i) {
      KeyToken& token = tokens[i];
      if (token.type == &kLiteralToken) {
        const DType dtype = position < specs.size() ? specs[position].dtype() : DType::kInvalid;
        converted.push_back(TensorAccess::Make(
            ToArray(*static_cast<const Literal*>(token.pointer), dtype, invocation.location)));
        token = TensorToken(converted.back());
      }
      if (token.is_composite()) i += token.children();
      if (token.is_composite() || TakesSpec(token)) ++position;
    }
  }

  // The key of the arguments, with the input signature in place of their own dtypes and shapes.
  TraceKey KeyFor(Invocation& invocation) const {
    TraceKey key(invocation.arguments.span());
    const TypeSpecs& specs = options_.input_signature;
    if (specs.empty()) return key;
    std::vector<KeyParts> leaves = LeavesOf(key.parts());
    std::erase_if(leaves, [](KeyParts leaf) { return leaf[0].dtype == DType::kResource; });
    if (leaves.size() != specs.size()) {
      throw TypeError(
          AtLine(fmt::format("the input_signature of {} has {} specs, but the arguments "
                             "have {} tensors",
                             options_.name, specs.size(), leaves.size()),
                 invocation.location));
    }
    for (size_t i = 0; i < specs.size(); ++i) {
      CheckCast(SpecOf(leaves[i]), specs[i], fmt::format("input {} of {}", i, options_.name),
                invocation.location);
      KeyPart* part = &key.parts()[leaves[i].data() - key.parts().data()];
      if (specs[i].kind() == TypeSpec::Kind::kSparse) part->shape = ToShape(specs[i].shape());
      if (part->token.is_composite()) ++part;
      for (const TensorSpec& component : specs[i].component_specs()) {
        part->shape = ToShape(component.shape());
        part++->name = component.name();
      }
    }
    return key;
  }

  Found FindOrTrace(TraceKey key, Invocation& invocation) {
    if (auto trace = cache_.Find(key)) {
      if (call_mode != CallMode::kRetrace) return {std::move(trace)};
      const TracingLock::Guard guard(tracing_);
      return {TraceFunction(options_, location_, trace->arguments(), invocation, false)};
    }
    const TracingLock::Guard guard(tracing_);
    if (auto trace = cache_.Find(key)) return {std::move(trace)};  // another thread was first
    if (options_.reduce_retracing) {
      for (const auto& earlier : cache_.traces()) key.RelaxToCover(earlier->arguments());
    }
    std::shared_ptr<const Concrete> trace =
        TraceFunction(options_, location_, key, invocation, log_.trace_count() == 0);
    log_.NoteTrace(*trace, cache_.traces());
    cache_.Add(trace);
    return {std::move(trace), true};
  }

  static void RunEagerly(Invocation& invocation, std::span<Tensor> inputs) {
    KeyTokens tokens;
    const std::shared_ptr<const void> result = invocation.RunBody(inputs, tokens);
    Tensors results = TensorsOf(tokens.span());
    for (Tensor& tensor : results) {
      if (const Array& array = TensorAccess::array(tensor))
        tensor = TensorAccess::Make(array.Owned());
    }
    invocation.SetResult(result.get(), results);
  }

  const FunctionOptions options_;
  const SourceLocation location_;
  TraceCache cache_;
  RetraceLog log_;
  TracingLock tracing_;
};

FunctionBase::FunctionBase(FunctionOptions options, SourceLocation location) {
  const auto require = [&](std::string_view option, int value, int least) {
    if (value >= least) return;
    throw ValueError(
        AtLine(fmt::format(".{} must be at least {}, not {}", option, least, value), location));
  };
  require("max_traces", options.max_traces, 1);
  require("threads", options.threads, 0);
  state_ = std::make_shared<FunctionState>(std::move(options), location);
}

FunctionState& FunctionBase::state() const {
  if (!state_) [[unlikely]]
    throw ValueError("this Function has no value");
  return *state_;
}

void FunctionBase::Call(Invocation& invocation) const try {
  if (!state().CallIfCached(invocation)) state().Call(invocation);
} catch (const std::bad_alloc& error) {
  ThrowOutOfMemory(error);
}

ConcreteFunction FunctionBase::GetConcrete(Invocation& invocation) const try {
  return ConcreteAccess::Make(state().GetConcrete(invocation));
} catch (const std::bad_alloc& error) {
  ThrowOutOfMemory(error);
}

void FunctionBase::Inspect(Invocation& invocation, const Inspector& inspector) const {
  state().Inspect(invocation, inspector);
}

const TypeSpecs& FunctionBase::InputSignature(size_t size) const {
  const FunctionOptions& options = state().options();
  if (options.input_signature.size() != size) {
    throw TypeError(
        fmt::format("get_concrete_function needs arguments: {} has {} parameters, and "
                    "its input_signature {} specs",
                    options.name, size, options.input_signature.size()));
  }
  return options.input_signature;
}

int64_t FunctionBase::trace_count() const { return state().log().trace_count(); }

std::string FunctionBase::pretty_printed_concrete_signatures() const {
  std::string text;
  for (const auto& trace : state().cache().traces()) {
    text += (text.empty() ? "" : "\n\n") + trace->SignatureText();
  }
  return text;
}

std::vector<RetraceReason> FunctionBase::retrace_reasons() const { return state().log().reasons(); }

}  // namespace internal

std::string to_string(const RetraceReason& reason) {
  return fmt::format("trace {}: {} was {} and is {}", reason.trace, reason.argument, reason.old_key,
                     reason.new_key);
}

std::ostream& operator<<(std::ostream& stream, const RetraceReason& reason) {
  return stream << to_string(reason);
}

}  // namespace tracefn
