#include "tracefn/ops/elementwise/map_kernel.h"

#include <algorithm>
#include <array>

#include "tracefn/ops/elementwise/broadcast.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

constexpr int kMaxInputs = 3;
constexpr double kNanosPerRow = 5;

KernelPtr MakeBroadcastKernel(const PrepareContext& context, Row row, Reshaped reshaped) {
  std::array<Broadcast::Tensor, kMaxInputs> inputs;
  const int count = context.num_inputs();
  for (int i = 0; i < count; ++i) {
    inputs[i] = {context.dtype(i), i == reshaped.input ? reshaped.shape : &context.shape(i)};
  }
  Broadcast broadcast({context.output_dtype(), &context.output_shape()},
                      std::span(inputs).first(count), {row.nanos_per_element(), kNanosPerRow},
                      context.threads());
  unsigned repeated = 0;
  for (int i = 0; i < count; ++i) repeated |= unsigned{broadcast.is_repeated(i)} << i;
  const KernelNeeds needs = {broadcast.nanos(), broadcast.scratch_bytes(),
                             InputsAsLargeAsOutput(context)};
  return MakeKernel(needs, [row, repeated, broadcast = std::move(broadcast)](const RunArgs& args) {
    broadcast.Run(args.inputs, args.outputs[0], args.scratch, args.parallel,
                  [&](const void* const* tile, void* output, size_t length, int) {
                    row(tile, output, length, repeated);
                  });
  });
}

using OperandCheck = absl::Status (*)(const void* elements, int64_t count);

template <typename T>
absl::Status CheckDivisors(const void* elements, int64_t count) {
  const T* const begin = static_cast<const T*>(elements);
  const T* const zero = std::find(begin, begin + count, T{0});
  if (zero == begin + count) return absl::OkStatus();
  return InvalidArgument("Integer division by zero: element {} of the divisor is 0", zero - begin);
}

template <typename T>
absl::Status CheckExponents(const void* elements, int64_t count) {
  const T lowest = std::ranges::min(std::span(static_cast<const T*>(elements), count));
  if (lowest >= 0) return absl::OkStatus();
  return InvalidArgument("Integers to negative integer powers are not allowed, but got {}",
                         int64_t{lowest});
}

// Null if the second operand may be anything.
OperandCheck CheckFor(Operation operation, DType dtype) {
  using enum Operation;
  if (operation == kPow && kSignedTypes.contains(dtype)) {
    return Visit<kSignedTypes>(dtype, []<typename T>() { return &CheckExponents<T>; });
  }
  const bool divides = operation == kDiv || operation == kFloorDiv || operation == kFloorMod ||
                       operation == kMod || operation == kTruncateDiv;
  if (!divides || !kIntegerTypes.contains(dtype)) return nullptr;
  return Visit<kIntegerTypes>(dtype,
                              []<typename T>() { return &CheckDivisors<std::make_unsigned_t<T>>; });
}

}  // namespace

KernelPtr MakeMapKernel(const PrepareContext& context, Row row, Reshaped reshaped) {
  const int64_t count = context.output_shape().num_elements();
  const double nanos = static_cast<double>(count) * row.nanos_per_element();
  bool one_row =
      Parallel(context.threads()).ThreadsFor(nanos) == 1 && nanos < Broadcast::kNanosOfLongestRow;
  unsigned repeated = 0;
  for (int i = 0; i < context.num_inputs(); ++i) {
    const int64_t size = context.shape(i).num_elements();
    if (size == count) continue;
    repeated |= 1U << i;
    one_row = one_row && size == 1;
  }
  if (!one_row) return MakeBroadcastKernel(context, row, reshaped);
  const uint64_t whole_inputs = ~repeated & ((1U << context.num_inputs()) - 1);
  return MakeKernel({.nanos = nanos, .overwritable_inputs = whole_inputs},
                    [row, count, repeated](const RunArgs& args) {
                      row(args.inputs, args.outputs[0], count, repeated);
                    });
}

KernelPtr MakeMapKernel(const PrepareContext& context, Operation operation) {
  const DType dtype = context.dtype(context.num_inputs() - 1);
  KernelPtr kernel = MakeMapKernel(context, Row(operation, dtype));
  const OperandCheck check = CheckFor(operation, dtype);
  if (check == nullptr) return kernel;
  const KernelNeeds needs = kernel->needs();
  return MakeKernel(needs, [check, count = context.shape(1).num_elements(),
                            kernel = std::move(kernel)](const RunArgs& args) {
    RETURN_IF_ERROR(check(args.inputs[1], count));
    return kernel->Run(args);
  });
}

absl::Status InferBroadcast(InferContext& context) {
  ASSIGN_OR_RETURN(Shape shape, BroadcastShapes(context.shape(0), context.shape(1)));
  for (int i = 2; i < context.num_inputs(); ++i) {
    ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, context.shape(i)));
  }
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

bool SurelyBroadcast(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return a == Shape() || b == Shape();
  for (int from_end = 1; from_end <= std::min(a.rank(), b.rank()); ++from_end) {
    const int64_t x = a[a.rank() - from_end];
    const int64_t y = b[b.rank() - from_end];
    if (x != 1 && y != 1 && !SurelyEqual(x, y)) return false;
  }
  return true;
}

uint64_t InputsAsLargeAsOutput(const PrepareContext& context) {
  const int64_t count = context.output_shape().num_elements();
  uint64_t inputs = 0;
  for (int i = 0; i < std::min(context.num_inputs(), 64); ++i) {
    inputs |= uint64_t{context.shape(i).num_elements() == count} << i;
  }
  return inputs;
}

}  // namespace tracefn::internal
