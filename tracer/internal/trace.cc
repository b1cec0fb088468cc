#include "tracefn/tracer/internal/trace.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <atomic>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/graph/inference.h"
#include "tracefn/runtime/graph/origin.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/recorder.h"
#include "tracefn/tracer/internal/variables.h"

namespace tracefn::internal {
namespace {

constinit std::atomic<uint64_t> traces_started = 0;

// A variable without a value is a parameter, and so may be any other.
const void* ResourceOf(const Tensor& handle) {
  const VariableCell* variable = CellOf(handle);
  return variable != nullptr && variable->is_initialized() ? variable : EffectOrder::kAnyResource;
}

bool IsResource(const Tensor& tensor) { return tensor.dtype() == DType::kResource; }

SourceNode NodeOf(const OpDef& op, std::string name, SourceLocation location) {
  return {std::move(name), std::string(op.name), {}, {}, &op, location};
}

}  // namespace

const void* IdentityOf(const Tensor& tensor) {
  const Array& array = TensorAccess::array(tensor);
  if (array && array.dtype() == DType::kResource) return array.elements<Handle>()[0].get();
  return &StaticShape(tensor);
}

void CheckNodeName(std::string_view name, bool at_root, SourceLocation location) {
  const auto may_start = [](char c) { return absl::ascii_isalnum(c) || c == '.'; };
  const auto may_follow = [&](char c) {
    return may_start(c) || c == '_' || c == '/' || c == '>' || c == '-';
  };
  if (name.empty() || (at_root && !may_start(name[0])) || !std::ranges::all_of(name, may_follow)) {
    throw ValueError(AtLine(fmt::format("'{}' is not a valid node name: a root name must match "
                                        "[A-Za-z0-9.][A-Za-z0-9_.\\/>-]*",
                                        name),
                            location));
  }
}

Trace::Trace(NewVariables new_variables)
    : id_(++traces_started),
      outer_(std::exchange(thread_state, {this, {}})),
      new_variables_(new_variables) {}

Trace::~Trace() { thread_state = outer_; }

std::string Trace::ReserveName(std::string_view name, SourceLocation location) {
  CheckNodeName(name, prefix_.empty(), location);
  std::string wanted = prefix_ + std::string(name);
  const std::string key = absl::AsciiStrToLower(wanted);
  int suffix = names_[key].count++;
  if (suffix == 0) return wanted;
  while (!names_.try_emplace(fmt::format("{}_{}", key, suffix), NameUse{.count = 1}).second) {
    ++suffix;
  }
  names_[key].count = suffix + 1;
  return fmt::format("{}_{}", wanted, suffix);
}

std::string Trace::ReserveNodeName(std::string_view name, SourceLocation location) {
  std::string node = name.ends_with('/') ? std::string(name.substr(0, name.size() - 1))
                                         : ReserveName(name, location);
  CheckNodeName(node, true, location);
  NameUse& use = names_[absl::AsciiStrToLower(node)];
  use.count = std::max(use.count, 1);
  if (!std::exchange(use.is_node, true)) return node;
  const Scope root(*this, "");
  return ReserveNodeName(node, location);
}

Trace* Trace::OwnerOf(const Tensor& tensor) {
  Trace* owner = this;
  while (owner != nullptr && !owner->Owns(tensor)) owner = owner->outer_.trace;
  return owner;
}

Tensor Trace::Capture(const Tensor& tensor, std::string_view name, SourceLocation location) {
  if (Owns(tensor)) return tensor;
  const Array& array = TensorAccess::array(tensor);
  if (!array && OwnerOf(tensor) == nullptr) ThrowOutOfScope(tensor, location);
  if (const auto found = captured_.find(IdentityOf(tensor)); found != captured_.end()) {
    const Tensor& symbol = found->second.symbol;
    // Borrowed memory may have changed since its last use.
    if (!array || IsResource(tensor) || Identical(array, SymbolOf(symbol).info.value))
      return symbol;
  }
  Tensor symbol;
  if (array && array.size() <= kMaxInlinedCapture && !kHandleTypes.contains(array.dtype())) {
    symbol = AddConstant(array, name, location);
    if (!array.is_borrowed()) facts_.back().captured = tensor;
  } else {
    const Tensor value = array ? TensorAccess::Make(array.Owned()) : tensor;
    const Array& known = array ? TensorAccess::array(value) : SymbolOf(value).info.value;
    symbol = AddPlaceholder({value.dtype(), StaticShape(value), known}, {}, name, location);
    recording_.captures.push_back({SymbolOf(symbol).node, value});
    actual_values_[SymbolOf(symbol).node] = value;
    // As a view, a copy of borrowed memory shows that it is no tensor of the user's.
    facts_.back().captured =
        array && array.is_borrowed() ? TensorAccess::Make(known.View(known.shape())) : value;
  }
  captured_[IdentityOf(tensor)] = {tensor, symbol};
  return symbol;
}

Tensor Trace::AddArgument(DType dtype, const Shape& shape, std::string_view name,
                          SourceLocation location) {
  return AddPlaceholder({dtype, shape}, {{"_user_specified_name", std::string(name)}}, name,
                        location);
}

Tensor Trace::AddVariableArgument(const Array& described, std::string_view name,
                                  SourceLocation location) {
  return AddPlaceholder(TensorInfo::Of(described), {{"_user_specified_name", std::string(name)}},
                        name, location);
}

Tensor Trace::AddPlaceholder(TensorInfo info, Attrs attrs, std::string_view name,
                             SourceLocation location) {
  SourceNode node = NodeOf(kPlaceholder, ReserveNodeName(name, location), location);
  info.shape = WithoutSymbols(std::move(info.shape));
  node.attrs = std::move(attrs);
  node.attrs.Set("dtype", info.dtype);
  node.attrs.Set("shape", info.shape);
  NameUnknownDims(info.shape, dimension_symbols_);
  return AddNode(std::move(node), {&info, 1})[0];
}

Tensor Trace::AddConstant(const Array& value, std::string_view name, SourceLocation location) {
  SourceNode node = NodeOf(kConst, ReserveNodeName(name, location), location);
  const TensorInfo info = TensorInfo::Of(value.Owned());
  node.attrs.Set("dtype", info.dtype);
  node.attrs.Set("value", info.value);
  return AddNode(std::move(node), {&info, 1})[0];
}

std::vector<Tensor> Trace::AddOp(const OpDef& op, std::span<const Tensor> inputs,
                                 const Attrs& attrs, std::string name, SourceLocation location) {
  SourceNode node = NodeOf(op, std::move(name), location);
  DTypes dtypes;
  TensorInfos infos;
  for (const Tensor& input : inputs) {
    const Symbol& symbol = SymbolOf(input);
    node.inputs.push_back(symbol.InputName());
    dtypes.push_back(symbol.info.dtype);
    infos.push_back(symbol.info);
  }
  const auto at_node = [&](const absl::Status& status) {
    return AtNode(status, {node.name, op.name, location});
  };

  const absl::StatusOr<DTypes> output_dtypes = CheckCall(op, attrs, dtypes, Wording::kGraph);
  if (!output_dtypes.ok()) ThrowAs<TypeError>(at_node(output_dtypes.status()));
  node.attrs = CompleteAttrs(op, attrs, dtypes);
  TensorInfos outputs;
  for (DType dtype : *output_dtypes) outputs.push_back({dtype});
  const absl::Status inferred =
      InferSymbolically({op, node.attrs, infos}, outputs, dimension_symbols_);
  if (!inferred.ok()) ThrowAs<ValueError>(at_node(inferred));

  if (op.Has(kEffect | kStateful)) {
    recording_.is_stateful = true;
    const bool has_resource = std::ranges::any_of(inputs, IsResource);
    // As in TensorFlow, a plain read runs in every call, but a gather only if it is needed.
    const StateUse use = {.writes = op.Has(kEffect) && has_resource,
                          .prints = op.Has(kEffect) && !has_resource,
                          .reads_lazily = !op.Has(kEffect) && has_resource && inputs.size() > 1};
    Order(node, inputs, use);
    if (op.Has(kEffect) || (has_resource && !use.reads_lazily)) {
      recording_.effects.push_back(node.name);
    }
  }
  return AddNode(std::move(node), outputs, inputs);
}

std::vector<Tensor> Trace::AddOwner(const OpDef& op, const Attrs& attrs,
                                    std::span<const Callee> callees, std::span<const Tensor> inputs,
                                    std::span<const TensorInfo> outputs, std::string name,
                                    SourceLocation location) {
  if (const Recorder* recorder = thread_state.recorder) {
    if (auto results = recorder->add_owner({op, attrs, callees, inputs, outputs, name, location})) {
      return *std::move(results);
    }
  }
  SourceNode node = NodeOf(op, std::move(name), location);
  std::vector<Tensor> symbols;
  DTypes dtypes;
  for (const Tensor& input : inputs) {
    const Scope scope(*this, node.name + '/');
    symbols.push_back(Capture(input, fmt::format("args_{}", dtypes.size()), location));
    node.inputs.push_back(SymbolOf(symbols.back()).InputName());
    dtypes.push_back(input.dtype());
  }
  node.attrs = CompleteAttrs(op, attrs, dtypes);
  std::vector<TensorInfo> infos(outputs.begin(), outputs.end());
  for (TensorInfo& info : infos) NameUnknownDims(info.shape, dimension_symbols_);

  StateUse use;
  bool has_effects = false;
  for (const Callee& callee : callees) {
    if (recording_.graph.library.emplace(callee.function->name, callee.function).second) {
      recording_.graph.library.insert(callee.library.begin(), callee.library.end());
    }
    recording_.is_stateful |= callee.function->is_stateful;
    has_effects |= !callee.function->effects.empty();
    use.Include(callee.use);
  }
  Order(node, symbols, use);
  if (has_effects) recording_.effects.push_back(node.name);
  std::vector<Tensor> results = AddNode(std::move(node), infos, symbols);
  facts_.back().callees.assign(callees.begin(), callees.end());
  if (use.reads_lazily && !results.empty()) AddLazyReader(results, symbols, location);
  return results;
}

std::vector<Tensor> Trace::AddCall(const Callee& callee, std::span<const Tensor> inputs,
                                   std::span<const TensorInfo> outputs, SourceLocation location) {
  const OpDef& op = callee.function->is_stateful ? kStatefulPartitionedCall : kPartitionedCall;
  std::vector<DType> input_dtypes(inputs.size());
  std::ranges::transform(inputs, input_dtypes.begin(), &Tensor::dtype);
  std::vector<DType> output_dtypes(outputs.size());
  std::ranges::transform(outputs, output_dtypes.begin(), &TensorInfo::dtype);
  return AddOwner(op,
                  {{"Tin", std::move(input_dtypes)},
                   {"Tout", std::move(output_dtypes)},
                   {"f", FunctionName{callee.function->name}}},
                  {&callee, 1}, inputs, outputs, ReserveNodeName(op.name, location), location);
}

// To wait for a call is to wait for its effects alone, so a later write waits for this node too.
void Trace::AddLazyReader(std::span<const Tensor> results, std::span<const Tensor> inputs,
                          SourceLocation location) {
  const Scope scope(*this, SymbolOf(results[0]).node + '/');
  AddOp(kIdentityN, results, {}, ReserveNodeName("read", location), location);
  Order(recording_.graph.nodes.back(), inputs, {});
  facts_.back().is_implied = true;
}

void Trace::Order(SourceNode& node, std::span<const Tensor> inputs, const StateUse& use) {
  std::vector<const void*> resources;
  for (const Tensor& input : inputs) {
    if (IsResource(input)) resources.push_back(ResourceOf(input));
  }
  for (const std::string& earlier : order_.Add(node.name, resources, use)) {
    node.inputs.push_back('^' + earlier);
  }
  recording_.use.Include(use);
}

void Trace::NoteNewVariable(SourceLocation location) {
  Trace* function = this;
  while (function->new_variables_ == NewVariables::kAsOutside && function->outer_.trace) {
    function->made_variables_ = true;
    function = function->outer_.trace;
  }
  function->made_variables_ = true;
  if (function->new_variables_ == NewVariables::kAlreadyMade) {
    throw ValueError(
        AtLine("tf.function only supports singleton tf.Variables created on the first call. Make "
               "the variable outside the function, or only `if (!v.has_value())`.",
               location));
  }
  if (function->new_variables_ == NewVariables::kNotFirstTrace) {
    throw ValueError(
        AtLine("Creating variables on a non-first call to a function decorated with tf.function.",
               location));
  }
}

// Symbols die with the trace, and its nodes do not. Allocated one by one, they would leave a hole
// beside each node, and the compiler's own nodes would be scattered over those.
Tensor Trace::Keep(Symbol symbol) {
  if (symbols_ == nullptr || symbols_->size() == symbols_->capacity()) {
    constexpr size_t kLeast = 4, kMost = 256;
    auto block = std::make_shared<std::vector<Symbol>>();
    block->reserve(std::clamp(facts_.size(), kLeast, kMost));
    symbols_ = std::move(block);
  }
  return TensorAccess::Make(
      std::shared_ptr<const Symbol>(symbols_, &symbols_->emplace_back(std::move(symbol))));
}

std::vector<Tensor> Trace::AddNode(SourceNode node, std::span<const TensorInfo> outputs,
                                   std::span<const Tensor> inputs) {
  std::vector<Tensor> tensors;
  tensors.reserve(outputs.size());
  for (const TensorInfo& info : outputs) {
    tensors.push_back(Keep({id_, node.name, static_cast<int>(tensors.size()), info, node.location,
                            facts_.size(), new_variables_ == NewVariables::kAsOutside}));
  }
  facts_.push_back({{inputs.begin(), inputs.end()}, {tensors.begin(), tensors.end()}});
  recording_.graph.nodes.push_back(std::move(node));
  return tensors;
}

Recording Trace::Finish(std::span<Tensor> results, SourceLocation location) {
  prefix_.clear();
  std::vector<SourceNode>& nodes = recording_.graph.nodes;
  std::vector<size_t> identities;
  for (Tensor& result : results) {
    const Tensor value = Capture(result, "Const", location);
    result = AddOp(kIdentity, {&value, 1}, {}, ReserveNodeName("Identity", location), location)[0];
    identities.push_back(nodes.size() - 1);
  }
  if (!recording_.effects.empty()) {
    SourceNode done = NodeOf(kNoOp, ReserveNodeName("NoOp", location), location);
    for (const std::string& effect : recording_.effects) done.inputs.push_back('^' + effect);
    std::ranges::sort(done.inputs);
    for (size_t identity : identities) nodes[identity].inputs.push_back('^' + done.name);
    nodes.push_back(std::move(done));
  }
  return std::move(recording_);
}

}  // namespace tracefn::internal
