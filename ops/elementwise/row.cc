#include "tracefn/ops/elementwise/row.h"

#include <algorithm>
#include <array>

#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

constexpr double kNanosToMove = 0.08;
constexpr double kNanosToWiden = 2;
constexpr double kNanosPerString = 20;
// Against vector code, for a loop over single elements.
constexpr double kScalarSlowdown = 30;

}  // namespace

double Float32Nanos(Operation operation) {
  using enum Operation;
  switch (operation) {
    case kAbs:
    case kAdd:
    case kMaximum:
    case kMinimum:
    case kMul:
    case kNeg:
    case kRelu:
    case kRelu6:
    case kSelect:
    case kSquare:
    case kSub:
      return 0.02;
    case kPow:
      return 1;
    default:
      return GivesBool(operation) ? 0.02 : 0.15;
  }
}

Row::Row(Operation operation, DType dtype) : operation_(operation) {
  double nanos = Float32Nanos(operation);
  if (dtype == DType::kFloat32) {
    function_ = Float32Row(operation);
  } else if (DTypeSet{DType::kFloat16, DType::kBFloat16}.contains(dtype) &&
             operation != Operation::kSelect) {
    function_ = Float32Row(operation);
    widened_ = dtype;
    nanos += kNanosToWiden;
  } else {
    function_ = ScalarRow(operation, dtype);
    nanos = dtype == DType::kString ? kNanosPerString : nanos * kScalarSlowdown;
  }
  nanos_per_element_ = static_cast<float>(nanos + kNanosToMove);
}

void Row::RunWidened(const void* const* inputs, void* output, size_t count,
                     unsigned repeated) const {
  constexpr size_t kChunk = 256;
  const Row widen = CastRow(widened_, DType::kFloat32);
  const Row narrow = CastRow(DType::kFloat32, widened_);
  alignas(kAlignment) std::array<std::array<float, kChunk>, 2> wide;
  const std::array<const void*, 2> operands = {wide[0].data(), wide[1].data()};
  for (size_t done = 0; done < count; done += kChunk) {
    const size_t length = std::min(kChunk, count - done);
    for (int i = 0; i < ArityOf(operation_); ++i) {
      const bool once = (repeated >> i & 1) != 0;
      const void* const from = static_cast<const uint16_t*>(inputs[i]) + (once ? 0 : done);
      widen(&from, wide[i].data(), once ? 1 : length, 0);
    }
    if (GivesBool(operation_)) {
      function_(operands.data(), static_cast<bool*>(output) + done, length, repeated);
    } else {
      function_(operands.data(), wide[0].data(), length, repeated);
      narrow(operands.data(), static_cast<uint16_t*>(output) + done, length, 0);
    }
  }
}

}  // namespace tracefn::internal
