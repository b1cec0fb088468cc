#include "tracefn/runtime/graph/inference.h"

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/runtime/op/signature.h"

namespace tracefn::internal {
namespace {

// Of a tensor that may take part in a computation of shapes.
constexpr int64_t kMaxSmallElements = 64;

bool IsSmall(const TensorInfo& info) {
  return info.shape.is_static() && info.shape.num_elements() <= kMaxSmallElements;
}

bool IsOpenSmallInteger(const TensorInfo& info) {
  return kIndexTypes.contains(info.dtype) && IsSmall(info) && !info.value && !info.partial_value;
}

// A failure is left for the run to report, since the node may never be needed.
void Evaluate(const Call& call, std::span<TensorInfo> outputs) {
  Arrays inputs;
  for (const TensorInfo& input : call.inputs) inputs.push_back(input.value);
  DTypes dtypes;
  for (const TensorInfo& output : outputs) dtypes.push_back(output.dtype);
  const absl::StatusOr<Arrays> results = RunChecked(call.op, call.attrs, inputs, dtypes, {});
  for (size_t i = 0; results.ok() && i < outputs.size(); ++i) outputs[i].value = (*results)[i];
}

// The input as int64 with symbols, or no array if it holds a number that would look like one.
Array WithSymbols(const InferContext& context, const TensorInfo& input, int index) {
  const Dims elements = *context.partial_ints(index);
  if (std::ranges::count(elements, kLowestKnown) > 0) return {};
  return MakeArray<int64_t>(input.shape, elements);
}

// An op that only moves elements moves symbols just as well.
void MoveSymbols(const Call& call, std::span<TensorInfo> outputs) {
  InferContext context(call, outputs);
  const Signature& signature = call.op.signature();
  Arrays inputs;
  bool any_told = false;
  for (int i = 0; i < context.num_inputs(); ++i) {
    const TensorInfo& input = call.inputs[i];
    const ArgSpec& arg = signature.InputAt(i, context.num_inputs(), call.attrs);
    const bool moved = !arg.known && arg.type_attr == signature.outputs[0].type_attr;
    inputs.push_back(moved ? WithSymbols(context, input, i) : input.value);
    if (!inputs.back()) return;
    any_told = any_told || (moved && (input.value || input.partial_value));
  }
  if (!any_told) return;
  const absl::StatusOr<Arrays> results =
      RunChecked(call.op, call.attrs, inputs, DTypes(outputs.size(), DType::kInt64), {});
  for (int i = 0; results.ok() && i < context.num_outputs(); ++i) {
    context.set_ints(i, (*results)[i].elements<int64_t>());
  }
}

void InferValues(const Call& call, std::span<TensorInfo> outputs) {
  if (call.op.Has(kForwardsInputs)) {
    std::ranges::copy(call.inputs.first(outputs.size()), outputs.begin());
  } else if (call.op.Has(kEffect | kStateful) || outputs.empty() || call.inputs.empty() ||
             !std::ranges::all_of(outputs, IsOpenSmallInteger) ||
             !std::ranges::all_of(call.inputs, IsSmall)) {
    return;
  } else if (std::ranges::all_of(call.inputs, [](auto& input) { return !!input.value; })) {
    Evaluate(call, outputs);
  } else if (call.op.Has(kMovesElements)) {
    MoveSymbols(call, outputs);
  }
}

}  // namespace

void NameUnknownDims(Shape& shape, int64_t& symbols) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == kUnknown) shape[axis] = SymbolNumber(symbols++);
  }
}

absl::Status InferSymbolically(const Call& call, std::span<TensorInfo> outputs, int64_t& symbols) {
  RETURN_IF_ERROR(Infer(call, outputs));
  InferValues(call, outputs);
  for (TensorInfo& output : outputs) NameUnknownDims(output.shape, symbols);
  return absl::OkStatus();
}

}  // namespace tracefn::internal
