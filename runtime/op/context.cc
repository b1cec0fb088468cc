#include "tracefn/runtime/op/context.h"

#include <absl/strings/cord.h>

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/open_op.h"
#include "tracefn/runtime/op/signature.h"

namespace tracefn::internal {
namespace {

constexpr char kBlameKey[] = "tracefn/blame";

}  // namespace

const AttrValue* OpContext::FindAttr(std::string_view name) const {
  return internal::FindAttr(call_.op, call_.attrs, name);
}

std::optional<Dims> InferContext::partial_ints(int input) const {
  const TensorInfo& known = info(input);
  if (known.value) return ReadIndices(known.value);
  if (known.partial_value) {
    const auto elements = known.partial_value.elements<int64_t>();
    return Dims(elements.begin(), elements.end());
  }
  // Nothing that spells out a shape, axes or paddings is longer.
  const int64_t count = known.shape.num_elements();
  if (!IsKnown(count) || count > 2 * kMaxRank) return std::nullopt;
  return Dims(count, kUnknown);
}

std::optional<Dims> InferContext::ints(int input) const {
  std::optional<Dims> elements = partial_ints(input);
  return elements && std::ranges::all_of(*elements, IsKnown) ? elements : std::nullopt;
}

void InferContext::set_ints(int output, std::span<const int64_t> elements) {
  TensorInfo& result = outputs_[output];
  if (result.shape.num_elements() != std::ssize(elements)) return;
  if (std::ranges::all_of(elements, IsKnown)) {
    result.value = MakeIndexArray(result.dtype, result.shape, elements);
  } else {
    result.partial_value = MakeArray(result.shape, elements);
  }
}

Dims PrepareContext::ints(int input) const { return ReadIndices(value(input)); }

absl::Status Infer(const Call& call, std::span<TensorInfo> outputs) {
  CheckInterrupt();  // for tracing, importing, planning and eager calls alike
  InferContext context(call, outputs);
  if (call.op.infer != nullptr) {
    RETURN_IF_ERROR(call.op.infer(context));
  } else if (const OpenOp* open = call.op.signature().open) {
    RETURN_IF_ERROR(open->Infer(call, outputs));
  }
  for (const TensorInfo& output : outputs) RETURN_IF_ERROR(Validate(output.shape));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> Prepare(const Call& call, std::span<const TensorInfo> outputs,
                                  PrepareOptions options) {
  if (call.op.prepare == nullptr) {
    if (const OpenOp* open = call.op.signature().open) return open->Prepare(call, outputs);
    return InvalidArgument("{} only has a meaning inside a graph", call.op.name);
  }
  if (!call.op.Has(kSizesOutputs)) {
    bool all_empty = !call.op.outputs.empty();
    for (const TensorInfo& output : outputs) {
      RETURN_IF_ERROR(CheckAllocatable(output.dtype, output.shape));
      all_empty = all_empty && output.shape.num_elements() == 0;
    }
    if (all_empty && !call.op.Has(kEffect)) return KernelPtr();
  }
  PrepareContext context(call, outputs, options);
  return call.op.prepare(context);
}

absl::Status Blame(int member, absl::Status status) {
  status.SetPayload(kBlameKey, absl::Cord(ToAbsl(std::to_string(member))));
  return status;
}

int BlamedMember(const absl::Status& status) {
  const auto member = status.GetPayload(kBlameKey);
  return member ? std::stoi(std::string(*member)) : 0;
}

}  // namespace tracefn::internal
