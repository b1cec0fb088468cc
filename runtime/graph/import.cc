// Import walks back from the fetches, depth first, and adds each node after all that it waits for.
// A call is never copied whole: the walk enters the function at the result that is needed, and
// leaves it through the arguments that are read. So pruning reaches inside calls.
#include "tracefn/runtime/graph/import.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <tuple>

#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/core/limits.h"
#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/runtime/graph/declared.h"
#include "tracefn/runtime/graph/frame.h"
#include "tracefn/runtime/graph/import_control.h"
#include "tracefn/runtime/graph/import_node.h"
#include "tracefn/runtime/graph/prefetch.h"
#include "tracefn/runtime/graph/prune_bodies.h"
#include "tracefn/runtime/graph/weight.h"
#include "tracefn/runtime/op/control.h"
#include "tracefn/runtime/op/shape_rules.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/runtime/state/environment.h"

namespace tracefn::internal {
namespace {

// A branch that fails gives its nodes back, but not the time that they took.
constexpr size_t kVisitsPerNode = 4;

constexpr size_t kNodesPerEntry = 8;

// A number in an attribute can give a node a million outputs, and each weighs about as much as a
// node. CheckCall refuses more, with a better message.
size_t CountListedOutputs(const OpDef& op, const Attrs& attrs) {
  constexpr int64_t kMostOutputs = 1 << 20;
  const Signature& signature = op.signature();
  size_t outputs = 0;
  for (const ArgSpec& list : signature.outputs) {
    if (list.count_attr < 0) continue;
    const int64_t* count = attrs.Find<int64_t>(signature.attrs[list.count_attr].name);
    if (count != nullptr && *count > 0 && *count <= kMostOutputs) outputs += *count;
  }
  return outputs;
}

// What the importers of a graph and of its bodies share.
struct Session {
  const SourceGraph& source;
  const Registry& registry;
  size_t held_nodes = 0;
  size_t visited_nodes = 0;
  std::map<std::string_view, std::string> unsupported = {};  // with the first node of each op
  std::vector<std::string> unfed = {};
  FunctionIndices indices = {};

  absl::Status Count(size_t nodes) {
    held_nodes += nodes;
    visited_nodes += nodes;
    CheckInterrupt();
    const auto most = static_cast<size_t>(ValueOf(Limit::kNodes));
    if (held_nodes <= most && visited_nodes <= kVisitsPerNode * most) return absl::OkStatus();
    return ResourceExhausted("with its calls inlined, the graph is larger than {}",
                             Describe(Limit::kNodes));
  }

  absl::Status ListLacks() const {
    if (unsupported.empty()) {
      return InvalidArgument("the outputs need inputs that are missing: {}", JoinSome(unfed));
    }
    const auto format = [](std::string* text, const auto& op) {
      *text += fmt::format("{} (node {})", op.first, op.second);
    };
    return Unimplemented("the outputs need ops that are not supported: {}",
                         absl::StrJoin(unsupported, ", ", format));
  }
};

// A tensor, or why there is none: it depends on an unsupported op or on a missing input. The walk
// goes on, to find all that is lacking, and since the outputs may turn out not to need it.
struct Found {
  Value value = {};
  absl::Status lack = absl::OkStatus();
};

// What a task has made.
struct Outcome {
  bool finished = false;
  Node* node = nullptr;
  absl::InlinedVector<Value, 1> outputs = {};
  absl::Status lack = absl::OkStatus();
};

struct OpenTask {
  Task task;
  Outcome* outcome;
  std::vector<Reference> needs;
  size_t next = 0;
};

absl::Status At(const Task& task, const absl::Status& status) {
  if (status.ok()) return status;
  return AtNode(status, {task.frame->FullName(*task.node), task.node->op, task.node->location});
}

// Branches do not count: what they lack is an error only if they are taken.
bool LacksSomething(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) {
    return node.Is(kFail) || (node.Is(kLoop) && std::ranges::any_of(node.bodies(), LacksSomething));
  });
}

