// Import walks back from the fetches, depth first, and adds each node after all that it waits for.
// A call is never copied whole: the walk enters the function at the result that is needed, and
// leaves it through the arguments that are read. So pruning reaches inside calls.
#include "tracefn/runtime/graph/import.h"

#include <absl/container/node_hash_map.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <deque>
#include <map>

#include "tracefn/runtime/formats/encoded_attr.h"
#include "tracefn/runtime/graph/declared.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/runtime/op/shape_rules.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/op/structural.h"

namespace tracefn::internal {
namespace {

constexpr int kMaxCallDepth = 1000;
// Nested calls make long names, so the count of nodes alone would not bound the memory.
constexpr size_t kMaxNameBytes = size_t{100} * kMaxInlinedNodes;

// The top graph, or one call of a function.
struct Frame {
  const NodeIndex* nodes = nullptr;
  const SourceFunction* function = nullptr;
  const Frame* caller = nullptr;
  const SourceNode* call = nullptr;  // a node of `caller`
};

// A unit of the walk: a node, or for a call either one result or the effects that it promises.
struct Task {
  static constexpr int kWhole = -1;

  const Frame* frame = nullptr;
  const SourceNode* node = nullptr;
  int result = kWhole;

  bool operator==(const Task&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Task& task) {
    return H::combine(std::move(hash), task.frame, task.node, task.result);
  }
};

// What a name refers to.
struct Reference {
  Task task;  // without a node for a fed tensor
  int output = 0;
  bool is_control = false;
  Value fed = {};
};

// What a task has made. Nothing, if it or an input is unsupported or missing.
struct Outcome {
  bool finished = false;
  Value value = {};  // for a node, its first output
};

struct OpenTask {
  Task task;
  std::vector<Reference> needs;
  size_t next = 0;
};

std::string FullName(const Frame* frame, const SourceNode& node) {
  std::vector<std::string_view> calls;
  for (; frame->call != nullptr; frame = frame->caller) calls.push_back(frame->call->name);
  std::string name;
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) name.append(*call).push_back('/');
  return name + node.name;
}

absl::Status At(const Task& task, const absl::Status& status) {
  if (status.ok()) return status;
  return AtNode(status, {FullName(task.frame, *task.node), task.node->op, task.node->location});
}

std::span<const std::string> DataInputs(const SourceNode& node) {
  return {node.inputs.begin(),
          std::ranges::find_if(node.inputs, [](auto& input) { return input.starts_with('^'); })};
}

// Leaves out what the op does not declare, such as annotations, so that equal nodes look equal.
absl::StatusOr<Attrs> DeclaredAttrs(const SourceNode& node, const OpDef& op) {
  Attrs attrs;
  for (const AttrSpec& spec : op.signature().attrs) {
    const AttrValue* value = node.attrs.Find(spec.name);
    if (const auto* encoded = std::get_if<EncodedAttr>(value)) {
      absl::StatusOr<AttrValue> decoded = DecodeAttr(*encoded);
      if (!decoded.ok()) {
        return WithContext(decoded.status(), fmt::format("attribute '{}'", spec.name));
      }
      attrs.Set(spec.name, *std::move(decoded));
    } else if (value != nullptr) {
      attrs.Set(spec.name, *value);
    }
  }
  return attrs;
}

class Importer {
 public:
  Importer(const SourceGraph& source, const Registry& registry)
      : source_(source), registry_(registry) {}

  absl::StatusOr<Graph> Run(const Endpoints& endpoints) && {
    ASSIGN_OR_RETURN(const NodeIndex nodes, NodeIndex::Build(source_.nodes));
    top_.nodes = &nodes;
    for (const Feed& feed : endpoints.feeds) RETURN_IF_ERROR(AddFeed(feed));
    std::vector<Value> results;
    for (const std::string& fetch : endpoints.fetches) {
      if (fetch.starts_with('^')) return NoSuchNode(source_, fetch, NameRole::kFetch);
      ASSIGN_OR_RETURN(results.emplace_back(), Fetch(fetch));
    }
    for (const std::string& target : endpoints.targets)
      RETURN_IF_ERROR(Fetch("^" + target).status());
    RETURN_IF_ERROR(ReportLacks());
    graph_.SetResults(std::move(results));
    graph_.Compact();
    return std::move(graph_);
  }

