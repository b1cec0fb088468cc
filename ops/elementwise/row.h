// An operation along a row of elements, for any dtype.
#pragma once

#include "tracefn/ops/simd/elementwise.h"
#include "tracefn/runtime/core/dtype.h"

namespace tracefn::internal {

// Called like a RowFunction. The 16-bit floats are computed by the float32 kernels.
class Row {
 public:
  // `dtype` is that of the last operand, and must be one that an op allows for the operation.
  Row(Operation operation, DType dtype);
  Row(RowFunction* function, double nanos_per_element)
      : function_(function), nanos_per_element_(static_cast<float>(nanos_per_element)) {}

  double nanos_per_element() const { return nanos_per_element_; }

  void operator()(const void* const* inputs, void* output, size_t count, unsigned repeated) const {
    if (widened_ == DType::kInvalid) return function_(inputs, output, count, repeated);
    RunWidened(inputs, output, count, repeated);
  }

 private:
  void RunWidened(const void* const* inputs, void* output, size_t count, unsigned repeated) const;

  RowFunction* function_;
  float nanos_per_element_;
  Operation operation_ = {};
  DType widened_ = DType::kInvalid;
};

// A rough time per element, not counting loads and stores.
double Float32Nanos(Operation operation);

// For every dtype but float32 and the 16-bit floats, and for kSelect those too. Integer divisors
// must not be zero, nor exponents negative.
RowFunction* ScalarRow(Operation operation, DType dtype);

// For two different number or bool dtypes. `truncate` makes narrower floats round toward zero.
Row CastRow(DType from, DType to, bool truncate = false);

}  // namespace tracefn::internal
