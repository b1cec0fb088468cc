#include "tracefn/runtime/op/shape_rules.h"

#include <algorithm>

namespace tracefn::internal {
namespace {

// A number says more than a symbol, and a symbol more than kUnknown. They are ordered so.
int64_t BetterKnown(int64_t a, int64_t b) { return std::max(a, b); }

// TensorFlow has one sentence for eager calls and another for graphs. This has both.
absl::Status Incompatible(const Shape& a, const Shape& b, int64_t dim_a, int64_t dim_b) {
  return InvalidArgument(
      "Incompatible shapes: {} vs. {}. Dimensions must be equal, but are {} and {}", a, b, dim_a,
      dim_b);
}

}  // namespace

absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank, std::string_view what) {
  if (axis < -rank || axis >= rank) {
    return InvalidArgument("{} = {} is not in [{}, {})", what, axis, -rank, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::Status CheckRank(const Shape& shape, int rank, std::string_view what) {
  if (!shape.has_rank() || shape.rank() == rank) return absl::OkStatus();
  return InvalidArgument("{} must have rank {}, but has shape {}", what, rank, shape);
}

absl::Status CheckMinRank(const Shape& shape, int rank, std::string_view what) {
  if (!shape.has_rank() || shape.rank() >= rank) return absl::OkStatus();
  return InvalidArgument("{} must have at least rank {}, but has shape {}", what, rank, shape);
}

absl::StatusOr<int64_t> MergeDims(int64_t a, int64_t b) {
  if (SurelyDifferent(a, b)) {
    return InvalidArgument("Dimensions must be equal, but are {} and {}", a, b);
  }
  return BetterKnown(a, b);
}

absl::StatusOr<Shape> MergeShapes(const Shape& a, const Shape& b) {
  if (!a.has_rank()) return b;
  if (!b.has_rank()) return a;
  if (a.rank() != b.rank()) {
    return InvalidArgument("Incompatible shapes: {} vs. {}. Shapes must be equal rank", a, b);
  }
  Shape merged = a;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (SurelyDifferent(a[axis], b[axis])) return Incompatible(a, b, a[axis], b[axis]);
    merged[axis] = BetterKnown(a[axis], b[axis]);
  }
  return merged;
}

absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::UnknownRank();
  Shape result = a.rank() >= b.rank() ? a : b;
  for (int back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
    const int64_t x = a[a.rank() - back];
    const int64_t y = b[b.rank() - back];
    int64_t& dim = result[result.rank() - back];
    if (x == 1 || y == 1 || x == y) {
      dim = x == 1 ? y : x;
    } else if (IsKnown(x) && IsKnown(y)) {
      return Incompatible(a, b, x, y);
    } else {
      // Either of two different symbols may turn out to be 1.
      dim = IsKnown(x) || IsKnown(y) ? BetterKnown(x, y) : kUnknown;
    }
  }
  return result;
}

absl::StatusOr<Shape> ShapeFromInput(const InferContext& context, int input) {
  RETURN_IF_ERROR(CheckRank(context.shape(input), 1, "a shape tensor"));
  std::optional<Dims> dims = context.partial_ints(input);
  if (!dims) return Shape::UnknownRank();
  Shape shape(*std::move(dims));
  RETURN_IF_ERROR(Validate(shape));
  return shape;
}

void SetScalar(InferContext& context, int output) {
  // On the stack, g++ 12 takes a scalar's shape for uninitialized.
  static const Shape* const scalar = new Shape();
  context.set_shape(output, *scalar);
}

absl::Status InferSameShape(InferContext& context) {
  context.set_shape(context.shape(0));
  return absl::OkStatus();
}

}  // namespace tracefn::internal