 private:
  absl::Status AddFeed(const Feed& feed) {
    const TensorName name = ParseTensorName(feed.tensor);
    const SourceNode* node = top_.nodes->Find(name.node);
    if (node == nullptr || name.is_control || !name.argument.empty()) {
      return NoSuchNode(source_, feed.tensor, NameRole::kFeed);
    }
    ASSIGN_OR_RETURN(const Feed declared, DeclaredFeed(*node, name.index, feed.tensor, registry_));
    const DType dtype = feed.dtype != DType::kInvalid ? feed.dtype : declared.dtype;
    if (declared.dtype != DType::kInvalid && declared.dtype != dtype) {
      return InvalidArgument("input '{}' must be {}, but is {}", feed.tensor,
                             NameOf(declared.dtype), NameOf(dtype));
    }
    if (!kAllTypes.contains(dtype)) {
      return InvalidArgument("input '{}' cannot be of dtype {}", feed.tensor, NameOf(dtype));
    }
    const absl::StatusOr<Shape> shape = MergeShapes(declared.shape, feed.shape);
    if (!shape.ok()) {
      return InvalidArgument("input '{}' must have shape {}, but has shape {}", feed.tensor,
                             declared.shape, feed.shape);
    }
    Value& input = feeds_[{node, name.index}];
    if (input.node != nullptr) return InvalidArgument("'{}' is fed twice", feed.tensor);
    input = graph_.AddInput(dtype, *shape, {feed.tensor, kPlaceholder.name, node->location});
    return absl::OkStatus();
  }

  absl::StatusOr<Value> Fetch(std::string_view tensor) {
    const TensorName name = ParseTensorName(tensor);
    if (top_.nodes->Find(name.node) == nullptr || !name.argument.empty()) {
      return NoSuchNode(source_, tensor.substr(name.is_control ? 1 : 0), NameRole::kFetch);
    }
    ASSIGN_OR_RETURN(const Reference reference, Resolve(&top_, tensor));
    RETURN_IF_ERROR(Walk(reference.task));
    return Read(reference);
  }

  bool IsCall(const SourceNode& node) const {
    const OpDef* op = DefinitionOf(node, registry_);
    return op == nullptr ? source_.library.contains(node.op)
                         : op == &kPartitionedCall || op == &kStatefulPartitionedCall;
  }

  // Follows a function's argument out to the tensor that the caller passes.
  absl::StatusOr<Reference> Resolve(const Frame* frame, std::string_view tensor) const {
    TensorName name = ParseTensorName(tensor);
    Reference reference = {.task = {}, .is_control = name.is_control};
    while (frame->function != nullptr && name.argument.empty()) {
      const auto& arguments = frame->function->arguments;
      const auto argument =
          std::ranges::find(arguments, name.node, &SourceFunction::Argument::name);
      if (argument == arguments.end()) break;
      tensor = frame->call->inputs[argument - arguments.begin()];
      name = ParseTensorName(tensor);
      frame = frame->caller;
    }
    const SourceNode* node = frame->nodes->Find(name.node);
    if (node == nullptr) return InvalidArgument("its input '{}' names no node", tensor);
    // Waiting for a placeholder is waiting for its feed. Other nodes run although they are fed.
    if (frame == &top_ && (!name.is_control || node->op.starts_with(kPlaceholder.name))) {
      if (const auto fed = feeds_.find({node, name.index}); fed != feeds_.end()) {
        reference.fed = fed->second;
        return reference;
      }
    }
    reference.task = {frame, node};
    const std::optional<int> output = OutputIndex(*node, name);
    if (!output) return InvalidArgument("its input '{}' names no output of {}", tensor, node->op);
    (IsCall(*node) && !name.is_control ? reference.task.result : reference.output) = *output;
    return reference;
  }

  std::optional<int> OutputIndex(const SourceNode& node, const TensorName& name) const {
    if (name.argument.empty()) return name.index;
    if (const OpDef* op = DefinitionOf(node, registry_)) {
      return FindOutput(*op, node.attrs, {name.argument, name.index});
    }
    const auto function = source_.library.find(node.op);
    if (function == source_.library.end()) return 0;  // reported as unsupported
    const auto& results = function->second->results;
    const auto result = std::ranges::find(results, name.argument, &SourceFunction::Result::name);
    if (result == results.end()) return std::nullopt;
    return static_cast<int>(result - results.begin());
  }

