// Adds a GraphDef to a TF_Graph. Names and edges are checked here, and ops only when they run.
#include <absl/strings/ascii.h>

#include <atomic>
#include <queue>

#include "tracefn/c_api/boundary.h"
#include "tracefn/c_api/graph.h"
#include "tracefn/c_api/import_options.h"
#include "tracefn/proto/graph.pb.h"
#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/core/limits.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/runtime/formats/on_arena.h"
#include "tracefn/runtime/graph/names.h"

namespace tracefn::internal::c_api {
namespace {

// Of a node whose op is not known, and so has the outputs that are read.
constexpr int kMaxPresumedOutputs = 4096;

bool IsValidName(std::string_view name) {
  const auto is_start = [](char c) { return absl::ascii_isalnum(c) || c == '.'; };
  return !name.empty() && is_start(name[0]) && std::ranges::all_of(name, [&](char c) {
    return is_start(c) || c == '_' || c == '/' || c == '-' || c == '>';
  });
}

bool IsNextIteration(const TF_Operation& operation) {
  return operation.node.op == "NextIteration" || operation.node.op == "RefNextIteration";
}

std::string FunctionBytes(const FunctionLibrary::value_type& function) {
  const OnArena<proto::GraphDef> message;
  ToProto(SourceGraph{{}, {function}}, *message);
  return GraphDefBytes(*message);
}

// One import. The graph, whose lock the caller holds, changes only in the last step.
class Importer {
 public:
  Importer(GraphState& graph, const TF_ImportGraphDefOptions& options)
      : graph_(graph), options_(options), library_(graph.library) {}

  absl::Status Run(SourceGraph source, std::span<const std::string> devices,
                   TF_ImportGraphDefResults& results) {
    RETURN_IF_ERROR(CheckOptions());
    RETURN_IF_ERROR(MergeLibrary(source.library));
    RETURN_IF_ERROR(MakeOperations(std::move(source.nodes), devices));
    for (const auto& operation : added_) RETURN_IF_ERROR(Connect(*operation));
    RETURN_IF_ERROR(Sort());
    RETURN_IF_ERROR(Describe());
    RETURN_IF_ERROR(Rename());
    RETURN_IF_ERROR(Collect(results));
    Commit(source.producer);
    return absl::OkStatus();
  }

 private:
  bool IsNew(const TF_Operation* operation) const { return operation->graph == nullptr; }

  // By its name in the GraphDef.
  TF_Operation* Find(std::string_view name) const {
    const auto found = by_old_name_.find(name);
    return found != by_old_name_.end() ? found->second : nullptr;
  }

  static bool MayHave(const TF_Operation& operation, int index) {
    return index >= 0 && (index < std::ssize(operation.outputs) ||
                          (!operation.knows_outputs && index < kMaxPresumedOutputs));
  }

  absl::Status CheckOptions() const {
    if (!options_.is_complete) return ResourceExhausted("there was no memory for the options");
    const auto is_ours = [&](const TF_Operation* operation) {
      return operation != nullptr && operation->graph == &graph_;
    };
    for (const auto& [from, to] : options_.mappings) {
      if (!is_ours(to.oper) || (from.second != kControl && !MayHave(*to.oper, to.index))) {
        return InvalidArgument("'{}' is mapped to an output that the graph lacks", from.first);
      }
    }
    if (std::ranges::all_of(options_.control_dependencies, is_ours)) return absl::OkStatus();
    return InvalidArgument("a control dependency is not an operation of the graph");
  }

  absl::Status MergeLibrary(const FunctionLibrary& functions) {
    for (const auto& function : functions) {
      const auto [old, is_new] = library_.insert(function);
      if (!is_new && FunctionBytes(*old) != FunctionBytes(function)) {
        return InvalidArgument("the graph has another function named '{}'", function.first);
      }
    }
    return absl::OkStatus();
  }

