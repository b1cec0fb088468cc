// Most mutations keep a graph nearly valid, so that it reaches the rules and the kernels.
#include <algorithm>
#include <set>

#include "tracefn/ops/registry.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/runtime/formats/tensor_proto.h"
#include "tracefn/runtime/tf1/lower.h"
#include "tracefn/tests/fuzz/graph_editor.h"
#include "tracefn/tests/support/fuzz_seeds.h"

namespace tracefn::fuzz {
namespace {

using namespace internal;

// What the rules start from, and what stands between.
constexpr std::string_view kCommonOps[] = {
    "AddV2",   "BatchMatMulV2", "BiasAdd", "Cast",    "ConcatV2", "Conv2D",       "ExpandDims",
    "Fill",    "GatherV2",      "MatMul",  "Maximum", "MaxPool",  "Mean",         "Mul",
    "Pack",    "Pad",           "RealDiv", "Relu",    "Relu6",    "Reshape",      "SelectV2",
    "Shape",   "Sigmoid",       "Slice",   "Softmax", "Split",    "StridedSlice", "Sub",
    "Squeeze", "Sum",           "Tanh",    "Unique",  "Unpack",   "Transpose",    "Where"};

void ForEachNode(proto::GraphDef& graph, absl::FunctionRef<void(proto::NodeDef&)> visit) {
  std::ranges::for_each(*graph.mutable_node(), visit);
  if (!graph.has_library()) return;
  for (proto::FunctionDef& function : *graph.mutable_library()->mutable_function()) {
    std::ranges::for_each(*function.mutable_node_def(), visit);
  }
}

// The dtype and the declared shape follow the value. Open dimensions stay open.
void ChangeLeaf(proto::NodeDef& node, absl::FunctionRef<void(LooseTensor&)> change) {
  auto& attrs = *node.mutable_attr();
  if (!attrs.contains("value")) return;
  LooseTensor tensor = LooseTensor::From(attrs["value"].tensor());
  change(tensor);
  tensor.To(*attrs["value"].mutable_tensor());
  attrs["dtype"].set_type(ToProto(tensor.dtype));
  if (!attrs.contains("shape") || attrs["shape"].shape().unknown_rank()) return;
  const std::vector<int64_t> declared = DimsOf(attrs["shape"].shape());
  for (size_t i = 0; i < std::min(declared.size(), tensor.dims.size()); ++i) {
    if (declared[i] < 0) tensor.dims[i] = -1;
  }
  SetShape(tensor.dims, *attrs["shape"].mutable_shape());
}

void ChangeValue(GraphEditor& editor) {
  proto::NodeDef* leaf = editor.PickLeaf();
  if (leaf == nullptr) return;
  // Integers are axes, sizes and indices, so they get a second chance.
  if (editor.DTypeOf(leaf->name()) == DType::kFloat32) leaf = editor.PickLeaf();
  ChangeLeaf(*leaf, [&](LooseTensor& tensor) {
    if (editor.dice().OneIn(12)) return tensor.Fill(editor.dice());
    if (tensor.dtype == DType::kInt32 && editor.dice().OneIn(6)) tensor.dtype = DType::kInt64;
    tensor.ChangeAValue(editor.dice());
  });
}

void ChangeShape(GraphEditor& editor) {
  if (proto::NodeDef* leaf = editor.PickLeaf()) {
    ChangeLeaf(*leaf, [&](LooseTensor& tensor) { ChangeDims(editor.dice(), tensor.dims); });
  }
}

// Sizes that are equal usually have to be.
void ResizeEverywhere(GraphEditor& editor) {
  const proto::NodeDef* leaf = editor.PickLeaf();
  if (leaf == nullptr) return;
  Dice& dice = editor.dice();
  const std::vector<int64_t> dims = DimsOf(leaf->attr().at("value").tensor().tensor_shape());
  if (dims.empty()) return;
  const int64_t from = dice.Pick(dims);
  const int64_t to = dice.Dimension();
  const bool values_too = dice.OneIn(2);
  std::vector<int64_t> reshaped = dims;
  if (dice.OneIn(3)) ChangeDims(dice, reshaped);
  ForEachNode(editor.graph(), [&](proto::NodeDef& node) {
    ChangeLeaf(node, [&](LooseTensor& tensor) {
      if (reshaped != dims) {
        if (tensor.dims == dims) tensor.dims = reshaped;
      } else if (kIndexTypes.contains(tensor.dtype) && tensor.dims.size() < 2 &&
                 tensor.dims != dims) {
        if (values_too) std::ranges::replace(tensor.numbers, from, to);
      } else {
        std::ranges::replace(tensor.dims, from, to);
      }
    });
  });
}

void RetypeEverywhere(GraphEditor& editor) {
  const std::optional<NamedTensor> tensor = editor.PickTensor();
  if (!tensor) return;
  const proto::DataType from = ToProto(tensor->dtype);
  const proto::DataType to =
      ToProto(from == proto::DT_INT32 && editor.dice().OneIn(2) ? DType::kInt64
                                                                : editor.dice().Pick(kDTypes));
  ForEachNode(editor.graph(), [&](proto::NodeDef& node) {
    ChangeLeaf(node, [&](LooseTensor& value) {
      if (value.dtype == tensor->dtype) value.dtype = ToDType(to);
    });
    for (auto& [name, value] : *node.mutable_attr()) {
      if (value.type() == from) value.set_type(to);
      if (value.has_list()) std::ranges::replace(*value.mutable_list()->mutable_type(), from, to);
    }
  });
  for (proto::FunctionDef& function : *editor.graph().mutable_library()->mutable_function()) {
    proto::OpDef& signature = *function.mutable_signature();
    for (auto* list : {signature.mutable_input_arg(), signature.mutable_output_arg()}) {
      for (auto& argument : *list)
        argument.set_type(argument.type() == from ? to : argument.type());
    }
  }
}

// What the compiler knows of a leaf: its value, its shape, a part of that, or nothing.
void ChangeKnowledge(GraphEditor& editor) {
  proto::NodeDef* leaf = editor.PickLeaf();
  if (leaf == nullptr || editor.function() != nullptr) return;
  Dice& dice = editor.dice();
  leaf->set_op(dice.OneIn(3) ? "Const" : "Placeholder");
  std::vector<int64_t> dims = DimsOf(leaf->attr().at("value").tensor().tensor_shape());
  for (int64_t& dim : dims) dim = dice.OneIn(3) ? -1 : dim;
  proto::TensorShapeProto& shape = *(*leaf->mutable_attr())["shape"].mutable_shape();
  SetShape(dims, shape);
  shape.set_unknown_rank(dice.OneIn(4));
}

void NameFunctions(const GraphEditor& editor, proto::AttrValue& value) {
  const auto& functions = editor.graph().library().function();
  if (functions.empty()) return;
  const auto any = [&] { return editor.dice().Pick(functions).signature().name(); };
  if (value.has_func()) value.mutable_func()->set_name(any());
  if (value.list().func().empty()) return;
  for (auto& function : *value.mutable_list()->mutable_func()) function.set_name(any());
}

void ChangeAnAttr(GraphEditor& editor) {
  proto::NodeDef* node = editor.PickOperation();
  if (node == nullptr) return;
  Dice& dice = editor.dice();
  auto& attrs = *node->mutable_attr();
  std::set<std::string> names;  // the map's own order differs from run to run
  for (const auto& [name, value] : attrs) names.insert(name);
  const OpDef* op = AllOps().Find(node->op());
  if (op != nullptr) {
    // A type that the inputs imply can only be made wrong.
    for (const AttrSpec& spec : op->signature().attrs) {
      if (!spec.default_value || !dice.OneIn(spec.allowed.bits != 0 ? 4 : 1)) continue;
      names.emplace(spec.name);
    }
  }
  if (names.empty()) return ChangeValue(editor);
  const std::string& name = *std::next(names.begin(), dice.Below(std::ssize(names)));
  if (!attrs.contains(name)) {
    attrs[name] =
        RandomAttr(dice, *std::ranges::find(op->signature().attrs, name, &AttrSpec::name));
  }
  ChangeAttr(dice, attrs[name]);
  if (dice.OneIn(2)) NameFunctions(editor, attrs[name]);
  if (dice.OneIn(30)) attrs.erase(name);
}

void Rewire(GraphEditor& editor) {
  if (editor.nodes().empty()) return;
  Dice& dice = editor.dice();
  auto& inputs = *dice.Pick(editor.nodes()).mutable_input();
  const std::optional<NamedTensor> any = editor.PickTensor();
  if (inputs.empty() || !any) return;
  std::string& input = dice.Pick(inputs);
  const std::string like = editor.PickTensor(editor.DTypeOf(input)).value_or(*any).name;
  switch (dice.Below(10)) {
    case 0:
      return inputs.DeleteSubrange(dice.Below(inputs.size()), 1);
    case 1:
      inputs.Add(std::string(like));
      return inputs.SwapElements(inputs.size() - 1, std::max(inputs.size() - 2, 0));
    case 2:
      return inputs.Add('^' + dice.Pick(editor.nodes()).name());
    case 3:
      return std::swap(input, dice.Pick(inputs));
    case 4:
      input = any->name;
      return;
    case 5:
      return editor.Redirect(std::string(input), like, 0);  // the results of a function
    default:
      input = like;
  }
}

void AddMissingAttrs(GraphEditor& editor, const OpDef& op, proto::NodeDef& node, DType likely) {
  const Signature& signature = op.signature();
  for (int i = 0; i < std::ssize(signature.attrs); ++i) {
    const AttrSpec& spec = signature.attrs[i];
    const bool is_implied = std::ranges::any_of(signature.inputs, [&](const ArgSpec& input) {
      return input.type_attr == i || input.count_attr == i;
    });
    const std::string name(spec.name);
    if (is_implied || node.attr().contains(name)) continue;
    if (spec.default_value && !editor.dice().OneIn(4)) continue;
    proto::AttrValue& value = (*node.mutable_attr())[name] = RandomAttr(editor.dice(), spec);
    if (value.type() != proto::DT_INVALID && spec.allowed.contains(likely) &&
        !editor.dice().OneIn(4)) {
      value.set_type(ToProto(likely));
    }
    NameFunctions(editor, value);
  }
}

void SwapOp(GraphEditor& editor) {
  proto::NodeDef* node = editor.PickOperation();
  if (node == nullptr) return;
  Dice& dice = editor.dice();
  const OpDef* old = AllOps().Find(node->op());
  if (old == nullptr || dice.OneIn(20)) {
    return node->set_op(std::string(dice.Pick(LoweredOps(AllOps()))));
  }
  const bool is_close = !dice.OneIn(3);
  std::vector<const OpDef*> others;
  for (const OpDef* op : AllOps().ops()) {
    if (is_close ? op->inputs == old->inputs
                 : op->signature().inputs.size() == old->signature().inputs.size()) {
      others.push_back(op);
    }
  }
  const OpDef& op = *dice.Pick(others);
  const std::vector<NamedTensor> before = editor.OutputsOf(*node);
  node->set_op(std::string(op.name));
  AddMissingAttrs(editor, op, *node, before.empty() ? DType::kFloat32 : before[0].dtype);
  const std::vector<NamedTensor>& after = editor.Describe(*node);
  for (size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
    editor.Redirect(before[i].name, after[i].name, editor.nodes().size());
  }
}

// Its first input that can be is `subject`.
std::vector<std::string> MakeInputs(GraphEditor& editor, const OpDef& op, NamedTensor subject) {
  Dice& dice = editor.dice();
  const Signature& signature = op.signature();
  const DType likely = kAllTypes.contains(subject.dtype) ? subject.dtype : DType::kFloat32;
  std::vector<DType> bound(signature.attrs.size());
  const int list_length = 1 + dice.Below(3);
  std::vector<std::string> inputs;
  for (const ArgSpec& arg : signature.inputs) {
    DType dtype = arg.fixed_dtype;
    if (arg.type_attr >= 0) {
      const DTypeSet allowed = signature.attrs[arg.type_attr].allowed;
      DType& choice = bound[arg.type_attr];
      if (choice == DType::kInvalid) {
        choice = allowed.contains(subject.dtype) ? subject.dtype : dice.DTypeIn(allowed);
      }
      dtype = choice;
    }
    for (int i = 0; i < (arg.is_list ? list_length : 1); ++i) {
      const bool is_handle = kHandleTypes.contains(dtype);
      const std::optional<NamedTensor> old = editor.PickTensor(dtype);
      const bool is_taken = std::ranges::count(inputs, subject.name) > 0;
      if (dtype == subject.dtype && (!is_taken || (!arg.known && dice.OneIn(3)))) {
        inputs.push_back(subject.name);
      } else if (old && dice.OneIn(is_handle ? 1 : 3)) {
        inputs.push_back(old->name);
      } else if (is_handle) {
        inputs.push_back(AddHandle(editor, op.name, likely));
      } else {
        const bool is_small = arg.known || dice.OneIn(2);
        inputs.push_back(
            editor.AddLeaf(LooseTensor::Random(dice, dtype, is_small), !dice.OneIn(4)));
      }
    }
  }
  return inputs;
}

void InsertOp(GraphEditor& editor) {
  Dice& dice = editor.dice();
  const OpDef& op =
      dice.OneIn(2) ? *AllOps().Find(dice.Pick(kCommonOps)) : *dice.Pick(AllOps().ops());
  const NamedTensor subject = editor.PickTensor().value_or(NamedTensor());
  const int readers = editor.nodes().size();
  proto::NodeDef& node = editor.Add(op.name, MakeInputs(editor, op, subject));
  AddMissingAttrs(editor, op, node, subject.dtype);
  const std::vector<NamedTensor>& outputs = editor.Describe(node);
  if (!outputs.empty() && outputs[0].dtype == subject.dtype && !dice.OneIn(3)) {
    editor.Redirect(subject.name, outputs[0].name, readers);
  } else {
    editor.Keep(node);
  }
}

void Bypass(GraphEditor& editor) {
  const proto::NodeDef* node = editor.PickOperation();
  if (node == nullptr || node->input().empty() || editor.OutputsOf(*node).empty()) return;
  editor.Redirect(editor.OutputsOf(*node)[0].name, std::string(node->input(0)),
                  editor.nodes().size());
}

void Fetch(GraphEditor& editor) {
  if (editor.nodes().empty()) return;
  const proto::NodeDef& node = editor.dice().Pick(editor.nodes());
  if (editor.function() == nullptr && editor.dice().OneIn(2))
    editor.Sink(kFetchesNode).clear_input();
  editor.Keep(node);
}

// Joins `other` to the graph, where it may read a tensor in place of one of its leaves.
void Splice(GraphEditor& editor, proto::GraphDef other) {
  const std::string prefix = editor.NewName().substr(0, 3) + '/';
  for (proto::NodeDef& node : *other.mutable_node()) {
    for (std::string& input : *node.mutable_input()) input.insert(input.starts_with('^'), prefix);
    if (node.name() != kFetchesNode && node.name() != kSetUpNode)
      node.set_name(prefix + node.name());
  }
  GraphEditor joined(editor.dice(), other);
  if (const proto::NodeDef* leaf = joined.PickLeaf()) {
    if (const auto tensor = editor.PickTensor(joined.DTypeOf(leaf->name()))) {
      joined.Redirect(leaf->name(), tensor->name, other.node_size());
    }
  }
  for (const proto::NodeDef& node : other.node()) {
    if (node.name().starts_with(prefix)) {
      *editor.graph().add_node() = node;
    } else {
      editor.Sink(node.name()).mutable_input()->MergeFrom(node.input());
    }
  }
  editor.graph().mutable_library()->MergeFrom(other.library());
}

// So that cases do not grow without end.
void DropUnusedNodes(proto::GraphDef& graph) {
  if (std::ranges::count(graph.node(), kFetchesNode, &proto::NodeDef::name) == 0) return;
  std::set<std::string> used = {kFetchesNode, kSetUpNode};
  for (const proto::NodeDef& node : graph.node()) {
    for (const std::string& input : node.input()) {
      used.insert(input.substr(0, input.find(':')).erase(0, input.starts_with('^')));
    }
  }
  for (int i = graph.node_size() - 1; i >= 0; --i) {
    if (!used.contains(graph.node(i).name())) graph.mutable_node()->DeleteSubrange(i, 1);
  }
}

struct Mutation {
  int weight;
  void (*apply)(GraphEditor&);
};

constexpr Mutation kMutations[] = {
    {20, ChangeValue},     {12, ChangeShape},    {14, ResizeEverywhere},
    {5, RetypeEverywhere}, {7, ChangeKnowledge}, {16, ChangeAnAttr},
    {5, Rewire},           {6, SwapOp},          {10, InsertOp},
    {2, Bypass},           {3, Fetch},           {3, WrapInFunction},
    {1, WrapInFrame},      {2, WrapInVariable}};

const Mutation& PickMutation(Dice& dice) {
  int total = 0;
  for (const Mutation& mutation : kMutations) total += mutation.weight;
  const Mutation* mutation = kMutations;
  for (int left = dice.Below(total); left >= mutation->weight; ++mutation) left -= mutation->weight;
  return *mutation;
}

}  // namespace

std::string MutateGraph(std::string_view input, std::string_view other, uint32_t seed) {
  Dice dice(seed);
  proto::GraphDef graph;
  if (dice.OneIn(100) || !ParseGraphDef(input, graph).ok()) return "";
  if (proto::GraphDef second; !other.empty() && ParseGraphDef(other, second).ok()) {
    GraphEditor editor(dice, graph);
    Splice(editor, std::move(second));
  } else {
    do {
      const bool in_function = graph.library().function_size() > 0 && dice.OneIn(2);
      GraphEditor editor(
          dice, graph,
          in_function ? &dice.Pick(*graph.mutable_library()->mutable_function()) : nullptr);
      PickMutation(dice).apply(editor);
    } while (dice.OneIn(4));
  }
  DropUnusedNodes(graph);
  return GraphDefBytes(graph);
}

}  // namespace tracefn::fuzz
