// Reading the small integer inputs that steer an op, for `infer`.
#pragma once

#include <optional>
#include <string_view>

#include "tracefn/runtime/op/context.h"

namespace tracefn::internal {

// In all of these `what` names the input in errors, and an element may be a symbol or kUnknown.

// An input of one element: a scalar or, as old graphs have it, a vector.
absl::Status CheckOneElement(const Shape& shape, std::string_view what);
absl::StatusOr<int64_t> ReadScalar(const InferContext& context, int input, std::string_view what);

// A vector input with an element for each axis of `of`. None if neither gives away the length.
absl::StatusOr<std::optional<Dims>> ReadPerAxis(const InferContext& context, int input,
                                                const Shape& of, std::string_view what);

// A matrix input of `rows` pairs, none negative, flattened. `rows` may be unknown, and the result
// is none if the input does not tell it either.
absl::StatusOr<std::optional<Dims>> ReadPairs(const InferContext& context, int input, int64_t rows,
                                              std::string_view what);

// `shape`, or if it has no rank, unknown dimensions of the rank that it must have.
inline Shape WithRank(const Shape& shape, size_t rank) {
  return shape.has_rank() ? shape : Shape::OfRank(static_cast<int>(rank));
}

// Dimensions [begin, end) of `shape`, added to `dims`.
inline void AppendDims(Dims& dims, const Shape& shape, int begin, int end) {
  dims.insert(dims.end(), shape.dims().begin() + begin, shape.dims().begin() + end);
}

inline bool SurelyNegative(int64_t value) { return value < 0 && IsKnown(value); }

}  // namespace tracefn::internal