  absl::Status Walk(const Task& root) {
    std::vector<OpenTask> open;
    RETURN_IF_ERROR(Open(root, open));
    while (!open.empty()) {
      OpenTask& current = open.back();
      if (current.next < current.needs.size()) {
        RETURN_IF_ERROR(Open(current.needs[current.next++].task, open));
        continue;
      }
      const absl::StatusOr<Value> value = Finish(current);
      RETURN_IF_ERROR(At(current.task, value.status()));
      outcomes_[current.task] = {true, *value};
      open.pop_back();
    }
    return absl::OkStatus();
  }

  absl::Status Open(const Task task, std::vector<OpenTask>& open) {
    if (task.node == nullptr) return absl::OkStatus();
    if (const auto [outcome, is_new] = outcomes_.try_emplace(task); !is_new) {
      // A loop of TensorFlow 1 is a cycle too, and its ops are the cause to name.
      if (outcome->second.finished || !unsupported_.empty()) return absl::OkStatus();
      return At(task, InvalidArgument("the graph has a cycle: this node depends on itself"));
    }
    if (outcomes_.size() > kMaxInlinedNodes || name_bytes_ > kMaxNameBytes) {
      return ResourceExhausted(
          "with its calls inlined, the graph is past the limit of {} nodes or {} bytes of names",
          kMaxInlinedNodes, kMaxNameBytes);
    }
    const bool is_call = IsCall(*task.node);
    if (!is_call && DefinitionOf(*task.node, registry_) == nullptr &&
        !unsupported_.contains(task.node->op)) {
      unsupported_[task.node->op] = FullName(task.frame, *task.node);
    }
    std::vector<Reference> needs;
    RETURN_IF_ERROR(At(task, is_call ? ListCallNeeds(task, needs)
                                     : ResolveAll(task.frame, task.node->inputs, needs)));
    open.push_back({task, std::move(needs)});
    return absl::OkStatus();
  }

  // Control inputs come first, so that an assertion fails ahead of the work that it guards.
  absl::Status ResolveAll(const Frame* frame, std::span<const std::string> tensors,
                          std::vector<Reference>& needs) const {
    for (const bool control : {true, false}) {
      for (const std::string& tensor : tensors) {
        if (tensor.starts_with('^') != control) continue;
        ASSIGN_OR_RETURN(needs.emplace_back(), Resolve(frame, tensor));
      }
    }
    return absl::OkStatus();
  }

  absl::Status ListCallNeeds(const Task& task, std::vector<Reference>& needs) {
    ASSIGN_OR_RETURN(const Frame* const callee, Enter(task));
    const SourceFunction& function = *callee->function;
    if (task.result == Task::kWhole) {
      const auto controls = std::span(task.node->inputs).subspan(function.arguments.size());
      RETURN_IF_ERROR(ResolveAll(task.frame, controls, needs));
      for (const std::string& effect : function.effects) {
        ASSIGN_OR_RETURN(needs.emplace_back(), Resolve(callee, "^" + effect));
      }
      return absl::OkStatus();
    }
    if (task.result >= std::ssize(function.results)) {
      return InvalidArgument("function '{}' has no result {}", function.name, task.result);
    }
    needs.push_back({.task = {task.frame, task.node}, .is_control = true});
    const std::string& tensor = function.results[task.result].tensor;
    const absl::StatusOr<Reference> result = Resolve(callee, tensor);
    if (!result.ok() || result->is_control) {
      return InvalidArgument("function '{}' returns '{}', which names no tensor", function.name,
                             tensor);
    }
    needs.push_back(*result);
    return absl::OkStatus();
  }

  // The frame of a call, made on the first visit.
  absl::StatusOr<const Frame*> Enter(const Task& task) {
    const Frame*& callee = callees_[{task.frame, task.node}];
    if (callee != nullptr) return callee;
    std::string_view name = task.node->op;
    if (DefinitionOf(*task.node, registry_) != nullptr) {
      const auto* attr = task.node->attrs.Find<FunctionName>("f");
      if (attr == nullptr) return InvalidArgument("attribute 'f' must name a function");
      name = attr->name;
    }
    const auto found = source_.library.find(name);
    if (found == source_.library.end()) {
      return NotFound("function '{}' is not in the graph's library", name);
    }
    const SourceFunction* function = found->second.get();
    if (const size_t given = DataInputs(*task.node).size(); given != function->arguments.size()) {
      return InvalidArgument("function '{}' takes {} inputs, but is given {}", name,
                             function->arguments.size(), given);
    }
    int depth = 0;
    for (const Frame* outer = task.frame; outer != nullptr; outer = outer->caller) {
      if (outer->function == function) {
        return InvalidArgument("function '{}' calls itself, and recursion is not supported", name);
      }
      if (++depth > kMaxCallDepth) {
        return ResourceExhausted("calls nest deeper than the limit of {}", kMaxCallDepth);
      }
    }
    auto nodes = function_nodes_.find(function);
    if (nodes == function_nodes_.end()) {
      ASSIGN_OR_RETURN(NodeIndex index, NodeIndex::Build(function->nodes));
      nodes = function_nodes_.emplace(function, std::move(index)).first;
    }
    return callee = &frames_.emplace_back(Frame{&nodes->second, function, task.frame, task.node});
  }

