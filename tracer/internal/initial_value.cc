#include "tracefn/tracer/internal/initial_value.h"

#include <algorithm>
#include <functional>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/exec/interpret.h"
#include "tracefn/runtime/graph/import.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/config.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/replay.h"
#include "tracefn/tracer/internal/variables.h"

namespace tracefn::internal {
namespace {

[[noreturn]] void Refuse(std::string_view dependency, SourceLocation location) {
  throw ValueError(AtLine(fmt::format("the initial value of a variable is computed while its "
                                      "function is traced, so it cannot depend on {}",
                                      dependency),
                          location));
}

// The path that is traced first need not be the one that the call takes.
void CheckUseOfArgument(SourceLocation location) {
  if (!IsPastAFork()) return;
  Refuse("an argument after a native branch on a tensor: make it first, or use tf::cond", location);
}

// A draw counts as an effect only to keep its turn.
bool IsDraw(const Attrs& attrs) { return attrs.Find("seed2") != nullptr; }

bool HasLastingEffects(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) {
    return (node.op().Has(kEffect) && !IsDraw(node.attrs())) ||
           std::ranges::any_of(node.bodies(), HasLastingEffects);
  });
}

// Whether a node that `trace` has recorded may assign the variable. A parameter may be any.
bool MayHaveAssigned(const Trace& trace, const VariableCell* variable) {
  const auto may_be_it = [&](const Tensor& input) {
    const VariableCell* other = input.dtype() == DType::kResource ? CellOf(input) : nullptr;
    return other != nullptr && (other == variable || !other->is_initialized());
  };
  const auto writes = [](const Callee& callee) { return callee.use.writes; };
  for (size_t i = 0; i < trace.facts().size(); ++i) {
    const NodeFacts& facts = trace.facts()[i];
    const bool is_write = facts.callees.empty() ? trace.graph().nodes[i].definition->Has(kEffect)
                                                : std::ranges::any_of(facts.callees, writes);
    if (is_write && std::ranges::any_of(facts.inputs, may_be_it)) return true;
  }
  return false;
}

// The part of a trace that one tensor needs.
class Lifted {
 public:
  Lifted(Trace& trace, const std::string& tensor, SourceLocation location)
      : trace_(trace), location_(location) {
    graph_.library = trace.graph().library;
    Need(tensor);
    // Each node comes after its inputs.
    for (auto node = trace.graph().nodes.rbegin(); node != trace.graph().nodes.rend(); ++node) {
      if (const auto found = wanted_.find(node->name); found != wanted_.end()) {
        Add(*node, std::exchange(found->second, {}));
      }
    }
    endpoints_.fetches.push_back(tensor);
  }

  Array Compute() {
    const Graph graph = ValueOrThrow(Import(graph_, endpoints_));
    if (HasLastingEffects(graph) ||
        std::ranges::any_of(inputs_, std::bind_front(&Lifted::IsStale, this))) {
      Refuse("an assignment or another effect: compute it under a tf::init_scope", location_);
    }
    std::vector<Array> results = ValueOrThrow(Interpret(graph, inputs_, config::num_threads()));
    for (size_t i = 0; i < results.size(); ++i) {
      trace_.actual_values()[endpoints_.fetches[i]] = TensorAccess::Make(results[i]);
    }
    return results.back();
  }

 private:
  using Names = HashSet<std::string>;

  // The code around a branch or a call assigns before it, but no edge of this graph tells.
  bool IsStale(const Array& input) const {
    const VariableCell* variable =
        input.dtype() == DType::kResource ? CellOf(TensorAccess::Make(input)) : nullptr;
    return variable != nullptr &&
           std::ranges::any_of(TracesAround(trace_), [&](const Trace* outer) {
             return MayHaveAssigned(*outer, variable);
           });
  }

  void Need(const std::string& input) {
    wanted_[std::string(ParseTensorName(input).node)].insert(input);
  }

  void Add(const SourceNode& node, const Names& tensors) {
    std::vector<std::string>& inputs = graph_.nodes.emplace_back(node).inputs;
    if (IsDraw(node.attrs)) {
      std::erase_if(inputs, [](const std::string& input) { return input.starts_with('^'); });
    }
    bool runs = false;
    for (const std::string& tensor : tensors) {
      if (const auto known = trace_.actual_values().find(tensor);
          known != trace_.actual_values().end()) {
        if (node.definition == &kPlaceholder && !known->second.is_symbolic()) {
          CheckUseOfArgument(location_);
        }
        inputs_.push_back(ComputeInitialValue(known->second, location_));
        endpoints_.feeds.push_back({tensor, inputs_.back().dtype(), inputs_.back().shape()});
        continue;
      }
      if (node.definition == &kPlaceholder) {
        Refuse(fmt::format("'{}', of which only the dtype and shape are known", tensor), location_);
      }
      runs = true;
      // It is kept, so that two variables that start from one random draw agree.
      if (node.definition->Has(kStateful | kEffect) && !tensor.starts_with('^')) {
        endpoints_.fetches.push_back(tensor);
      }
    }
    if (runs) std::ranges::for_each(inputs, [&](const std::string& input) { Need(input); });
  }

  Trace& trace_;
  SourceLocation location_;
  HashMap<std::string, Names> wanted_;  // by node
  SourceGraph graph_;
  Endpoints endpoints_;
  std::vector<Array> inputs_;
};

}  // namespace

Array ComputeInitialValue(const Tensor& tensor, SourceLocation location) {
  if (!tensor.is_symbolic()) return EagerArray(tensor, location);
  Trace* owner = thread_state.trace != nullptr ? thread_state.trace->OwnerOf(tensor) : nullptr;
  if (owner == nullptr) ThrowOutOfScope(tensor, location);
  const Symbol& symbol = SymbolOf(tensor);
  // A parameter's handle only describes its variable.
  if (symbol.info.value && tensor.dtype() != DType::kResource) return symbol.info.value;
  const auto known = owner->actual_values().find(symbol.InputName());
  if (known == owner->actual_values().end()) {
    return Lifted(*owner, symbol.InputName(), location).Compute();
  }
  const auto node = std::ranges::find(owner->graph().nodes, symbol.node, &SourceNode::name);
  if (node->definition == &kPlaceholder && !known->second.is_symbolic())
    CheckUseOfArgument(location);
  return ComputeInitialValue(known->second, location);
}

}  // namespace tracefn::internal
