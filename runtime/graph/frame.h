// Where import stands among nested functions, and how it follows names there.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/graph/graph.h"
#include "tracefn/runtime/graph/names.h"

namespace tracefn::internal {

// The positions of a function's arguments, by name.
using ArgumentIndex = HashMap<std::string_view, size_t>;

struct FunctionIndex {
  NodeIndex nodes;
  ArgumentIndex arguments = {};
};
// Of the functions that have been entered. A graph and all its bodies share them.
using FunctionIndices = std::unordered_map<const SourceFunction*, FunctionIndex>;

// The top graph, one call of a function, or one body of a conditional or a loop.
struct Frame {
  const NodeIndex* nodes = nullptr;
  std::shared_ptr<Environment> environment;
  const SourceFunction* function = nullptr;
  const Frame* caller = nullptr;
  const SourceNode* call = nullptr;  // a node of `caller`
  const ArgumentIndex* arguments = nullptr;
  // A body is a graph of its own, and these are its arguments there. A call has none: it is
  // inlined.
  std::optional<std::vector<Value>> body_arguments = {};

  // As its user knows the node: "call/inner".
  std::string FullName(const SourceNode& node) const;
};

// A unit of import: a node, or for a call either one result or the effects that it promises.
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
  Task task;  // without a node for a feed or a body's argument, which is `given`
  int output = 0;
  bool is_control = false;
  Value given = {};
};

// Makes and owns the frames of one graph or body.
class Frames {
 public:
  Frames(const SourceGraph& source, const Registry& registry, FunctionIndices& indices)
      : source_(source), registry_(registry), indices_(indices) {}

  // The frame of a call, made on the first visit.
  absl::StatusOr<const Frame*> EnterCall(const Frame& caller, const SourceNode& call);
  // A new frame. Refuses recursion, too deep a nest, and a wrong number of arguments.
  absl::StatusOr<Frame*> Enter(const Frame& caller, const SourceNode& call,
                               const SourceFunction& function, size_t arguments);

  // The node of a name that may reach inside calls. It has no node if there is none.
  absl::StatusOr<Task> Locate(const Frame& top, std::string_view name);

  // From then on the tensor resolves to the value that is put there.
  Value& FeedOf(const Task& node, int output) { return feeds_[{node, output}]; }

  // Follows a call's argument out to the tensor that the caller passes. `reader`, a node of the
  // frame, only speeds up the search.
  absl::StatusOr<Reference> Resolve(const Frame* frame, std::string_view tensor,
                                    const SourceNode* reader = nullptr) const;
  absl::StatusOr<Reference> ResolveAt(const Task& node, const TensorName& name) const;

  bool IsCall(const SourceNode& node) const { return internal::IsCall(source_, node, registry_); }

 private:
  const SourceNode* Find(const Frame& frame, std::string_view name, const SourceNode* reader) const;
  std::optional<int> OutputIndex(const SourceNode& node, const TensorName& name) const;

  const SourceGraph& source_;
  const Registry& registry_;
  FunctionIndices& indices_;
  std::deque<Frame> frames_;
  HashMap<Task, const Frame*> callees_;
  HashMap<std::pair<Task, int>, Value> feeds_;
};

}  // namespace tracefn::internal
