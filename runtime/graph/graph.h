// The graph that passes work on: pruned, inlined, typed, and in an order in which it can run.
//
// It has no control edges. A node that must run although nothing reads it is marked so, and no
// pass moves an effect past another or any node ahead of an effect.
#pragma once

#include <list>
#include <memory>
#include <span>
#include <vector>

#include "tracefn/runtime/graph/origin.h"
#include "tracefn/runtime/op/context.h"

namespace tracefn::internal {

class Node;
struct NodeSpec;

// Input `input` of `node`.
struct Use {
  Node* node = nullptr;
  int input = 0;
};

// Output `index` of `node`.
struct Value {
  Node* node = nullptr;
  int index = 0;

  const TensorInfo& info() const;
  DType dtype() const { return info().dtype; }
  const Shape& shape() const { return info().shape; }
  const Array& constant() const { return info().value; }

  // In no particular order. Being a result of the graph is a use, by Graph::sink().
  std::span<const Use> uses() const;
  // The producer if it is an `op` that a rule may build on, else null.
  Node* ProducerIf(const OpDef& op) const;
  // The reader, if there is just one use and nothing else keeps the producer alive. Else null.
  Node* SoleReader() const;

  bool operator==(const Value&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Value& value) {
    return H::combine(std::move(hash), value.node, value.index);
  }
};

// Every edit infers the shapes of the node that it makes, and removes the nodes that it leaves
// unneeded. A removed node stays in nodes(), marked, until Compact().
class Graph {
 public:
  Graph();
  // A copy shares the state of stateful nodes.
  Graph(const Graph& other);
  Graph(Graph&& other) noexcept;
  Graph& operator=(Graph&& other) noexcept;
  ~Graph();

  std::list<Node>& nodes() { return nodes_; }
  const std::list<Node>& nodes() const { return nodes_; }
  std::span<Node* const> inputs() const { return inputs_; }
  // The node that reads the results. It is not in nodes().
  const Node& sink() const { return *sink_; }
  std::span<const Value> results() const;

  // Whether a node has an effect, at any depth.
  bool HasEffects() const;

  // The shape's open dimensions become new symbols.
  Value AddInput(DType dtype, const Shape& shape, Origin origin);
  void SetInputShape(int input, const Shape& shape);
  // The inputs that go must have no uses.
  void KeepInputs(const std::vector<bool>& keep);
  void ReorderInputs(std::span<const int> order);
  Value AddConstant(Array value, Origin origin = {});
  // Adds a node just ahead of `before`, or last. Fails if CheckCall does.
  absl::StatusOr<Node*> Add(NodeSpec spec, const Node* before = nullptr);
  // Adds copies of the nodes of `body`, which read `arguments`, and returns its results.
  std::vector<Value> Splice(const Graph& body, std::span<const Value> arguments,
                            const Node* before);
  void SetResults(std::vector<Value> results);
  void SetMustRun(Node& node, bool must_run);

  // Makes `node` another op in the same place, with the same outputs and the same meaning. The
  // new inputs must come ahead of it. Without origins it keeps its own. Fails, changing nothing, if
  // CheckCall does.
  absl::Status Redefine(Node& node, NodeSpec spec);
  // For a node whose last argument is a list.
  void AppendInput(Node& node, Value input);
  // Makes all that read `from` read `to`, which must come ahead of them.
  void ReplaceUses(Value from, Value to);
  // Infers the node's shapes again, after its inputs have become better known.
  void Reinfer(Node& node);

  // Frees removed and unneeded nodes, and renumbers the rest.
  void Compact();

 private:
  // Null means last.
  Node& Insert(const Node* before, NodeSpec spec, std::span<const DType> outputs);
  static void Connect(Node& node);
  static void Disconnect(Node& node);
  static void RemoveIfUnneeded(std::span<const Value> values);

  std::list<Node> nodes_;
  // A large graph allocates nodes in batches, so that neighbours in the list are so in memory.
  std::list<Node> spare_constants_;
  std::list<Node> spare_ops_;
  std::vector<Node*> inputs_;
  std::unique_ptr<Node> sink_;
  int64_t symbols_ = 0;
};

// What defines a node.
struct NodeSpec {
  const OpDef* op = nullptr;
  Attrs attrs = {};
  std::vector<Value> inputs = {};
  // The user's nodes that it stands for. Errors name the first, unless the op calls Blame.
  std::vector<Origin> origins = {};
  // Of a stateful op. Without one the node gets its own.
  std::shared_ptr<NodeState> state = nullptr;
  // Of a conditional or a loop: see op/control.h.
  std::vector<Graph> bodies = {};
};

class Node {
 public:
  const OpDef& op() const { return *spec_.op; }
  bool Is(const OpDef& op) const { return spec_.op == &op; }
  const Attrs& attrs() const { return spec_.attrs; }
  // A declared attribute or its default. Not for lists, since an empty one may be of any kind.
  template <typename T>
  const T& attr(std::string_view name) const {
    return std::get<T>(*FindAttr(name));
  }
  std::span<const Origin> origins() const { return spec_.origins; }

  std::span<const Value> inputs() const { return spec_.inputs; }
  Value input(int index) const { return spec_.inputs[index]; }
  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  Value output(int index = 0) const { return {const_cast<Node*>(this), index}; }
  std::vector<Value> outputs() const;
  TensorInfos input_infos() const;
  std::span<const TensorInfo> output_infos() const { return outputs_; }
  bool has_uses() const;

  // Grows along the graph's order. It holds for the nodes that were there at the last Compact().
  int position() const { return position_; }
  bool must_run() const { return must_run_; }
  // Whether inference has shown that it will fail when it is reached. Rules leave it alone.
  bool is_doomed() const { return doomed_; }
  bool is_removed() const { return removed_; }
  NodeState* state() const { return spec_.state.get(); }
  std::span<const Graph> bodies() const;
  std::span<Graph> bodies();

  // `status` with the origin to blame for it.
  absl::Status Annotate(const absl::Status& status) const;

 private:
  friend class Graph;
  friend struct Value;
  using Uses = absl::InlinedVector<Use, 2>;

  const AttrValue* FindAttr(std::string_view name) const;

  NodeSpec spec_;
  // Inline, since a pass over a large graph takes as long as its nodes take to arrive from memory.
  absl::InlinedVector<TensorInfo, 1> outputs_;
  absl::InlinedVector<Uses, 1> uses_;      // by output
  absl::InlinedVector<int, 4> use_slots_;  // by input: where it is in its producer's uses
  std::list<Node>::iterator self_;
  int position_ = 0;
  bool must_run_ = false;
  bool doomed_ = false;
  bool removed_ = false;
};

}  // namespace tracefn::internal
