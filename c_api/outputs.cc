// The dtypes and shapes that a TF_Graph reports. Running does not use them.
#include <algorithm>

#include "tracefn/c_api/graph.h"
#include "tracefn/runtime/formats/encoded_attr.h"
#include "tracefn/runtime/graph/declared.h"
#include "tracefn/runtime/graph/inference.h"
#include "tracefn/runtime/op/shape_rules.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/tracer/internal/registered_ops.h"

namespace tracefn::internal::c_api {
namespace {

using Infos = std::vector<TensorInfo>;

// Unknown for the back edge of a loop, whose node is described later.
TensorInfo InfoOf(TF_Output output) {
  return output.index < std::ssize(output.oper->outputs) ? output.oper->outputs[output.index]
                                                         : TensorInfo();
}

DType DTypeAttr(const SourceNode& node, std::string_view name) {
  const DType* dtype = node.attrs.Find<DType>(name);
  return dtype != nullptr ? *dtype : DType::kInvalid;
}

Shape ShapeAttr(const SourceNode& node) {
  const Shape* shape = node.attrs.Find<Shape>("shape");
  return shape != nullptr && Validate(*shape).ok() ? *shape : Shape::UnknownRank();
}

// TensorFlow 1's ops have no definitions, since they are lowered before they run.
std::optional<Infos> DescribeTf1(const SourceNode& node, const Infos& inputs) {
  std::string_view op = node.op;
  if (op.starts_with("Ref")) op.remove_prefix(3);
  const auto is_one_of = [&](std::initializer_list<std::string_view> ops) {
    return std::ranges::count(ops, op) > 0;
  };
  const TensorInfo passed = {DTypeAttr(node, "T"),
                             inputs.empty() ? Shape::UnknownRank() : inputs[0].shape};
  if (is_one_of({"Variable", "VariableV2"}))
    return Infos{{DTypeAttr(node, "dtype"), ShapeAttr(node)}};
  if (is_one_of({"LoopCond", "IsVariableInitialized"})) return Infos{{DType::kBool, Shape()}};
  if (is_one_of({"Identity", "Enter", "Exit", "NextIteration", "Assign", "AssignAdd", "AssignSub",
                 "ScatterUpdate", "ScatterAdd", "ScatterSub", "ApplyGradientDescent"})) {
    return Infos{passed};
  }
  if (op == "Switch") return Infos{passed, passed};
  if (op != "Merge") return std::nullopt;
  const bool agree =
      std::ranges::count(inputs, passed.shape, &TensorInfo::shape) == std::ssize(inputs);
  return Infos{agree ? passed : TensorInfo{passed.dtype}, {DType::kInt32, Shape()}};
}

// What the attributes alone tell, for a node that cannot run or whose inputs are not known.
std::optional<Infos> DescribeDeclared(const SourceNode& node, const OpDef& op) {
  const std::optional<int> count = DeclaredOutputCount(node, op);
  if (!count) return std::nullopt;
  Infos outputs(*count);
  for (int i = 0; i < *count; ++i) {
    const absl::StatusOr<Feed> feed = DeclaredFeed(node, i, node.name, RegisteredOps());
    if (feed.ok()) outputs[i] = {feed->dtype, feed->shape};
  }
  const auto* encoded = node.attrs.Find<EncodedAttr>("value");
  if (&op == &kConst && encoded != nullptr) {
    const Shape shape = DescribeTensor(*encoded).shape;
    if (Validate(shape).ok()) outputs[0].shape = shape;
  }
  return outputs;
}

std::optional<Infos> DescribeDefined(const SourceNode& node, const OpDef& op, const Infos& inputs,
                                     int64_t& symbols) {
  DTypes input_dtypes;
  for (const TensorInfo& input : inputs) input_dtypes.push_back(input.dtype);
  if (op.infer == nullptr || &op == &kPlaceholderWithDefault ||
      std::ranges::count(input_dtypes, DType::kInvalid) > 0) {
    return DescribeDeclared(node, op);
  }
  const absl::StatusOr<DTypes> dtypes = CheckCall(op, node.attrs, input_dtypes, Wording::kGraph);
  if (!dtypes.ok()) return DescribeDeclared(node, op);
  Infos plain;
  for (const DType dtype : *dtypes) plain.push_back({dtype});
  Infos outputs = plain;
  return InferSymbolically({op, node.attrs, inputs}, outputs, symbols).ok() ? outputs : plain;
}

Infos DescribeCall(const SourceFunction& function) {
  Infos outputs;
  for (const SourceFunction::Result& result : function.results) outputs.push_back({result.dtype});
  return outputs;
}

// Exporters write shapes down, which is all that is known of calls and of unsupported ops.
void AddRecordedShapes(TF_Operation& operation) {
  const auto* shapes = operation.node.attrs.Find<std::vector<Shape>>("_output_shapes");
  if (shapes == nullptr) return;
  if (!operation.knows_outputs) operation.outputs.resize(shapes->size());
  for (size_t i = 0; i < std::min(shapes->size(), operation.outputs.size()); ++i) {
    Shape& shape = operation.outputs[i].shape;
    const absl::StatusOr<Shape> merged = MergeShapes(shape, (*shapes)[i]);
    if (merged.ok() && Validate(*merged).ok()) shape = *merged;
  }
}

}  // namespace

void DescribeOutputs(TF_Operation& operation, const FunctionLibrary& library, int64_t& symbols) {
  SourceNode& node = operation.node;
  Infos inputs;
  for (const TF_Output input : operation.inputs) inputs.push_back(InfoOf(input));

  std::optional<Infos> outputs;
  if (const OpDef* op = RegisteredOps().Find(node.op)) {
    for (const AttrSpec& spec : op->signature().attrs) {
      if (spec.default_value && node.attrs.Find(spec.name) == nullptr) {
        node.attrs.Set(spec.name, *spec.default_value);
      }
    }
    outputs = DescribeDefined(node, *op, inputs, symbols);
    if (op == &kPlaceholder || op == &kPlaceholderWithDefault) {
      operation.placeholder_shape = ShapeAttr(node);
    }
  } else if (const auto function = library.find(node.op); function != library.end()) {
    outputs = DescribeCall(*function->second);
  } else {
    outputs = DescribeTf1(node, inputs);
  }
  operation.knows_outputs = outputs.has_value();
  operation.outputs = std::move(outputs).value_or(Infos(1));

  if (node.op == "ReadVariableOp" && inputs.size() == 1 &&
      operation.inputs[0].oper->node.op == "VarHandleOp") {
    operation.outputs[0].shape = ShapeAttr(operation.inputs[0].oper->node);
  }
  AddRecordedShapes(operation);
}

}  // namespace tracefn::internal::c_api
