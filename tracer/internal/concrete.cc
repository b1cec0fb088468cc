#include "tracefn/tracer/internal/concrete.h"

#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/tracer/config.h"
#include "tracefn/tracer/internal/key_text.h"
#include "tracefn/tracer/internal/out_of_memory.h"
#include "tracefn/tracer/internal/recorder.h"

namespace tracefn::internal {

std::string Concrete::SignatureText() const {
  return internal::SignatureText(name(), parameters(), arguments().parts(),
                                 definition_.result.parts());
}

void Concrete::CheckInput(size_t index, const Tensor& tensor, SourceLocation location) const {
  const Feed& feed = inputs()[index];
  if (tensor.dtype() == feed.dtype && Covers(feed.shape, StaticShape(tensor))) return;
  CheckCast(TensorSpec(tensor.shape(), tensor.dtype()),
            TensorSpec(ToTensorShape(feed.shape), feed.dtype),
            fmt::format("input '{}' of {}", input_names()[index], name()), location);
}

Tensors Concrete::Call(std::span<const Tensor* const> inputs, SourceLocation location) const {
  if (const auto& distinct = definition_.distinct_handles)
    distinct->Check(arguments().parts(), inputs);
  Trace* trace = thread_state.trace;
  if (trace == nullptr && thread_state.recorder == nullptr) {
    absl::InlinedVector<const Array*, 16> arrays;
    for (const Tensor* input : inputs) arrays.push_back(&EagerArray(*input, location));
    return Run(arrays);
  }
  std::vector<Tensor> all_inputs;
  for (const Tensor* input : inputs) all_inputs.push_back(*input);
  if (trace == nullptr) {
    const auto results = thread_state.recorder->call(*this, std::move(all_inputs), location);
    return {results.begin(), results.end()};
  }
  for (const CapturedInput& capture : definition_.recording.captures) {
    all_inputs.push_back(capture.value);
  }
  const std::vector<Tensor> results = trace->AddCall(AsCallee(), all_inputs, outputs(), location);
  return {results.begin(), results.end()};
}

const Program& Concrete::Compile() const try {
  const std::unique_lock lock = LockOrInterrupt(mutex_);
  if (!program_) {
    ProgramOptions options = definition_.options;
    if (options.threads == 0) options.threads = config::num_threads();
    program_.emplace(imported_ ? *std::exchange(imported_, std::nullopt) : ImportSource(), options);
    ready_.store(&*program_, std::memory_order_release);
  }
  return *program_;
} catch (const std::bad_alloc& error) {
  ThrowOutOfMemory(error);
}

Graph Concrete::ImportSource() const {
  if (definition_.import) return definition_.import(definition_);
  if (definition_.recording.captures.empty()) {
    return ValueOrThrow(Import(source(), definition_.endpoints));
  }
  // Captured tensors are frozen, so the compiler may fold and pack them like any constant.
  return ValueOrThrow(Import(BoundSource(), definition_.endpoints));
}

SourceGraph Concrete::BoundSource() const {
  const std::vector<CapturedInput>& captures = definition_.recording.captures;
  SourceGraph bound = source();
  auto capture = captures.begin();  // they are in the order of their nodes
  for (SourceNode& node : bound.nodes) {
    if (capture == captures.end() || node.name != capture->placeholder) continue;
    const Array& value = EagerArray((capture++)->value);
    node.op = kConst.name;
    node.definition = &kConst;
    node.attrs = {{"dtype", value.dtype()}, {"value", value}};
  }
  return bound;
}

const Callee& Concrete::AsCallee() const {
  const std::lock_guard lock(mutex_);
  if (callee_) return *callee_;
  if (definition_.to_callee) return callee_.emplace(definition_.to_callee(definition_));
  auto function = std::make_shared<SourceFunction>(
      ToLibraryFunction(name(), definition_.recording, definition_.endpoints, outputs()));
  return callee_.emplace(Callee{std::move(function), source().library, definition_.recording.use});
}

}  // namespace tracefn::internal
