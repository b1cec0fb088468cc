#include "tracefn/runtime/exec/interpret.h"

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/runtime/core/parallel.h"
#include "tracefn/runtime/op/control.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/op/structural.h"

namespace tracefn::internal {
namespace {

// Holds each computed value until its last reader has taken it.
class LiveValues {
 public:
  void Put(Value value, Array array) {
    if (!value.uses().empty()) live_[value] = {std::move(array), value.uses().size()};
  }

  Arrays TakeAll(std::span<const Value> values) {
    Arrays arrays;
    for (Value value : values) arrays.push_back(Take(value));
    return arrays;
  }

 private:
  Array Take(Value value) {
    const auto entry = live_.find(value);
    if (--entry->second.readers_left > 0) return entry->second.array;
    Array last = std::move(entry->second.array);
    live_.erase(entry);
    return last;
  }

  struct Entry {
    Array array;
    size_t readers_left = 0;
  };
  HashMap<Value, Entry> live_;
};

struct Setting {
  int threads;
  const ValueObserver& observer;
};

absl::StatusOr<Arrays> RunGraph(const Graph& graph, Arrays inputs, const Setting& setting);

absl::StatusOr<Arrays> RunBranch(const Node& node, Arrays inputs, const Setting& setting) {
  const absl::StatusOr<int> choice =
      ChooseBody(node.attrs(), static_cast<int>(node.bodies().size()), inputs[0].dtype(),
                 inputs[0].shape(), inputs[0].data());
  if (!choice.ok()) return node.Annotate(choice.status());
  inputs.erase(inputs.begin());
  return RunGraph(node.bodies()[*choice], std::move(inputs), setting);
}

absl::StatusOr<Arrays> RunLoop(const Node& node, Arrays inputs, const Setting& setting) {
  const Arrays unchanging(inputs.begin() + node.num_outputs(), inputs.end());
  for (;;) {
    ASSIGN_OR_RETURN(const Arrays test, RunGraph(node.bodies()[kLoopCondition], inputs, setting));
    const absl::StatusOr<bool> goes_on = IsTrue(test[0].dtype(), test[0].shape(), test[0].data());
    if (!goes_on.ok()) return node.Annotate(goes_on.status());
    if (!*goes_on) break;
    ASSIGN_OR_RETURN(inputs, RunGraph(node.bodies()[kLoopStep], std::move(inputs), setting));
    inputs.insert(inputs.end(), unchanging.begin(), unchanging.end());
  }
  inputs.resize(node.num_outputs());
  return inputs;
}

absl::StatusOr<Arrays> RunNode(const Node& node, Arrays inputs, const Setting& setting) {
  if (node.Is(kConst)) return Arrays{node.output().constant()};
  if (node.Is(kBranch)) return RunBranch(node, std::move(inputs), setting);
  if (node.Is(kLoop)) return RunLoop(node, std::move(inputs), setting);
  if (node.op().Has(kForwardsInputs)) return inputs;
  EagerOptions options = {.threads = setting.threads, .state = node.state()};
  for (size_t i = 0; i < std::min<size_t>(inputs.size(), 64); ++i) {
    if (inputs[i].dtype() == DType::kVariant && inputs[i].is_unique())
      options.last_uses |= uint64_t{1} << i;
  }
  DTypes dtypes;
  for (const TensorInfo& output : node.output_infos()) dtypes.push_back(output.dtype);
  absl::StatusOr<Arrays> outputs = RunChecked(node.op(), node.attrs(), inputs, dtypes, options);
  if (!outputs.ok()) return node.Annotate(outputs.status());
  return outputs;
}

absl::StatusOr<Arrays> RunGraph(const Graph& graph, Arrays inputs, const Setting& setting) {
  CheckInterrupt();  // a loop may have no op that does
  LiveValues values;
  for (size_t i = 0; i < inputs.size(); ++i)
    values.Put(graph.inputs()[i]->output(), std::move(inputs[i]));
  for (const Node& node : graph.nodes()) {
    if (node.is_removed() || node.Is(kPlaceholder)) continue;
    ASSIGN_OR_RETURN(Arrays outputs, RunNode(node, values.TakeAll(node.inputs()), setting));
    for (int i = 0; i < node.num_outputs(); ++i) {
      if (setting.observer) setting.observer(node, outputs[i]);
      values.Put(node.output(i), std::move(outputs[i]));
    }
  }
  return values.TakeAll(graph.results());
}

}  // namespace

absl::Status CheckInputCount(const Graph& graph, size_t count) {
  if (count == graph.inputs().size()) return absl::OkStatus();
  return InvalidArgument("the function takes {} inputs, but is given {}", graph.inputs().size(),
                         count);
}

absl::Status CheckInput(const Graph& graph, int index, DType dtype, const Shape& shape) {
  const Node& input = *graph.inputs()[index];
  const TensorInfo& declared = input.output().info();
  const std::string& name = input.origins()[0].name;
  if (dtype != declared.dtype) {
    return InvalidArgument("input '{}' must be {}, but is {}", name, NameOf(declared.dtype),
                           NameOf(dtype));
  }
  if (!shape.is_static() || !Compatible(shape, declared.shape)) {
    return InvalidArgument("input '{}' must have shape {}, but has shape {}", name, declared.shape,
                           shape);
  }
  return Validate(shape);
}

absl::StatusOr<std::vector<Array>> Interpret(const Graph& graph, std::span<const Array> inputs,
                                             int threads, const ValueObserver& observer) {
  MemoryMeter meter;
  RETURN_IF_ERROR(CheckInputCount(graph, inputs.size()));
  for (int i = 0; i < std::ssize(inputs); ++i) {
    RETURN_IF_ERROR(CheckInput(graph, i, inputs[i].dtype(), inputs[i].shape()));
    if (observer) observer(*graph.inputs()[i], inputs[i]);
  }
  ASSIGN_OR_RETURN(const Arrays arrays,
                   RunGraph(graph, {inputs.begin(), inputs.end()},
                            {threads > 0 ? threads : AvailableCores(), observer}));
  std::vector<Array> results(arrays.size());
  std::ranges::transform(arrays, results.begin(), &Array::Owned);
  return results;
}

}  // namespace tracefn::internal
