#pragma once

#include "tracefn/runtime/core/status.h"
#include "tracefn/runtime/op/attrs.h"

namespace tracefn::internal {

// The value, which is never an EncodedAttr. Or else the reason why it is damaged, too large or of
// an unsupported kind.
absl::StatusOr<AttrValue> DecodeAttr(const EncodedAttr& attr);

}  // namespace tracefn::internal
