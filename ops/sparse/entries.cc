#include "tracefn/ops/sparse/entries.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

bool InOrder(const int64_t* indices, SparseSize size, int64_t axes) {
  for (int64_t entry = 1; entry < size.count; ++entry) {
    const int64_t* const index = indices + entry * size.rank;
    const int64_t* const before = index - size.rank;
    if (std::lexicographical_compare(index, index + axes, before, before + axes)) return false;
  }
  return true;
}

// An entry and the coordinate by which it is being sorted, less the lowest such coordinate.
struct Keyed {
  uint64_t key;
  int64_t entry;
};

constexpr int kDigitBits = 8;

void SortByDigit(std::span<const Keyed> from, int shift, std::span<Keyed> to) {
  std::array<int64_t, 1 << kDigitBits> places = {};
  const auto digit = [&](const Keyed& keyed) { return (keyed.key >> shift) % places.size(); };
  for (const Keyed& keyed : from) ++places[digit(keyed)];
  std::exclusive_scan(places.begin(), places.end(), places.begin(), int64_t{0});
  for (const Keyed& keyed : from) to[places[digit(keyed)]++] = keyed;
}

}  // namespace

absl::StatusOr<SparseSize> CheckSparseShapes(const Shape& indices, const Shape& values,
                                             const Shape& dense_shape) {
  RETURN_IF_ERROR(CheckRank(indices, 2, "indices"));
  RETURN_IF_ERROR(CheckRank(values, 1, "values"));
  RETURN_IF_ERROR(CheckRank(dense_shape, 1, "dense_shape"));
  const absl::StatusOr<Shape> merged =
      MergeShapes(indices, {values.num_elements(), dense_shape.num_elements()});
  if (!merged.ok()) {
    return InvalidArgument(
        "indices of shape {} must have a row for each of the values, of shape {}, and a column for "
        "each element of dense_shape, of shape {}",
        indices, values, dense_shape);
  }
  return SparseSize{(*merged)[0], (*merged)[1]};
}

std::string ListOf(std::span<const int64_t> numbers) {
  std::string text;
  for (const int64_t number : numbers) text += fmt::format("{}{}", text.empty() ? "" : ",", number);
  return "[" + text + "]";
}

std::string DescribeEntry(const Indices& indices, int64_t rank, int64_t entry) {
  Dims index(rank);
  for (int64_t axis = 0; axis < rank; ++axis) index[axis] = indices[entry * rank + axis];
  return fmt::format("indices[{}] = {}", entry, ListOf(index));
}

absl::Status CheckNotNegative(std::span<const int64_t> numbers, std::string_view what) {
  if (std::ranges::none_of(numbers, [](int64_t n) { return n < 0; })) return absl::OkStatus();
  return InvalidArgument("{} must be non-negative, but is {}", what, ListOf(numbers));
}

absl::Status CheckInBounds(const Indices& indices, int64_t count,
                           std::span<const int64_t> dense_shape) {
  RETURN_IF_ERROR(CheckNotNegative(dense_shape, "dense_shape"));
  const int64_t rank = std::ssize(dense_shape);
  for (int64_t entry = 0; entry < count; ++entry) {
    for (int64_t axis = 0; axis < rank; ++axis) {
      const int64_t coordinate = indices[entry * rank + axis];
      if (coordinate < 0 || coordinate >= dense_shape[axis]) [[unlikely]] {
        return InvalidArgument("{} is out of bounds: need 0 <= index < {}",
                               DescribeEntry(indices, rank, entry), ListOf(dense_shape));
      }
    }
  }
  return absl::OkStatus();
}

size_t SortScratchBytes(int64_t count) { return count * (sizeof(int64_t) + 2 * sizeof(Keyed)); }

std::span<const int64_t> SortEntries(const int64_t* indices, SparseSize size, int64_t axes,
                                     std::byte* scratch) {
  const std::span order(reinterpret_cast<int64_t*>(scratch), size.count);
  std::iota(order.begin(), order.end(), 0);
  if (InOrder(indices, size, axes)) return order;

  std::span sorted(reinterpret_cast<Keyed*>(scratch + order.size_bytes()), size.count);
  std::span spare(sorted.data() + size.count, size.count);
  for (int64_t axis = axes - 1; axis >= 0; --axis) {
    int64_t lowest = INT64_MAX;
    for (int64_t i = 0; i < size.count; ++i)
      lowest = std::min(lowest, indices[i * size.rank + axis]);
    uint64_t used_bits = 0;
    for (int64_t i = 0; i < size.count; ++i) {
      const auto coordinate = static_cast<uint64_t>(indices[order[i] * size.rank + axis]);
      sorted[i] = {coordinate - static_cast<uint64_t>(lowest), order[i]};
      used_bits |= sorted[i].key;
    }
    for (int shift = 0; used_bits != 0; shift += kDigitBits, used_bits >>= kDigitBits) {
      SortByDigit(sorted, shift, spare);
      std::swap(sorted, spare);
    }
    std::ranges::transform(sorted, order.begin(), &Keyed::entry);
  }
  return order;
}

}  // namespace tracefn::internal
