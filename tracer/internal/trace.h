// The graph that one run of a function's body records.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tracefn/runtime/graph/source.h"
#include "tracefn/runtime/op/op_def.h"
#include "tracefn/tracer/internal/symbol.h"
#include "tracefn/tracer/internal/thread_state.h"

namespace tracefn::internal {

// A larger captured tensor is a hidden input of the graph instead of a Const, as in TensorFlow.
inline constexpr int64_t kMaxInlinedCapture = 128;

// A Placeholder that stands for a large eager tensor, or for a symbol of an enclosing trace.
struct CapturedInput {
  std::string placeholder;
  Tensor value;
};

// What a finished trace leaves.
struct Recording {
  SourceGraph graph = {};
  std::vector<CapturedInput> captures = {};
  std::vector<std::string> effects = {};  // the nodes that run in every call, in program order
  bool is_stateful = false;
};

// While it lives, it is this thread's trace. Names are as Apply describes them.
class Trace {
 public:
  Trace();
  Trace(const Trace&) = delete;
  ~Trace();

  // Makes `name` unique, ignoring case, within the current scope. ValueError if it is not valid.
  std::string ReserveName(std::string_view name, SourceLocation location);
  std::string ReserveNodeName(std::string_view name, SourceLocation location);

  // A scope's prefix is empty or ends in a slash.
  std::string ExchangePrefix(std::string prefix) {
    return std::exchange(prefix_, std::move(prefix));
  }
  class Scope {
   public:
    Scope(Trace& trace, std::string prefix)
        : trace_(trace), outer_(trace.ExchangePrefix(std::move(prefix))) {}
    Scope(const Scope&) = delete;
    ~Scope() { trace_.ExchangePrefix(std::move(outer_)); }

   private:
    Trace& trace_;
    std::string outer_;
  };

  bool Owns(const Tensor& tensor) const {
    return tensor.is_symbolic() && TensorAccess::symbol(tensor)->trace_id == id_;
  }
  // Any tensor as a symbol of this trace. The first use of a foreign one adds a node called `name`.
  // TypeError for a symbol of a trace that does not enclose this one.
  Tensor Capture(const Tensor& tensor, std::string_view name, SourceLocation location);

  Tensor AddArgument(DType dtype, const Shape& shape, std::string_view name,
                     SourceLocation location);
  Tensor AddConstant(const Array& value, std::string_view name, SourceLocation location);

  // Checks the call and infers its outputs. The inputs are this trace's, and `node` is reserved.
  std::vector<Tensor> AddOp(const OpDef& op, std::span<const Tensor> inputs, const Attrs& attrs,
                            std::string node, SourceLocation location);

  // Calls `function`, which may use `library` and has these outputs. Any tensor may be an input.
  std::vector<Tensor> AddCall(const std::shared_ptr<const SourceFunction>& function,
                              const FunctionLibrary& library, std::span<const Tensor> inputs,
                              std::span<const TensorInfo> outputs, SourceLocation location);

  // Ends the trace. Each of `results` is replaced by its Identity, which waits for the effects.
  Recording Finish(std::span<Tensor> results, SourceLocation location);

 private:
  struct NameUse {
    int count = 0;
    bool is_node = false;
  };
  struct Captured {
    Tensor original;  // keeps the address in the key from being reused
    Tensor symbol;
  };

  Tensor AddPlaceholder(TensorInfo info, Attrs attrs, std::string_view name,
                        SourceLocation location);
  std::vector<Tensor> AddNode(SourceNode node, std::span<const TensorInfo> outputs, bool is_effect);

  const uint64_t id_;
  const ThreadState outer_;
  Recording recording_;
  std::string prefix_;
  absl::flat_hash_map<std::string, NameUse> names_;  // in lower case
  absl::flat_hash_map<const void*, Captured> captured_;
  int64_t dimension_symbols_ = 0;
};

}  // namespace tracefn::internal
