// Making and comparing arrays in tests.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string_view>

#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {

// A dtype, perhaps a shape, and a literal: "float32 [[1, 2], [3, 4]]", "int64 7", "string ['a']",
// "float32(0,3) []", "int32(2,2) [1 2 3 4]".
Array Parse(std::string_view text);

// Seeded and uniform in [low, high). For real dtypes, and for bool, which ignores the bounds.
Array RandomArray(DType dtype, const Shape& shape, uint32_t seed, double low = -1, double high = 1);

// A float passes if |actual - expected| <= absolute + relative * |expected|. NaN matches NaN.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

// Compares dtype, shape and elements, and shows the first that differs.
testing::AssertionResult Matches(const Array& actual, const Array& expected,
                                 Tolerance tolerance = {});

// Whether `status` is an error whose message holds `text`.
testing::AssertionResult FailsWith(const absl::Status& status, std::string_view text);

}  // namespace tracefn::internal
