// Changing the dtype of what a user supplies. Unlike Cast, it never wraps or truncates.
#pragma once

#include <complex>
#include <cstdint>
#include <variant>

#include "tracefn/runtime/core/array.h"
#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

// Holds an element of any dtype but string, exactly.
using Number = std::variant<int64_t, uint64_t, double, std::complex<double>>;

// Stores `number` as element `index` of `array` if it fits. It fits an integer dtype if it is whole
// and in range, bool if it is 0 or 1, and a floating dtype unless rounding would make it infinite.
[[nodiscard]] bool StoreNumber(const Number& number, Array& array, int64_t index);

// `array` as `dtype` if every value fits, or else an error that names the first that does not.
absl::StatusOr<Array> ConvertArray(const Array& array, DType dtype);

}  // namespace tracefn::internal
