#include "tracefn/runtime/exec/interpret.h"

#include <absl/container/flat_hash_map.h>

#include "tracefn/runtime/core/parallel.h"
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

  Array Take(Value value) {
    const auto entry = live_.find(value);
    Array array = entry->second.array;
    if (--entry->second.readers_left == 0) live_.erase(entry);
    return array;
  }

 private:
  struct Entry {
    Array array;
    size_t readers_left = 0;
  };
  absl::flat_hash_map<Value, Entry> live_;
};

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
                                             int threads) {
  RETURN_IF_ERROR(CheckInputCount(graph, inputs.size()));
  LiveValues values;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    RETURN_IF_ERROR(CheckInput(graph, i, inputs[i].dtype(), inputs[i].shape()));
    values.Put(graph.inputs()[i]->output(), inputs[i]);
  }
  if (threads <= 0) threads = AvailableCores();
  for (const Node& node : graph.nodes()) {
    if (node.is_removed() || node.Is(kPlaceholder)) continue;
    if (node.Is(kConst)) {
      values.Put(node.output(), node.output().constant());
      continue;
    }
    Arrays operands;
    for (Value input : node.inputs()) operands.push_back(values.Take(input));
    DTypes dtypes;
    for (const TensorInfo& output : node.output_infos()) dtypes.push_back(output.dtype);
    absl::StatusOr<Arrays> outputs = RunChecked(node.op(), node.attrs(), operands, dtypes,
                                                {.threads = threads, .state = node.state()});
    if (!outputs.ok()) return node.Annotate(outputs.status());
    for (int i = 0; i < node.num_outputs(); ++i) values.Put(node.output(i), (*outputs)[i]);
  }
  std::vector<Array> results;
  for (Value result : graph.results()) results.push_back(values.Take(result).Owned());
  return results;
}

}  // namespace tracefn::internal
