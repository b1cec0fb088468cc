#include "tracefn/runtime/graph/graph.h"

#include <algorithm>
#include <bit>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/graph/body_inference.h"
#include "tracefn/runtime/graph/inference.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/op/structural.h"

namespace tracefn::internal {
namespace {

absl::StatusOr<DTypes> CheckSpec(const NodeSpec& spec) {
  DTypes inputs;
  for (Value input : spec.inputs) inputs.push_back(input.dtype());
  return CheckCall(*spec.op, spec.attrs, inputs, Wording::kGraph);
}

bool IsNeeded(const Node& node) {
  return node.must_run() || node.Is(kPlaceholder) || node.has_uses();
}

// Looks in ever finer steps. Passes work off the readers of a long list from one end, and a plain
// search would cross all the unused outputs each time.
bool AnyIsUsed(const auto& uses_by_output, int except = -1) {
  const size_t count = uses_by_output.size();
  for (size_t step = std::bit_floor(count); step > 0; step /= 2) {
    for (size_t i = step - 1; i < count; i += 2 * step) {
      if (!uses_by_output[i].empty() && static_cast<int>(i) != except) return true;
    }
  }
  return false;
}

}  // namespace

const TensorInfo& Value::info() const { return node->outputs_[index]; }

std::span<const Use> Value::uses() const { return node->uses_[index]; }

Node* Value::ProducerIf(const OpDef& op) const {
  return node->Is(op) && !node->is_doomed() ? node : nullptr;
}

Node* Value::SoleReader() const {
  if (uses().size() != 1 || node->must_run() || AnyIsUsed(node->uses_, index)) return nullptr;
  return uses()[0].node;
}

std::span<const Graph> Node::bodies() const { return spec_.bodies; }

std::span<Graph> Node::bodies() { return spec_.bodies; }

std::vector<Value> Node::outputs() const {
  std::vector<Value> values(num_outputs());
  for (int i = 0; i < num_outputs(); ++i) values[i] = output(i);
  return values;
}

TensorInfos Node::input_infos() const {
  TensorInfos infos;
  infos.reserve(inputs().size());
  for (Value input : inputs()) infos.push_back(input.info());
  return infos;
}

bool Node::has_uses() const { return AnyIsUsed(uses_); }

const AttrValue* Node::FindAttr(std::string_view name) const {
  return internal::FindAttr(op(), attrs(), name);
}

absl::Status Node::Annotate(const absl::Status& status) const {
  const size_t member = BlamedMember(status);
  return AtNode(status, member < origins().size() ? origins()[member] : Origin{{}, op().name});
}

Graph::Graph() : sink_(std::make_unique<Node>()) {
  sink_->spec_.op = &kNoOp;
  sink_->must_run_ = true;
  sink_->position_ = std::numeric_limits<int>::max();
}

Graph::Graph(const Graph& other) : Graph() {
  std::vector<Value> arguments;
  for (const Node* input : other.inputs()) {
    arguments.push_back(
        AddInput(input->output().dtype(), input->output().shape(), input->origins()[0]));
  }
  SetResults(Splice(other, arguments, nullptr));
  Compact();
}

Graph::Graph(Graph&& other) noexcept = default;
Graph& Graph::operator=(Graph&& other) noexcept = default;
Graph::~Graph() = default;

std::span<const Value> Graph::results() const { return sink_->inputs(); }

bool Graph::HasEffects() const {
  return std::ranges::any_of(nodes_, [](const Node& node) {
    return node.op().Has(kEffect) || std::ranges::any_of(node.bodies(), &Graph::HasEffects);
  });
}

Value Graph::AddInput(DType dtype, const Shape& shape, Origin origin) {
  Node& node = Insert(nodes_.empty() ? nullptr : &nodes_.front(),
                      {.op = &kPlaceholder, .origins = {std::move(origin)}}, {&dtype, 1});
  inputs_.push_back(&node);
  SetInputShape(static_cast<int>(inputs_.size()) - 1, shape);
  return node.output();
}

void Graph::SetInputShape(int input, const Shape& shape) {
  TensorInfo& info = inputs_[input]->outputs_[0];
  info.shape = kHandleTypes.contains(info.dtype) ? Shape() : shape;
  // Another graph's symbols mean nothing here.
  for (int axis = 0; axis < info.shape.rank(); ++axis) {
    if (!IsKnown(info.shape[axis])) info.shape[axis] = kUnknown;
  }
  NameUnknownDims(info.shape, symbols_);
}

void Graph::KeepInputs(const std::vector<bool>& keep) {
  for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i]->removed_ = !keep[i];
  std::erase_if(inputs_, [](const Node* input) { return input->removed_; });
  Compact();
}

