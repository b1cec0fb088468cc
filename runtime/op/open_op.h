// An op that a user supplies. It takes any inputs and attributes, and only asking it tells how many
// outputs it has, and of which dtypes.
#pragma once

#include <span>

#include "tracefn/runtime/op/context.h"

namespace tracefn::internal {

// Stands in for the `infer` and `prepare` of the OpDef whose Signature points to it.
class OpenOp {
 public:
  // The attribute in which a call carries its output dtypes. CheckCall reads it.
  static constexpr std::string_view kOutputTypes = "_output_types";

  virtual ~OpenOp() = default;

  // Sets that attribute, which whoever makes a call must do first.
  virtual absl::Status AddOutputTypes(Attrs& attrs, std::span<const TensorInfo> inputs) const = 0;
  virtual absl::Status Infer(const Call& call, std::span<TensorInfo> outputs) const = 0;
  virtual KernelPtr Prepare(const Call& call, std::span<const TensorInfo> outputs) const = 0;
};

}  // namespace tracefn::internal
