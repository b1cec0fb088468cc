// What a comparison can learn from having the callable: stale captures and pruned errors.

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/formats/array_text.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/tracer/compare/graph_comparison.h"
#include "tracefn/tracer/config.h"
#include "tracefn/tracer/internal/apply.h"
#include "tracefn/tracer/internal/concrete.h"
#include "tracefn/tracer/internal/error_status.h"
#include "tracefn/tracer/internal/registered_ops.h"
#include "tracefn/tracer/name_scope.h"

namespace tracefn::internal {
namespace {

using Cause = Comparison::Cause;

// More elements than this are not spelt out in a sentence.
constexpr int64_t kMaxShownElements = 8;

Graph ImportOf(const Concrete& concrete, const Registry& registry = Registry()) {
  Graph graph =
      ValueOrThrow(Import(concrete.BoundSource(), concrete.definition().endpoints, registry));
  graph.Compact();
  return graph;
}

std::vector<Array> ArraysOf(std::span<const Tensor> tensors) {
  std::vector<Array> arrays;
  for (const Tensor& tensor : tensors) arrays.push_back(EagerArray(tensor).Owned());
  return arrays;
}

GraphComparison::Subject SubjectOf(const Concrete& concrete, std::span<const Tensor> inputs,
                                   std::function<Graph()> import) {
  ProgramOptions options = concrete.options();
  if (options.threads == 0) options.threads = config::num_threads();
  return {std::move(import), ArraysOf(inputs), concrete.output_names(), options};
}

RunOutcome Attempt(const StartingState& state, absl::FunctionRef<std::vector<Tensor>()> run) {
  return state.Run([&]() -> absl::StatusOr<std::vector<Array>> {
    try {
      return ArraysOf(run());
    } catch (const Error& error) {
      CheckInterrupt();
      return StatusOf(error);
    }
  });
}

// Where a new trace differs from the cached one.
struct Change {
  const Node* node;  // of the cached one, unless that has ended
  std::string what;
};

std::string ValueChange(const Array& before, const Array& now) {
  if (before.dtype() == DType::kResource) return "It uses another variable than it would now.";
  if (std::max(before.size(), now.size()) > kMaxShownElements) {
    return fmt::format("A captured tensor of shape {} has changed since the trace.",
                       before.shape());
  }
  return fmt::format("A captured value was {} in the trace, and is {} now.", ArrayText(before),
                     ArrayText(now));
}

std::optional<Change> FirstChange(const Graph& cached, const Graph& fresh) {
  HashMap<const Node*, const Node*> twins;
  for (size_t i = 0; i < std::min(cached.inputs().size(), fresh.inputs().size()); ++i) {
    twins[cached.inputs()[i]] = fresh.inputs()[i];
  }
  auto now = std::ranges::find_if(fresh.nodes(), IsOp);
  for (const Node& node : cached.nodes()) {
    if (!IsOp(node)) continue;
    Change other_ops = {&node, "The callable records other ops now than it did in the trace."};
    if (now == fresh.nodes().end() || !now->Is(node.op()) ||
        now->inputs().size() != node.inputs().size() ||
        now->bodies().size() != node.bodies().size()) {
      return other_ops;
    }
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Value a = node.inputs()[i];
      const Value b = now->inputs()[i];
      if (a.node->Is(kConst) && b.node->Is(kConst)) {
        if (!Identical(a.constant(), b.constant())) {
          return Change{&node, ValueChange(a.constant(), b.constant())};
        }
      } else if (twins[a.node] != b.node || a.index != b.index) {
        return other_ops;
      }
    }
    if (node.attrs() != now->attrs())
      return Change{&node, "Its options have changed since the trace."};
    for (size_t i = 0; i < node.bodies().size(); ++i) {
      if (auto change = FirstChange(node.bodies()[i], now->bodies()[i])) return change;
    }
    twins[&node] = &*now;
    now = std::find_if(std::next(now), fresh.nodes().end(), IsOp);
  }
  if (now == fresh.nodes().end()) return std::nullopt;
  return Change{&*now, "The callable records this op now, and did not in the trace."};
}

void NoteStaleCapture(const Graph& cached, const Graph& fresh, Comparison& report) {
  const std::optional<Change> change = FirstChange(cached, fresh);
  if (!change) return;
  report.verdict = Comparison::Verdict::kDifferent;
  report.cause = Cause::kStaleCapture;
  report.first_difference = ToReportedNode(change->node->origins()[0]);
  report.explanation =
      change->what +
      " A trace freezes what it captures: pass it as an argument, or make it a tf::Variable.";
}

// An eager error ends with its op and its line, which the traced node has too.
std::optional<Origin> NodeThatRaised(const std::string& error, const SourceGraph& source,
                                     const Graph& needed) {
  HashSet<std::string> running;
  for (const Node& node : needed.nodes()) {
    for (const Origin& origin : node.origins()) running.insert(origin.name);
  }
  const auto raised = [&](const SourceNode& node) {
    const absl::Status place = AtNode(absl::UnknownError(""), {"", node.op, node.location});
    return !running.contains(node.name) && error.ends_with(MessageOf(place));
  };
  std::vector<const std::vector<SourceNode>*> graphs = {&source.nodes};
  for (const auto& [name, function] : source.library) graphs.push_back(&function->nodes);
  for (const std::vector<SourceNode>* nodes : graphs) {
    const auto found = std::ranges::find_if(*nodes, raised);
    if (found != nodes->end()) return Origin{found->name, found->op, found->location};
  }
  return std::nullopt;
}

void NotePrunedError(const SourceGraph& source, const Graph& needed, Comparison& report) {
  const std::optional<Origin> node = NodeThatRaised(report.eager_status.message(), source, needed);
  if (!node) return;
  report.cause = Cause::kPrunedError;
  report.first_difference = ToReportedNode(*node);
  report.explanation =
      "No result or effect needs this node, so the traced call prunes it. Eager code runs every "
      "op.";
}

}  // namespace

