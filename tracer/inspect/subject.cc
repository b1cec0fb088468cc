#include "tracefn/tracer/inspect/subject.h"

#include <algorithm>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/core/limits.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/runtime/op/control.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/tracer/config.h"
#include "tracefn/tracer/inspect/subgraph.h"
#include "tracefn/tracer/inspect/text.h"
#include "tracefn/tracer/internal/concrete.h"
#include "tracefn/tracer/load/loaded_model.h"

namespace tracefn::internal {
namespace {

std::string Heading(const MetaGraph& model, const ModelSignature* shown) {
  const auto line = [](std::string_view title, std::span<const std::string> items) {
    if (items.empty()) return std::string();
    return Wrapped(Legible(fmt::format("{}: {}", title, JoinSome(items))), 2) + '\n';
  };
  std::vector<std::string> keys;
  keys.reserve(model.signatures.size());
  for (const auto& [key, signature] : model.signatures) {
    keys.push_back(&signature == shown ? key + " (shown)" : key);
  }
  return line("Tags", model.tags) + line("Signatures", keys);
}

bool TouchesCheckpoint(const SourceNode& node) {
  constexpr std::string_view kOps[] = {"Restore", "RestoreSlice", "RestoreV2",
                                       "Save",    "SaveSlices",   "SaveV2"};
  return std::ranges::count(kOps, node.op) > 0;
}

// The nodes that save or restore, and all that wait for them.
HashSet<std::string_view> CheckpointNodes(const SourceGraph& source, const Registry& registry) {
  HashMap<std::string_view, std::vector<std::string_view>> readers;
  std::vector<std::string_view> pending;
  for (const SourceNode& node : source.nodes) {
    for (const std::string& input : node.inputs) {
      readers[ParseTensorName(input).node].push_back(node.name);
    }
    if (TouchesCheckpoint(node)) pending.push_back(node.name);
    if (!IsCall(source, node, registry)) continue;
    const absl::StatusOr<const SourceFunction*> callee = CalleeOf(source, node, registry);
    if (callee.ok() && std::ranges::any_of((*callee)->nodes, TouchesCheckpoint)) {
      pending.push_back(node.name);
    }
  }
  HashSet<std::string_view> found;
  while (!pending.empty()) {
    const std::string_view name = pending.back();
    pending.pop_back();
    if (!found.insert(name).second) continue;
    pending.insert(pending.end(), readers[name].begin(), readers[name].end());
  }
  return found;
}

// Returns whether it has left any out.
bool AddUnconsumed(const SourceGraph& source, Subject& subject) {
  const Endpoints all = UnconsumedNodes(source, *subject.registry);
  const auto plumbing = CheckpointNodes(source, *subject.registry);
  const auto is_plumbing = [&](const std::string& tensor) {
    return plumbing.contains(ParseTensorName(tensor).node);
  };
  Endpoints kept = all;
  std::erase_if(kept.fetches, is_plumbing);
  std::erase_if(kept.targets, is_plumbing);
  const bool has_nothing_else = kept.fetches.empty() && kept.targets.empty();
  if (has_nothing_else) kept = all;
  for (const std::string& fetch : kept.fetches) subject.outputs.push_back({fetch, fetch});
  subject.targets = std::move(kept.targets);
  return !plumbing.empty() && !has_nothing_else;
}

void AddPlaceholders(const SourceGraph& source, Subject& subject) {
  for (const SourceNode& node : source.nodes) {
    const bool has_default = node.op == kPlaceholderWithDefault.name;
    if (!has_default && node.op != kPlaceholder.name) continue;
    Subject::Port port = {.name = node.name, .tensor = node.name, .is_optional = has_default};
    if (const auto* dtype = node.attrs.Find<DType>("dtype")) port.dtype = *dtype;
    if (const auto* shape = node.attrs.Find<Shape>("shape")) port.shape = *shape;
    subject.inputs.push_back(std::move(port));
  }
}

absl::StatusOr<SourceGraph> NeededPart(const SourceGraph& source, const Subject& subject) {
  std::vector<std::string> roots = subject.targets;
  for (const Subject::Port& output : subject.outputs) roots.push_back(output.tensor);
  for (const Subject::Port& input : subject.inputs) roots.push_back(input.tensor);
  return Subgraph(source, roots);
}

void InferBodies(Graph& graph) {
  for (Node& owner : graph.nodes()) {
    for (Graph& body : owner.bodies()) {
      const std::span<const Value> arguments = owner.inputs().last(body.inputs().size());
      for (int i = 0; i < std::ssize(arguments); ++i) {
        const bool is_carried = owner.Is(kLoop) && i < owner.num_outputs();
        body.SetInputShape(i, (is_carried ? owner.output(i) : arguments[i]).shape());
      }
      for (Node& node : body.nodes()) {
        if (!node.is_removed() && !node.Is(kPlaceholder) && !node.Is(kConst)) body.Reinfer(node);
      }
      InferBodies(body);
    }
  }
}

}  // namespace

bool Subject::IsFed(const Port& input) const {
  return kAllTypes.contains(input.dtype) || !is_loaded;
}

Endpoints Subject::endpoints() const {
  Endpoints endpoints = {.targets = targets};
  for (const Port& input : inputs) {
    if (IsFed(input)) endpoints.feeds.push_back({input.tensor, input.dtype, input.shape});
  }
  for (const Port& output : outputs) endpoints.fetches.push_back(output.tensor);
  return endpoints;
}

absl::StatusOr<Graph> Subject::Import() const {
  ASSIGN_OR_RETURN(Graph imported, ImportLoaded(graph, endpoints(), *registry));
  InferBodies(imported);
  return imported;
}

absl::Status Subject::Specialize(std::string_view input, const Shape& shape) {
  std::vector<std::string> names;
  for (Port& port : inputs) {
    names.push_back(port.name);
    if (port.name != input) continue;
    RETURN_IF_ERROR(Validate(shape));
    if (!Compatible(port.shape, shape)) {
      return InvalidArgument("input '{}' must have shape {}, but has shape {}", input, port.shape,
                             shape);
    }
    port.shape = shape;
    return absl::OkStatus();
  }
  return NotFound("there is no input '{}'; the inputs are {}", input, JoinSome(names));
}

absl::StatusOr<Subject> SubjectOf(const MetaGraph& model, const Selection& selection,
                                  const Registry& registry) {
  const ModelSignature* signature = selection.signature;
  if (signature == nullptr && selection.outputs.empty() && !model.signatures.empty()) {
    signature = &model.signatures.begin()->second;
  }
  Subject subject = {.name = "graph",
                     .heading = Heading(model, signature),
                     .registry = &registry,
                     .is_loaded = true};
  for (const auto& [key, candidate] : model.signatures) {
    if (&candidate == signature) subject.name = key;
  }
  for (const std::string& output : selection.outputs) subject.outputs.push_back({output, output});
  bool is_whole = false;
  if (signature != nullptr) {
    for (const SignatureTensor& input : signature->inputs) {
      subject.inputs.push_back({input.key, input.tensor, input.dtype, input.shape,
                                HasDefault(model.graph, input.tensor)});
    }
    for (const SignatureTensor& output : signature->outputs) {
      if (!selection.outputs.empty()) break;
      subject.outputs.push_back({output.key, output.tensor, output.dtype, output.shape});
    }
  } else if (selection.outputs.empty()) {
    is_whole = !AddUnconsumed(model.graph, subject);
    if (std::ssize(subject.outputs) > ValueOf(Limit::kNodes)) {
      return ResourceExhausted("the graph has more outputs than {}", Describe(Limit::kNodes));
    }
  }
  ASSIGN_OR_RETURN(subject.graph, is_whole ? model.graph : NeededPart(model.graph, subject));
  if (signature == nullptr) AddPlaceholders(subject.graph, subject);
  if (selection.keeps_pruned && model.signatures.empty() && !selection.outputs.empty()) {
    subject.graph = model.graph;
  }
  return subject;
}

Subject Outline(const Concrete& function) {
  const Concrete::Definition& definition = function.definition();
  Subject subject = {.name = definition.name,
                     .targets = definition.endpoints.targets,
                     .options = definition.options,
                     .is_loaded = definition.to_callee != nullptr};
  for (size_t i = 0; i < definition.input_names.size(); ++i) {
    const Feed& feed = definition.endpoints.feeds[i];
    subject.inputs.push_back({definition.input_names[i], feed.tensor, feed.dtype, feed.shape});
  }
  for (size_t i = 0; i < definition.output_names.size(); ++i) {
    subject.outputs.push_back({definition.output_names[i], definition.endpoints.fetches[i],
                               definition.outputs[i].dtype, definition.outputs[i].shape});
  }
  return subject;
}

absl::StatusOr<Subject> SubjectOf(const Concrete& function, const Registry& registry) {
  Subject subject = Outline(function);
  subject.registry = &registry;
  if (subject.options.threads == 0) subject.options.threads = config::num_threads();
  ASSIGN_OR_RETURN(subject.graph, subject.is_loaded ? NeededPart(function.source(), subject)
                                                    : function.BoundSource());
  return subject;
}

Shape WithOnes(Shape shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!IsKnown(shape[axis])) shape[axis] = 1;
  }
  return shape;
}

}  // namespace tracefn::internal
