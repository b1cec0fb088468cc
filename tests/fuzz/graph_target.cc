// Loads a graph and runs it, as a program would. The input's hash picks the options.
#include <ostream>

#include "tracefn/ops/debug/print_stream.h"
#include "tracefn/ops/registry.h"
#include "tracefn/ops/simd/target.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/runtime/exec/interpret.h"
#include "tracefn/runtime/formats/crc32c.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/runtime/formats/tensor_proto.h"
#include "tracefn/tests/fuzz/graph_editor.h"
#include "tracefn/tests/fuzz/targets.h"
#include "tracefn/tests/support/fuzz_seeds.h"
#include "tracefn/tracer/call_scope.h"
#include "tracefn/tracer/dump.h"
#include "tracefn/tracer/gradient_tape.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/model_access.h"
#include "tracefn/tracer/limits.h"
#include "tracefn/tracer/load/loaded_model.h"
#include "tracefn/tracer/runner.h"

namespace tracefn::fuzz {
namespace {

using namespace internal;

std::chrono::milliseconds step_timeout = std::chrono::seconds(60);

// Whether the step ended without an error. Exceptions other than the library's own escape.
bool Succeeds(absl::FunctionRef<void()> step) {
  try {
    const CallScope scope({.timeout = step_timeout});
    step();
    return true;
  } catch (const Error&) {
    return false;
  }
}

// For the runtime's own functions, whose callers count memory and report the lack of it.
bool Metered(absl::FunctionRef<void()> step) {
  return Succeeds([&] {
    try {
      MemoryMeter meter;
      step();
    } catch (const std::bad_alloc& error) {
      ThrowIfError(OutOfMemory(error));
    }
  });
}

struct Case {
  std::vector<std::string> feeds;
  std::vector<Array> inputs;
  Endpoints endpoints;
  bool has_set_up = false;
};

Case ReadCase(const proto::GraphDef& graph) {
  Case read;
  for (const proto::NodeDef& node : graph.node()) {
    read.has_set_up |= node.name() == kSetUpNode;
    if (node.op() == "Placeholder" && node.attr().contains("value")) {
      read.feeds.push_back(node.name());
      read.inputs.push_back(ValueOrThrow(ToArray(node.attr().at("value").tensor())));
    }
    if (node.name() != kFetchesNode) continue;
    for (const std::string& input : node.input()) {
      const bool is_target = input.starts_with('^');
      (is_target ? read.endpoints.targets : read.endpoints.fetches)
          .push_back(input.substr(is_target));
    }
  }
  return read;
}

void RunOpByOp(const Model& model, const Case& given, int threads) {
  Endpoints endpoints = given.endpoints;
  const MetaGraph& loaded = MetaGraphOf(model);
  for (const std::string& feed : given.feeds) {
    endpoints.feeds.push_back(ValueOrThrow(DescribeLoadedFeed(loaded, feed, AllOps())));
  }
  const auto graph = ValueOrThrow(ImportLoaded(loaded.graph, endpoints, AllOps()));
  ThrowIfError(Interpret(graph, given.inputs, threads).status());
}

std::vector<Tensor> WithFewerRows(std::vector<Tensor> tensors) {
  for (Tensor& tensor : tensors) {
    const Array& array = TensorAccess::array(tensor);
    Shape shape = array.shape();
    if (shape.rank() == 0) continue;
    shape[0] /= 2;
    tensor = TensorAccess::Make(array.View(shape).Clone());
  }
  return tensors;
}

void RunBound(const ConcreteFunction& function, const Case& given,
              const std::vector<Tensor>& inputs) {
  Runner runner(function);
  for (size_t i = 0; i < inputs.size(); ++i) runner.bind_input(given.feeds[i], inputs[i]);
  runner.prepare();
  runner.run().throw_if_error();
}

void Differentiate(const ConcreteFunction& function, const std::vector<Tensor>& inputs) {
  GradientTape tape;
  tape.watch(inputs);
  const Outputs outputs = function.call_flat(inputs);
  if (outputs.size() > 0) tape.gradient(outputs[0], inputs);
}

DumpOptions PickDump(Dice& dice) {
  return {.format = dice.Pick({"summary", "tensors", "html", "dot", "code", "json"}),
          .optimized = dice.OneIn(2)};
}

bool RunGraph(std::string_view input) {
  Dice dice(ExtendCrc32c(0, input));
  // The first is by far the slowest.
  const std::span<const SimdTarget> targets = SupportedSimdTargets();
  SetSimdTargetForTest(std::max(dice.Pick(targets), dice.Pick(targets)));
  const LoadOptions options = {.threads = dice.OneIn(4) ? 2 : 1, .exact = dice.OneIn(8)};
  Model model;
  if (!Succeeds([&] { model = load_from_buffer(input, options); })) return false;
  if (dice.OneIn(32)) Succeeds([&] { dump(model, PickDump(dice)); });

  proto::GraphDef graph;
  Case given;
  if (!ParseGraphDef(input, graph).ok() || !Metered([&] { given = ReadCase(graph); })) {
    return false;
  }
  if (given.has_set_up) Succeeds([&] { model.prune({}, {}, {kSetUpNode}).call_flat({}); });
  ConcreteFunction function;
  if (!Succeeds([&] {
        function = model.prune(given.feeds, given.endpoints.fetches, given.endpoints.targets);
      })) {
    return false;
  }
  std::vector<Tensor> inputs(given.inputs.size());
  std::ranges::transform(given.inputs, inputs.begin(),
                         [](const Array& array) { return TensorAccess::Make(array); });
  const bool compiled = Succeeds([&] { function.call_flat(inputs); });
  const bool op_by_op = Metered([&] { RunOpByOp(model, given, options.threads); });

  if (dice.OneIn(4)) Succeeds([&] { function.call_flat(inputs); });
  if (dice.OneIn(6)) Succeeds([&] { function.call_flat(WithFewerRows(inputs)); });
  if (dice.OneIn(8)) Succeeds([&] { RunBound(function, given, inputs); });
  if (dice.OneIn(12)) Succeeds([&] { Differentiate(function, inputs); });
  if (dice.OneIn(24)) Succeeds([&] { dump(function, PickDump(dice)); });
  return compiled && op_by_op;
}

// The tests of the ops give many more: see tests/support/fuzz_seeds.h.
std::vector<std::string> GraphSeeds() {
  std::vector<std::string> seeds;
  for (const auto wrap : {WrapInFunction, WrapInFunction, WrapInFunction, WrapInFunction,
                          WrapInFrame, WrapInFrame, WrapInVariable, WrapInVariable}) {
    Dice dice(seeds.size());
    proto::GraphDef graph;
    GraphEditor editor(dice, graph);
    const std::string x = editor.AddLeaf({DType::kFloat32, {2, 3}, {1, -2, 3}}, false);
    const std::string w = editor.AddLeaf({DType::kFloat32, {3, 3}, {0.5, 0.25}});
    editor.Keep(editor.Add("Relu", {editor.Emit("MatMul", {x, w})}));
    wrap(editor);
    seeds.push_back(GraphDefBytes(graph));
  }
  return seeds;
}

Tensor ZerosFor(const TensorSpec& spec) {
  Shape shape = ToShape(spec.shape());
  if (!shape.has_rank()) shape = {};
  for (int axis = 0; axis < shape.rank(); ++axis)
    shape[axis] = IsKnown(shape[axis]) ? shape[axis] : 1;
  proto::TensorProto zeros;
  zeros.set_dtype(ToProto(spec.dtype()));
  ToProto(shape, *zeros.mutable_tensor_shape());
  return TensorAccess::Make(ValueOrThrow(ToArray(zeros)));
}

}  // namespace

void SetUpProcess(std::chrono::milliseconds timeout) {
  step_timeout = timeout;
  config::set_limits({.call_memory = 8 << 20, .nodes = 2000});
  static auto& nowhere = *new std::ostream(nullptr);
  SetPrintStream(&nowhere);
}

bool RunSavedModel(const std::map<std::string, std::string_view>& files) {
  Model model;
  if (!Succeeds([&] { model = load_from_buffers(files, {.threads = 1}); })) return false;
  for (const std::string& key : model.signature_keys()) {
    Succeeds([&] {
      const ConcreteFunction function = model.signature(key);
      function.pretty_printed_signature();
      std::vector<Tensor> inputs;
      for (const TensorSpec& spec : function.inputs()) inputs.push_back(ZerosFor(spec));
      to_string(function.call_flat(inputs));
    });
  }
  return true;
}

constinit const Target kGraph = {"graph", RunGraph, GraphSeeds, MutateGraph};

}  // namespace tracefn::fuzz
