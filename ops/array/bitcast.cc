#include "tracefn/ops/array/bitcast.h"

#include <cstring>

#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {
namespace {

// A wide element is a row of narrow ones along the last axis.
absl::Status InferBitcast(InferContext& context) {
  const Shape& input = context.shape(0);
  if (!input.has_rank()) return absl::OkStatus();
  const auto from = static_cast<int64_t>(SizeOf(context.dtype(0)));
  const auto to = static_cast<int64_t>(SizeOf(context.output_dtype()));
  Dims dims(input.dims().begin(), input.dims().end());
  if (from > to) dims.push_back(from / to);
  if (from < to) {
    if (dims.empty() || SurelyDifferent(dims.back(), to / from)) {
      return InvalidArgument(
          "Cannot bitcast from {} to {}: the last dimension must be {}, but the shape is {}",
          NameOf(context.dtype(0)), NameOf(context.output_dtype()), to / from, input);
    }
    dims.pop_back();
  }
  context.set_shape(std::move(dims));
  return absl::OkStatus();
}

// Not a view, since the input may not be aligned for the new dtype.
absl::StatusOr<KernelPtr> PrepareBitcast(PrepareContext& context) {
  const size_t bytes = context.shape(0).num_elements() * SizeOf(context.dtype(0));
  return MakeKernel({.nanos = 0.05 * static_cast<double>(bytes)}, [bytes](const RunArgs& args) {
    std::memcpy(args.outputs[0], args.inputs[0], bytes);
  });
}

}  // namespace

constinit const OpDef kBitcast = {.name = "Bitcast",
                                  .inputs = "input: T",
                                  .outputs = "output: type",
                                  .attrs = "T: number, type: number",
                                  .infer = InferBitcast,
                                  .prepare = PrepareBitcast};

}  // namespace tracefn::internal
