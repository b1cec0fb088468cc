#include "tracefn/runtime/exec/live_step.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

// A rehearsal's data are made up, and so is a size that follows from them.
constexpr int64_t kMaxRehearsedElements = 1 << 22;

}  // namespace

absl::Status Resize(Array& array, DType dtype, const Shape& shape) {
  if (array && array.shape() == shape) return absl::OkStatus();
  array = {};  // frees the old memory first
  ASSIGN_OR_RETURN(array, Allocate(dtype, shape));
  return absl::OkStatus();
}

bool LiveStep::Rehearse(bool computes) {
  const auto is_missing = [&](const Place& place) {
    return plan().buffers[place.buffer].kind == Buffer::Kind::kSized &&
           !setting_.sized[place.buffer];
  };
  is_rehearsing_ = true;
  const absl::Cleanup end = [&] { is_rehearsing_ = false; };
  if (std::ranges::none_of(plan().inputs_of(step()), is_missing) && RehearseOnInputs(computes)) {
    return true;
  }
  for (const Place& output : plan().outputs_of(step())) {
    if (std::exchange(setting_.sized[output.buffer], {})) ForgetOutputs();
  }
  return false;
}

absl::StatusOr<void*> LiveStep::Allocate(int output, const Shape& shape) {
  const int operand = step().num_inputs + output;
  const int buffer = plan().outputs_of(step())[output].buffer;
  const TensorInfo& planned = step().infos[operand];
  Array& array = setting_.sized[buffer];
  if (!array || array.shape() != shape) {
    if (shape == planned.shape) return setting_.operands[operand];
    if (!Compatible(shape, planned.shape)) {
      return InvalidArgument("output {} has shape {}, but the graph implies {}", output, shape,
                             planned.shape);
    }
    if (is_rehearsing_ && shape.num_elements() > kMaxRehearsedElements) {
      return ResourceExhausted("shape {} is too large to rehearse", shape);
    }
    RETURN_IF_ERROR(Resize(array, planned.dtype, shape));
  }
  return setting_.operands[operand] = array.mutable_data();
}

}  // namespace tracefn::internal
