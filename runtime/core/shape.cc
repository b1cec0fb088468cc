#include "tracefn/runtime/core/shape.h"

#include <algorithm>

#include "tracefn/runtime/core/limits.h"

namespace tracefn::internal {
namespace {

constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

}  // namespace

int64_t AddDims(int64_t a, int64_t b) {
  if (a == 0) return b;
  if (b == 0) return a;
  if (!IsKnown(a) || !IsKnown(b)) return kUnknown;
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return a < 0 ? kLowestKnown : kHighest;
  return std::max(sum, kLowestKnown);
}

int64_t MultiplyDims(int64_t a, int64_t b) {
  if (a == 1 || b == 0) return b;
  if (b == 1 || a == 0) return a;
  if (!IsKnown(a) || !IsKnown(b)) return kUnknown;
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) != (b < 0) ? kLowestKnown : kHighest;
  return std::max(product, kLowestKnown);
}

Shape Shape::UnknownRank() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

bool Shape::is_static() const { return has_rank_ && std::ranges::all_of(dims_, IsKnown); }

int64_t Shape::Product(int begin, int end) const {
  int64_t product = 1;
  for (int axis = begin; axis < end; ++axis) product = MultiplyDims(product, dims_[axis]);
  return product;
}

bool SurelyEqual(const Shape& a, const Shape& b) {
  return a.has_rank() && a == b && std::ranges::count(a.dims(), kUnknown) == 0;
}

bool Compatible(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return true;
  return std::ranges::equal(a.dims(), b.dims(),
                            [](int64_t x, int64_t y) { return !SurelyDifferent(x, y); });
}

absl::Status Validate(const Shape& shape) {
  if (shape.rank() > 1 && shape.rank() > ValueOf(Limit::kRank)) {
    return InvalidArgument("a tensor of {} dimensions is past {}", shape.rank(),
                           Describe(Limit::kRank));
  }
  int64_t count = 1;
  for (int64_t dim : shape.dims()) {
    if (dim > 0) {
      count = MultiplyDims(count, dim);
    } else if (dim < 0 && IsKnown(dim)) {
      return InvalidArgument("Dimension {} must be >= 0, in shape {}", dim, shape);
    }
  }
  if (count > kMaxElements) return ResourceExhausted("shape {} has too many elements", shape);
  return absl::OkStatus();
}

std::string ToString(const Shape& shape) {
  if (!shape.has_rank()) return "<unknown>";
  std::string text = "[";
  for (int64_t dim : shape.dims()) {
    if (text.size() > 1) text += ',';
    text += IsKnown(dim) ? std::to_string(dim) : "?";
  }
  return text + ']';
}

}  // namespace tracefn::internal

fmt::format_context::iterator fmt::formatter<tracefn::internal::Shape>::format(
    const tracefn::internal::Shape& shape, format_context& context) {
  return fmt::format_to(context.out(), "{}", ToString(shape));
}
