// The length of a range, for Range and RaggedRange.
#pragma once

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "tracefn/runtime/core/shape.h"

namespace tracefn::internal {

// At most kMaxElements.
template <typename T>
absl::StatusOr<int64_t> CountSteps(T start, T limit, T delta) {
  if (delta == 0) return InvalidArgument("Requires delta != 0: {}", delta);
  if (delta > 0 && !(start <= limit)) {
    return InvalidArgument("Requires start <= limit when delta > 0: {}/{}", start, limit);
  }
  if (!(delta > 0) && !(start >= limit)) {
    return InvalidArgument("Requires start >= limit when delta < 0: {}/{}", start, limit);
  }
  if constexpr (std::is_integral_v<T>) {
    // Differences of any two int64 values fit the unsigned type.
    const auto distance = [](int64_t a, int64_t b) {
      return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
    };
    const uint64_t count =
        start == limit ? 0 : (distance(start, limit) - 1) / distance(delta, 0) + 1;
    if (count <= uint64_t{kMaxElements}) return static_cast<int64_t>(count);
  } else {
    const T count = std::ceil(std::abs((limit - start) / delta));
    if (count <= static_cast<T>(kMaxElements)) return static_cast<int64_t>(count);
  }
  return InvalidArgument("a range from {} to {} by {} has too many elements", start, limit, delta);
}

}  // namespace tracefn::internal
