// Picking elements by position or by condition, and putting them in place. See also
// Tensor::operator[]. An index out of range is an InvalidArgumentError, and so is a negative one.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tracefn/tracer/ops/arguments.h"

namespace tracefn {

struct GatherOptions {
  std::optional<int64_t> axis = {};  // the first after the batch dimensions
  int64_t batch_dims = 0;
};
Tensor gather(const Operand& params, const Operand& indices, const GatherOptions& options = {});
// Each row of `indices` addresses the leading axes of `params`.
Tensor gather_nd(const Operand& params, const Operand& indices);

// A size of -1 takes the rest of its axis.
Tensor slice(const Operand& input, const IntList& begin, const IntList& size);

struct StridedSliceOptions {
  OptionalIntList strides = none;  // ones
  int64_t begin_mask = 0;
  int64_t end_mask = 0;
  int64_t ellipsis_mask = 0;
  int64_t new_axis_mask = 0;
  int64_t shrink_axis_mask = 0;
};
Tensor strided_slice(const Operand& input, const IntList& begin, const IntList& end,
                     const StridedSliceOptions& options = {});

// The int64 coordinates of the elements that are true or not zero, one to a row.
Tensor where(const Operand& condition);
// `x` where the condition holds, else `y`. All three broadcast.
Tensor where(const Operand& condition, const Operand& x, const Operand& y);

// The mask, whose rank must be known, covers the axes from `axis` on. They become one.
struct BooleanMaskOptions {
  int64_t axis = 0;
};
Tensor boolean_mask(const Operand& tensor, const Operand& mask,
                    const BooleanMaskOptions& options = {});

// Zeros, with the updates added in.
Tensor scatter_nd(const Operand& indices, const Operand& updates, const IntList& shape);
Tensor tensor_scatter_nd_update(const Operand& tensor, const Operand& indices,
                                const Operand& updates);
Tensor tensor_scatter_nd_add(const Operand& tensor, const Operand& indices, const Operand& updates);
Tensor tensor_scatter_nd_sub(const Operand& tensor, const Operand& indices, const Operand& updates);

std::vector<Tensor> dynamic_partition(const Operand& data, const Operand& partitions,
                                      int64_t num_partitions);
Tensor dynamic_stitch(const Operands& indices, const Operands& data);

// The distinct elements of a vector in the order of their first occurrence: x[i] is y[idx[i]].
struct UniqueOptions {
  DType out_idx = int32;
};
struct UniqueResult {
  Tensor y;
  Tensor idx;
};
struct UniqueWithCountsResult {
  Tensor y;
  Tensor idx;
  Tensor count;
};
UniqueResult unique(const Operand& x, const UniqueOptions& options = {});
UniqueWithCountsResult unique_with_counts(const Operand& x, const UniqueOptions& options = {});

}  // namespace tracefn
