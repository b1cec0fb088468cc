#include "tracefn/runtime/graph/frame.h"

#include <algorithm>

#include "tracefn/runtime/core/limits.h"
#include "tracefn/runtime/graph/prefetch.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/op/structural.h"

namespace tracefn::internal {
namespace {

// The nodes of a body are often named within the scope of their owner already.
bool SharesScope(std::string_view name, std::string_view owner) {
  const std::string_view scope = owner.substr(0, owner.rfind('/'));
  return name.starts_with(scope) && name.substr(scope.size()).starts_with('/');
}

}  // namespace

std::string Frame::FullName(const SourceNode& node) const {
  std::vector<std::string_view> parts = {node.name};
  for (const Frame* frame = this; frame->call != nullptr; frame = frame->caller) {
    if (!frame->body_arguments || !SharesScope(parts.back(), frame->call->name)) {
      parts.push_back(frame->call->name);
    }
  }
  std::string name(parts.back());
  for (auto part = parts.rbegin() + 1; part != parts.rend(); ++part) name.append("/").append(*part);
  return name;
}

absl::StatusOr<const Frame*> Frames::EnterCall(const Frame& caller, const SourceNode& call) {
  const Frame*& callee = callees_[{&caller, &call}];
  if (callee == nullptr) {
    ASSIGN_OR_RETURN(const SourceFunction* function, CalleeOf(source_, call, registry_));
    ASSIGN_OR_RETURN(callee, Enter(caller, call, *function, DataInputs(call).size()));
  }
  return callee;
}

absl::StatusOr<Frame*> Frames::Enter(const Frame& caller, const SourceNode& call,
                                     const SourceFunction& function, size_t arguments) {
  if (arguments != function.arguments.size()) {
    return InvalidArgument("function '{}' takes {} inputs, but is given {}", function.name,
                           function.arguments.size(), arguments);
  }
  int calls = 0;
  int bodies = 0;
  for (const Frame* outer = &caller; outer != nullptr; outer = outer->caller) {
    if (outer->function == &function) {
      return InvalidArgument("function '{}' calls itself, and recursion is not supported",
                             function.name);
    }
    ++(outer->body_arguments ? bodies : calls);
  }
  // The top frame counts as a call, and the new one is not counted yet.
  const bool is_call = IsCall(call);
  if (is_call && calls > ValueOf(Limit::kCallDepth)) {
    return ResourceExhausted("function calls nest deeper than {}", Describe(Limit::kCallDepth));
  }
  if (!is_call && bodies >= ValueOf(Limit::kNesting)) {
    return ResourceExhausted("conditionals and loops nest deeper than {}",
                             Describe(Limit::kNesting));
  }
  auto found = indices_.find(&function);
  if (found == indices_.end()) {
    ASSIGN_OR_RETURN(NodeIndex nodes, NodeIndex::Build(function.nodes));
    found = indices_.emplace(&function, FunctionIndex{std::move(nodes)}).first;
    for (size_t i = 0; i < arguments; ++i) {
      found->second.arguments.try_emplace(function.arguments[i].name, i);
    }
  }
  const FunctionIndex& index = found->second;
  return &frames_.emplace_back(
      Frame{&index.nodes, function.environment ? function.environment : caller.environment,
            &function, &caller, &call, &index.arguments});
}

absl::StatusOr<Task> Frames::Locate(const Frame& top, std::string_view name) {
  if (const SourceNode* node = top.nodes->Find(name)) return Task{&top, node};
  Task task = {&top};
  for (const SourceNode* node : FindInsideCalls(source_, name, registry_)) {
    if (task.node != nullptr) {
      ASSIGN_OR_RETURN(task.frame, EnterCall(*task.frame, *task.node));
    }
    task.node = node;
  }
  return task;
}

// Most inputs come just ahead of their reader, and the index of a large graph is not in the cache.
const SourceNode* Frames::Find(const Frame& frame, std::string_view name,
                               const SourceNode* reader) const {
  constexpr ptrdiff_t kNeighbours = 3;
  if (reader != nullptr) {
    const auto& nodes = frame.function != nullptr ? frame.function->nodes : source_.nodes;
    // A walk that has come from the node after the reader is likely to go on backward.
    constexpr ptrdiff_t kLead = 8;
    if (reader - nodes.data() >= 2 * kLead) {
      Prefetch(std::span(reader - 2 * kLead, 1));
      Prefetch(std::span((reader - kLead)->inputs));
    }
    for (ptrdiff_t back = 1; back <= std::min(kNeighbours, reader - nodes.data()); ++back) {
      if ((reader - back)->name == name) return reader - back;
    }
  }
  return frame.nodes->Find(name);
}

absl::StatusOr<Reference> Frames::Resolve(const Frame* frame, std::string_view tensor,
                                          const SourceNode* reader) const {
  TensorName name = ParseTensorName(tensor);
  const bool is_control = name.is_control;
  while (frame->function != nullptr && name.argument.empty()) {
    const auto found = frame->arguments->find(name.node);
    if (found == frame->arguments->end()) break;
    const size_t argument = found->second;
    if (frame->body_arguments)
      return Reference{{}, 0, is_control, (*frame->body_arguments)[argument]};
    tensor = frame->call->inputs[argument];
    name = ParseTensorName(tensor);
    frame = frame->caller;
    reader = nullptr;
  }
  const SourceNode* node = Find(*frame, name.node, reader);
  if (node == nullptr) return InvalidArgument("its input '{}' names no node", tensor);
  ASSIGN_OR_RETURN(Reference reference, ResolveAt({frame, node}, name));
  reference.is_control = is_control;
  return reference;
}

absl::StatusOr<Reference> Frames::ResolveAt(const Task& node, const TensorName& name) const {
  const std::optional<int> output = OutputIndex(*node.node, name);
  if (!output) {
    return InvalidArgument("node '{}' has no output '{}:{}'", name.node, name.argument, name.index);
  }
  // Waiting for a placeholder is waiting for its feed. Other nodes run although they are fed.
  if (!name.is_control || node.node->op.starts_with(kPlaceholder.name)) {
    if (const auto fed = feeds_.find({node, *output}); fed != feeds_.end()) {
      return Reference{{}, 0, name.is_control, fed->second};
    }
  }
  if (IsCall(*node.node) && !name.is_control) return Reference{{node.frame, node.node, *output}};
  return Reference{node, *output, name.is_control};
}

std::optional<int> Frames::OutputIndex(const SourceNode& node, const TensorName& name) const {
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

}  // namespace tracefn::internal
