#include "tracefn/tracer/model.h"

#include <algorithm>
#include <mutex>

#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/from_graph.h"
#include "tracefn/tracer/internal/model_access.h"
#include "tracefn/tracer/internal/out_of_memory.h"
#include "tracefn/tracer/internal/registered_ops.h"
#include "tracefn/tracer/load/loaded_model.h"

namespace tracefn {
namespace internal {

struct ModelState {
  static Model Make(absl::StatusOr<MetaGraph> loaded, const LoadOptions& options) {
    if (options.threads < 0) {
      throw ValueError(fmt::format("threads must not be negative, but is {}", options.threads));
    }
    Model model;
    model.state_ = std::make_shared<ModelState>();
    model.state_->model = ValueOrThrow(std::move(loaded));
    model.state_->options = {options.threads, {.exact = options.exact}};
    return model;
  }

  static const ModelState& Of(const Model& model) { return model.state(); }

  ConcreteFunction Prune(const std::vector<std::string>& feeds, Endpoints endpoints,
                         FunctionNames names) const {
    const Registry& registry = RegisteredOps();
    for (const std::string& feed : feeds) {
      endpoints.feeds.push_back(ValueOrThrow(DescribeLoadedFeed(model, feed, registry)));
    }
    return FunctionFromGraph(model.graph, std::move(endpoints), registry, options,
                             std::move(names));
  }

  ConcreteFunction MakeSignature(const std::string& key, const ModelSignature& signature) const {
    std::vector<std::string> feeds;
    Endpoints endpoints;
    FunctionNames names = {key};
    for (const SignatureTensor& input : signature.inputs) {
      feeds.push_back(input.tensor);
      names.inputs.push_back(input.key);
    }
    for (const SignatureTensor& output : signature.outputs) {
      endpoints.fetches.push_back(output.tensor);
      names.outputs.push_back(output.key);
    }
    names.composite_inputs = Named(signature.composite_inputs);
    names.composite_outputs = Named(signature.composite_outputs);
    return Prune(feeds, std::move(endpoints), std::move(names));
  }

  static Composites Named(const std::vector<SignatureComposite>& declared) {
    Composites composites;
    for (const auto& [key, info, components] : declared) {
      composites.push_back({SpecOf(info).with_name(key), components});
    }
    return composites;
  }

  MetaGraph model;
  ProgramOptions options;
  std::mutex mutex;
  std::map<std::string, ConcreteFunction> signatures;
};

const MetaGraph& MetaGraphOf(const Model& model) { return ModelState::Of(model).model; }
const ProgramOptions& ProgramOptionsOf(const Model& model) { return ModelState::Of(model).options; }

}  // namespace internal

using internal::ModelState;

Model::Model(const GraphDef& graph_def, const LoadOptions& options) try {
  internal::MetaGraph model;
  model.graph = internal::ValueOrThrow(internal::ToSourceGraph(graph_def.message()));
  model.graph.environment = std::make_shared<internal::Environment>();
  *this = ModelState::Make(std::move(model), options);
} catch (const std::bad_alloc& error) {
  internal::ThrowOutOfMemory(error);
}

ModelState& Model::state() const {
  if (!state_) throw ValueError("this Model has no value");
  return *state_;
}

std::vector<std::string> Model::tags() const { return state().model.tags; }

std::vector<std::string> Model::signature_keys() const {
  std::vector<std::string> keys;
  keys.reserve(state().model.signatures.size());
  for (const auto& [key, signature] : state().model.signatures) keys.push_back(key);
  return keys;
}

ConcreteFunction Model::signature(std::string_view key) const try {
  const auto found = internal::FindSignature(state().model.signatures, key);
  internal::ThrowAs<KeyError>(found.status());
  const std::unique_lock lock = internal::LockOrInterrupt(state_->mutex);
  ConcreteFunction& function = state_->signatures[(*found)->first];
  if (!function.has_value()) function = state_->MakeSignature((*found)->first, (*found)->second);
  return function;
} catch (const std::bad_alloc& error) {
  internal::ThrowOutOfMemory(error);
}

ConcreteFunction Model::prune(const std::vector<std::string>& feeds,
                              const std::vector<std::string>& fetches,
                              const std::vector<std::string>& targets) const try {
  return state().Prune(feeds, {.fetches = fetches, .targets = targets}, {});
} catch (const std::bad_alloc& error) {
  internal::ThrowOutOfMemory(error);
}

std::vector<Variable> Model::variables() const {
  std::vector<Variable> variables;
  for (const internal::Handle& resource : state().model.graph.environment->resources()) {
    if (auto cell = std::dynamic_pointer_cast<internal::VariableCell>(resource)) {
      variables.push_back(internal::VariableAccess::Make(std::move(cell)));
    }
  }
  std::ranges::stable_sort(variables, {}, [](const Variable& variable) -> const std::string& {
    return internal::VariableAccess::cell(variable).name();
  });
  return variables;
}

Variable Model::variable(std::string_view name) const {
  std::vector<std::string> names;
  for (const Variable& variable : variables()) {
    if (variable.name() == name || variable.name() == fmt::format("{}:0", name)) return variable;
    names.push_back(variable.name());
  }
  throw KeyError(
      fmt::format("the model has no variable '{}'; it has {}", name, internal::JoinSome(names)));
}

Graph Model::graph() const { return Graph({state_, &state().model.graph}); }

Model load(const std::string& path, const LoadOptions& options) try {
  return ModelState::Make(internal::LoadModel(path, options.tags, internal::RegisteredOps()),
                          options);
} catch (const std::bad_alloc& error) {
  internal::ThrowOutOfMemory(error);
}

Model load_from_buffer(std::string_view content, const LoadOptions& options) try {
  return ModelState::Make(
      internal::LoadModelFromBuffer(content, options.tags, internal::RegisteredOps()), options);
} catch (const std::bad_alloc& error) {
  internal::ThrowOutOfMemory(error);
}

Model load_from_buffers(const std::map<std::string, std::string_view>& files,
                        const LoadOptions& options) try {
  return ModelState::Make(internal::LoadModelFromBuffers({files.begin(), files.end()}, options.tags,
                                                         internal::RegisteredOps()),
                          options);
} catch (const std::bad_alloc& error) {
  internal::ThrowOutOfMemory(error);
}

}  // namespace tracefn
