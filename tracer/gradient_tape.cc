#include "tracefn/tracer/gradient_tape.h"

#include "tracefn/tracer/gradients/backprop.h"
#include "tracefn/tracer/internal/apply.h"
#include "tracefn/tracer/internal/distinct_handles.h"
#include "tracefn/tracer/internal/trace.h"
#include "tracefn/tracer/internal/variables.h"

namespace tracefn {

using namespace internal;

namespace {

uint64_t PresentTraceId() { return thread_state.trace != nullptr ? thread_state.trace->id() : 0; }

// Like an op, it refuses None and a symbol that is out of scope.
const Tensor& Usable(const Tensor& tensor, std::string_view role) {
  const SourceLocation location = thread_state.call_site;
  if (!tensor.has_value()) throw TypeError(AtLine(fmt::format("{} is None", role), location));
  Trace* trace = thread_state.trace;
  if (tensor.is_symbolic() && (trace == nullptr || trace->OwnerOf(tensor) == nullptr)) {
    ThrowOutOfScope(tensor, location);
  }
  return tensor;
}

std::vector<Tensor> SeedsFor(std::span<const Tensor> targets, std::vector<Tensor> given) {
  if (given.empty()) given.resize(targets.size());
  if (given.size() != targets.size()) {
    throw ValueError(AtLine(fmt::format("the target has {} tensors, but .output_gradients has {}",
                                        targets.size(), given.size()),
                            thread_state.call_site));
  }
  for (size_t i = 0; i < given.size(); ++i) {
    CheckGradient(given[i], targets[i], fmt::format(".output_gradients[{}]", i));
  }
  return given;
}

}  // namespace

Watchable::Watchable(const Variable& variable)
    : tensor(VariableAccess::handle(variable)), is_variable(true) {}

struct GradientTape::State {
  explicit State(const GradientTapeOptions& options)
      : tape(options.watch_accessed_variables), persistent(options.persistent) {}

  OpenTape tape;
  const bool persistent;
  bool is_spent = false;
  uint64_t trace_id = PresentTraceId();
};

GradientTape::GradientTape(const GradientTapeOptions& options)
    : state_(std::make_shared<State>(options)) {}

GradientTape::~GradientTape() { state_->tape.Close(); }

void GradientTape::Watch(const std::vector<Watchable>& sources) {
  for (const Watchable& source : sources) {
    state_->tape->Watch(Usable(source.tensor, "the tensor to watch"));
  }
}

std::vector<Variable> GradientTape::watched_variables() const {
  std::vector<Variable> variables;
  for (const Tensor& tensor : state_->tape->watched()) {
    if (tensor.dtype() == DType::kResource) variables.push_back(VariableAccess::Make(tensor));
  }
  return variables;
}

std::vector<Tensor> GradientTape::Gradient(const std::vector<Watchable>& given_targets,
                                           const std::vector<Watchable>& given_sources,
                                           const GradientOptions& options,
                                           SourceLocation location) {
  if (state_->is_spent) {
    throw RuntimeError(
        AtLine("A non-persistent GradientTape can only be used to compute one set of gradients (or "
               "jacobians)",
               location));
  }
  if (PresentTraceId() < state_->trace_id) {
    throw ValueError(AtLine(
        "the tape was made in a traced function or branch, so take its gradient there", location));
  }
  std::vector<Tensor> targets;
  std::vector<Tensor> sources;
  std::vector<Tensor> seeds;
  {
    // The ops of the backward pass take the lines of their forward ops instead.
    const CallSite site(location);
    for (const Watchable& target : given_targets) {
      const Tensor& tensor = Usable(target.tensor, "the target of a gradient");
      if (tensor.is_symbolic() && SymbolOf(tensor).trace_id > state_->trace_id &&
          !state_->tape->Tracks(tensor)) {
        throw ValueError(
            AtLine("the tape was made outside the traced function or branch that computes the "
                   "target, so it has not recorded that: make the tape inside",
                   location));
      }
      targets.push_back(target.is_variable ? ReadVariable(tensor, location) : tensor);
    }
    for (const Watchable& source : given_sources) {
      sources.push_back(Usable(source.tensor, "a source of a gradient"));
      if (source.tensor.dtype() == DType::kResource && !source.is_variable) {
        throw TypeError(
            AtLine("a struct's Variable cannot hold its gradient: pass the variables "
                   "in a tuple, a vector or a map",
                   location));
      }
    }
    DistinctHandles::Note(sources, state_->tape->used_variables(), site.location());
    seeds = SeedsFor(targets, options.output_gradients);
  }
  if (!state_->persistent) {
    state_->is_spent = true;
    state_->tape.Close();
  }
  std::vector<Tensor> gradients = Backprop(*state_->tape, targets, seeds, sources);
  if (!state_->persistent) state_->tape->ClearEntries();
  const CallSite site(location);
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].has_value() && options.unconnected_gradients == UnconnectedGradients::kZero) {
      gradients[i] = ZeroGradientOf(sources[i]);
    }
  }
  return gradients;
}

GradientTape::Pause GradientTape::stop_recording() {
  // The tape sees such a trace only as a whole, once it is finished.
  if (PresentTraceId() > state_->trace_id) {
    throw ValueError(
        "a tape cannot be paused within a traced function, branch or loop that it was made "
        "outside of: use tf::stop_gradient");
  }
  return Pause(state_);
}

void GradientTape::reset() {
  state_->tape->Clear();
  state_->tape.Reopen();
  state_->is_spent = false;
  state_->trace_id = PresentTraceId();
}

GradientTape::Pause::Pause(std::shared_ptr<State> state) : state_(std::move(state)) {
  state_->tape->Pause();
}

GradientTape::Pause::~Pause() { state_->tape->Resume(); }

}  // namespace tracefn