// A deep walk comes back to nodes that have left the cache since it opened them.
void PrefetchReaders(std::span<const OpenTask> open) {
  constexpr size_t kLead = 4;
  if (open.size() <= 2 * kLead) return;
  const OpenTask& later = open[open.size() - 2 * kLead];
  Prefetch(std::span(later.task.node, 1));
  Prefetch(std::span<const Outcome>(later.outcome, 1));
  Prefetch(std::span(later.needs));
  const Attrs& sooner = open[open.size() - kLead].task.node->attrs;
  Prefetch(std::span(sooner.begin(), sooner.end()));
}

// Makes one graph: the top one, or a body.
class Importer {
 public:
  explicit Importer(Session& session)
      : session_(session), frames_(session.source, session.registry, session.indices) {}

  absl::StatusOr<Graph> ImportTop(const Endpoints& endpoints) && {
    const SourceGraph& source = session_.source;
    fetches_handles_ = endpoints.fetches_handles;
    ASSIGN_OR_RETURN(const NodeIndex nodes, NodeIndex::Build(source.nodes));
    const Frame top = {&nodes,
                       source.environment ? source.environment : std::make_shared<Environment>()};
    for (const Feed& feed : endpoints.feeds) RETURN_IF_ERROR(AddFeed(top, feed));
    std::vector<Value> results;
    bool lacking = false;
    // Targets come first: a trace lists its effects there, in program order.
    for (const std::string& target : endpoints.targets) {
      ASSIGN_OR_RETURN(const Found found, Fetch(top, target, /*is_target=*/true));
      lacking = lacking || !found.lack.ok();
    }
    for (const std::string& fetch : endpoints.fetches) {
      ASSIGN_OR_RETURN(const Found found, Fetch(top, fetch, /*is_target=*/false));
      results.push_back(found.value);
      lacking = lacking || !found.lack.ok();
    }
    if (lacking) return session_.ListLacks();
    graph_.SetResults(std::move(results));
    if (!has_bodies_) {
      graph_.Compact();
      return std::move(graph_);
    }
    PruneBodies(graph_);
    if (LacksSomething(graph_)) return session_.ListLacks();
    return std::move(graph_);
  }

  absl::StatusOr<Graph> ImportBody(const Task& owner, const SourceFunction& function,
                                   std::span<const Value> arguments) && {
    ASSIGN_OR_RETURN(Frame* const frame,
                     frames_.Enter(*owner.frame, *owner.node, function, arguments.size()));
    frame->body_arguments.emplace();
    for (size_t i = 0; i < arguments.size(); ++i) {
      const DType dtype = arguments[i].dtype();
      Value input = graph_.AddInput(dtype, Shape::UnknownRank(), {function.arguments[i].name, {}});
      // Passes must see which variable an op reads or writes.
      if (dtype == DType::kResource && arguments[i].constant()) {
        input = graph_.AddConstant(arguments[i].constant());
      }
      frame->body_arguments->push_back(input);
    }
    for (const std::string& effect : function.effects) {
      ASSIGN_OR_RETURN(const Reference reference, frames_.Resolve(frame, "^" + effect));
      ASSIGN_OR_RETURN(const Found found, WalkTo(reference));
      if (!found.lack.ok()) graph_.SetMustRun(AddFail(found.lack, {}), true);
    }
    std::vector<Value> results;
    for (size_t i = 0; i < function.results.size(); ++i) {
      ASSIGN_OR_RETURN(const Reference reference, ResolveResult(*frame, i));
      ASSIGN_OR_RETURN(const Found found, WalkTo(reference));
      ASSIGN_OR_RETURN(results.emplace_back(), OrFail(found, function.results[i].dtype));
    }
    graph_.SetResults(std::move(results));
    graph_.Compact();
    return std::move(graph_);
  }

 private:
  absl::StatusOr<Task> Locate(const Frame& top, std::string_view tensor, NameRole role) {
    const TensorName name = ParseTensorName(tensor);
    ASSIGN_OR_RETURN(const Task task, frames_.Locate(top, name.node));
    if (task.node != nullptr && !name.is_control && name.argument.empty()) return task;
    return NoSuchNode(session_.source, tensor, role);
  }

