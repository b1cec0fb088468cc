// A strided slice as a place to write to.
#pragma once

#include "tracefn/ops/array/strided_copy.h"
#include "tracefn/runtime/op/context.h"

namespace tracefn::internal {

inline constexpr char kStridedSliceAttrs[] =
    "T: any, Index: index, begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, "
    "new_axis_mask: int = 0, shrink_axis_mask: int = 0";

// What the inputs 1 to 3 and the masks of such an op say. Any number in it may be unknown.
struct SliceSpec {
  static SliceSpec Of(const PrepareContext& context);

  Dims begin, end, strides;
  uint64_t open_begins, open_ends, ellipses, new_axes, indices;
};

// Checks those inputs, and gives the shape of that slice of `whole`.
absl::StatusOr<Shape> SlicedShape(const InferContext& context, const Shape& whole);

// Fills the slice of a dense `whole` from a dense array of shape `from`, which is broadcast.
absl::StatusOr<StridedCopy> CopyIntoSlice(DType dtype, const Shape& whole, const SliceSpec& spec,
                                          const Shape& from);

}  // namespace tracefn::internal
