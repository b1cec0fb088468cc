#include "tracefn/tracer/inspect/code.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/op/control.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/inspect/cpp_calls.h"
#include "tracefn/tracer/inspect/cpp_text.h"
#include "tracefn/tracer/inspect/stand_ins.h"
#include "tracefn/tracer/inspect/text.h"

namespace tracefn::internal {
namespace {

using Kind = CppOperand::Kind;
using Texts = std::vector<std::string>;

constexpr size_t kIndent = 2;
constexpr size_t kCommentedColumns = 100;

std::string Join(const Texts& texts) { return absl::StrJoin(texts, ", "); }

std::string Together(const Texts& tensors) {
  return tensors.size() == 1 ? tensors[0] : "std::tuple(" + Join(tensors) + ")";
}

std::string_view NameOf(const Node& node) {
  return node.origins().empty() || node.origins()[0].name.empty()
             ? node.op().name
             : std::string_view(node.origins()[0].name);
}

// Followed by its type, if the line has room.
std::string Typed(std::string_view statement, const TensorInfo& type, size_t indent) {
  std::string lines = CppLines(statement, indent);
  const std::string comment = "  // " + TypeText(type);
  const size_t last_line = lines.size() - 1 - (lines.rfind('\n', lines.size() - 2) + 1);
  if (last_line + comment.size() <= kCommentedColumns) lines.insert(lines.size() - 1, comment);
  return lines;
}

class Writer {
 public:
  Writer(const Subject& subject, const Graph& graph)
      : subject_(subject), graph_(graph), has_effects_(graph.HasEffects()) {}

  std::string Write(std::string_view remarks) && {
    const std::string function = identifiers_.For(subject_.name);
    Texts parameters;
    std::string comments;
    for (const Subject::Port& input : subject_.inputs) {
      if (!subject_.IsFed(input)) continue;
      const Node& node = *graph_.inputs()[parameters.size()];
      const std::string name = identifiers_.For(input.name);
      const bool is_variable = input.dtype == DType::kResource;
      values_[node.output()] = {name, is_variable ? Kind::kVariable : Kind::kTensor};
      parameters.push_back((is_variable ? "tf::Variable " : "tf::Tensor ") +
                           (node.has_uses() ? name : "/*" + name + "*/"));
      comments += fmt::format("// {}: {}\n", name,
                              is_variable ? "a variable" : TypeText(node.output().info()));
    }
    WriteNodes(graph_);
    const std::string type = WriteResults();
    const std::string weights = WeightsType(function);
    if (!members_.empty()) parameters.insert(parameters.begin(), "const " + weights + "& weights");
    const std::string head = fmt::format(
        "#include <tracefn/tracefn.h>\n\n#include <cmath>\n{}#include <tuple>\n\n"
        "namespace tf = tracefn;\n\n",
        type.starts_with("std::map") ? "#include <map>\n" : "");
    return fmt::format("{}{}{}{}{}{}}}\n", head, Weights(weights, function), remarks, comments,
                       CppLines(fmt::format("{} {}({}) {{", type, function, Join(parameters)), 0),
                       code_);
  }

 private:
  static std::string WeightsType(std::string_view function) {
    std::string type;
    for (size_t i = 0; i < function.size(); ++i) {
      const bool starts_word = i == 0 || function[i - 1] == '_';
      if (function[i] != '_') type += starts_word ? absl::ascii_toupper(function[i]) : function[i];
    }
    return type + "Weights";
  }

  std::string Weights(const std::string& type, std::string_view function) const {
    if (members_.empty()) return "";
    std::string text = fmt::format(
        "// Variables, tables, and the constants that are too large to spell out.\n"
        "struct {} {{\n{}}};\n\n",
        type, members_);
    if (!subject_.is_loaded) return text;
    return text + fmt::format(
                      "// Takes them from the model that this code was made of.\n"
                      "{0} {1}_weights([[maybe_unused]] const tf::Model& model) {{\n"
                      "  {0} weights;\n{2}  return weights;\n}}\n\n",
                      type, function, loads_);
  }

  // Returns their type.
  std::string WriteResults() {
    const Texts results = Tensors(graph_.results());
    if (results.empty()) return "void";
    std::set<std::string_view> keys;
    Texts entries;
    for (size_t i = 0; i < results.size(); ++i) {
      const std::string& key = subject_.outputs[i].name;
      if (key != fmt::format("output_{}", i)) keys.insert(key);
      entries.push_back(fmt::format("{{{}, {}}}", CppAttr(key), results[i]));
    }
    if (results.size() > 1 && keys.size() == results.size()) {
      Line("return {" + Join(entries) + "};");
      return "std::map<std::string, tf::Tensor>";
    }
    Line("return " + Together(results) + ";");
    return results.size() == 1 ? "tf::Tensor" : "auto";
  }

