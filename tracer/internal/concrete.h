// What a ConcreteFunction refers to.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tracefn/runtime/exec/program.h"
#include "tracefn/runtime/graph/import.h"
#include "tracefn/tracer/concrete_function.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/composites.h"
#include "tracefn/tracer/internal/distinct_handles.h"
#include "tracefn/tracer/internal/library_function.h"
#include "tracefn/tracer/internal/trace.h"
#include "tracefn/tracer/internal/trace_key.h"

namespace tracefn::internal {

using Tensors = absl::InlinedVector<Tensor, 4>;

// Safe to use from many threads.
class Concrete {
 public:
  struct Definition {
    std::string name = {};
    Recording recording = {};
    Endpoints endpoints = {};
    std::vector<std::string> input_names = {};   // by feed
    std::vector<std::string> output_names = {};  // by fetch
    std::vector<TensorInfo> outputs = {};        // by fetch: dtypes, and shapes without symbols
    // No threads means config::num_threads().
    ProgramOptions options = {};

    // How the feeds and the fetches are grouped.
    std::vector<std::string> parameters = {};
    TraceKey arguments = {};
    TraceKey result = {};
    std::shared_ptr<const void> result_pattern = {};  // from Invocation::RunBody; null for a file
    Composites composite_inputs = {};
    Composites composite_outputs = {};
    // Null unless a tape in the trace has met a variable that is a parameter.
    std::shared_ptr<const DistinctHandles> distinct_handles = {};

    // For a graph from a file: how it is imported again after compiling has failed, and how a trace
    // calls it.
    std::function<Graph(const Definition&)> import = {};
    std::function<Callee(const Definition&)> to_callee = {};
  };

  // A graph from a file comes imported. A trace is imported when it is first called.
  explicit Concrete(Definition definition, std::optional<Graph> imported = std::nullopt)
      : definition_(std::move(definition)),
        output_names_(std::make_shared<std::vector<std::string>>(definition_.output_names)),
        composite_outputs_(definition_.composite_outputs.empty()
                               ? nullptr
                               : std::make_shared<Composites>(definition_.composite_outputs)),
        imported_(std::move(imported)) {}

  const std::string& name() const { return definition_.name; }
  const SourceGraph& source() const { return definition_.recording.graph; }
  // The same with constants for what the trace has captured.
  SourceGraph BoundSource() const;
  const Definition& definition() const { return definition_; }
  std::span<const Feed> inputs() const { return definition_.endpoints.feeds; }
  std::span<const TensorInfo> outputs() const { return definition_.outputs; }
  const std::vector<std::string>& input_names() const { return definition_.input_names; }
  const std::vector<std::string>& output_names() const { return definition_.output_names; }
  // For results, which may outlive the function and must not keep its weights alive.
  const auto& shared_output_names() const { return output_names_; }
  const auto& shared_composite_outputs() const { return composite_outputs_; }
  const Composites& composite_inputs() const { return definition_.composite_inputs; }
  const Composites& composite_outputs() const { return definition_.composite_outputs; }
  const std::vector<std::string>& parameters() const { return definition_.parameters; }
  const TraceKey& arguments() const { return definition_.arguments; }
  const void* result_pattern() const { return definition_.result_pattern.get(); }
  std::string SignatureText() const;

  // TypeError unless input `index` allows the tensor's dtype and shape.
  void CheckInput(size_t index, const Tensor& tensor, SourceLocation location) const;

  // Compiles it the first time.
  const Program& program() const {
    const Program* program = ready_.load(std::memory_order_acquire);
    return program != nullptr ? *program : Compile();
  }

  // Both take inputs that have been checked. Call records a node if there is a trace.
  Tensors Run(std::span<const Array* const> inputs) const {
    absl::InlinedVector<Array, 4> arrays(outputs().size());
    ThrowIfError(program().Call(inputs, {arrays.data(), arrays.size()}));
    Tensors results;
    for (Array& array : arrays) results.push_back(TensorAccess::Make(std::move(array)));
    return results;
  }
  Tensors Call(std::span<const Tensor* const> inputs, SourceLocation location) const;

  // It takes the inputs, and then the captures.
  const Callee& AsCallee() const;
  std::span<const CapturedInput> captures() const { return definition_.recording.captures; }
  const ProgramOptions& options() const { return definition_.options; }

  // What tapes keep for it, which `make` gives the first time.
  Object& TapeCache(absl::FunctionRef<std::unique_ptr<Object>()> make) const {
    const std::lock_guard lock(tape_mutex_);
    if (!tape_cache_) tape_cache_ = make();
    return *tape_cache_;
  }

 private:
  const Program& Compile() const;
  Graph ImportSource() const;

  const Definition definition_;
  const std::shared_ptr<const std::vector<std::string>> output_names_;
  const std::shared_ptr<const Composites> composite_outputs_;  // null if there are none
  mutable std::atomic<const Program*> ready_ = nullptr;

  mutable std::mutex mutex_;
  mutable std::optional<Graph> imported_;
  mutable std::optional<Program> program_;
  mutable std::optional<Callee> callee_;

  mutable std::mutex tape_mutex_;
  mutable std::unique_ptr<Object> tape_cache_;
};

struct ConcreteAccess {
  // ValueError if it has no value.
  static const Concrete& Get(const ConcreteFunction& function) { return function.concrete(); }
  static ConcreteFunction Make(std::shared_ptr<const Concrete> concrete) {
    ConcreteFunction function;
    function.concrete_ = std::move(concrete);
    return function;
  }
};

}  // namespace tracefn::internal