  absl::Status MakeOperations(std::vector<SourceNode> nodes, std::span<const std::string> devices) {
    static constinit std::atomic<uint64_t> next_id = 0;
    first_id_ = next_id.fetch_add(nodes.size());
    for (SourceNode& node : nodes) {
      const size_t index = added_.size();
      TF_Operation& operation = *added_.emplace_back(std::make_unique<TF_Operation>());
      if (!IsValidName(node.name)) return InvalidArgument("'{}' is no valid node name", node.name);
      if (node.op.empty()) return InvalidArgument("node '{}' has no op", node.name);
      if (!by_old_name_.emplace(node.name, &operation).second) {
        return InvalidArgument("the GraphDef has two nodes named '{}'", node.name);
      }
      operation.id = first_id_ + index;
      operation.node = std::move(node);
      const bool has_device = index < devices.size() && !devices[index].empty();
      operation.device = has_device ? devices[index] : options_.default_device;
    }
    return absl::OkStatus();
  }

  absl::Status Connect(TF_Operation& operation) const {
    std::vector<TF_Operation*>& controls = operation.control_inputs;
    bool follows_new_node = false;
    for (const std::string& input : operation.node.inputs) {
      const TensorName name = ParseTensorName(input);
      TF_Output source = {Find(name.node), name.is_control ? kControl : name.index};
      if (source.oper == nullptr || !name.argument.empty()) {
        return InvalidArgument("Node '{}': Unknown input node '{}'", operation.node.name, input);
      }
      const auto mapped = options_.mappings.find({std::string(name.node), source.index});
      if (mapped != options_.mappings.end()) source = mapped->second;
      follows_new_node = follows_new_node || IsNew(source.oper);
      if (name.is_control) {
        controls.push_back(source.oper);
      } else if (controls.empty()) {
        operation.inputs.push_back(source);
      } else {
        return InvalidArgument("node '{}' has a control input before '{}'", operation.node.name,
                               input);
      }
    }
    if (!follows_new_node) {
      controls.insert(controls.end(), options_.control_dependencies.begin(),
                      options_.control_dependencies.end());
    }
    HashSet<const TF_Operation*> seen;
    std::erase_if(controls, [&](const TF_Operation* one) { return !seen.insert(one).second; });
    return absl::OkStatus();
  }

  // Of the nodes that are ready, the earliest in the file comes first, as in TensorFlow.
  absl::Status Sort() {
    std::vector<int> waits(added_.size());
    std::vector<std::vector<size_t>> readers(added_.size());
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    for (size_t i = 0; i < added_.size(); ++i) {
      const auto wait_for = [&](const TF_Operation* source) {
        if (!IsNew(source) || IsNextIteration(*source)) return;
        readers[source->id - first_id_].push_back(i);
        ++waits[i];
      };
      for (const TF_Output input : added_[i]->inputs) wait_for(input.oper);
      std::ranges::for_each(added_[i]->control_inputs, wait_for);
      if (waits[i] == 0) ready.push(i);
    }
    Operations sorted;
    while (!ready.empty()) {
      const size_t next = ready.top();
      ready.pop();
      sorted.push_back(std::move(added_[next]));
      for (const size_t reader : readers[next]) {
        if (--waits[reader] == 0) ready.push(reader);
      }
    }
    for (const auto& left : added_) {
      if (left) return InvalidArgument("node '{}' depends on a cycle", left->node.name);
    }
    added_ = std::move(sorted);
    return absl::OkStatus();
  }

  absl::Status Describe() {
    // A number in the file can give a node a million outputs, and each is described.
    int64_t further_outputs = 0;
    const auto count = [&](int64_t outputs) {
      CheckInterrupt();
      further_outputs += std::max<int64_t>(outputs, 0);
      if (further_outputs <= ValueOf(Limit::kNodes)) return absl::OkStatus();
      return ResourceExhausted("the graph's lists of outputs have more items than {}",
                               internal::Describe(Limit::kNodes));
    };
    for (const auto& operation : added_) {
      DescribeOutputs(*operation, library_, graph_.symbols);
      RETURN_IF_ERROR(count(std::ssize(operation->outputs) - 1));
    }
    HashMap<const TF_Operation*, int> last_presumed;
    for (const auto& operation : added_) {
      for (const auto& [source, index] : operation->inputs) {
        if (MayHave(*source, index)) {
          if (source->knows_outputs) continue;
          int& last = last_presumed[source];
          RETURN_IF_ERROR(count(index - last));
          last = std::max(last, index);
          continue;
        }
        return InvalidArgument("node '{}' reads output {} of '{}', which has {}",
                               operation->node.name, index, source->node.name,
                               source->outputs.size());
      }
    }
    return absl::OkStatus();
  }