  void Line(std::string_view statement) { code_ += CppLines(statement, indent_); }

  Texts Tensors(std::span<const Value> values) const {
    Texts tensors;
    for (const Value value : values) tensors.push_back(values_.at(value).AsTensor());
    return tensors;
  }

  void Define(const Node& node, Value value, const std::string& expression) {
    const std::string name = identifiers_.For(NameOf(node));
    code_ += Typed(fmt::format("tf::Tensor {} = {};", name, expression), value.info(), indent_);
    values_[value] = {name};
  }

  void WriteNodes(const Graph& graph) {
    for (const Node& node : graph.nodes()) {
      if (node.Is(kPlaceholder) || node.Is(kNoOp)) continue;
      if (node.Is(kConst)) {
        WriteConstant(node);
      } else if (node.Is(kBranch)) {
        WriteBranch(node);
      } else if (node.Is(kLoop)) {
        WriteLoop(node);
      } else if (node.Is(kFail)) {
        WriteFailure(node);
      } else {
        WriteOp(node);
      }
    }
  }

  void WriteOp(const Node& node) {
    std::vector<CppOperand> inputs;
    for (const Value input : node.inputs()) inputs.push_back(values_.at(input));
    // While nothing assigns, a variable stands for its value.
    const bool is_plain_read =
        node.op().name == "ReadVariableOp" && inputs[0].kind == Kind::kVariable && !has_effects_;
    if (is_plain_read || node.Is(kIdentity) || node.Is(kIdentityN) ||
        node.Is(kPlaceholderWithDefault)) {
      for (int i = 0; i < node.num_outputs(); ++i) values_[node.output(i)] = inputs[i];
      return;
    }
    const CppCall call = SpellCall(node, inputs);
    if (node.num_outputs() == 0) return Line(call.text + ';');
    if (!call.gives_list) return Define(node, node.output(), call.text);
    const std::string name = identifiers_.For(NameOf(node));
    Line(fmt::format("auto {} = {};", name, call.text));
    for (int i = 0; i < node.num_outputs(); ++i) {
      values_[node.output(i)] = {fmt::format("{}[{}]", name, i)};
    }
  }

  void WriteConstant(const Node& node) {
    const Array& array = node.output().constant();
    if (std::optional<std::string> literal = CppLiteral(array)) {
      const Kind kind = array.shape().rank() == 0 ? Kind::kNumber : Kind::kList;
      values_[node.output()] = {*std::move(literal), kind};
    } else if (IsSpeltOut(array)) {
      Define(node, node.output(), CppConstant(array));
    } else {
      const bool is_handle = kHandleTypes.contains(array.dtype());
      const Object* object = is_handle ? array.elements<Handle>()[0].get() : nullptr;
      CppOperand& weight = weights_[is_handle ? object : array.data()];
      if (weight.text.empty()) weight = AddWeight(node, dynamic_cast<const VariableCell*>(object));
      values_[node.output()] = weight;
    }
  }

  CppOperand AddWeight(const Node& node, const VariableCell* variable) {
    const std::string_view source = variable != nullptr ? variable->name() : NameOf(node);
    const std::string name = member_names_.For(source);
    const std::string member = "weights." + name;
    if (variable != nullptr) {
      members_ +=
          Typed("tf::Variable " + name + ';', {variable->dtype(), variable->shape()}, kIndent);
      loads_ +=
          CppLines(fmt::format("{} = model.variable({});", member, CppString(source)), kIndent);
      return {member, Kind::kVariable};
    }
    members_ += Typed("tf::Tensor " + name + ';', node.output().info(), kIndent);
    if (kHandleTypes.contains(node.output().dtype()) || indent_ > kIndent) {
      loads_ += CppLines(
          fmt::format("// {} is left to you: {} cannot be fetched.", member, CppString(source)),
          kIndent);
    } else {
      loads_ += CppLines(
          fmt::format("{} = model.prune({{}}, {{{}}})();", member, CppString(source)), kIndent);
    }
    return {member};
  }

  void WriteFailure(const Node& node) {
    Line(fmt::format("tf::Assert(false, {{{}}});", CppAttr(node.attr<std::string>("message"))));
    for (const Value output : node.outputs()) {
      values_[output] = {kAllTypes.contains(output.dtype())
                             ? CppConstant(Array(output.dtype(), {0}))
                             : "tf::Tensor()"};
    }
  }

