#include "tracefn/tracer/gradients/tape.h"

#include <algorithm>

#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/gradients/backprop.h"
#include "tracefn/tracer/gradients/calls.h"
#include "tracefn/tracer/gradients/user_rule.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/recorder.h"
#include "tracefn/tracer/internal/variables.h"

namespace tracefn::internal {
namespace {

constinit std::atomic<uint64_t> contexts_started = 0;

// It shares the tapes, so that one that is closed on another thread does not dangle here. The last
// tape to close deletes it: a static tape outlives the thread's own objects.
constinit thread_local std::vector<std::shared_ptr<Tape>>* open_tapes = nullptr;

void RunUserRule(const UserRule* user, GradientContext& context) {
  const std::vector<Tensor> inputs(context.inputs.begin(), context.inputs.end());
  const std::vector<Tensor> outputs(context.outputs.begin(), context.outputs.end());
  const std::vector<Tensor> gradients =
      user->gradient()({inputs, outputs, GradientsOrZeros(context), OpAttributes(context.attrs)});
  if (gradients.size() != inputs.size()) {
    throw ValueError(AtLine(fmt::format("the gradient of op '{}' gave {} tensors for {} inputs",
                                        context.op.name, gradients.size(), inputs.size()),
                            thread_state.call_site));
  }
  for (int i = 0; i < context.input_count(); ++i) {
    if (!context.Wants(i) || !gradients[i].has_value()) continue;
    CheckGradient(gradients[i], inputs[i],
                  fmt::format("gradient {} of op '{}'", i, context.op.name));
    context.Set(i, Kept(gradients[i]));
  }
}

void NoteOp(const OpDef& op, const Attrs& attrs, std::vector<Tensor> inputs,
            std::span<const Tensor> outputs, SourceLocation location) {
  if (outputs.empty()) return;
  const Tapes tapes = TapesTracking(inputs);
  if (tapes.empty() || std::ranges::none_of(outputs, IsDifferentiable)) return;
  TapeEntry entry = {&op, attrs, std::move(inputs), {outputs.begin(), outputs.end()}, location};
  if (const OpenOp* open = op.signature().open) {
    // A user's op has other attributes than a built-in one of its name, so that rule will not do.
    const auto* user = dynamic_cast<const UserRule*>(open);
    if (user != nullptr && user->gradient()) entry.backward = std::bind_front(RunUserRule, user);
    return Record(tapes, std::move(entry));
  }
  if (const GradientRule* rule = FindGradientRule(op.name)) {
    if (rule->function == kNoGradient) return;
    DTypes dtypes(entry.inputs.size());
    std::ranges::transform(entry.inputs, dtypes.begin(), &Tensor::dtype);
    entry.attrs = CompleteAttrs(op, std::move(entry.attrs), dtypes);
    entry.backward = rule->function;
  }
  Record(tapes, std::move(entry));
}

constexpr Recorder kRecorder = {NoteOp, CallUnderTapes, AddOwnerUnderTapes};

}  // namespace

TensorId IdOf(const Tensor& tensor) {
  const VariableCell* variable = tensor.dtype() == DType::kResource ? CellOf(tensor) : nullptr;
  return variable != nullptr ? TensorId{variable} : &StaticShape(tensor);
}

std::vector<Tensor> Distinct(std::vector<Tensor> tensors) {
  HashSet<TensorId> seen;
  std::erase_if(tensors, [&](const Tensor& tensor) { return !seen.insert(IdOf(tensor)).second; });
  return tensors;
}

bool IsDifferentiable(const Tensor& tensor) {
  constexpr DTypeSet kContinuous = kFloatingTypes | kComplexTypes | DTypeSet{DType::kVariant};
  return kContinuous.contains(tensor.dtype());
}

Tensor WithNewId(const Tensor& tensor) {
  const Array& array = TensorAccess::array(tensor);
  return TensorAccess::Make(array.View(array.shape()).Owned());
}

void Tape::Watch(const Tensor& tensor) {
  const VariableCell* variable = tensor.dtype() == DType::kResource ? CellOf(tensor) : nullptr;
  const bool has_gradient = variable != nullptr
                                ? (kFloatingTypes | kComplexTypes).contains(variable->dtype())
                                : IsDifferentiable(tensor);
  if (has_gradient && tracked_.insert(IdOf(tensor)).second) watched_.push_back(tensor);
}

void Tape::NoteUse(const Tensor& tensor) {
  const VariableCell* variable = tensor.dtype() == DType::kResource ? CellOf(tensor) : nullptr;
  if (variable == nullptr || !used_.insert(variable).second) return;
  used_variables_.push_back(tensor);
  if (watches_variables_ && variable->trainable()) Watch(tensor);
}

bool Tape::TracksAny(std::span<const Tensor> tensors) const {
  return std::ranges::any_of(tensors, [&](const Tensor& tensor) { return Tracks(tensor); });
}

void Tape::Add(std::shared_ptr<const TapeEntry> entry) {
  for (const Tensor& output : entry->outputs) {
    if (IsDifferentiable(output)) tracked_.insert(IdOf(output));
  }
  entries_.push_back(std::move(entry));
}

void Tape::ClearEntries() {
  entries_.clear();
  tracked_.clear();
  for (const Tensor& tensor : watched_) tracked_.insert(IdOf(tensor));
}

void Tape::Clear() {
  watched_.clear();
  used_.clear();
  used_variables_.clear();
  ClearEntries();
}

OpenTape::OpenTape(bool watches_variables) : tape_(std::make_shared<Tape>(watches_variables)) {
  Reopen();
}

void OpenTape::Reopen() {
  Close();
  if (thread_state.recorder == nullptr) {
    thread_state.recorder = &kRecorder;
    thread_state.tape_context = ++contexts_started;
  }
  tape_->context_ = thread_state.tape_context;
  if (open_tapes == nullptr) open_tapes = new std::vector<std::shared_ptr<Tape>>;
  open_tapes->push_back(tape_);
}

void OpenTape::Close() {
  tape_->context_ = 0;
  // It may have been closed within a trace, which left the recorder of the code around that.
  if (open_tapes == nullptr) {
    thread_state.recorder = nullptr;
    return;
  }
  std::erase_if(*open_tapes, [](const auto& tape) { return tape->context_ == 0; });
  const auto is_here = [](const auto& tape) { return tape->context_ == thread_state.tape_context; };
  if (std::ranges::none_of(*open_tapes, is_here)) thread_state.recorder = nullptr;
  if (open_tapes->empty()) delete std::exchange(open_tapes, nullptr);
}

Tapes RecordingTapes() {
  Tapes recording;
  if (thread_state.recorder == nullptr || open_tapes == nullptr) return recording;
  for (const auto& tape : *open_tapes) {
    if (tape->context_ == thread_state.tape_context && tape->pauses_ == 0) {
      recording.push_back(tape.get());
    }
  }
  return recording;
}

Tapes TapesTracking(std::span<const Tensor> inputs) {
  Tapes tracking;
  for (Tape* tape : RecordingTapes()) {
    for (const Tensor& input : inputs) tape->NoteUse(input);
    if (tape->TracksAny(inputs)) tracking.push_back(tape);
  }
  return tracking;
}

PausedTapes::PausedTapes(Tapes tapes) : tapes_(std::move(tapes)) {
  for (Tape* tape : tapes_) tape->Pause();
}

PausedTapes::~PausedTapes() {
  for (Tape* tape : tapes_) tape->Resume();
}

Tensor Kept(const Tensor& tensor) {
  const Array& array = TensorAccess::array(tensor);
  if (!array || !array.is_borrowed()) return tensor;
  Tensor copy = TensorAccess::Make(array.Clone());
  // The original stays only for its id: its memory may be gone when the gradient is taken.
  const auto pass_on = [](GradientContext& context) { context.Set(0, context.gradient()); };
  for (Tape* tape : TapesTracking({&tensor, 1})) {
    tape->Add(
        std::make_shared<TapeEntry>(TapeEntry{&kIdentity, {}, {tensor}, {copy}, {}, pass_on}));
  }
  return copy;
}

void Record(const Tapes& tapes, TapeEntry entry) {
  if (tapes.empty()) return;
  for (Tensor& input : entry.inputs) input = Kept(input);
  const auto shared = std::make_shared<const TapeEntry>(std::move(entry));
  for (Tape* tape : tapes) tape->Add(shared);
}

}  // namespace tracefn::internal
