// Division that rounds up, for counts that are not negative.
#pragma once

#include <cstdint>

namespace tracefn::internal {

constexpr int64_t DivideUp(int64_t count, int64_t divisor) {
  return (count + divisor - 1) / divisor;
}
constexpr int64_t RoundUp(int64_t count, int64_t unit) { return DivideUp(count, unit) * unit; }

}  // namespace tracefn::internal
