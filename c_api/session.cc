#include "tracefn/c_api/boundary.h"
#include "tracefn/c_api/graph.h"
#include "tracefn/c_api/program_cache.h"
#include "tracefn/c_api/tensor.h"
#include "tracefn/proto/saved_model.pb.h"
#include "tracefn/runtime/core/limits.h"
#include "tracefn/runtime/core/parallel.h"
#include "tracefn/runtime/formats/on_arena.h"
#include "tracefn/runtime/formats/wire.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/tracer/call_scope.h"
#include "tracefn/tracer/internal/registered_ops.h"
#include "tracefn/tracer/load/loaded_model.h"

struct TF_SessionOptions {
  bool is_remote = false;
  int threads = 0;  // as in ProgramOptions
  int64_t timeout_ms = 0;
};

struct TF_Session {
  std::shared_ptr<const tracefn::internal::c_api::GraphState> graph;
  std::shared_ptr<tracefn::internal::Environment> environment;
  int threads = 0;
  int64_t timeout_ms = 0;
  tracefn::CancellationManager closing;
  tracefn::internal::c_api::ProgramCache programs;
};

namespace tracefn::internal::c_api {
namespace {

// TensorFlow has a pool for the parts of an op, and one for ops side by side. Here one does both.
absl::Status ReadConfig(std::string_view config, TF_SessionOptions& options) {
  constexpr uint64_t kIntraOpThreads = 2, kInterOpThreads = 5, kOperationTimeout = 11;
  int64_t timeout_ms = 0;
  int32_t intra_op = 0, inter_op = 0;
  const bool parsed = ForEachField(config, [&](const WireField& field) {
    if (field.number == kIntraOpThreads) intra_op = static_cast<int32_t>(field.integer);
    if (field.number == kInterOpThreads) inter_op = static_cast<int32_t>(field.integer);
    if (field.number == kOperationTimeout) timeout_ms = static_cast<int64_t>(field.integer);
    return true;
  });
  if (!parsed) return InvalidArgument("Unparseable ConfigProto");
  options.threads = intra_op > 0 ? std::min(std::max(intra_op, inter_op), AvailableCores()) : 0;
  options.timeout_ms = timeout_ms;
  return absl::OkStatus();
}

// The timeout of a RunOptions message comes before the session's.
absl::StatusOr<CallOptions> ReadRunOptions(const TF_Buffer* options, const TF_Session& session) {
  constexpr uint64_t kTimeout = 2;
  int64_t timeout_ms = 0;
  const bool parsed =
      options == nullptr || ForEachField(BytesOf(options), [&](const WireField& field) {
        if (field.number == kTimeout) timeout_ms = static_cast<int64_t>(field.integer);
        return true;
      });
  if (!parsed) return InvalidArgument("Unparseable RunOptions proto");
  if (timeout_ms <= 0) timeout_ms = session.timeout_ms;
  CallOptions call = {.cancellation = session.closing};
  if (timeout_ms > 0) call.timeout = std::chrono::milliseconds(timeout_ms);
  return call;
}

// It has no environment yet.
absl::StatusOr<std::unique_ptr<TF_Session>> StartSession(const TF_Graph* graph,
                                                         const TF_SessionOptions* options) {
  if (graph == nullptr) return InvalidArgument("the graph is null");
  if (options != nullptr && options->is_remote) {
    return NotFound("sessions run only in this process, so the target must be empty");
  }
  auto session = std::make_unique<TF_Session>();
  session->graph = graph->state;
  if (options != nullptr) {
    session->threads = options->threads;
    session->timeout_ms = options->timeout_ms;
  }
  return session;
}

absl::StatusOr<MetaGraph> LoadSavedModel(const std::string& folder, Tags tags) {
  if (!SavedModelFile(folder)) return NotFound("there is no SavedModel in the folder '{}'", folder);
  ASSIGN_OR_RETURN(MetaGraph model, LoadModel(folder, tags, RegisteredOps()));
  // To LoadModel no tags mean any, and to TensorFlow none.
  if (tags.empty() && !model.tags.empty()) {
    return NotFound("{}: no tags are given, but its graph has {}", folder, JoinSome(model.tags));
  }
  return model;
}

struct Request {
  std::span<const TF_Output> feeds;
  std::span<TF_Tensor* const> values;
  std::span<const TF_Output> fetches;
  std::span<const TF_Operation* const> targets;

