#include "tracefn/ops/array/operands.h"

#include <algorithm>

#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// The length of an input whose first dimension must be `expected`, which may be unknown.
absl::StatusOr<int64_t> LeadingLength(const Shape& shape, int64_t expected, std::string_view what) {
  const int64_t length = shape.has_rank() ? shape[0] : kUnknown;
  if (SurelyDifferent(length, expected)) {
    return InvalidArgument("{} has shape {}, but {} dimensions need one entry each", what, shape,
                           expected);
  }
  if (length > kMaxRank) {
    return InvalidArgument("{} has shape {}, but a tensor has at most {} dimensions", what, shape,
                           kMaxRank);
  }
  return IsKnown(length) ? length : expected;
}

}  // namespace

absl::Status CheckOneElement(const Shape& shape, std::string_view what) {
  if (shape.rank() > 1 || SurelyDifferent(shape.num_elements(), 1)) {
    return InvalidArgument("{} must be a scalar, but has shape {}", what, shape);
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> ReadScalar(const InferContext& context, int input, std::string_view what) {
  RETURN_IF_ERROR(CheckOneElement(context.shape(input), what));
  const std::optional<Dims> elements = context.partial_ints(input);
  return elements ? elements->front() : kUnknown;
}

absl::StatusOr<std::optional<Dims>> ReadPerAxis(const InferContext& context, int input,
                                                const Shape& of, std::string_view what) {
  const Shape& shape = context.shape(input);
  RETURN_IF_ERROR(CheckRank(shape, 1, what));
  ASSIGN_OR_RETURN(const int64_t length,
                   LeadingLength(shape, of.has_rank() ? of.rank() : kUnknown, what));
  std::optional<Dims> elements = context.partial_ints(input);
  if (!elements && IsKnown(length)) elements.emplace(length, kUnknown);
  return elements;
}

absl::StatusOr<std::optional<Dims>> ReadPairs(const InferContext& context, int input, int64_t rows,
                                              std::string_view what) {
  const Shape& shape = context.shape(input);
  if (!Compatible(shape, {kUnknown, 2})) {
    return InvalidArgument("{} must be a matrix with 2 columns, but has shape {}", what, shape);
  }
  ASSIGN_OR_RETURN(const int64_t length, LeadingLength(shape, rows, what));
  std::optional<Dims> elements = context.partial_ints(input);
  if (!elements && IsKnown(length)) elements.emplace(2 * length, kUnknown);
  if (elements && std::ranges::any_of(*elements, SurelyNegative)) {
    return InvalidArgument("{} must be non-negative, but are {}", what, Shape(*elements));
  }
  return elements;
}

}  // namespace tracefn::internal
