// Ordering along an axis. NaN is the largest value, and equal elements keep their order.
#pragma once

#include <cstdint>
#include <string>

#include "tracefn/tracer/ops/arguments.h"

namespace tracefn {

struct TopKOptions {
  Operand k = 1;
  bool sorted = true;  // they are sorted either way
};
struct TopKResult {
  Tensor values;
  Tensor indices;  // int32
};

namespace math {

// The k largest along the last axis, the largest first.
TopKResult top_k(const Operand& input, const TopKOptions& options = {});
TopKResult top_k(const Operand& input, const internal::OperandLike auto& k) {
  return top_k(input, TopKOptions{.k = k});
}

}  // namespace math

namespace nn {
using math::top_k;
}

struct SortOptions {
  int64_t axis = -1;
  std::string direction = "ASCENDING";  // or "DESCENDING"
};
Tensor sort(const Operand& values, const SortOptions& options = {});

struct ArgsortOptions {
  int64_t axis = -1;
  std::string direction = "ASCENDING";
  bool stable = false;  // it is stable either way
};
Tensor argsort(const Operand& values, const ArgsortOptions& options = {});

}  // namespace tracefn
