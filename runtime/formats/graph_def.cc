#include "tracefn/runtime/formats/graph_def.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>

#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/formats/attr_proto.h"
#include "tracefn/runtime/formats/tensor_proto.h"

namespace tracefn::internal {
namespace {

// Up to this producer, a placeholder's empty shape meant an unknown rank instead of a scalar.
constexpr int kLastProducerWithoutScalarPlaceholders = 21;

SourceNode ToSourceNode(const proto::NodeDef& message, int producer) {
  CheckInterrupt();
  SourceNode node = {.name = message.name(),
                     .op = message.op(),
                     .inputs = {message.input().begin(), message.input().end()}};
  // In order, since each insertion into the middle of Attrs moves the rest.
  std::vector<std::pair<std::string_view, const proto::AttrValue*>> attrs;
  for (const auto& [name, value] : message.attr()) attrs.emplace_back(name, &value);
  std::ranges::sort(attrs);
  for (const auto& [name, value] : attrs) node.attrs.Set(name, ToAttrValue(*value));

  if (producer <= kLastProducerWithoutScalarPlaceholders && node.op == "Placeholder") {
    const Shape* shape = node.attrs.Find<Shape>("shape");
    if (shape != nullptr && shape->rank() == 0) node.attrs.Set("shape", Shape::UnknownRank());
  }
  return node;
}

SourceFunction ToSourceFunction(const proto::FunctionDef& message, int producer) {
  const proto::OpDef& signature = message.signature();
  SourceFunction function;
  function.name = signature.name();
  function.is_stateful = signature.is_stateful();
  for (const auto& argument : signature.input_arg()) {
    function.arguments.push_back({argument.name(), ToDType(argument.type())});
  }
  for (const auto& result : signature.output_arg()) {
    const auto tensor = message.ret().find(result.name());
    function.results.push_back({result.name(), ToDType(result.type()),
                                tensor == message.ret().end() ? "" : tensor->second});
  }
  function.nodes.reserve(message.node_def_size());
  for (const auto& node : message.node_def()) {
    function.nodes.push_back(ToSourceNode(node, producer));
  }
  for (const auto& effect : message.control_ret()) function.effects.push_back(effect.second);
  std::ranges::sort(function.effects);  // a map's order differs from run to run
  return function;
}

// All but the top-level nodes.
absl::StatusOr<SourceGraph> StartSourceGraph(const proto::GraphDef& graph_def) {
  SourceGraph source;
  source.producer = graph_def.versions().producer();
  source.nodes.reserve(graph_def.node_size());
  std::map<std::string_view, const proto::FunctionDef*> seen;
  for (const proto::FunctionDef& function : graph_def.library().function()) {
    const std::string& name = function.signature().name();
    if (const auto [first, is_new] = seen.emplace(name, &function); is_new) {
      source.library[name] =
          std::make_shared<SourceFunction>(ToSourceFunction(function, source.producer));
    } else if (!google::protobuf::util::MessageDifferencer::Equals(*first->second, function)) {
      return InvalidArgument("the graph has two different functions named '{}'", name);
    }
  }
  return source;
}

void ToProto(const SourceNode& node, proto::NodeDef& message) {
  message.set_name(node.name);
  message.set_op(node.op);
  for (const std::string& input : node.inputs) message.add_input(input);
  for (const Attr& attr : node.attrs)
    internal::ToProto(attr.value, (*message.mutable_attr())[attr.name]);
}

void ToProto(const SourceFunction& function, proto::FunctionDef& message) {
  proto::OpDef& signature = *message.mutable_signature();
  signature.set_name(function.name);
  signature.set_is_stateful(function.is_stateful);
  const auto describe = [](const auto& argument, proto::OpDef::ArgDef& arg) {
    arg.set_name(argument.name);
    arg.set_type(internal::ToProto(argument.dtype));
  };
  for (const auto& argument : function.arguments) describe(argument, *signature.add_input_arg());
  for (const auto& result : function.results) {
    describe(result, *signature.add_output_arg());
    if (!result.tensor.empty()) (*message.mutable_ret())[result.name] = result.tensor;
  }
  for (const SourceNode& node : function.nodes) ToProto(node, *message.add_node_def());
  for (const std::string& effect : function.effects) {
    signature.add_control_output(effect);
    (*message.mutable_control_ret())[effect] = effect;
  }
}

}  // namespace

absl::StatusOr<SourceGraph> ToSourceGraph(const proto::GraphDef& graph_def) {
  ASSIGN_OR_RETURN(SourceGraph source, StartSourceGraph(graph_def));
  for (const proto::NodeDef& node : graph_def.node()) {
    source.nodes.push_back(ToSourceNode(node, source.producer));
  }
  return source;
}

absl::StatusOr<SourceGraph> ToSourceGraph(proto::GraphDef&& graph_def) {
  ASSIGN_OR_RETURN(SourceGraph source, StartSourceGraph(graph_def));
  for (proto::NodeDef& node : *graph_def.mutable_node()) {
    source.nodes.push_back(ToSourceNode(node, source.producer));
    for (auto& [name, value] : *node.mutable_attr()) {
      if (value.has_tensor()) std::string().swap(*value.mutable_tensor()->mutable_tensor_content());
    }
  }
  return source;
}

void ToProto(const SourceGraph& source, proto::GraphDef& graph_def) {
  graph_def.Clear();
  for (const SourceNode& node : source.nodes) ToProto(node, *graph_def.add_node());
  for (const auto& [name, function] : source.library) {
    ToProto(*function, *graph_def.mutable_library()->add_function());
  }
  graph_def.mutable_versions()->set_producer(source.producer);
}

}  // namespace tracefn::internal
