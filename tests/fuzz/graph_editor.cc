#include "tracefn/tests/fuzz/graph_editor.h"

#include <algorithm>

#include "tracefn/ops/registry.h"
#include "tracefn/runtime/formats/attr_proto.h"
#include "tracefn/runtime/formats/tensor_proto.h"
#include "tracefn/tests/support/fuzz_seeds.h"

namespace tracefn::fuzz {
namespace {

using namespace internal;
using Names = std::vector<std::string>;

constexpr size_t kMaxOutputs = 8;

bool IsControl(const std::string& input) { return input.starts_with('^'); }

proto::NodeDef* PickNode(const GraphEditor& editor, bool (*suits)(const proto::NodeDef&)) {
  std::vector<proto::NodeDef*> found;
  for (proto::NodeDef& node : editor.nodes()) {
    if (suits(node)) found.push_back(&node);
  }
  return found.empty() ? nullptr : editor.dice().Pick(found);
}

LooseTensor Scalar(DType dtype, int value) {
  return {dtype, {}, {static_cast<long double>(value)}};
}

std::vector<DType> DTypesOf(const std::vector<NamedTensor>& tensors) {
  std::vector<DType> dtypes(tensors.size());
  std::ranges::transform(tensors, dtypes.begin(), &NamedTensor::dtype);
  return dtypes;
}

// Adds a function whose results `build` makes of its arguments.
FunctionName AddFunction(const GraphEditor& outer, const std::vector<DType>& dtypes,
                         absl::FunctionRef<Names(GraphEditor&, const Names&)> build) {
  proto::FunctionDef& function = *outer.graph().mutable_library()->add_function();
  function.mutable_signature()->set_name(outer.NewName());
  Names arguments;
  for (const DType dtype : dtypes) {
    proto::OpDef::ArgDef& argument = *function.mutable_signature()->add_input_arg();
    argument.set_name(arguments.emplace_back(fmt::format("a{}", arguments.size())));
    argument.set_type(ToProto(dtype));
  }
  GraphEditor editor(outer.dice(), outer.graph(), &function);
  for (const std::string& tensor : build(editor, arguments)) {
    proto::OpDef::ArgDef& result = *function.mutable_signature()->add_output_arg();
    result.set_name(fmt::format("r{}", function.ret_size()));
    result.set_type(ToProto(editor.DTypeOf(tensor)));
    (*function.mutable_ret())[result.name()] = tensor;
  }
  return {function.signature().name()};
}

// Adds a copy of `node` that reads `inputs`, and gives its outputs.
Names Repeat(GraphEditor& editor, const proto::NodeDef& node, const Names& inputs) {
  proto::NodeDef& copy = editor.Add(node.op(), inputs);
  *copy.mutable_attr() = node.attr();
  Names outputs;
  for (const NamedTensor& output : editor.Describe(copy)) outputs.push_back(output.name);
  if (outputs.empty()) editor.Keep(copy);
  return outputs;
}

Names DataInputs(const proto::NodeDef& node) {
  return {node.input().begin(), std::ranges::find_if(node.input(), IsControl)};
}

}  // namespace

GraphEditor::GraphEditor(Dice& dice, proto::GraphDef& graph, proto::FunctionDef* function)
    : dice_(dice),
      graph_(graph),
      function_(function),
      nodes_(function != nullptr ? *function->mutable_node_def() : *graph.mutable_node()) {
  if (function != nullptr) {
    for (const auto& argument : function->signature().input_arg()) {
      tensors_.push_back({argument.name(), ToDType(argument.type())});
    }
  }
  for (const proto::NodeDef& node : nodes_) Describe(node);
}

proto::NodeDef* GraphEditor::PickLeaf() const {
  return PickNode(*this, [](const proto::NodeDef& node) { return node.attr().contains("value"); });
}

proto::NodeDef* GraphEditor::PickOperation() const {
  return PickNode(*this, [](const proto::NodeDef& node) {
    return !node.attr().contains("value") && node.name() != kFetchesNode;
  });
}

std::optional<NamedTensor> GraphEditor::PickTensor(DType dtype) const {
  std::vector<const NamedTensor*> found;
  for (const NamedTensor& tensor : tensors_) {
    if (dtype == DType::kInvalid || tensor.dtype == dtype) found.push_back(&tensor);
  }
  if (found.empty()) return std::nullopt;
  return dice_.OneIn(3) ? *found.back() : *dice_.Pick(found);
}

DType GraphEditor::DTypeOf(const std::string& tensor) const {
  for (const NamedTensor& known : tensors_) {
    if (known.name == tensor || known.name + ":0" == tensor) return known.dtype;
  }
  return DType::kFloat32;
}

const std::vector<NamedTensor>& GraphEditor::OutputsOf(const proto::NodeDef& node) const {
  return outputs_.at(node.name());
}

const std::vector<NamedTensor>& GraphEditor::Describe(const proto::NodeDef& node) {
  std::vector<NamedTensor>& outputs = outputs_[node.name()];
  outputs.clear();
  if (node.name() == kFetchesNode) return outputs;
  DTypes inputs;
  for (const std::string& input : DataInputs(node)) inputs.push_back(DTypeOf(input));
  Attrs attrs;
  for (const auto& [name, value] : node.attr()) {
    attrs.Set(name, value.has_tensor() ? AttrValue(Array()) : ToAttrValue(value));
  }
  // TensorFlow 1's ops are in no registry. They pass on their input, or hold a variable.
  const OpDef* op = AllOps().Find(node.op());
  const DType* declared = attrs.Find<DType>("dtype");
  DTypes dtypes(node.op() == "Switch" ? 2 : 1,
                inputs.empty() ? (declared ? *declared : DType::kFloat32) : inputs[0]);
  if (op != nullptr) dtypes = CheckCall(*op, attrs, inputs, Wording::kGraph).value_or(DTypes());
  for (int i = 0; i < static_cast<int>(std::min(dtypes.size(), kMaxOutputs)); ++i) {
    std::string name = i == 0 ? node.name() : fmt::format("{}:{}", node.name(), i);
    if (function_ != nullptr && op != nullptr) {
      const OutputName output = NameOutput(*op, attrs, i);
      name = fmt::format("{}:{}:{}", node.name(), output.argument, output.position);
    }
    tensors_.push_back(outputs.emplace_back(NamedTensor{name, dtypes[i]}));
  }
  return outputs;
}

std::string GraphEditor::NewName() const { return fmt::format("n{:x}", dice_.Below(1 << 20)); }

proto::NodeDef& GraphEditor::Add(std::string_view op, const Names& inputs, const Attrs& attrs) {
  proto::NodeDef& node = *nodes_.Add();
  node.set_name(NewName());
  node.set_op(std::string(op));
  node.mutable_input()->Add(inputs.begin(), inputs.end());
  for (const Attr& attr : attrs) ToProto(attr.value, (*node.mutable_attr())[attr.name]);
  Describe(node);
  return node;
}

std::string GraphEditor::Emit(std::string_view op, const Names& inputs, const Attrs& attrs) {
  const proto::NodeDef& node = Add(op, inputs, attrs);
  return OutputsOf(node).empty() ? node.name() : OutputsOf(node)[0].name;
}

std::string GraphEditor::AddLeaf(const LooseTensor& value, bool is_constant) {
  proto::NodeDef& node = Add(is_constant || function_ != nullptr ? "Const" : "Placeholder", {},
                             {{"dtype", value.dtype}});
  value.To(*(*node.mutable_attr())["value"].mutable_tensor());
  return Describe(node).empty() ? node.name() : OutputsOf(node)[0].name;
}

void GraphEditor::Redirect(const std::string& from, const std::string& to, int readers) {
  const auto redirect = [&](std::string& input) {
    if (input == from || input == from + ":0") input = to;
  };
  for (int i = 0; i < readers; ++i) std::ranges::for_each(*nodes_[i].mutable_input(), redirect);
  if (function_ == nullptr) return;
  for (auto& [name, tensor] : *function_->mutable_ret()) redirect(tensor);
}

void GraphEditor::Keep(const proto::NodeDef& node) {
  if (function_ != nullptr) {
    (*function_->mutable_control_ret())[node.name()] = node.name();
    return;
  }
  const std::vector<NamedTensor>& outputs = OutputsOf(node);
  const NamedTensor output = outputs.empty() ? NamedTensor() : dice_.Pick(outputs);
  Sink(kFetchesNode).add_input(kAllTypes.contains(output.dtype) ? output.name : '^' + node.name());
}

proto::NodeDef& GraphEditor::Sink(const std::string& name) {
  const auto found = std::ranges::find(nodes_, name, &proto::NodeDef::name);
  if (found != nodes_.end()) return *found;
  proto::NodeDef& sink = Add("NoOp", {});
  sink.set_name(name);
  Describe(sink);
  return sink;
}

void WrapInFunction(GraphEditor& editor) {
  proto::NodeDef* const node = editor.PickOperation();
  if (node == nullptr) return;
  Dice& dice = editor.dice();
  const int readers = editor.nodes().size();
  const std::vector<NamedTensor> outputs = editor.OutputsOf(*node);
  Names inputs = DataInputs(*node);
  std::vector<DType> dtypes(inputs.size());
  std::ranges::transform(inputs, dtypes.begin(), [&](const auto& t) { return editor.DTypeOf(t); });
  const auto branch = [&] {
    return AddFunction(editor, dtypes, [&](GraphEditor& body, const Names& arguments) {
      return Repeat(body, *node, arguments);
    });
  };
  const auto choose = [&](DType dtype) {
    inputs.insert(inputs.begin(), editor.AddLeaf(Scalar(dtype, dice.Below(2)), dice.OneIn(4)));
    return inputs;
  };
  Attrs attrs = {{"Tout", DTypesOf(outputs)}};
  const proto::NodeDef* wrapper = nullptr;
  size_t first_output = 0;
  if (const int kind = dice.Below(6); kind == 0) {
    attrs.Set("f", branch());
    wrapper = &editor.Add("StatefulPartitionedCall", inputs, attrs);
  } else if (kind == 1) {
    attrs.Set("branches", std::vector{branch(), branch()});
    wrapper = &editor.Add("Case", choose(DType::kInt32), attrs);
  } else if (kind == 2) {
    attrs.Set("then_branch", branch());
    attrs.Set("else_branch", branch());
    wrapper = &editor.Add("If", choose(DType::kBool), attrs);
  } else {
    // The loop carries the node's inputs, its outputs and a counter. An output may feed an input.
    first_output = inputs.size();
    for (const NamedTensor& output : outputs) {
      inputs.push_back(output.name);
      dtypes.push_back(output.dtype);
    }
    inputs.push_back(editor.AddLeaf(Scalar(DType::kInt32, 0)));
    dtypes.push_back(DType::kInt32);
    const auto test = [&](GraphEditor& cond, const Names& carried) -> Names {
      return {cond.Emit("Less", {carried.back(), cond.AddLeaf(Scalar(DType::kInt32, 3))})};
    };
    const auto turn = [&](GraphEditor& body, Names carried) {
      const Names results = Repeat(body, *node, Names(&carried[0], &carried[first_output]));
      for (size_t i = 0; i < std::min(results.size(), outputs.size()); ++i) {
        carried[first_output + i] = results[i];
        const size_t fed = dice.OneIn(2) ? 0 : dice.Below(static_cast<int64_t>(first_output));
        if (dtypes[fed] == outputs[i].dtype && !dice.OneIn(4)) carried[fed] = results[i];
      }
      carried.back() = body.Emit("AddV2", {carried.back(), body.AddLeaf(Scalar(DType::kInt32, 1))});
      return carried;
    };
    wrapper = &editor.Add("While", inputs,
                          {{"T", dtypes},
                           {"cond", AddFunction(editor, dtypes, test)},
                           {"body", AddFunction(editor, dtypes, turn)}});
  }
  const std::vector<NamedTensor>& results = editor.OutputsOf(*wrapper);
  for (size_t i = 0; i < outputs.size() && first_output + i < results.size(); ++i) {
    editor.Redirect(outputs[i].name, results[first_output + i].name, readers);
  }
  editor.Redirect('^' + node->name(), '^' + wrapper->name(), readers);
}

void WrapInFrame(GraphEditor& editor) {
  const proto::NodeDef* const node = editor.PickOperation();
  if (node == nullptr || editor.function() != nullptr) return;
  Names inputs = DataInputs(*node);
  if (inputs.empty() || editor.OutputsOf(*node).empty()) return;
  const int readers = editor.nodes().size();
  const std::string output = editor.OutputsOf(*node)[0].name;
  const auto emit = [&](std::string_view op, const Names& operands, Attrs attrs = {}) {
    attrs.Set("T", editor.DTypeOf(operands[0]));
    return editor.Emit(op, operands, attrs);
  };
  const auto repeat = [&](const Names& operands) {
    const Names results = Repeat(editor, *node, operands);
    return results.empty() ? operands[0] : results[0];
  };
  if (editor.dice().OneIn(2)) {
    const std::string test = editor.AddLeaf(Scalar(DType::kBool, editor.dice().Below(2)), false);
    for (std::string& input : inputs) input = emit("Switch", {input, test});
    const std::string otherwise = repeat(inputs);
    for (std::string& input : inputs) input += ":1";
    return editor.Redirect(output, emit("Merge", {otherwise, repeat(inputs)}), readers);
  }
  const std::string frame = editor.NewName();
  const auto enter = [&](const std::string& tensor, bool is_constant) {
    return emit("Enter", {tensor}, {{"frame_name", frame}, {"is_constant", is_constant}});
  };
  const auto number = [&](int value) { return editor.AddLeaf(Scalar(DType::kInt32, value)); };
  proto::NodeDef& count = editor.Add("Merge", {enter(number(0), false)});
  proto::NodeDef& carried = editor.Add("Merge", {enter(inputs[0], false)});
  const std::string goes_on =
      emit("LoopCond", {emit("Less", {count.name(), enter(number(2), true)})});
  const std::string counted = emit("Switch", {count.name(), goes_on}) + ":1";
  const std::string fork = emit("Switch", {carried.name(), goes_on});
  for (std::string& input : inputs) input = enter(input, true);
  inputs[0] = fork + ":1";
  count.add_input(emit("NextIteration", {emit("AddV2", {counted, enter(number(1), true)})}));
  carried.add_input(emit("NextIteration", {repeat(inputs)}));
  editor.Redirect(output, emit("Exit", {fork}), readers);
}

void WrapInVariable(GraphEditor& editor) {
  proto::NodeDef* const leaf = editor.PickLeaf();
  if (leaf == nullptr || editor.function() != nullptr || editor.OutputsOf(*leaf).empty()) return;
  Dice& dice = editor.dice();
  const int readers = editor.nodes().size();
  const auto [value, dtype] = editor.OutputsOf(*leaf)[0];
  leaf->set_op("Const");
  const bool is_reference = dice.OneIn(3);
  const std::string variable = editor.Emit(is_reference ? "VariableV2" : "VarHandleOp", {},
                                           {{"dtype", dtype}, {"shape", Shape::UnknownRank()}});
  const Attrs attrs = {{is_reference ? "T" : "dtype", dtype}};
  const auto assign = [&](std::string_view op) {
    return '^' + editor.Emit(fmt::format("{}{}", op, is_reference ? "" : "VariableOp"),
                             {variable, value}, attrs);
  };
  const std::string initializer = assign("Assign");
  editor.Sink(kSetUpNode).add_input(initializer);
  Names inputs = {variable};
  if (dice.OneIn(3)) inputs.push_back(assign(dice.Pick({"Assign", "AssignAdd"})));
  editor.Redirect(value, editor.Emit(is_reference ? "Identity" : "ReadVariableOp", inputs, attrs),
                  readers);
}

std::string AddHandle(GraphEditor& editor, std::string_view reader, DType dtype) {
  const auto reads = [&](std::string_view kind) { return reader.find(kind) != reader.npos; };
  const std::string value = editor.AddLeaf(LooseTensor::Random(editor.dice(), dtype, false));
  if (reads("Optional")) return editor.Emit("OptionalFromValue", {value});
  if (reads("List")) {
    return editor.Emit("TensorListFromTensor", {value, editor.AddLeaf(Scalar(DType::kInt32, -1))});
  }
  if (reads("TensorArray")) {
    return editor.Emit("TensorArrayV3", {editor.AddLeaf(Scalar(DType::kInt32, 3))},
                       {{"dtype", dtype}, {"dynamic_size", editor.dice().OneIn(2)}});
  }
  if (reads("Table")) {
    return editor.Emit(editor.dice().Pick({"HashTableV2", "MutableHashTableV2"}), {},
                       {{"key_dtype", dtype}, {"value_dtype", dtype}});
  }
  std::string handle =
      editor.Emit("VarHandleOp", {}, {{"dtype", dtype}, {"shape", Shape::UnknownRank()}});
  const std::string assigned = editor.Emit("AssignVariableOp", {handle, value});
  if (editor.function() == nullptr) editor.Sink(kSetUpNode).add_input('^' + assigned);
  return handle;
}

}  // namespace tracefn::fuzz
