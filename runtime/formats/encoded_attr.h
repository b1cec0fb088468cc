#pragma once

#include "tracefn/runtime/core/status.h"
#include "tracefn/runtime/op/attrs.h"
#include "tracefn/runtime/op/tensor_info.h"

namespace tracefn::internal {

// The value, which is never an EncodedAttr. Or else the reason why it is damaged, too large or of
// an unsupported kind.
absl::StatusOr<AttrValue> DecodeAttr(const EncodedAttr& attr);

// The dtype and shape that a tensor declares, without expanding it. Unknown for anything else.
TensorInfo DescribeTensor(const EncodedAttr& attr);

}  // namespace tracefn::internal
