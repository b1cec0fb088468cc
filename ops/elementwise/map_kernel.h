// The kernel of an op that applies one Row to inputs that broadcast.
#pragma once

#include "tracefn/ops/elementwise/row.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {

// For ops that line an input up with the output in a way of their own.
struct Reshaped {
  int input = -1;
  const Shape* shape = nullptr;
};

// For an op with at most three inputs.
KernelPtr MakeMapKernel(const PrepareContext& context, Row row, Reshaped reshaped = {});

// The same, after refusing integer divisors that are zero and exponents that are negative.
KernelPtr MakeMapKernel(const PrepareContext& context, Operation operation);

// The `prepare` of most elementwise ops.
template <Operation kOperation>
absl::StatusOr<KernelPtr> PrepareMap(PrepareContext& context) {
  return MakeMapKernel(context, kOperation);
}

// Broadcasts all inputs together.
absl::Status InferBroadcast(InferContext& context);

// Whether the two broadcast in every run.
bool SurelyBroadcast(const Shape& a, const Shape& b);

// KernelNeeds::overwritable_inputs, for a kernel that reads an element before it writes its place.
uint64_t InputsAsLargeAsOutput(const PrepareContext& context);

}  // namespace tracefn::internal