  // The start of a statement that gives the node's outputs their names.
  std::string Receive(const Node& node, Texts& names) {
    for (int i = 0; i < node.num_outputs(); ++i) {
      const bool is_named = node.Is(kLoop) && node.num_outputs() > 1;
      names.push_back(
          identifiers_.For(NameOf(is_named ? *node.bodies()[kLoopStep].inputs()[i] : node)));
      values_[node.output(i)] = {names.back()};
    }
    if (names.size() <= 1) return names.empty() ? "" : "tf::Tensor " + names[0] + " = ";
    Line("tf::Tensor " + Join(names) + ';');
    return "std::tie(" + Join(names) + ") = ";
  }

  // A lambda, as one of a call's arguments. It takes the first inputs of the body as `carried`, and
  // captures the others, which are the last of `inputs`.
  void WriteBody(const Graph& body, const Texts& carried, std::span<const Value> inputs,
                 std::string_view end) {
    Texts parameters;
    inputs = inputs.last(body.inputs().size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Node& input = *body.inputs()[i];
      CppOperand operand = i < carried.size() ? CppOperand{carried[i]} : values_.at(inputs[i]);
      values_[input.output()] = std::move(operand);
      if (i < carried.size())
        parameters.push_back(input.has_uses() ? "auto " + carried[i] : "auto");
    }
    indent_ += 2 * kIndent;
    Line(parameters.empty() ? "[&] {" : "[&](" + Join(parameters) + ") {");
    indent_ += kIndent;
    WriteNodes(body);
    if (!body.results().empty()) Line("return " + Together(Tensors(body.results())) + ';');
    indent_ -= kIndent;
    Line(fmt::format("}}{}", end));
    indent_ -= 2 * kIndent;
  }

  // tf::cond takes only a bool, where If takes any tensor.
  std::string Truth(Value value) const {
    const std::string tensor = values_.at(value).AsTensor();
    if (value.shape().rank() > 0) return "tf::size(" + tensor + ") > 0";
    if (value.dtype() == DType::kString) return "tf::strings::length(" + tensor + ") > 0";
    return value.dtype() == DType::kBool ? tensor : "tf::cast(" + tensor + ", tf::bool_)";
  }

  void WriteBranch(const Node& node) {
    Texts names;
    const std::string start = Receive(node, names);
    Line(node.attr<bool>("by_index")
             ? fmt::format("{}tf::switch_case({},", start, values_.at(node.input(0)).text)
             : fmt::format("{}tf::cond({},", start, Truth(node.input(0))));
    for (const Graph& body : node.bodies()) {
      WriteBody(body, {}, node.inputs(), &body == &node.bodies().back() ? ");" : ",");
    }
  }

  void WriteLoop(const Node& node) {
    const std::span<const Value> initial = node.inputs().first(node.num_outputs());
    Texts names;
    Line(Receive(node, names) + "tf::while_loop(");
    WriteBody(node.bodies()[kLoopCondition], names, node.inputs(), ",");
    WriteBody(node.bodies()[kLoopStep], names, node.inputs(), names.empty() ? ");" : ",");
    if (names.empty()) return;
    Texts shapes;
    bool keeps_shapes = true;
    for (const Value output : node.outputs()) {
      shapes.push_back(CppShape(output.shape()));
      keeps_shapes = keeps_shapes && (output.dtype() == DType::kVariant ||
                                      SurelyEqual(output.shape(), initial[output.index].shape()));
    }
    code_ +=
        CppLines(Together(Tensors(initial)) +
                     (keeps_shapes ? ");" : ", {.shape_invariants = {" + Join(shapes) + "}});"),
                 indent_ + 2 * kIndent);
  }

  const Subject& subject_;
  const Graph& graph_;
  const bool has_effects_;

  Identifiers identifiers_;
  Identifiers member_names_;
  HashMap<Value, CppOperand> values_;
  HashMap<const void*, CppOperand> weights_;
  std::string members_;
  std::string loads_;
  std::string code_;
  size_t indent_ = kIndent;
};

}  // namespace

absl::StatusOr<std::string> Code(const Subject& subject) {
  const absl::StatusOr<Graph> graph = subject.Import();
  if (graph.ok()) return Writer(subject, *graph).Write("");
  const StandIns stand_ins(subject);
  const absl::StatusOr<Graph> guessed = stand_ins.subject().Import();
  if (!guessed.ok()) return graph.status();
  std::string remarks =
      "// These ops need tf::register_op, and the dtypes that they give are guesses:\n";
  for (const std::string_view op : stand_ins.names())
    remarks += CppLines("//   " + CppString(op), 0);
  return Writer(subject, *guessed).Write(remarks);
}

}  // namespace tracefn::internal
