#include "tracefn/tracer/internal/replay.h"

#include <algorithm>
#include <exception>
#include <optional>

#include "tracefn/runtime/op/eager.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/tracer/internal/body.h"
#include "tracefn/tracer/internal/join_paths.h"
#include "tracefn/tracer/internal/key_text.h"
#include "tracefn/tracer/internal/trace_function.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/math.h"

namespace tracefn::internal {
namespace {

// A native loop that tests one symbol again and again gets the same answer, and so never ends.
constexpr int kMaxRepeatedTests = 100'000;

[[noreturn]] void RefuseBool(const Tensor& condition, std::string_view reason) {
  const Symbol& symbol = SymbolOf(condition);
  throw OperatorNotAllowedInGraphError(
      AtLine(fmt::format("Using a symbolic `tf.Tensor` as a C++ `bool` is not allowed here: {}. "
                         "Test {} with tf::cond or tf::while_loop.",
                         reason, symbol.Describe()),
             symbol.location));
}

// Computes the symbols that depend on constants alone, as far as that is cheap.
class KnownValues {
 public:
  // No array if it is not known.
  Array Of(const Tensor& tensor, Trace& trace) {
    std::vector<Tensor> open = {tensor};
    while (!open.empty()) {
      const Tensor next = open.back();
      if (std::optional<Tensor> needed = Compute(next, *trace.OwnerOf(next))) {
        open.push_back(*std::move(needed));
      } else {
        open.pop_back();
      }
    }
    return values_.at(&SymbolOf(tensor));
  }

 private:
  // Finds the value, or else returns a symbol whose value must be found first.
  std::optional<Tensor> Compute(const Tensor& tensor, const Trace& owner) {
    const Symbol& symbol = SymbolOf(tensor);
    const SourceNode& node = owner.graph().nodes[symbol.position];
    const NodeFacts& facts = owner.facts()[symbol.position];
    if (values_.contains(&symbol)) return std::nullopt;
    Array value = symbol.info.value;
    if (!value && facts.captured.is_symbolic()) {
      const auto found = values_.find(&SymbolOf(facts.captured));
      if (found == values_.end()) return facts.captured;
      value = found->second;
    } else if (!value && !facts.inputs.empty() && facts.callees.empty() &&
               !node.definition->Has(kEffect | kStateful)) {
      Arrays inputs;
      for (const Tensor& input : facts.inputs) {
        const auto found = values_.find(&SymbolOf(input));
        if (found == values_.end()) return input;
        if (!found->second) break;
        inputs.push_back(found->second);
      }
      if (inputs.size() == facts.inputs.size()) {
        // A failure is left for the call to report.
        const absl::StatusOr<Arrays> outputs = RunEager(
            *node.definition, node.attrs, inputs, {.max_output_bytes = 1 << 16, .max_nanos = 1e6});
        if (outputs.ok()) value = (*outputs)[symbol.output];
      }
    }
    values_[&symbol] = std::move(value);
    return std::nullopt;
  }

  HashMap<const Symbol*, Array> values_;
};

// One run of a script. While it lives, it answers for this thread's trace.
class PathRun {
 public:
  // It starts with the `planned` answers, and may have so many paths, itself included.
  PathRun(NewVariables new_variables, const std::vector<bool>& planned, int paths_left)
      : caller_(Present()),
        outer_(new_variables == NewVariables::kAsOutside ? caller_ : nullptr),
        former_(std::exchange(innermost_, this)),
        trace_(new_variables),
        planned_(planned),
        paths_left_(paths_left) {}
  PathRun(const PathRun&) = delete;
  ~PathRun() { innermost_ = former_; }

  // Null if the thread's trace is no script's.
  static PathRun* Present() {
    return innermost_ != nullptr && &innermost_->trace_ == thread_state.trace ? innermost_
                                                                              : nullptr;
  }

  Trace& trace() { return trace_; }
  const Trace& trace() const { return trace_; }
  const PathRun* caller() const { return caller_; }
  const std::vector<Fork>& forks() const { return forks_; }
  void NoteMutableCallable() { is_mutable_ = true; }

