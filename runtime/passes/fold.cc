#include "tracefn/runtime/passes/fold.h"

#include <algorithm>

#include "tracefn/runtime/core/limits.h"
#include "tracefn/runtime/op/signature.h"

namespace tracefn::internal {
namespace {

// A result may be this much larger than its inputs. The factor lets weights be cast to a wider
// type.
constexpr int64_t kGrowthBytes = 256 << 10;
constexpr int64_t kGrowthFactor = 4;
constexpr double kMaxFoldNanos = 100e6;
// Results count as work too, so that the budget bounds their memory.
constexpr double kNanosPerByte = 1;

bool IsConstant(const TensorInfo& info) { return static_cast<bool>(info.value); }

size_t TextBytes(const Array& array) {
  if (array.dtype() != DType::kString) return 0;
  size_t bytes = 0;
  for (const std::string& text : array.elements<std::string>()) bytes += text.size();
  return bytes;
}

// Folding Shape(x) must not hide that computing x fails.
struct ReadForShape {
  // They would go with the folded node, although they do more than pass dimensions along.
  std::vector<Node*> producers;
  // A conditional or a loop computes only the outputs that are read, so the node must stay.
  bool is_last_reader_of_body = false;
};

ReadForShape FindReadForShape(const Node& node) {
  ReadForShape read;
  std::vector<Value> pending(node.inputs().begin(), node.inputs().end());
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (!value.node->bodies().empty() && value.uses().size() == 1)
      read.is_last_reader_of_body = true;
    if (value.constant() || value.node->must_run()) continue;
    if (!value.info().partial_value) {
      read.producers.push_back(value.node);
    } else if (value.SoleReader() != nullptr) {
      pending.insert(pending.end(), value.node->inputs().begin(), value.node->inputs().end());
    }
  }
  return read;
}

}  // namespace

FoldingBudget::FoldingBudget() : nanos(1e6 * static_cast<double>(ValueOf(Limit::kFoldingWork))) {}

std::optional<Arrays> FoldedOutputs(const Node& node, std::span<const TensorInfo> inputs,
                                    std::span<const TensorInfo> outputs, FoldingBudget& budget) {
  if (node.op().Has(kEffect | kStateful)) return std::nullopt;
  // A list that is a constant could never be changed in place.
  if (std::ranges::count(outputs, DType::kVariant, &TensorInfo::dtype) > 0) return std::nullopt;
  Arrays arrays;
  if (std::ranges::all_of(outputs, IsConstant)) {
    for (const TensorInfo& output : outputs) arrays.push_back(output.value);
    return arrays;
  }
  if (budget.nanos <= 0 || !std::ranges::all_of(inputs, IsConstant)) return std::nullopt;
  double nanos = 0;
  EagerOptions limits = {.max_output_bytes = kGrowthBytes,
                         .max_nanos = std::min(kMaxFoldNanos, budget.nanos),
                         .estimated_nanos = &nanos};
  for (const TensorInfo& input : inputs) {
    arrays.push_back(input.value);
    limits.max_output_bytes += kGrowthFactor * static_cast<int64_t>(input.value.bytes());
  }
  limits.max_output_bytes =
      std::min(limits.max_output_bytes, static_cast<int64_t>(budget.nanos / kNanosPerByte));
  DTypes dtypes;
  for (const TensorInfo& output : outputs) dtypes.push_back(output.dtype);
  absl::StatusOr<Arrays> results = RunChecked(node.op(), node.attrs(), arrays, dtypes, limits);
  budget.nanos -= nanos;
  if (!results.ok()) return std::nullopt;
  for (const Array& result : *results) {
    if (!result.is_unique()) continue;  // a view
    budget.nanos -= kNanosPerByte * static_cast<double>(result.bytes() + TextBytes(result));
  }
  return *std::move(results);
}

std::optional<std::vector<Value>> Fold(Graph& graph, Node& node, FoldingBudget& budget) {
  std::optional<Arrays> arrays =
      FoldedOutputs(node, node.input_infos(), node.output_infos(), budget);
  if (!arrays) return std::nullopt;
  const auto [guarded, stays] = FindReadForShape(node);
  for (Node* producer : guarded) graph.SetMustRun(*producer, true);

  graph.SetMustRun(node, true);  // spares a search of all outputs for a use after each one goes
  std::vector<Value> constants;
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (node.output(i).uses().empty()) continue;
    const Origin origin = node.origins().empty() ? Origin() : node.origins()[0];
    constants.push_back(graph.AddConstant(std::move((*arrays)[i]), origin));
    graph.ReplaceUses(node.output(i), constants.back());
  }
  graph.SetMustRun(node, stays);

  for (Node* producer : guarded) {
    if (producer->has_uses() || producer->inputs().empty()) graph.SetMustRun(*producer, false);
  }
  return constants;
}

}  // namespace tracefn::internal