  absl::Status Rename() {
    // The graph's names, and the scopes that they lie in.
    HashSet<std::string_view> taken;
    for (const auto& [name, operation] : graph_.by_name) {
      taken.insert(name);
      for (size_t end = name.find('/'); end != name.npos; end = name.find('/', end + 1)) {
        taken.insert(name.substr(0, end));
      }
    }
    const auto make_unique = [&](const std::string& name) {
      if (!taken.contains(name)) return name;
      for (int suffix = 1;; ++suffix) {
        std::string longer = fmt::format("{}_{}", name, suffix);
        if (!taken.contains(longer) && Find(longer) == nullptr) return longer;
      }
    };
    std::string prefix = options_.prefix;
    if (!prefix.empty()) {
      if (!IsValidName(prefix)) return InvalidArgument("'{}' is no valid prefix", prefix);
      if (prefix.ends_with('/')) prefix.pop_back();
      prefix = (options_.uniquify_prefix ? make_unique(prefix) : prefix) + '/';
    }
    HashSet<std::string_view> given;
    for (const auto& operation : added_) {
      std::string& name = operation->node.name;
      name.insert(0, prefix);
      if (options_.uniquify_names) name = make_unique(name);
      if (graph_.by_name.contains(name) || !given.insert(name).second) {
        return InvalidArgument("Node name '{}' already exists in the Graph", name);
      }
    }
    for (const auto& operation : added_) SpellNames(*operation, prefix);
    return absl::OkStatus();
  }

  // Writes the new names into the inputs, and into the attributes that hold names.
  void SpellNames(TF_Operation& operation, const std::string& prefix) const {
    SourceNode& node = operation.node;
    node.inputs.clear();
    for (const auto& [source, index] : operation.inputs) {
      const std::string& name = source->node.name;
      node.inputs.push_back(index == 0 ? name : fmt::format("{}:{}", name, index));
    }
    for (const TF_Operation* source : operation.control_inputs) {
      node.inputs.push_back('^' + source->node.name);
    }
    if (const auto* frame = node.attrs.Find<std::string>("frame_name")) {
      node.attrs.Set("frame_name", prefix + *frame);
    }
    if (const auto* old = node.attrs.Find<std::vector<std::string>>("_class")) {
      constexpr std::string_view kMark = "loc:@";
      std::vector<std::string> groups = *old;
      for (std::string& group : groups) {
        const TF_Operation* with =
            group.starts_with(kMark) ? Find(group.substr(kMark.size())) : nullptr;
        if (with != nullptr) group = fmt::format("{}{}", kMark, with->node.name);
      }
      node.attrs.Set("_class", std::move(groups));
    }
  }

  absl::Status Collect(TF_ImportGraphDefResults& results) const {
    for (const NamedOutput& wanted : options_.return_outputs) {
      const auto mapped = options_.mappings.find(wanted);
      const TF_Output output = {Find(wanted.first), wanted.second};
      if (mapped != options_.mappings.end()) {
        results.outputs.push_back(mapped->second);
      } else if (output.oper != nullptr && MayHave(*output.oper, output.index)) {
        results.outputs.push_back(output);
      } else {
        return InvalidArgument("the GraphDef has no output '{}:{}'", wanted.first, wanted.second);
      }
    }
    for (const std::string& name : options_.return_operations) {
      if (Find(name) == nullptr) return InvalidArgument("the GraphDef has no node '{}'", name);
      results.operations.push_back(Find(name));
    }
    for (const auto& [from, to] : options_.mappings) {
      const TF_Operation* source = Find(from.first);
      if (source != nullptr && (from.second == kControl || MayHave(*source, from.second))) continue;
      results.missing.push_back(from.first);
      results.missing_indices.push_back(from.second);
    }
    for (const std::string& name : results.missing) results.missing_names.push_back(name.c_str());
    return absl::OkStatus();
  }

  // If memory runs out, the graph stays as it was.
  void Commit(int producer) {
    Operations& all = graph_.operations;
    const size_t first = all.size();
    try {
      for (const auto& operation : added_) Link(*operation);
      all.insert(all.end(), std::make_move_iterator(added_.begin()),
                 std::make_move_iterator(added_.end()));
    } catch (const std::bad_alloc&) {
      UnlinkAll();
      throw;
    }
    for (const auto& operation : std::span(all).subspan(first)) operation->graph = &graph_;
    graph_.producer = first == 0 ? producer : std::min(graph_.producer, producer);
    graph_.library = std::move(library_);
  }

