// Ordering along an axis. NaN is the largest value, and equal elements keep their order.
#pragma once

#include <cstdint>
#include <string>

#include "tracefn/tracer/ops/arguments.h"

namespace tracefn {

struct TopKOptions {
  Operand k = 1;
  bool sorted = true;        // they are sorted either way
  DType index_type = int32;  // or int16 or int64
};
struct TopKResult {
  Tensor values;
  Tensor indices;
};

namespace math {

// The k largest along the last axis, the largest first.
TopKResult top_k(const Operand& input, const TopKOptions& options = {});
TopKResult top_k(const Operand& input, const internal::OperandLike auto& k) {
  return top_k(input, TopKOptions{.k = k});
}

// The y with y[x[i]] = i, for a vector that holds each of its positions once.
Tensor invert_permutation(const Operand& x);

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

struct SearchsortedOptions {
  std::string side = "left";  // or "right", for the place after equal elements
  DType out_type = int32;
};
// Where each value would go in its row of `sorted_sequence`, which ascends along the last axis and
// holds no NaN. The other axes of the two must agree.
Tensor searchsorted(const Operand& sorted_sequence, const Operand& values,
                    const SearchsortedOptions& options = {});

}  // namespace tracefn