void Graph::ReorderInputs(std::span<const int> order) {
  const std::vector<Node*> before = inputs_;
  std::ranges::transform(order, inputs_.begin(), [&](int input) { return before[input]; });
}

Value Graph::AddConstant(Array value, Origin origin) {
  const DType dtype = value.dtype();
  Node& node = Insert(nodes_.empty() ? nullptr : &nodes_.front(),
                      {.op = &kConst, .origins = {std::move(origin)}}, {&dtype, 1});
  node.outputs_[0].shape = value.shape();
  node.outputs_[0].value = std::move(value);
  return node.output();
}

absl::StatusOr<Node*> Graph::Add(NodeSpec spec, const Node* before) {
  ASSIGN_OR_RETURN(const DTypes outputs, CheckSpec(spec));
  Node& node = Insert(before == sink_.get() ? nullptr : before, std::move(spec), outputs);
  node.must_run_ = node.op().Has(kEffect);
  if (node.op().Has(kStateful) && !node.state()) node.spec_.state = std::make_shared<NodeState>();
  Reinfer(node);
  return &node;
}

std::vector<Value> Graph::Splice(const Graph& body, std::span<const Value> arguments,
                                 const Node* before) {
  HashMap<const Node*, Value> copies;  // of the first output
  for (size_t i = 0; i < arguments.size(); ++i) copies[body.inputs()[i]] = arguments[i];
  const auto translate = [&](std::span<const Value> values) {
    std::vector<Value> translated;
    for (Value value : values) {
      translated.push_back(copies.at(value.node));
      translated.back().index += value.index;
    }
    return translated;
  };
  for (const Node& node : body.nodes()) {
    if (node.is_removed() || node.Is(kPlaceholder)) continue;
    if (node.Is(kConst)) {
      copies[&node] = AddConstant(node.output().constant(), node.origins()[0]);
      continue;
    }
    NodeSpec spec = node.spec_;
    spec.inputs = translate(node.inputs());
    Node& copy = *Add(std::move(spec), before).value();
    copy.must_run_ = node.must_run_;
    copies[&node] = copy.output();
  }
  return translate(body.results());
}

void Graph::SetResults(std::vector<Value> results) {
  Disconnect(*sink_);
  sink_->spec_.inputs = std::move(results);
  Connect(*sink_);
}

void Graph::SetMustRun(Node& node, bool must_run) {
  node.must_run_ = must_run;
  const Value any_output = node.output();
  RemoveIfUnneeded({&any_output, 1});
}

absl::Status Graph::Redefine(Node& node, NodeSpec spec) {
  ASSIGN_OR_RETURN(const DTypes outputs, CheckSpec(spec));
  if (!std::ranges::equal(outputs, node.outputs_, {}, {}, &TensorInfo::dtype)) {
    return Internal("{} has other outputs than {}", spec.op->name, node.op().name);
  }
  // The meaning is the same, so what is known of the outputs still holds, symbols included.
  Disconnect(node);
  std::swap(node.spec_, spec);
  if (node.spec_.origins.empty()) node.spec_.origins = std::move(spec.origins);
  if (!node.state()) node.spec_.state = std::move(spec.state);
  Connect(node);
  RemoveIfUnneeded(spec.inputs);
  return absl::OkStatus();
}

