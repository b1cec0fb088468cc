// Shape checks that many ops share. All accept partial shapes, and refuse only what is surely
// wrong.
#pragma once

#include <string_view>

#include "tracefn/runtime/op/context.h"

namespace tracefn::internal {

// `axis` in [0, rank), where a negative one counts from the end.
absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank, std::string_view what = "axis");

// `what` names the operand in the error.
absl::Status CheckRank(const Shape& shape, int rank, std::string_view what);
absl::Status CheckMinRank(const Shape& shape, int rank, std::string_view what);

// The most that is known of two that must be equal.
absl::StatusOr<int64_t> MergeDims(int64_t a, int64_t b);
absl::StatusOr<Shape> MergeShapes(const Shape& a, const Shape& b);

// NumPy's broadcasting.
absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b);

// The shape that an int32 or int64 vector input spells out, as Fill's does.
absl::StatusOr<Shape> ShapeFromInput(const InferContext& context, int input);

// Makes an output a scalar.
void SetScalar(InferContext& context, int output = 0);

// An `infer` for ops whose only output has the shape of their first input.
absl::Status InferSameShape(InferContext& context);

}  // namespace tracefn::internal