  absl::Status AddFeed(const Frame& top, const Feed& feed) {
    ASSIGN_OR_RETURN(const Task task, Locate(top, feed.tensor, NameRole::kFeed));
    const int output = ParseTensorName(feed.tensor).index;
    ASSIGN_OR_RETURN(const Feed declared,
                     DeclaredFeed(*task.node, output, feed.tensor, session_.registry));
    const DType dtype = feed.dtype != DType::kInvalid ? feed.dtype : declared.dtype;
    if (declared.dtype != DType::kInvalid && declared.dtype != dtype) {
      return InvalidArgument("input '{}' must be {}, but is {}", feed.tensor,
                             NameOf(declared.dtype), NameOf(dtype));
    }
    // Only a trace, whose nodes carry their definitions, has callers that hold handles.
    if (!kAllTypes.contains(dtype) &&
        (!kHandleTypes.contains(dtype) || task.node->definition == nullptr)) {
      return InvalidArgument("input '{}' cannot be of dtype {}", feed.tensor, NameOf(dtype));
    }
    const absl::StatusOr<Shape> shape = MergeShapes(declared.shape, feed.shape);
    if (!shape.ok()) {
      return InvalidArgument("input '{}' must have shape {}, but has shape {}", feed.tensor,
                             declared.shape, feed.shape);
    }
    Value& input = frames_.FeedOf(task, output);
    if (input.node != nullptr) return InvalidArgument("'{}' is fed twice", feed.tensor);
    input = graph_.AddInput(dtype, *shape, {feed.tensor, kPlaceholder.name, task.node->location});
    return absl::OkStatus();
  }

  absl::StatusOr<Found> Fetch(const Frame& top, std::string_view tensor, bool is_target) {
    ASSIGN_OR_RETURN(const Task task, Locate(top, tensor, NameRole::kFetch));
    TensorName name = ParseTensorName(tensor);
    name.is_control = is_target;
    ASSIGN_OR_RETURN(const Reference reference, frames_.ResolveAt(task, name));
    ASSIGN_OR_RETURN(Found found, WalkTo(reference));
    if (found.value.node != nullptr && !fetches_handles_ &&
        kHandleTypes.contains(found.value.dtype())) {
      return InvalidArgument("'{}' is a {}, which cannot be fetched", tensor,
                             NameOf(found.value.dtype()));
    }
    return found;
  }

  absl::StatusOr<Found> WalkTo(const Reference& reference) {
    std::vector<OpenTask> open;
    RETURN_IF_ERROR(Open(reference.task, open));
    while (!open.empty()) {
      OpenTask& current = open.back();
      if (current.next < current.needs.size()) {
        RETURN_IF_ERROR(Open(current.needs[current.next++].task, open));
        continue;
      }
      PrefetchReaders(open);
      absl::StatusOr<Outcome> outcome = Finish(current);
      RETURN_IF_ERROR(At(current.task, outcome.status()));
      outcome->finished = true;
      *current.outcome = *std::move(outcome);
      open.pop_back();
    }
    return Read(reference);
  }

  // Null until the task is opened. Neighbouring nodes share an entry, so that a walk through a
  // large graph seldom leaves the cache.
  Outcome*& OutcomeOf(const Task& task) {
    const uintptr_t place = reinterpret_cast<uintptr_t>(task.node) / sizeof(SourceNode);
    return entries_[{task.frame, place / kNodesPerEntry, task.result}][place % kNodesPerEntry];
  }

  absl::Status Open(const Task task, std::vector<OpenTask>& open) {
    if (task.node == nullptr) return absl::OkStatus();
    Outcome*& outcome = OutcomeOf(task);
    if (outcome != nullptr) {
      if (outcome->finished) return absl::OkStatus();
      // A loop made of unsupported ops is a cycle too, and they are the cause to name.
      if (!session_.unsupported.empty()) return session_.ListLacks();
      return At(task, InvalidArgument("the graph has a cycle: this node depends on itself"));
    }
    outcome = &outcomes_.emplace_back();
    RETURN_IF_ERROR(session_.Count(1));
    const bool is_call = frames_.IsCall(*task.node);
    if (!is_call && DefinitionOf(*task.node, session_.registry) == nullptr &&
        !session_.unsupported.contains(task.node->op)) {
      session_.unsupported[task.node->op] = task.frame->FullName(*task.node);
    }
    std::vector<Reference> needs;
    RETURN_IF_ERROR(At(
        task, is_call ? ListCallNeeds(task, needs) : ResolveAll(task, task.node->inputs, needs)));
    if (const size_t weight = WeightOfInputs(needs.size()); weight > 0) {
      RETURN_IF_ERROR(session_.Count(weight));
    }
    open.push_back({task, &outcomes_.back(), std::move(needs)});
    return absl::OkStatus();
  }