  bool Decide(const Tensor& condition) {
    const Symbol& symbol = SymbolOf(condition);
    // A branch is traced for one path of the code around it. A function's trace serves them all.
    for (const PathRun* run = this; run != nullptr; run = run->outer_) {
      const auto found = run->answers_.find(&symbol);
      if (found == run->answers_.end()) continue;
      if (++repeated_tests_ > kMaxRepeatedTests) Refuse(condition, "its loop would never end");
      return found->second;
    }
    if (Array known = known_.Of(condition, trace_)) {
      return static_cast<bool>(TensorAccess::Make(std::move(known)));
    }
    return answers_[&symbol] = AddFork(condition);
  }

  // The callable may have caught the error, but the graph would then lack a path.
  void ThrowIfRefused() const {
    if (refusal_) std::rethrow_exception(refusal_);
  }

 private:
  bool AddFork(const Tensor& condition) {
    if (is_mutable_) {
      Refuse(condition,
             "the callable would run again for the other outcome, but it is `mutable`, or its "
             "operator() is not const");
    }
    const bool answer = forks_.size() >= planned_.size() || planned_[forks_.size()];
    // Each true answer leaves a path for the false one.
    if (answer && --paths_left_ == 0) {
      Refuse(condition, fmt::format("the callable would have more than {} paths, as one with a "
                                    "native `while` on a tensor does",
                                    kMaxPaths));
    }
    const CallSite site(SymbolOf(condition).location);
    const DType dtype = condition.dtype();
    const Tensor truth = dtype == bool_ ? condition : not_equal(condition, ZeroOperand(dtype));
    const Tensor predicate = trace_.Capture(AsScalar(truth), "cond/pred", site.location());
    forks_.push_back({trace_.graph().nodes.size(), predicate,
                      trace_.ReserveNodeName("cond", site.location()), answer});
    return answer;
  }

  [[noreturn]] void Refuse(const Tensor& condition, std::string_view reason) {
    try {
      RefuseBool(condition, reason);
    } catch (const Error&) {
      refusal_ = std::current_exception();
      throw;
    }
  }

  static inline constinit thread_local PathRun* innermost_ = nullptr;

  const PathRun* const caller_;
  const PathRun* const outer_;  // of the code around a branch or a loop
  PathRun* const former_;
  Trace trace_;
  const std::vector<bool>& planned_;
  int paths_left_;
  std::vector<Fork> forks_;
  HashMap<const Symbol*, bool> answers_;
  KnownValues known_;
  int repeated_tests_ = 0;
  bool is_mutable_ = false;
  std::exception_ptr refusal_;
};

class Explorer {
 public:
  explicit Explorer(const Script& script) : script_(script) {}

  Traced TraceAll() && {
    do {
      if (!TracePath(script_.new_variables, /*may_discard=*/true)) {
        const bool is_function = script_.new_variables != NewVariables::kAsOutside;
        TracePath(is_function ? NewVariables::kAlreadyMade : NewVariables::kAsOutside,
                  /*may_discard=*/false);
      }
    } while (!paths_.empty() && PlanNextPath());
    if (!paths_.empty()) {
      Trace trace(script_.new_variables);
      Declare(trace);
      traced_.outputs = JoinPaths(paths_, trace);
      traced_.output_infos = InfosOf(traced_.result.key().parts());
      traced_.recording = trace.Finish(traced_.outputs, script_.location);
    }
    return std::move(traced_);
  }

 private:
  std::vector<Tensor> Declare(Trace& trace) {
    std::vector<Tensor> arguments = script_.declare(trace);
    traced_.parameters.clear();
    for (const NodeFacts& facts : trace.facts()) traced_.parameters.push_back(facts.outputs[0]);
    return arguments;
  }

