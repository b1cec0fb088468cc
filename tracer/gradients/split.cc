#include "tracefn/tracer/gradients/split.h"

#include <algorithm>

#include "tracefn/tracer/internal/apply.h"

namespace tracefn::internal {
namespace {

Tensor AddParameter(Trace& trace, const TensorInfo& info, std::string_view name,
                    Concrete::Definition& definition) {
  Tensor symbol = info.value ? trace.AddVariableArgument(info.value, name, {})
                             : trace.AddArgument(info.dtype, info.shape, name, {});
  definition.endpoints.feeds.push_back({SymbolOf(symbol).node, info.dtype, info.shape});
  return symbol;
}

void Finish(Trace& trace, std::vector<Tensor> results, Concrete::Definition& definition) {
  definition.endpoints.fetches_handles = true;
  definition.recording = trace.Finish(results, {});
  definition.endpoints.targets = definition.recording.effects;
  for (const Tensor& result : results) {
    definition.endpoints.fetches.push_back(SymbolOf(result).node);
    definition.outputs.push_back({result.dtype(), WithoutSymbols(StaticShape(result))});
  }
}

}  // namespace

SplitFunction::SplitFunction(const std::string& name, const ProgramOptions& options,
                             std::span<const TensorInfo> parameters,
                             std::span<const Tensor> captures, const std::vector<bool>& watched,
                             Body body)
    : backward_{.name = "backward_" + name, .options = options} {
  Concrete::Definition forward = {.name = "forward_" + name, .options = options};
  Trace trace;
  std::vector<Tensor> operands;
  for (const TensorInfo& info : parameters) {
    operands.push_back(AddParameter(trace, info, "input", forward));
  }
  operands.insert(operands.end(), captures.begin(), captures.end());
  const std::span<const Tensor> symbols = std::span(operands).first(parameters.size());

  OpenTape tape;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (watched[i]) tape->Watch(operands[i]);
  }
  std::vector<Tensor> results = body(symbols);
  tape.Close();
  result_count_ = results.size();

  TraceBackward(*tape, results, operands);
  std::ranges::move(TakeCaptures(trace, symbols), std::back_inserter(results));
  Finish(trace, std::move(results), forward);
  forward_ = std::make_shared<Concrete>(std::move(forward));
}

// This trace lies within the forward one, so what it captures is what must be saved.
void SplitFunction::TraceBackward(const Tape& tape, std::span<const Tensor> results,
                                  std::span<const Tensor> operands) {
  Trace trace;
  std::vector<Tensor> targets;
  std::vector<Tensor> seeds;
  for (size_t i = 0; i < results.size(); ++i) {
    // No gradient reaches a list, since the ops that read one have no rules.
    if (!tape.Tracks(results[i]) || kHandleTypes.contains(results[i].dtype())) continue;
    seeded_.push_back(i);
    targets.push_back(results[i]);
    seeds.push_back(AddParameter(trace, GradientInfoOf(results[i]), "gradient", backward_));
  }
  std::vector<Tensor> gradients;
  for (Tensor& gradient : Backprop(tape, targets, seeds, operands, &gaps_)) {
    fetch_of_.push_back(gradient.has_value() ? static_cast<int>(gradients.size()) : -1);
    if (gradient.has_value()) gradients.push_back(std::move(gradient));
  }
  Finish(trace, std::move(gradients), backward_);
}

// Turns the symbols that the backward function has captured into its feeds, and returns those that
// the forward function must give.
std::vector<Tensor> SplitFunction::TakeCaptures(const Trace& forward,
                                                std::span<const Tensor> parameters) {
  std::vector<Tensor> saved;
  std::vector<CapturedInput> kept;
  for (CapturedInput& capture : backward_.recording.captures) {
    const Tensor& value = capture.value;
    if (!forward.Owns(value)) {
      kept.push_back(std::move(capture));
      continue;
    }
    const TensorInfo& info = SymbolOf(value).info;
    // As a new constant, a float would be cut off from the tapes around this one.
    if (info.value && !kHandleTypes.contains(info.dtype) && !IsDifferentiable(value)) {
      kept.push_back({capture.placeholder, TensorAccess::Make(info.value)});
      continue;
    }
    const size_t parameter =
        std::ranges::find(parameters, &SymbolOf(value), TensorAccess::symbol) - parameters.begin();
    const bool is_saved = parameter == parameters.size();
    supplies_.push_back({is_saved, is_saved ? saved.size() : parameter});
    if (is_saved) saved.push_back(value);
    backward_.endpoints.feeds.push_back(
        {capture.placeholder, info.dtype, WithoutSymbols(info.shape)});
  }
  backward_.recording.captures = std::move(kept);
  return saved;
}