  // The tensor of a finished task. For a control input there is none, and the node is made to run.
  absl::StatusOr<Value> Read(const Reference& reference) {
    if (reference.task.node == nullptr) return reference.fed;
    Value value = outcomes_.at(reference.task).value;
    if (value.node == nullptr) return value;
    if (reference.is_control) {
      if (!value.node->Is(kConst)) graph_.SetMustRun(*value.node, true);
      return Value();
    }
    value.index += reference.output;
    if (value.index < value.node->num_outputs()) return value;
    return InvalidArgument("node '{}' has no output {}: it has {}", reference.task.node->name,
                           value.index, value.node->num_outputs());
  }

  absl::StatusOr<Value> Finish(const OpenTask& open) {
    std::vector<Value> inputs;
    for (const Reference& need : open.needs) {
      ASSIGN_OR_RETURN(const Value value, Read(need));
      if (!need.is_control) inputs.push_back(value);
    }
    const SourceNode& node = *open.task.node;
    const OpDef* op = DefinitionOf(node, registry_);
    if (std::ranges::count(inputs, nullptr, &Value::node) > 0) return Value();
    if (IsCall(node)) return inputs.empty() ? Value() : inputs[0];
    if (op == nullptr) return Value();

    Origin origin = {FullName(open.task.frame, node), op->name, node.location};
    name_bytes_ += origin.name.size();
    if (op == &kPlaceholder) {
      unfed_.push_back(std::move(origin.name));
      return Value();
    }
    ASSIGN_OR_RETURN(Attrs attrs, DeclaredAttrs(node, *op));
    if (op == &kConst) return AddConstant(attrs, inputs, std::move(origin));
    ASSIGN_OR_RETURN(const Node* added,
                     graph_.Add({op, std::move(attrs), std::move(inputs), {std::move(origin)}}));
    return added->output();
  }

  absl::StatusOr<Value> AddConstant(const Attrs& attrs, std::span<const Value> inputs,
                                    Origin origin) {
    ASSIGN_OR_RETURN(const DTypes dtypes,
                     CheckCall(kConst, attrs, DTypes(inputs.size()), Wording::kGraph));
    TensorInfo output = {dtypes[0]};
    RETURN_IF_ERROR(Infer({kConst, attrs, {}}, {&output, 1}));
    return graph_.AddConstant(*attrs.Find<Array>("value"), std::move(origin));
  }

  absl::Status ReportLacks() const {
    std::vector<std::string> ops;
    ops.reserve(unsupported_.size());
    for (const auto& [op, node] : unsupported_)
      ops.push_back(fmt::format("{} (node {})", op, node));
    if (!ops.empty()) {
      return Unimplemented("the outputs need ops that are not supported: {}",
                           absl::StrJoin(ops, ", "));
    }
    if (!unfed_.empty()) {
      return InvalidArgument("the outputs need inputs that are missing: {}", JoinSome(unfed_));
    }
    return absl::OkStatus();
  }

  const SourceGraph& source_;
  const Registry& registry_;
  Graph graph_;

  Frame top_;
  std::deque<Frame> frames_;
  absl::flat_hash_map<Task, const Frame*> callees_;
  absl::node_hash_map<const SourceFunction*, NodeIndex> function_nodes_;
  absl::flat_hash_map<std::pair<const SourceNode*, int>, Value> feeds_;
  absl::flat_hash_map<Task, Outcome> outcomes_;
  size_t name_bytes_ = 0;

  std::map<std::string_view, std::string> unsupported_;  // with the first node of each op
  std::vector<std::string> unfed_;
};

}  // namespace

absl::StatusOr<Graph> Import(const SourceGraph& source, const Endpoints& endpoints,
                             const Registry& registry) {
  return Importer(source, registry).Run(endpoints);
}

}  // namespace tracefn::internal