  void Link(TF_Operation& operation) {
    graph_.by_name[operation.node.name] = &operation;
    for (int i = 0; i < std::ssize(operation.inputs); ++i) {
      const auto [source, index] = operation.inputs[i];
      if (index >= std::ssize(source->outputs)) source->outputs.resize(index + 1);
      source->consumers.push_back({&operation, i});
    }
    for (TF_Operation* source : operation.control_inputs) {
      source->control_outputs.push_back(&operation);
    }
  }

  void UnlinkAll() {
    graph_.by_name.erase_if([&](const auto& entry) { return IsNew(entry.second); });
    for (const auto& old : graph_.operations) {
      std::erase_if(old->consumers, [&](const TF_Input& input) { return IsNew(input.oper); });
      std::erase_if(old->control_outputs, [&](const TF_Operation* other) { return IsNew(other); });
    }
  }

  GraphState& graph_;
  const TF_ImportGraphDefOptions& options_;
  FunctionLibrary library_;
  Operations added_;
  HashMap<std::string, TF_Operation*> by_old_name_;
  uint64_t first_id_ = 0;
};

absl::Status ImportBuffer(TF_Graph& graph, const TF_Buffer* buffer,
                          const TF_ImportGraphDefOptions* options,
                          TF_ImportGraphDefResults& results) {
  const OnArena<proto::GraphDef> message;
  if (const std::string_view bytes = BytesOf(buffer); !bytes.empty()) {
    const absl::Status parsed = ParseGraphDef(bytes, *message);
    if (!parsed.ok()) return InvalidArgument("Invalid GraphDef: {}", MessageOf(parsed));
  }
  std::vector<std::string> devices;
  for (const proto::NodeDef& node : message->node()) devices.push_back(node.device());
  ASSIGN_OR_RETURN(SourceGraph source, ToSourceGraph(std::move(*message)));
  const TF_ImportGraphDefOptions defaults;
  const std::lock_guard lock(graph.state->mutex);
  return Importer(*graph.state, options != nullptr ? *options : defaults)
      .Run(std::move(source), devices, results);
}

}  // namespace

absl::Status ImportIntoEmpty(GraphState& graph, SourceGraph source) {
  const std::lock_guard lock(graph.mutex);
  if (!graph.operations.empty()) return InvalidArgument("Graph is non-empty.");
  TF_ImportGraphDefResults results;
  return Importer(graph, {}).Run(std::move(source), {}, results);
}

extern "C" {

void TF_GraphImportGraphDef(TF_Graph* graph, const TF_Buffer* graph_def,
                            const TF_ImportGraphDefOptions* options, TF_Status* status) {
  delete TF_GraphImportGraphDefWithResults(graph, graph_def, options, status);
}

void TF_GraphImportGraphDefWithReturnOutputs(TF_Graph* graph, const TF_Buffer* graph_def,
                                             const TF_ImportGraphDefOptions* options,
                                             TF_Output* outputs, int num_outputs,
                                             TF_Status* status) {
  Report(status, [&]() -> absl::Status {
    const size_t wanted = options != nullptr ? options->return_outputs.size() : 0;
    if (const size_t room = SpanOf(outputs, num_outputs).size(); room != wanted) {
      return InvalidArgument("the options ask for {} outputs, but there is room for {}", wanted,
                             room);
    }
    TF_ImportGraphDefResults results;
    RETURN_IF_ERROR(ImportBuffer(*graph, graph_def, options, results));
    Store(results.outputs, outputs, num_outputs);
    return absl::OkStatus();
  });
}

TF_ImportGraphDefResults* TF_GraphImportGraphDefWithResults(TF_Graph* graph,
                                                            const TF_Buffer* graph_def,
                                                            const TF_ImportGraphDefOptions* options,
                                                            TF_Status* status) {
  using Results = TF_ImportGraphDefResults;
  return ReportOr<Results*>(nullptr, status, [&]() -> absl::StatusOr<Results*> {
    auto results = std::make_unique<Results>();
    RETURN_IF_ERROR(ImportBuffer(*graph, graph_def, options, *results));
    return results.release();
  });
}

}  // extern "C"
}  // namespace tracefn::internal::c_api
