// Range: evenly spaced numbers.
#include <type_traits>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/array/count_steps.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {
namespace {

constexpr DTypeSet kRangeTypes = kFloatingTypes | kIndexTypes;
constexpr double kNanosPerElement = 0.4;

template <typename T>
Widened<T> ReadBound(const OpContext& context, int input) {
  return context.value(input).elements<T>()[0];
}

// The length of an integer range whose bounds are not all numbers.
int64_t SymbolicLength(const InferContext& context) {
  if (!kIndexTypes.contains(context.dtype(0))) return kUnknown;
  const std::optional<Dims> limit = context.partial_ints(1);
  const bool counts_up_to_limit = context.ints(0) == Dims{0} && context.ints(2) == Dims{1};
  return counts_up_to_limit && limit ? limit->front() : kUnknown;
}

absl::Status InferRange(InferContext& context) {
  RETURN_IF_ERROR(CheckOneElement(context.shape(0), "start"));
  RETURN_IF_ERROR(CheckOneElement(context.shape(1), "limit"));
  RETURN_IF_ERROR(CheckOneElement(context.shape(2), "delta"));
  if (!context.value(0) || !context.value(1) || !context.value(2)) {
    context.set_shape({SymbolicLength(context)});
    return absl::OkStatus();
  }
  const auto count_steps = [&]<typename T>() {
    return CountSteps(ReadBound<T>(context, 0), ReadBound<T>(context, 1), ReadBound<T>(context, 2));
  };
  ASSIGN_OR_RETURN(const int64_t count, Visit<kRangeTypes>(context.dtype(0), count_steps));
  context.set_shape({count});
  return absl::OkStatus();
}

// Multiplying, unlike repeated adding, lets no rounding error build up.
template <typename T>
T Step(T start, T delta, int64_t i) {
  if constexpr (std::is_integral_v<T>) {
    using Wrapping = std::make_unsigned_t<T>;  // the product alone may overflow
    return static_cast<T>(Wrapping(start) + Wrapping(i) * Wrapping(delta));
  } else {
    return i == 0 ? start : start + static_cast<T>(i) * delta;
  }
}

absl::StatusOr<KernelPtr> PrepareRange(PrepareContext& context) {
  const int64_t count = context.output_shape()[0];
  return Visit<kRangeTypes>(context.dtype(0), [&]<typename T>() {
    const Widened<T> start = ReadBound<T>(context, 0);
    const Widened<T> delta = ReadBound<T>(context, 2);
    return MakeKernel(
        {.nanos = kNanosPerElement * static_cast<double>(count)}, [=](const RunArgs& args) {
          T* const output = args.out<T>();
          args.parallel.ForRanges(count, kNanosPerElement, [=](int64_t begin, int64_t end, int) {
            for (int64_t i = begin; i < end; ++i) output[i] = static_cast<T>(Step(start, delta, i));
          });
        });
  });
}

}  // namespace

constinit const OpDef kRange = {.name = "Range",
                                .inputs = "start: known Tidx, limit: known Tidx, delta: known Tidx",
                                .outputs = "output: Tidx",
                                .attrs = "Tidx: floating|index = int32",
                                .infer = InferRange,
                                .prepare = PrepareRange};

}  // namespace tracefn::internal
