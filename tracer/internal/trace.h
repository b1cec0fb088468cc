// The graph that one run of a function's body records.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/graph/source.h"
#include "tracefn/runtime/op/op_def.h"
#include "tracefn/tracer/internal/effect_order.h"
#include "tracefn/tracer/internal/symbol.h"
#include "tracefn/tracer/internal/thread_state.h"

namespace tracefn::internal {

// A larger captured tensor is a hidden input of the graph instead of a Const, as in TensorFlow.
inline constexpr int64_t kMaxInlinedCapture = 128;

// A Placeholder that stands for a large eager tensor, for the handle of a variable, or for a symbol
// of an enclosing trace.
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
  StateUse use = {};
};

// A function that a trace can call, and the functions that it calls in turn.
struct Callee {
  std::shared_ptr<const SourceFunction> function;
  FunctionLibrary library;
  StateUse use = {};  // its Recording's
};

// What it takes to record a node again, beside its SourceNode.
struct NodeFacts {
  absl::InlinedVector<Tensor, 2> inputs;
  absl::InlinedVector<Tensor, 1> outputs;
  std::vector<Callee> callees = {};
  Tensor captured = {};     // what a Placeholder stands for, unless it is a parameter
  bool is_implied = false;  // recording the node before it added this one too
};

// The same for all copies of a tensor, and for no other while one of them lives.
const void* IdentityOf(const Tensor& tensor);

// Whether a run of a function's body may make variables.
enum class NewVariables {
  kAsOutside,  // for a branch or a loop's body
  kAllowed,
  kAlreadyMade,  // by the run before, in the same trace
  kNotFirstTrace,
};

// ValueError unless TensorFlow allows `name` for a node or a scope.
void CheckNodeName(std::string_view name, bool at_root, SourceLocation location);

// While it lives, it is this thread's trace. Names are as Apply describes them.
class Trace {
 public:
  explicit Trace(NewVariables new_variables = NewVariables::kAsOutside);
  Trace(const Trace&) = delete;
  ~Trace();

  // Makes `name` unique, ignoring case, within the current scope. ValueError if it is not valid.
  std::string ReserveName(std::string_view name, SourceLocation location);
  std::string ReserveNodeName(std::string_view name, SourceLocation location);

  // A scope's prefix is empty or ends in a slash.
  const std::string& prefix() const { return prefix_; }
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

  uint64_t id() const { return id_; }  // grows with each trace that starts
  bool Owns(const Tensor& tensor) const {
    return tensor.is_symbolic() && TensorAccess::symbol(tensor)->trace_id == id_;
  }
  // This trace, an enclosing one, or null.
  Trace* OwnerOf(const Tensor& tensor);
  // Any tensor as a symbol of this trace. The first use of a foreign one adds a node called `name`.
  // TypeError for a symbol of a trace that does not enclose this one.
  Tensor Capture(const Tensor& tensor, std::string_view name, SourceLocation location);

  Tensor AddArgument(DType dtype, const Shape& shape, std::string_view name,
                     SourceLocation location);
  // The symbolic handle of a variable like `described`.
  Tensor AddVariableArgument(const Array& described, std::string_view name,
                             SourceLocation location);
  Tensor AddConstant(const Array& value, std::string_view name, SourceLocation location);

  // Checks the call and infers its outputs. The inputs are this trace's, and `node` is reserved.
  std::vector<Tensor> AddOp(const OpDef& op, std::span<const Tensor> inputs, const Attrs& attrs,
                            std::string node, SourceLocation location);

  // Adds a call, a conditional or a loop, with these outputs, whose `attrs` name `callees`. It
  // takes its place among the effects if they have any. Any tensor may be an input, and `node` is
  // reserved.
  std::vector<Tensor> AddOwner(const OpDef& op, const Attrs& attrs, std::span<const Callee> callees,
                               std::span<const Tensor> inputs, std::span<const TensorInfo> outputs,
                               std::string node, SourceLocation location);
  std::vector<Tensor> AddCall(const Callee& callee, std::span<const Tensor> inputs,
                              std::span<const TensorInfo> outputs, SourceLocation location);

  // ValueError unless this run of the function's body may make one.
  void NoteNewVariable(SourceLocation location);
  bool made_variables() const { return made_variables_; }

  // What has been recorded so far, and by Symbol::InputName() the tensors that some symbols stand
  // for in the call that is being traced. Variables take their initial values from these.
  const SourceGraph& graph() const { return recording_.graph; }
  HashMap<std::string, Tensor>& actual_values() { return actual_values_; }
  // By node.
  const std::vector<NodeFacts>& facts() const { return facts_; }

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
  Tensor Keep(Symbol symbol);
  std::vector<Tensor> AddNode(SourceNode node, std::span<const TensorInfo> outputs,
                              std::span<const Tensor> inputs = {});
  void AddLazyReader(std::span<const Tensor> results, std::span<const Tensor> inputs,
                     SourceLocation location);
  // Makes `node`, whose inputs those are, wait for what comes before it in program order.
  void Order(SourceNode& node, std::span<const Tensor> inputs, const StateUse& use);

  const uint64_t id_;
  const ThreadState outer_;
  const NewVariables new_variables_;
  bool made_variables_ = false;
  Recording recording_;
  std::vector<NodeFacts> facts_;
  std::shared_ptr<std::vector<Symbol>> symbols_;  // the block that is being filled
  EffectOrder order_;
  HashMap<std::string, Tensor> actual_values_;
  std::string prefix_;
  HashMap<std::string, NameUse> names_;  // in lower case
  HashMap<const void*, Captured> captured_;
  int64_t dimension_symbols_ = 0;
};

}  // namespace tracefn::internal