Comparison CompareCall(const InspectedCall& call, const CompareOptions& options) {
  const Concrete& concrete = *call.trace;
  const Graph cached = ImportOf(concrete);
  GraphComparison graph(SubjectOf(concrete, call.inputs, [&] { return ImportOf(concrete); }),
                        options);
  std::optional<Graph> fresh;
  try {
    fresh = ImportOf(*call.retrace());
    graph.state().Include(*fresh);
  } catch (const Error&) {
    CheckInterrupt();
    fresh.reset();  // the eager run shows what is wrong now
  }

  const RunOutcome eager = Attempt(graph.state(), call.run_eagerly);
  const RunOutcome traced = Attempt(graph.state(), [&] {
    std::vector<const Tensor*> inputs;
    inputs.reserve(call.inputs.size());
    for (const Tensor& input : call.inputs) inputs.push_back(&input);
    const Tensors results = concrete.Call(inputs, {});
    return std::vector<Tensor>(results.begin(), results.end());
  });
  Comparison report = graph.Tabulate(eager, traced);
  if (report.verdict != Comparison::Verdict::kIdentical && fresh) {
    NoteStaleCapture(cached, *fresh, report);
  }
  if (report.cause == Cause::kNone && !eager.status.ok() && traced.status.ok()) {
    NotePrunedError(concrete.source(), cached, report);
  }
  graph.Explain(report);
  return report;
}

Comparison CompareConcrete(const ConcreteFunction& function, const std::vector<Operand>& inputs,
                           const CompareOptions& options) {
  const init_scope no_trace_or_tape;
  const Concrete& concrete = ConcreteAccess::Get(function);
  if (inputs.size() != concrete.inputs().size()) {
    throw TypeError(fmt::format("{} takes {} tensors, but got {}", concrete.name(),
                                concrete.inputs().size(), inputs.size()));
  }
  std::vector<Tensor> tensors;
  for (const Operand& operand : inputs) {
    const DType dtype = concrete.inputs()[tensors.size()].dtype;
    const Input given(operand);
    tensors.push_back(dtype == DType::kResource && given.read != nullptr
                          ? *given.tensor
                          : ToTensor(operand, dtype));
    concrete.CheckInput(tensors.size() - 1, tensors.back(), {});
  }
  const auto import = [&] { return ImportOf(concrete, RegisteredOps()); };
  return GraphComparison(SubjectOf(concrete, tensors, import), options).Compare();
}

}  // namespace tracefn::internal