void Graph::AppendInput(Node& node, Value input) {
  node.spec_.inputs.push_back(input);
  Connect(node);
}

void Graph::ReplaceUses(Value from, Value to) {
  if (from == to) return;
  Node::Uses& uses = to.node->uses_[to.index];
  for (const Use& use : std::exchange(from.node->uses_[from.index], {})) {
    use.node->spec_.inputs[use.input] = to;
    use.node->use_slots_[use.input] = static_cast<int>(uses.size());
    uses.push_back(use);
  }
  RemoveIfUnneeded({&from, 1});
}

void Graph::Reinfer(Node& node) {
  if (node.Is(kConst) || node.Is(kPlaceholder)) return;
  const TensorInfos inputs = node.input_infos();
  const auto forget = [&] {
    for (TensorInfo& output : node.outputs_) output = {output.dtype};
  };
  forget();
  node.doomed_ = !InferNode(node, inputs, node.outputs_, symbols_).ok();
  if (node.doomed_) forget();
}

void Graph::Compact() {
  spare_constants_.clear();
  spare_ops_.clear();
  // Last to first, since a removal can leave only earlier nodes unneeded.
  int position = static_cast<int>(nodes_.size());
  for (auto node = nodes_.end(); node != nodes_.begin();) {
    const Value any_output = (--node)->output();
    if (!IsNeeded(*node)) RemoveIfUnneeded({&any_output, 1});
    if (node->removed_) {
      node = nodes_.erase(node);
    } else {
      node->position_ = --position;
    }
  }
  if (std::exchange(position, 0) == 0) return;  // no node has gone, so the numbers are right
  for (Node& node : nodes_) node.position_ = position++;
}

Node& Graph::Insert(const Node* before, NodeSpec spec, std::span<const DType> outputs) {
  const int position = before != nullptr ? before->position_
                       : nodes_.empty()  ? 0
                                         : nodes_.back().position_ + 1;
  std::list<Node>& spares = spec.op == &kConst ? spare_constants_ : spare_ops_;
  if (spares.empty()) spares.resize(std::clamp<size_t>(nodes_.size() / 64, 1, 256));
  const auto self = spares.begin();
  nodes_.splice(before != nullptr ? before->self_ : nodes_.end(), spares, self);
  self->self_ = self;
  self->position_ = position;
  self->spec_ = std::move(spec);
  for (DType dtype : outputs) self->outputs_.push_back({dtype});
  self->uses_.resize(outputs.size());
  Connect(*self);
  return *self;
}

// Those inputs that are not connected yet.
void Graph::Connect(Node& node) {
  for (Value input : node.inputs().subspan(node.use_slots_.size())) {
    Node::Uses& uses = input.node->uses_[input.index];
    uses.push_back({&node, static_cast<int>(node.use_slots_.size())});
    node.use_slots_.push_back(static_cast<int>(uses.size()) - 1);
  }
}

// Takes constant time for each input, however many other readers it has.
void Graph::Disconnect(Node& node) {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value input = node.inputs()[i];
    Node::Uses& uses = input.node->uses_[input.index];
    const int slot = node.use_slots_[i];
    uses[slot] = uses.back();
    uses[slot].node->use_slots_[uses[slot].input] = slot;
    uses.pop_back();
  }
  node.use_slots_.clear();
}

void Graph::RemoveIfUnneeded(std::span<const Value> values) {
  absl::InlinedVector<Value, 8> pending(values.begin(), values.end());
  while (!pending.empty()) {
    Node& node = *pending.back().node;
    pending.pop_back();
    if (node.removed_ || IsNeeded(node)) continue;
    node.removed_ = true;
    Disconnect(node);
    pending.insert(pending.end(), node.inputs().begin(), node.inputs().end());
    // A chain of folded constants would otherwise stay in memory until Compact().
    for (TensorInfo& output : node.outputs_) output.value = {};
  }
}

}  // namespace tracefn::internal