  // False if the run is discarded: it made variables, so the next one would record other nodes. A
  // path without forks is the whole trace, and is finished at once.
  bool TracePath(NewVariables new_variables, bool may_discard) {
    PathRun run(new_variables, planned_, kMaxPaths - static_cast<int>(paths_.size()));
    Trace& trace = run.trace();
    std::vector<Tensor> arguments = Declare(trace);
    KeyTokens tokens;
    std::shared_ptr<const void> pattern = script_.run(arguments, tokens);
    run.ThrowIfRefused();
    if (may_discard && trace.made_variables() &&
        (new_variables == NewVariables::kAllowed || !run.forks().empty())) {
      return false;
    }
    if (run.forks().size() < planned_.size()) {
      ThrowUnrepeatable("did not test this tensor",
                        SymbolOf(paths_.back().forks[run.forks().size()].predicate).location);
    }
    const Tensors returned = TensorsOf(tokens.span());
    std::vector<Tensor> results(returned.begin(), returned.end());
    NoteResult(TracedResult(std::move(pattern), tokens.span()));
    if (run.forks().empty()) {
      traced_.recording = trace.Finish(results, script_.location);
      for (const Tensor& output : results) {
        traced_.output_infos.push_back({output.dtype(), WithoutSymbols(StaticShape(output))});
      }
      traced_.outputs = std::move(results);
    } else {
      for (Tensor& result : results) result = trace.Capture(result, "Const", script_.location);
      paths_.push_back({trace.graph(), trace.facts(), run.forks(), std::move(results)});
    }
    return true;
  }

  void NoteResult(TracedResult result) {
    if (paths_.empty()) {
      traced_.result = std::move(result);
    } else if (!traced_.result.Widen(result.key())) {
      throw TypeError(AtLine(
          fmt::format("the branches of a test of a symbolic tensor must return the same number, "
                      "type, and overall structure of values, but one gives {} and another {}",
                      KeyText(SplitValues(traced_.result.key().parts()).back()),
                      KeyText(SplitValues(result.key().parts()).back())),
          SymbolOf(paths_.back().forks[planned_.size() - 1].predicate).location));
    }
  }

  // Depth first: the last true answer becomes false.
  bool PlanNextPath() {
    planned_.clear();
    for (const Fork& fork : paths_.back().forks) planned_.push_back(fork.answer);
    while (!planned_.empty() && !planned_.back()) planned_.pop_back();
    if (!planned_.empty()) planned_.back() = false;
    return !planned_.empty();
  }

  const Script& script_;
  std::vector<bool> planned_;
  std::vector<Path> paths_;
  Traced traced_;
};

}  // namespace

Endpoints EndpointsOf(const Traced& traced) {
  Endpoints endpoints;
  for (const Tensor& parameter : traced.parameters) {
    endpoints.feeds.push_back(
        {SymbolOf(parameter).node, parameter.dtype(), WithoutSymbols(StaticShape(parameter))});
  }
  for (const Tensor& output : traced.outputs) endpoints.fetches.push_back(SymbolOf(output).node);
  return endpoints;
}

Traced TraceAllPaths(const Script& script) { return Explorer(script).TraceAll(); }

std::vector<const Trace*> TracesAround(const Trace& trace) {
  std::vector<const Trace*> around;
  for (const PathRun* run = PathRun::Present(); run != nullptr; run = run->caller()) {
    if (run->trace().id() < trace.id()) around.push_back(&run->trace());
  }
  return around;
}

bool IsPastAFork() {
  for (const PathRun* run = PathRun::Present(); run != nullptr; run = run->caller()) {
    if (!run->forks().empty()) return true;
  }
  return false;
}

bool MayHaveOneElement(const Shape& shape) {
  return std::ranges::none_of(shape.dims(), [](int64_t dim) { return SurelyDifferent(dim, 1); });
}

bool DecideBranch(const Tensor& condition) {
  Trace* trace = thread_state.trace;
  if (trace == nullptr || trace->OwnerOf(condition) == nullptr) ThrowOutOfScope(condition);
  PathRun* run = PathRun::Present();
  if (run == nullptr) RefuseBool(condition, "the code that tests it cannot be run again");
  return run->Decide(condition);
}

void NoteMutableCallable() {
  if (PathRun* run = PathRun::Present()) run->NoteMutableCallable();
}

}  // namespace tracefn::internal
