// Floats as NumPy prints them, since its version 2.3.
#pragma once

#include <span>
#include <string>

#include "tracefn/runtime/core/dtype.h"

namespace tracefn::internal {

// Throughout, the values are those of `dtype`, widened. It is float16, float32 or float64.

// A scalar, in the fewest digits that identify it: "12.0" (or without `point`, "12"), "1e-05".
std::string FloatText(double value, DType dtype, bool point = true);

// The elements of an array, which share one notation and one width.
class FloatColumn {
 public:
  // With `plus`, as for imaginary parts, every value has a sign.
  FloatColumn(std::span<const double> values, DType dtype, bool plus = false);

  // `value` must be one of `values`.
  std::string operator()(double value) const;

 private:
  struct Parts;
  Parts Split(double value) const;

  DType dtype_;
  bool plus_;
  bool scientific_ = false;
  size_t whole_width_ = 0;
  size_t fraction_width_ = 0;
  size_t exponent_width_ = 0;  // with its 'e' and its sign
};

}  // namespace tracefn::internal