  // Control inputs come first, so that an assertion fails ahead of the work that it guards.
  absl::Status ResolveAll(const Task& reader, std::span<const std::string> tensors,
                          std::vector<Reference>& needs) const {
    for (const bool control : {true, false}) {
      for (const std::string& tensor : tensors) {
        if (tensor.starts_with('^') != control) continue;
        ASSIGN_OR_RETURN(needs.emplace_back(), frames_.Resolve(reader.frame, tensor, reader.node));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Reference> ResolveResult(const Frame& callee, size_t result) const {
    const SourceFunction& function = *callee.function;
    if (result >= function.results.size()) {
      return InvalidArgument("function '{}' has no result {}", function.name, result);
    }
    const std::string& tensor = function.results[result].tensor;
    absl::StatusOr<Reference> reference = frames_.Resolve(&callee, tensor);
    if (reference.ok() && !reference->is_control) return reference;
    return InvalidArgument("function '{}' returns '{}', which names no tensor", function.name,
                           tensor);
  }

  absl::Status ListCallNeeds(const Task& task, std::vector<Reference>& needs) {
    ASSIGN_OR_RETURN(const Frame* const callee, frames_.EnterCall(*task.frame, *task.node));
    if (task.result != Task::kWhole) {
      needs.push_back({.task = {task.frame, task.node}, .is_control = true});
      ASSIGN_OR_RETURN(needs.emplace_back(), ResolveResult(*callee, task.result));
      return absl::OkStatus();
    }
    const auto controls = std::span(task.node->inputs).subspan(callee->function->arguments.size());
    RETURN_IF_ERROR(ResolveAll(task, controls, needs));
    for (const std::string& effect : callee->function->effects) {
      ASSIGN_OR_RETURN(needs.emplace_back(), frames_.Resolve(callee, "^" + effect));
    }
    return absl::OkStatus();
  }

  // The tensor of a finished task. For a control input there is none, and the node is made to run.
  absl::StatusOr<Found> Read(const Reference& reference) {
    if (reference.task.node == nullptr) return Found{reference.given};
    const Outcome& outcome = *OutcomeOf(reference.task);
    if (!outcome.lack.ok()) return Found{{}, outcome.lack};
    if (!reference.is_control && reference.output >= std::ssize(outcome.outputs)) {
      return InvalidArgument("node '{}' has no output {}: it has {}", reference.task.node->name,
                             reference.output, outcome.outputs.size());
    }
    const Value value = reference.is_control ? Value() : outcome.outputs[reference.output];
    // To read what a loop only hands on is to wait for the loop, too.
    if (outcome.node != nullptr && outcome.node != value.node && !outcome.node->Is(kConst)) {
      graph_.SetMustRun(*outcome.node, true);
    }
    return Found{value};
  }

  absl::StatusOr<Outcome> Finish(const OpenTask& open) {
    const SourceNode& node = *open.task.node;
    const OpDef* op = DefinitionOf(node, session_.registry);
    const ControlKind control = ControlKindOf(op);
    std::vector<Found> found;
    for (const Reference& need : open.needs) {
      ASSIGN_OR_RETURN(Found input, Read(need));
      if (!input.lack.ok() && (need.is_control || control == ControlKind::kNone)) {
        return Outcome{.lack = input.lack};
      }
      if (!need.is_control) found.push_back(std::move(input));
    }
    std::vector<Value> inputs(found.size());
    std::ranges::transform(found, inputs.begin(), &Found::value);
    if (frames_.IsCall(node)) return Outcome{.outputs = {inputs.begin(), inputs.end()}};
    if (op == nullptr)
      return Outcome{.lack = At(open.task, Unimplemented("the op is not supported"))};

    Origin origin = {open.task.frame->FullName(node), op->name, node.location};
    RETURN_IF_ERROR(session_.Count(WeightOfName(origin.name)));
    if (op == &kPlaceholder) {
      session_.unfed.push_back(std::move(origin.name));
      return Outcome{.lack = At(open.task, InvalidArgument("the input is missing"))};
    }
    if (control != ControlKind::kNone)
      return FinishControl(open.task, control, found, std::move(origin));
    if (const size_t outputs = CountListedOutputs(*op, node.attrs); outputs > 1) {
      RETURN_IF_ERROR(session_.Count(outputs - 1));
    }
    ASSIGN_OR_RETURN(Node* const added,
                     ImportNode(graph_, node, *op, std::move(inputs), std::move(origin),
                                open.task.frame->environment));
    if (const size_t weight = WeightOf(added->attrs()); weight > 0) {
      RETURN_IF_ERROR(session_.Count(weight));
    }
    Outcome outcome = {.node = added};
    for (int i = 0; i < added->num_outputs(); ++i) outcome.outputs.push_back(added->output(i));
    return outcome;
  }

  absl::StatusOr<Outcome> FinishControl(const Task& task, ControlKind kind,
                                        std::span<const Found> found, Origin origin) {
    ASSIGN_OR_RETURN(const auto functions, FunctionsOf(*task.node, kind, session_.source.library));
    const size_t selectors = kind == ControlKind::kWhile ? 0 : 1;
    const auto& declared = functions[0]->arguments;
    if (found.size() != selectors + declared.size()) {
      return InvalidArgument("with function '{}' it takes {} inputs, but has {}",
                             functions[0]->name, selectors + declared.size(), found.size());
    }
    has_bodies_ = true;
    std::vector<Value> inputs;
    for (size_t i = 0; i < found.size(); ++i) {
      const auto input =
          OrFail(found[i], i < selectors ? DType::kInvalid : declared[i - selectors].dtype);
      if (!input.ok()) return Outcome{.lack = input.status()};
      inputs.push_back(*input);
    }

    std::vector<absl::StatusOr<Graph>> bodies;
    for (const SourceFunction* function : functions) {
      const size_t held = session_.held_nodes;
      bodies.push_back(
          Importer(session_).ImportBody(task, *function, std::span(inputs).subspan(selectors)));
      if (!bodies.back().ok()) session_.held_nodes = held;
    }
    // A loop needs both of its bodies, and a conditional at least one.
    const auto failed = std::ranges::find(bodies, false, &absl::StatusOr<Graph>::ok);
    if (failed != bodies.end() &&
        (kind == ControlKind::kWhile || std::ranges::none_of(bodies, &absl::StatusOr<Graph>::ok))) {
      if (!absl::IsUnimplemented(failed->status()) || session_.unsupported.empty())
        return failed->status();
      return Outcome{.lack = failed->status()};
    }
    ASSIGN_OR_RETURN(ControlNode added, kind == ControlKind::kWhile
                                            ? AddLoop(graph_, inputs, *std::move(bodies[0]),
                                                      *std::move(bodies[1]), std::move(origin))
                                            : AddBranch(graph_, kind, std::move(inputs),
                                                        std::move(bodies), std::move(origin)));
    return Outcome{.node = added.node, .outputs = {added.outputs.begin(), added.outputs.end()}};
  }

  Node& AddFail(const absl::Status& lack, std::vector<DType> outputs) {
    return *graph_.Add({&kFail, FailAttrs(lack, std::move(outputs)), {}, {{}}}).value();
  }

  // What is lacking at the edge of a body becomes a node that fails, which pruning may yet remove.
  absl::StatusOr<Value> OrFail(const Found& found, DType dtype) {
    if (found.lack.ok()) return found.value;
    if (SizeOf(dtype) == 0) return found.lack;
    return AddFail(found.lack, {dtype}).output();
  }

  Session& session_;
  Frames frames_;
  Graph graph_;
  bool fetches_handles_ = false;
  bool has_bodies_ = false;
  std::deque<Outcome> outcomes_;
  HashMap<std::tuple<const Frame*, uintptr_t, int>, std::array<Outcome*, kNodesPerEntry>> entries_;
};

}  // namespace

absl::StatusOr<Graph> Import(const SourceGraph& source, const Endpoints& endpoints,
                             const Registry& registry) {
  MemoryMeter meter;
  Session session = {source, registry};
  return Importer(session).ImportTop(endpoints);
}

}  // namespace tracefn::internal
