#pragma once

#include "tracefn/runtime/core/array.h"
#include "tracefn/runtime/core/shape.h"

namespace tracefn::internal {

// What is known of a tensor before it is computed.
struct TensorInfo {
  DType dtype = DType::kInvalid;
  Shape shape = Shape::UnknownRank();
  // Its elements, if it is a constant.
  Array value = {};
  // Or, for a small int32 or int64 tensor, an int64 array in which some are symbols or kUnknown.
  Array partial_value = {};

  static TensorInfo Of(const Array& constant) {
    return {constant.dtype(), constant.shape(), constant};
  }
};

using TensorInfos = absl::InlinedVector<TensorInfo, 3>;

}  // namespace tracefn::internal