void SplitFunction::CheckPassable(const GradientContext& context) const {
  for (const Gap& gap : gaps_) {
    bool is_reached = false;
    for (size_t i = 0; i < seeded_.size(); ++i) {
      is_reached |= gap.targets[i] && context.output_gradients[seeded_[i]].has_value();
    }
    for (size_t i = 0; is_reached && i < gap.sources.size(); ++i) {
      if (gap.sources[i] && context.wanted[i]) std::rethrow_exception(gap.error);
    }
  }
}

std::vector<Tensor> SplitFunction::Backward(const GradientContext& context,
                                            std::span<const Tensor> saved) const {
  std::vector<Tensor> gradients(fetch_of_.size());
  std::vector<int> fetches;
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (context.wanted[i] && Reaches(i)) fetches.push_back(fetch_of_[i]);
  }
  if (fetches.empty()) return gradients;
  std::vector<Tensor> inputs;
  for (const size_t result : seeded_) {
    const Tensor& gradient = context.output_gradients[result];
    inputs.push_back(gradient.has_value() ? gradient : ZeroGradientOf(context.outputs[result]));
  }
  for (const Supply& supply : supplies_) {
    inputs.push_back(supply.is_saved ? saved[supply.index] : context.inputs[supply.index]);
  }
  std::vector<Tensor> outputs = CallWith(BackwardFor(fetches), inputs);
  auto output = outputs.begin();
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (context.wanted[i] && Reaches(i)) gradients[i] = std::move(*output++);
  }
  return gradients;
}

const Concrete& SplitFunction::BackwardFor(const std::vector<int>& fetches) const {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<const Concrete>& function = pruned_[fetches];
  if (function == nullptr) {
    Concrete::Definition definition = backward_;
    definition.endpoints.fetches.clear();
    definition.outputs.clear();
    for (const int fetch : fetches) {
      definition.endpoints.fetches.push_back(backward_.endpoints.fetches[fetch]);
      definition.outputs.push_back(backward_.outputs[fetch]);
    }
    function = std::make_unique<Concrete>(std::move(definition));
  }
  return *function;
}

std::vector<Tensor> CallWith(const Concrete& function, std::span<const Tensor> inputs) {
  std::vector<const Tensor*> pointers;
  for (const Tensor& input : inputs) pointers.push_back(&input);
  Tensors results = function.Call(pointers, thread_state.call_site);
  return {std::move_iterator(results.begin()), std::move_iterator(results.end())};
}

void GuardSavedValues(const GradientContext& context, std::span<const Tensor> saved) {
  const auto refuse = [location = thread_state.call_site](GradientContext& step) {
    throw LookupError(AtLine(
        fmt::format("a gradient through a {} can be differentiated only by a tape that was made "
                    "before the one that gave it",
                    step.op.name),
        location));
  };
  for (Tape* tape : RecordingTapes()) {
    if (!tape->TracksAny(context.outputs)) continue;
    TapeEntry guard = {.op = &context.op,
                       .inputs = {context.inputs.begin(), context.inputs.end()},
                       .backward = refuse};
    std::ranges::copy_if(saved, std::back_inserter(guard.outputs), [&](const Tensor& value) {
      return IsDifferentiable(value) && !tape->Tracks(value);
    });
    if (!guard.outputs.empty()) Record({tape}, std::move(guard));
  }
}

}  // namespace tracefn::internal