  // TensorFlow's C API does not hold a feed to the shape of its placeholder, and programs rely on
  // that for other batch sizes. Such a run gets a program that does not know the shape.
  bool DefiesShape(size_t feed) const {
    return !Compatible(feeds[feed].oper->placeholder_shape, values[feed]->shape);
  }
};

absl::Status MakeKey(const Request& request, ProgramCache::Key& key) {
  key.push_back(request.feeds.size() << 32 | request.fetches.size());
  for (size_t i = 0; i < request.feeds.size(); ++i) {
    const auto [operation, index] = request.feeds[i];
    if (operation == nullptr) return InvalidArgument("the operation of input {} is null", i);
    if (request.values[i] == nullptr) return InvalidArgument("the tensor of input {} is null", i);
    key.push_back(operation->id);
    key.push_back(uint64_t{request.DefiesShape(i)} << 32 | static_cast<uint32_t>(index));
  }
  for (const auto& [operation, index] : request.fetches) {
    if (operation == nullptr) return InvalidArgument("the operation of an output is null");
    key.push_back(operation->id);
    key.push_back(static_cast<uint32_t>(index));
  }
  for (const TF_Operation* target : request.targets) {
    if (target == nullptr) return InvalidArgument("a target is null");
    key.push_back(target->id);
  }
  return absl::OkStatus();
}

// An operation of another graph stands for the one of its name, as in TensorFlow.
absl::StatusOr<std::string> NameIn(const GraphState& graph, TF_Output output) {
  const std::string& name = output.oper->node.name;
  const auto found = graph.by_name.find(name);
  if (found == graph.by_name.end()) return NotFound("the session's graph has no node '{}'", name);
  const TF_Operation& operation = *found->second;
  if (output.index < 0 ||
      (operation.knows_outputs && output.index >= std::ssize(operation.outputs))) {
    return OutOfRange("node '{}' has no output {}: it has {}", name, output.index,
                      operation.outputs.size());
  }
  return fmt::format("{}:{}", name, output.index);
}

absl::StatusOr<std::unique_ptr<Program>> Compile(const TF_Session& session,
                                                 const Request& request) {
  if (request.fetches.empty() && request.targets.empty()) {
    return InvalidArgument("Must specify at least one target to fetch or execute.");
  }
  std::unique_lock lock(session.graph->mutex);
  SourceGraph source = session.graph->ToSource();
  source.environment = session.environment;
  Endpoints endpoints;
  for (const TF_Output feed : request.feeds) {
    ASSIGN_OR_RETURN(endpoints.feeds.emplace_back().tensor, NameIn(*session.graph, feed));
  }
  for (const TF_Output fetch : request.fetches) {
    ASSIGN_OR_RETURN(endpoints.fetches.emplace_back(), NameIn(*session.graph, fetch));
    if (std::ranges::count(endpoints.feeds, endpoints.fetches.back(), &Feed::tensor) > 0) {
      return InvalidArgument("{} is both fed and fetched.", endpoints.fetches.back());
    }
  }
  for (const TF_Operation* target : request.targets) endpoints.targets.push_back(target->node.name);
  lock.unlock();

  const Registry& registry = RegisteredOps();
  for (size_t i = 0; i < request.feeds.size(); ++i) {
    if (request.DefiesShape(i)) {
      std::ranges::find(source.nodes, request.feeds[i].oper->node.name, &SourceNode::name)
          ->attrs.Set("shape", Shape::UnknownRank());
    }
    Feed& feed = endpoints.feeds[i];
    ASSIGN_OR_RETURN(feed, DescribeFeed(source, feed.tensor, registry));
    if (feed.dtype == DType::kInvalid) feed.dtype = static_cast<DType>(request.values[i]->type);
  }
  ASSIGN_OR_RETURN(Graph graph, ImportLoaded(source, endpoints, registry));
  return std::make_unique<Program>(std::move(graph), ProgramOptions{session.threads});
}

absl::Status Run(TF_Session& session, const Request& request, std::span<TF_Tensor*> outputs) {
  if (session.closing.is_cancelled()) return Cancelled("Session has been closed.");
  ProgramCache::Key key;
  RETURN_IF_ERROR(MakeKey(request, key));

  absl::InlinedVector<Array, 8> strings(request.values.size());
  absl::InlinedVector<const Array*, 8> inputs;
  for (const TF_Tensor* value : request.values) {
    ASSIGN_OR_RETURN(const Array* const elements, ElementsOf(*value, strings[inputs.size()]));
    inputs.push_back(elements);
  }
  absl::InlinedVector<Array, 8> results(outputs.size());
  RETURN_IF_ERROR(session.programs.Call(key, [&] { return Compile(session, request); }, inputs,
                                        {results.data(), results.size()}));

  absl::InlinedVector<std::unique_ptr<TF_Tensor>, 8> tensors;
  for (Array& result : results) tensors.push_back(ToTensor(std::move(result)));
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = tensors[i].release();
  return absl::OkStatus();
}

}  // namespace

extern "C" {

TF_SessionOptions* TF_NewSessionOptions() { return NewOrNull<TF_SessionOptions>(); }
void TF_DeleteSessionOptions(TF_SessionOptions* options) { delete options; }

void TF_SetTarget(TF_SessionOptions* options, const char* target) {
  options->is_remote = !TextOf(target).empty();
}

void TF_SetConfig(TF_SessionOptions* options, const void* config, size_t length,
                  TF_Status* status) {
  const TF_Buffer buffer = {config, length, nullptr};
  Report(status, [&] { return ReadConfig(BytesOf(&buffer), *options); });
}

void tracefn_set_limit(const char* name, int64_t value, TF_Status* status) {
  Report(status, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const Limit limit, LimitNamed(TextOf(name)));
    return SetLimit(limit, value);
  });
}

