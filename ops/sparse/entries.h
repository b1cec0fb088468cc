// Checking and ordering the entries of a sparse tensor.
#pragma once

#include <span>
#include <string>

#include "tracefn/ops/array/indices.h"

namespace tracefn::internal {

// The number of entries, and of coordinates in the index of each. In `infer` either may be unknown.
struct SparseSize {
  int64_t count = kUnknown;
  int64_t rank = kUnknown;
};

// Checks the partial shapes of a sparse tensor's three parts against each other.
absl::StatusOr<SparseSize> CheckSparseShapes(const Shape& indices, const Shape& values,
                                             const Shape& dense_shape);

// "[2,0]". Unlike a Shape's text, it takes no number for unknown.
std::string ListOf(std::span<const int64_t> numbers);

// "indices[1] = [2,0]".
std::string DescribeEntry(const Indices& indices, int64_t rank, int64_t entry);

// `what` names the vector in the error.
absl::Status CheckNotNegative(std::span<const int64_t> numbers, std::string_view what);

// Refuses a negative dimension, and the first of `count` entries that lies outside `dense_shape`.
absl::Status CheckInBounds(const Indices& indices, int64_t count,
                           std::span<const int64_t> dense_shape);

// Orders entries by their first `axes` coordinates, keeping the order of those that tie. It is a
// radix sort, and a single pass if they are in order already. Gives the number of the entry for
// each place, in `scratch`.
size_t SortScratchBytes(int64_t count);
std::span<const int64_t> SortEntries(const int64_t* indices, SparseSize size, int64_t axes,
                                     std::byte* scratch);

}  // namespace tracefn::internal
