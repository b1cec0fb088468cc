#include "tracefn/c_api/graph.h"

#include "tracefn/c_api/boundary.h"
#include "tracefn/runtime/formats/attr_proto.h"
#include "tracefn/runtime/formats/binary_message.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/runtime/formats/on_arena.h"
#include "tracefn/runtime/op/shape_rules.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/tracer/internal/registered_ops.h"

namespace tracefn::internal::c_api {
namespace {

bool HasOutput(TF_Output output) {
  return output.oper != nullptr && output.index >= 0 &&
         output.index < std::ssize(output.oper->outputs);
}

// Calls `use` on the shape of an output, under the lock.
template <typename Use>
void WithShape(const TF_Graph* graph, TF_Output output, TF_Status* status, Use use) {
  Report(status, [&]() -> absl::Status {
    if (output.oper == nullptr || output.oper->graph != graph->state.get()) {
      return InvalidArgument("the operation is not one of this graph");
    }
    const std::lock_guard lock(graph->state->mutex);
    if (!HasOutput(output)) {
      return OutOfRange("node '{}' has no output {}: it has {}", output.oper->node.name,
                        output.index, output.oper->outputs.size());
    }
    return use(output.oper->outputs[output.index].shape);
  });
}

enum class Side { kInput, kOutput };

absl::StatusOr<int> ListLength(const TF_Operation* oper, Side side, std::string_view argument) {
  if (oper == nullptr) return InvalidArgument("the operation is null");
  const TF_Operation& operation = *oper;
  const SourceNode& node = operation.node;
  const OpDef* op = RegisteredOps().Find(node.op);
  if (op == nullptr) return Unimplemented("the arguments of the op {} are not known", node.op);
  const Signature& signature = op->signature();
  const std::vector<ArgSpec>& arguments =
      side == Side::kInput ? signature.inputs : signature.outputs;
  if (std::ranges::count(arguments, argument, &ArgSpec::name) == 0) {
    return InvalidArgument("the op {} has no {} named '{}'", node.op,
                           side == Side::kInput ? "input" : "output", argument);
  }
  const std::lock_guard lock(operation.graph->mutex);
  const int count =
      static_cast<int>(side == Side::kInput ? operation.inputs.size() : operation.outputs.size());
  int length = 0;
  for (int i = 0; i < count; ++i) {
    length += argument == (side == Side::kInput ? signature.InputAt(i, count, node.attrs).name
                                                : NameOutput(*op, node.attrs, i).argument);
  }
  return length;
}

}  // namespace

SourceGraph GraphState::ToSource() const {
  SourceGraph source = {{}, library, producer};
  source.nodes.reserve(operations.size());
  for (const auto& operation : operations) source.nodes.push_back(operation->node);
  return source;
}

extern "C" {

TF_Graph* TF_NewGraph() { return NewOrNull<TF_Graph>(); }
void TF_DeleteGraph(TF_Graph* graph) { delete graph; }

TF_Operation* TF_GraphOperationByName(TF_Graph* graph, const char* name) {
  const std::lock_guard lock(graph->state->mutex);
  const auto found = graph->state->by_name.find(TextOf(name));
  return found != graph->state->by_name.end() ? found->second : nullptr;
}

TF_Operation* TF_GraphNextOperation(TF_Graph* graph, size_t* position) {
  const std::lock_guard lock(graph->state->mutex);
  const Operations& operations = graph->state->operations;
  return *position < operations.size() ? operations[(*position)++].get() : nullptr;
}

int TF_GraphNumFunctions(TF_Graph* graph) {
  const std::lock_guard lock(graph->state->mutex);
  return static_cast<int>(graph->state->library.size());
}

void TF_GraphToGraphDef(TF_Graph* graph, TF_Buffer* graph_def, TF_Status* status) {
  Report(status, [&] {
    const std::lock_guard lock(graph->state->mutex);
    const OnArena<proto::GraphDef> message;
    ToProto(graph->state->ToSource(), *message);
    for (int i = 0; i < message->node_size(); ++i) {
      message->mutable_node(i)->set_device(graph->state->operations[i]->device);
    }
    const absl::StatusOr<std::string> bytes = ReadableBytes(*message);
    return bytes.ok() ? Fill(graph_def, *bytes) : bytes.status();
  });
}

void TF_GraphVersions(TF_Graph* graph, TF_Buffer* version_def, TF_Status* status) {
  Report(status, [&] {
    const std::lock_guard lock(graph->state->mutex);
    const OnArena<proto::VersionDef> message;
    message->set_producer(graph->state->producer);
    return Fill(version_def, message->SerializeAsString());
  });
}

int TF_GraphGetTensorNumDims(TF_Graph* graph, TF_Output output, TF_Status* status) {
  int rank = -1;
  WithShape(graph, output, status, [&](const Shape& shape) {
    if (shape.has_rank()) rank = shape.rank();
    return absl::OkStatus();
  });
  return rank;
}

void TF_GraphGetTensorShape(TF_Graph* graph, TF_Output output, int64_t* dims, int num_dims,
                            TF_Status* status) {
  WithShape(graph, output, status, [&](const Shape& shape) {
    const int rank = shape.has_rank() ? shape.rank() : -1;
    if (num_dims != rank)
      return InvalidArgument("Expected rank is {} but actual rank is {}", num_dims, rank);
    for (int axis = 0; axis < rank; ++axis) dims[axis] = IsKnown(shape[axis]) ? shape[axis] : -1;
    return absl::OkStatus();
  });
}

void TF_GraphSetTensorShape(TF_Graph* graph, TF_Output output, const int64_t* dims, int num_dims,
                            TF_Status* status) {
  WithShape(graph, output, status, [&](Shape& shape) -> absl::Status {
    if (num_dims < 0) return absl::OkStatus();
    Dims given;
    for (const int64_t dim : SpanOf(dims, num_dims)) given.push_back(dim == -1 ? kUnknown : dim);
    RETURN_IF_ERROR(Validate(given));
    ASSIGN_OR_RETURN(shape, MergeShapes(shape, given));
    return absl::OkStatus();
  });
}

const char* TF_OperationName(TF_Operation* oper) { return oper->node.name.c_str(); }
const char* TF_OperationOpType(TF_Operation* oper) { return oper->node.op.c_str(); }
const char* TF_OperationDevice(TF_Operation* oper) { return oper->device.c_str(); }

void TF_OperationToNodeDef(TF_Operation* oper, TF_Buffer* node_def, TF_Status* status) {
  Report(status, [&] {
    const OnArena<proto::GraphDef> message;
    ToProto(SourceGraph{{oper->node}, {}}, *message);
    message->mutable_node(0)->set_device(oper->device);
    return Fill(node_def, message->node(0).SerializeAsString());
  });
}

int TF_OperationNumOutputs(TF_Operation* oper) {
  const std::lock_guard lock(oper->graph->mutex);
  return static_cast<int>(oper->outputs.size());
}

TF_DataType TF_OperationOutputType(TF_Output output) {
  if (output.oper == nullptr) return {};
  const std::lock_guard lock(output.oper->graph->mutex);
  if (!HasOutput(output)) return {};
  const auto type = static_cast<int>(output.oper->outputs[output.index].dtype);
  return static_cast<TF_DataType>(type <= TF_UINT4 ? type : 0);
}

int TF_OperationOutputListLength(TF_Operation* oper, const char* argument, TF_Status* status) {
  return ReportOr(-1, status, [&] { return ListLength(oper, Side::kOutput, TextOf(argument)); });
}

int TF_OperationOutputNumConsumers(TF_Output output) {
  return TF_OperationOutputConsumers(output, nullptr, 0);
}

int TF_OperationOutputConsumers(TF_Output output, TF_Input* consumers, int max) {
  const std::lock_guard lock(output.oper->graph->mutex);
  int count = 0;
  for (const TF_Input& consumer : output.oper->consumers) {
    if (TF_OperationInput(consumer).index != output.index) continue;
    if (count < max) consumers[count] = consumer;
    ++count;
  }
  return count;
}

int TF_OperationNumInputs(TF_Operation* oper) { return static_cast<int>(oper->inputs.size()); }

TF_DataType TF_OperationInputType(TF_Input input) {
  return TF_OperationOutputType(TF_OperationInput(input));
}

int TF_OperationInputListLength(TF_Operation* oper, const char* argument, TF_Status* status) {
  return ReportOr(-1, status, [&] { return ListLength(oper, Side::kInput, TextOf(argument)); });
}

TF_Output TF_OperationInput(TF_Input input) {
  if (input.index < 0 || input.index >= std::ssize(input.oper->inputs)) return {nullptr, -1};
  return input.oper->inputs[input.index];
}

void TF_OperationAllInputs(TF_Operation* oper, TF_Output* inputs, int max) {
  Store(oper->inputs, inputs, max);
}

int TF_OperationNumControlInputs(TF_Operation* oper) {
  return TF_OperationGetControlInputs(oper, nullptr, 0);
}

int TF_OperationGetControlInputs(TF_Operation* oper, TF_Operation** inputs, int max) {
  return Store(oper->control_inputs, inputs, max);
}

int TF_OperationNumControlOutputs(TF_Operation* oper) {
  return TF_OperationGetControlOutputs(oper, nullptr, 0);
}

int TF_OperationGetControlOutputs(TF_Operation* oper, TF_Operation** outputs, int max) {
  const std::lock_guard lock(oper->graph->mutex);
  return Store(oper->control_outputs, outputs, max);
}

}  // extern "C"
}  // namespace tracefn::internal::c_api
