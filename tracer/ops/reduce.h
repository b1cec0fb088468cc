// Reductions, scans, and sums by segment or by bin. A negative axis counts from the end.
#pragma once

#include <cstdint>
#include <optional>

#include "tracefn/tracer/ops/arguments.h"

namespace tracefn {

struct ReduceOptions {
  Axes axis = none;                       // all of them
  internal::StrictBool keepdims = false;  // whether reduced axes stay, with size one
};

struct CountNonzeroOptions {
  Axes axis = none;
  internal::StrictBool keepdims = false;
  DType dtype = int64;
};

struct ArgmaxOptions {
  int64_t axis = 0;
  DType output_type = int64;
};

struct CumsumOptions {
  int64_t axis = 0;
  bool exclusive = false;  // whether each result leaves out its own element
  bool reverse = false;
};

struct BincountOptions {
  OptionalOperand weights = none;
  OptionalOperand minlength = none;
  OptionalOperand maxlength = none;  // larger values are not counted
  DType dtype = int32;               // unless there are weights
  std::optional<int64_t> axis = {};  // -1 counts each row of a matrix apart
  bool binary_output = false;
};

namespace math {

Tensor reduce_sum(const Operand& input_tensor, const ReduceOptions& options = {});
Tensor reduce_prod(const Operand& input_tensor, const ReduceOptions& options = {});
// Of integers it is an integer, rounded toward zero.
Tensor reduce_mean(const Operand& input_tensor, const ReduceOptions& options = {});
Tensor reduce_max(const Operand& input_tensor, const ReduceOptions& options = {});
Tensor reduce_min(const Operand& input_tensor, const ReduceOptions& options = {});
Tensor reduce_all(const Operand& input_tensor, const ReduceOptions& options = {});
Tensor reduce_any(const Operand& input_tensor, const ReduceOptions& options = {});
// log(sum(exp(x))), without overflow.
Tensor reduce_logsumexp(const Operand& input_tensor, const ReduceOptions& options = {});
// Of the population, and of floats only.
Tensor reduce_variance(const Operand& input_tensor, const ReduceOptions& options = {});
Tensor reduce_std(const Operand& input_tensor, const ReduceOptions& options = {});
Tensor count_nonzero(const Operand& input, const CountNonzeroOptions& options = {});

// The first of several equal ones.
Tensor argmax(const Operand& input, const ArgmaxOptions& options = {});
Tensor argmin(const Operand& input, const ArgmaxOptions& options = {});

Tensor cumsum(const Operand& x, const CumsumOptions& options = {});
Tensor cumprod(const Operand& x, const CumsumOptions& options = {});

// Combine the rows that have the same id. The ids must not decrease.
Tensor segment_sum(const Operand& data, const Operand& segment_ids);
Tensor segment_prod(const Operand& data, const Operand& segment_ids);
Tensor segment_mean(const Operand& data, const Operand& segment_ids);
Tensor segment_max(const Operand& data, const Operand& segment_ids);
Tensor segment_min(const Operand& data, const Operand& segment_ids);

// The ids come in any order, and a negative one drops its row.
Tensor unsorted_segment_sum(const Operand& data, const Operand& segment_ids,
                            const Operand& num_segments);
Tensor unsorted_segment_prod(const Operand& data, const Operand& segment_ids,
                             const Operand& num_segments);
Tensor unsorted_segment_max(const Operand& data, const Operand& segment_ids,
                            const Operand& num_segments);
Tensor unsorted_segment_min(const Operand& data, const Operand& segment_ids,
                            const Operand& num_segments);

// How often each integer from zero up to the largest occurs.
Tensor bincount(const Operand& arr, const BincountOptions& options = {});

}  // namespace math

using math::argmax;
using math::argmin;
using math::cumsum;
using math::reduce_all;
using math::reduce_any;
using math::reduce_logsumexp;
using math::reduce_max;
using math::reduce_mean;
using math::reduce_min;
using math::reduce_prod;
using math::reduce_sum;

// A scalar bool: whether the shapes and all elements are equal. NaN equals nothing.
Tensor array_equal(const Operand& a, const Operand& b);

}  // namespace tracefn
