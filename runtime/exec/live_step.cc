#include "tracefn/runtime/exec/live_step.h"

#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {

absl::Status Resize(Array& array, DType dtype, const Shape& shape) {
  if (array && array.shape() == shape) return absl::OkStatus();
  array = {};  // frees the old memory first
  ASSIGN_OR_RETURN(array, Allocate(dtype, shape));
  return absl::OkStatus();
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
    RETURN_IF_ERROR(Resize(array, planned.dtype, shape));
  }
  return setting_.operands[operand] = array.mutable_data();
}

}  // namespace tracefn::internal