TF_Session* TF_NewSession(TF_Graph* graph, const TF_SessionOptions* options, TF_Status* status) {
  return ReportOr<TF_Session*>(nullptr, status, [&]() -> absl::StatusOr<TF_Session*> {
    ASSIGN_OR_RETURN(std::unique_ptr<TF_Session> session, StartSession(graph, options));
    session->environment = std::make_shared<Environment>();
    session->environment->ShareDraws();
    return session.release();
  });
}

TF_Session* TF_LoadSessionFromSavedModel(const TF_SessionOptions* options,
                                         const TF_Buffer* run_options, const char* folder,
                                         const char* const* tags, int num_tags, TF_Graph* graph,
                                         TF_Buffer* meta_graph_def, TF_Status* status) {
  return ReportOr<TF_Session*>(nullptr, status, [&]() -> absl::StatusOr<TF_Session*> {
    ASSIGN_OR_RETURN(std::unique_ptr<TF_Session> session, StartSession(graph, options));
    ASSIGN_OR_RETURN(const CallOptions call, ReadRunOptions(run_options, *session));
    const CallScope scope(call);
    const std::string path(TextOf(folder));
    std::vector<std::string> wanted;
    for (const char* tag : SpanOf(tags, num_tags)) wanted.emplace_back(TextOf(tag));
    ASSIGN_OR_RETURN(MetaGraph model, LoadSavedModel(path, wanted));
    session->environment = model.graph.environment;
    session->environment->ShareDraws();

    // The fields that our schema lacks are kept as unknown ones, so the caller gets them all.
    const OnArena<proto::MetaGraphDef> message;
    if (meta_graph_def != nullptr) {
      RETURN_IF_ERROR(CheckEmpty(meta_graph_def));
      RETURN_IF_ERROR(ReadMetaGraphDef(path, wanted, *message));
    }
    RETURN_IF_ERROR(ImportIntoEmpty(*graph->state, std::move(model.graph)));
    if (meta_graph_def != nullptr)
      RETURN_IF_ERROR(Fill(meta_graph_def, message->SerializeAsString()));
    return session.release();
  });
}

void TF_CloseSession(TF_Session* session, TF_Status* status) {
  if (session != nullptr) session->closing.start_cancel();
  SetStatus(status, absl::OkStatus());
}

void TF_DeleteSession(TF_Session* session, TF_Status* status) {
  delete session;
  SetStatus(status, absl::OkStatus());
}

void TF_SessionRun(TF_Session* session, const TF_Buffer* run_options, const TF_Output* inputs,
                   TF_Tensor* const* input_values, int num_inputs, const TF_Output* outputs,
                   TF_Tensor** output_values, int num_outputs, const TF_Operation* const* targets,
                   int num_targets, TF_Buffer* run_metadata, TF_Status* status) {
  const std::span<TF_Tensor*> results = SpanOf(output_values, num_outputs);
  std::ranges::fill(results, nullptr);
  Report(status, [&]() -> absl::Status {
    const Request request = {SpanOf(inputs, num_inputs), SpanOf(input_values, num_inputs),
                             SpanOf(outputs, num_outputs), SpanOf(targets, num_targets)};
    if (std::ssize(request.feeds) != num_inputs || std::ssize(request.values) != num_inputs ||
        std::ssize(request.fetches) != num_outputs || std::ssize(results) != num_outputs ||
        std::ssize(request.targets) != num_targets) {
      return InvalidArgument(
          "an array is null, or a count negative: {} inputs, {} outputs, {} targets", num_inputs,
          num_outputs, num_targets);
    }
    if (session == nullptr) return InvalidArgument("the session is null");
    ASSIGN_OR_RETURN(const CallOptions call, ReadRunOptions(run_options, *session));
    const CallScope scope(call);
    if (run_metadata != nullptr) RETURN_IF_ERROR(CheckEmpty(run_metadata));
    return Run(*session, request, results);
  });
}

}  // extern "C"
}  // namespace tracefn::internal::c_api
