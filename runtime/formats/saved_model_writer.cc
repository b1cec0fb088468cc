// Each function writes the message of TensorFlow's that its comment names, and lists the numbers of
// the fields that it uses.
#include "tracefn/runtime/formats/saved_model_writer.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <climits>

#include "tracefn/runtime/formats/attr_proto.h"
#include "tracefn/runtime/formats/binary_message.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/runtime/formats/on_arena.h"
#include "tracefn/runtime/formats/tensor_proto.h"

namespace tracefn::internal {
namespace {

using Kind = SavedObject::Kind;

std::string ShapeBytes(const Shape& shape) {
  const OnArena<proto::TensorShapeProto> message;
  ToProto(shape, *message);
  return message->SerializeAsString();
}

// TensorInfo.
WireMessage DenseInfo(const SignatureTensor& tensor) {
  enum { kName = 1, kDType = 2, kShape = 3 };
  return WireMessage()
      .Add(kName, tensor.tensor)
      .Add(kDType, ToProto(tensor.dtype))
      .Add(kShape, ShapeBytes(tensor.shape));
}

// TensorInfo.
WireMessage SparseInfo(const ExportedOutput& output) {
  enum { kDType = 2, kShape = 3, kCooSparse = 4 };
  enum { kValues = 1, kIndices = 2, kDenseShape = 3 };
  return WireMessage()
      .Add(kDType, ToProto(output.composite->dtype))
      .Add(kShape, ShapeBytes(output.composite->shape))
      .Add(kCooSparse, WireMessage()
                           .Add(kValues, output.parts[1].tensor)
                           .Add(kIndices, output.parts[0].tensor)
                           .Add(kDenseShape, output.parts[2].tensor));
}

// TensorInfo.
WireMessage OutputInfo(const ExportedOutput& output) {
  enum { kCompositeTensor = 5, kTypeSpec = 1, kComponents = 2 };
  if (!output.composite) return DenseInfo(output.parts[0]);
  if (!output.composite->is_ragged()) return SparseInfo(output);
  WireMessage composite = WireMessage().Add(kTypeSpec, TypeSpecBytes(*output.composite));
  for (const SignatureTensor& part : output.parts) composite.Add(kComponents, DenseInfo(part));
  return WireMessage().Add(kCompositeTensor, composite);
}

// SignatureDef.
WireMessage SignatureDef(const ExportedSignature& signature) {
  enum { kInputs = 1, kOutputs = 2, kMethodName = 3 };
  WireMessage message;
  for (const auto& input : signature.inputs) message.AddEntry(kInputs, input.key, DenseInfo(input));
  for (const auto& output : signature.outputs) {
    message.AddEntry(kOutputs, output.key, OutputInfo(output));
  }
  return message.Add(kMethodName, "tensorflow/serving/predict");
}

// The fields of StructuredValue. A tuple or a dict has its items in a field of its own.
enum { kTensorSpecValue = 33, kTypeSpecValue = 34, kTupleValue = 52, kDictValue = 53, kItems = 1 };

WireMessage TensorSpecValue(std::string_view name, const SignatureTensor& tensor) {
  enum { kName = 1, kShape = 2, kDType = 3 };
  return WireMessage().Add(kTensorSpecValue, WireMessage()
                                                 .Add(kName, name)
                                                 .Add(kShape, ShapeBytes(tensor.shape))
                                                 .Add(kDType, ToProto(tensor.dtype)));
}

WireMessage OutputValue(const ExportedOutput& output) {
  if (!output.composite) return TensorSpecValue(output.key, output.parts[0]);
  return WireMessage().Add(kTypeSpecValue, TypeSpecBytes(*output.composite));
}

// Python turns each key into an identifier, and passes the tensors in the order of those.
bool SuitPythonKeywords(const std::vector<SignatureTensor>& inputs) {
  constexpr std::string_view kReserved =
      " False None True and as assert async await break class continue def del elif else except "
      "finally for from global if import in is lambda nonlocal not or pass raise return try while "
      "with yield ";
  std::string previous;
  for (const SignatureTensor& input : inputs) {
    std::string name = input.key;
    if (name.empty() || !std::ranges::all_of(name, absl::ascii_isascii)) return false;
    std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
    if (!absl::ascii_isalpha(name[0])) name.insert(0, "arg_");
    if (name <= previous || kReserved.find(' ' + name + ' ') != kReserved.npos) return false;
    previous = std::move(name);
  }
  return true;
}

// Python's (args, kwargs).
WireMessage ArgumentsValue(const WireMessage& args, const WireMessage& kwargs) {
  return WireMessage().Add(kTupleValue, WireMessage()
                                            .Add(kItems, WireMessage().Add(kTupleValue, args))
                                            .Add(kItems, WireMessage().Add(kDictValue, kwargs)));
}

// Inputs that are stated as positional can still be passed by their keys.
WireMessage InputsValue(const std::vector<SignatureTensor>& inputs) {
  WireMessage args;
  WireMessage kwargs;
  const bool as_keywords = SuitPythonKeywords(inputs);
  for (const SignatureTensor& input : inputs) {
    const WireMessage spec = TensorSpecValue(input.key, input);
    as_keywords ? kwargs.AddEntry(kItems, input.key, spec) : args.Add(kItems, spec);
  }
  return ArgumentsValue(args, kwargs);
}

WireMessage OutputsValue(const SavedObject& function) {
  if (function.kind == Kind::kFunction) return OutputValue(function.signature.outputs[0]);
  WireMessage dict;
  for (const ExportedOutput& output : function.signature.outputs) {
    dict.AddEntry(kItems, output.key, OutputValue(output));
  }
  return WireMessage().Add(kDictValue, dict);
}

// SavedConcreteFunction.
WireMessage ConcreteFunction(const SavedObject& function) {
  enum { kBoundInputs = 2, kInputSignature = 3, kOutputSignature = 4 };
  WireMessage message;
  for (const size_t object : function.captures) {
    message.Add(kBoundInputs, static_cast<int64_t>(object));
  }
  return message.Add(kInputSignature, InputsValue(function.signature.inputs))
      .Add(kOutputSignature, OutputsValue(function));
}

// SavedConcreteFunction. No object refers to it, so its result need not be stated.
WireMessage CalleeFunction(const ExportedSignature& signature) {
  enum { kInputSignature = 3, kOutputSignature = 4, kNoneValue = 1 };
  WireMessage args;
  for (const ExportedOutput& input : signature.callee_inputs) args.Add(kItems, OutputValue(input));
  return WireMessage()
      .Add(kInputSignature, ArgumentsValue(args, {}))
      .Add(kOutputSignature, WireMessage().Add(kNoneValue, WireMessage()));
}

// SavedBareConcreteFunction.
WireMessage BareFunction(const SavedObject& function) {
  enum { kName = 1, kArgumentKeywords = 2, kAllowedPositionalArguments = 3 };
  WireMessage message = WireMessage().Add(kName, function.name);
  for (const auto& input : function.signature.inputs) message.Add(kArgumentKeywords, input.key);
  return message.Add(kAllowedPositionalArguments, function.signature.inputs.size() == 1);
}

// SavedUserObject.
WireMessage UserObject(std::string_view identifier) {
  enum { kIdentifier = 1, kVersion = 2, kProducer = 1, kMinConsumer = 2 };
  return WireMessage()
      .Add(kIdentifier, identifier)
      .Add(kVersion, WireMessage().Add(kProducer, 1).Add(kMinConsumer, 1));
}

// SavedVariable.
WireMessage Variable(const SavedObject& variable) {
  enum { kDType = 1, kShape = 2, kTrainable = 3, kName = 6 };
  return WireMessage()
      .Add(kDType, ToProto(variable.dtype))
      .Add(kShape, ShapeBytes(variable.shape))
      .Add(kTrainable, variable.trainable)
      .Add(kName, variable.name);
}

// SavedObject.
WireMessage ObjectMessage(const SavedObject& object) {
  enum { kUser = 4, kVariable = 7, kBare = 8, kConstant = 9, kResource = 10, kOperation = 1 };
  WireMessage message = ChildrenMessage(object.children);
  switch (object.kind) {
    case Kind::kPlain:
      return message.Add(kUser, UserObject("_generic_user_object"));
    case Kind::kList:
      return message.Add(kUser, UserObject("trackable_list_wrapper"));
    case Kind::kDict:
      return message.Add(kUser, UserObject("trackable_dict_wrapper"));
    case Kind::kSignatureMap:
      return message.Add(kUser, UserObject("signature_map"));
    case Kind::kVariable:
      return message.Add(kVariable, Variable(object));
    case Kind::kConstant:
      return message.Add(kConstant, WireMessage().Add(kOperation, object.name));
    case Kind::kResource:
      return message.Add(kResource, WireMessage());
    case Kind::kFunction:
    case Kind::kSignature:
      break;
  }
  return message.Add(kBare, BareFunction(object));
}

// SavedObjectGraph.
WireMessage ObjectGraph(const std::vector<SavedObject>& objects) {
  enum { kNodes = 1, kConcreteFunctions = 2 };
  WireMessage graph;
  for (const SavedObject& object : objects) graph.Add(kNodes, ObjectMessage(object));
  for (const SavedObject& object : objects) {
    if (object.kind != Kind::kFunction && object.kind != Kind::kSignature) continue;
    graph.AddEntry(kConcreteFunctions, object.name, ConcreteFunction(object));
    if (object.signature.callee.empty()) continue;
    graph.AddEntry(kConcreteFunctions, object.signature.callee, CalleeFunction(object.signature));
  }
  return graph;
}

// SaverDef.
WireMessage SaverDef(const ExportedModel& model) {
  enum { kFilenameTensor = 1, kSaveTensor = 2, kRestoreOp = 3, kVersion = 7 };
  return WireMessage()
      .Add(kFilenameTensor, model.prefix_node + ":0")
      .Add(kSaveTensor, model.save_node + ":0")
      .Add(kRestoreOp, model.restore_node)
      .Add(kVersion, 2);
}

// TensorFlow needs these to infer shapes in a function, and to take its gradient.
void DescribeArguments(const std::vector<TensorInfo>& infos, proto::FunctionDef& function) {
  std::vector<Shape> shapes;
  for (proto::OpDef::ArgDef& argument : *function.mutable_signature()->mutable_input_arg()) {
    const TensorInfo& info = infos[shapes.size()];
    const bool is_resource = argument.type() == proto::DT_RESOURCE;
    shapes.push_back(is_resource ? Shape() : info.shape);
    if (!is_resource || !kAllTypes.contains(info.dtype)) continue;
    auto& held = *argument.add_handle_data();
    held.set_dtype(ToProto(info.dtype));
    ToProto(info.shape, *held.mutable_shape());
  }
  if (!shapes.empty()) ToProto(AttrValue(shapes), (*function.mutable_attr())["_input_shapes"]);
}

absl::Status TooLarge() {
  return InvalidArgument(
      "the graph and its constants pass protobuf's limit of 2 GB; keep large tensors in variables");
}

absl::StatusOr<std::string> GraphBytes(const ExportedModel& model) {
  const OnArena<proto::GraphDef> graph_def;
  ToProto(model.graph, *graph_def);
  for (proto::FunctionDef& function : *graph_def->mutable_library()->mutable_function()) {
    const auto infos = model.arguments.find(function.signature().name());
    if (infos != model.arguments.end()) DescribeArguments(infos->second, function);
  }
  if (graph_def->ByteSizeLong() > INT_MAX) return TooLarge();
  return ReadableBytes(*graph_def);
}

// MetaGraphDef.
WireMessage MetaGraphDef(const ExportedModel& model, std::string_view graph_def) {
  enum { kInfo = 1, kGraph = 2, kSaver = 3, kSignatures = 5, kObjectGraph = 7, kTags = 4 };
  WireMessage message;
  message.Add(kInfo, WireMessage().Add(kTags, "serve"))
      .Add(kGraph, graph_def)
      .Add(kSaver, SaverDef(model));
  if (!model.init_node.empty()) {
    const ExportedOutput node = {std::string(kInitSignature), {{"", model.init_node}}};
    message.AddEntry(kSignatures, kInitSignature, SignatureDef({.outputs = {node}}));
  }
  for (const SavedObject& object : model.objects) {
    if (object.kind != Kind::kSignatureMap) continue;
    for (const auto& [key, function] : object.children) {
      message.AddEntry(kSignatures, key, SignatureDef(model.objects[function].signature));
    }
  }
  message.Add(kObjectGraph, ObjectGraph(model.objects));
  return message;
}

}  // namespace

absl::StatusOr<std::string> SavedModelBytes(const ExportedModel& model) {
  enum { kSchemaVersion = 1, kMetaGraphs = 2 };
  ASSIGN_OR_RETURN(const std::string graph_def, GraphBytes(model));
  WireMessage message;
  message.Add(kSchemaVersion, 1).Add(kMetaGraphs, MetaGraphDef(model, graph_def));
  if (message.bytes().size() > INT_MAX) return TooLarge();
  return std::move(message).bytes();
}

}  // namespace tracefn::internal
