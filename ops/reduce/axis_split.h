// A tensor seen from one of its axes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "tracefn/runtime/core/parallel.h"
#include "tracefn/runtime/core/shape.h"

namespace tracefn::internal {

constexpr int64_t PiecesOf(int64_t count, int64_t piece) { return (count + piece - 1) / piece; }

inline const void* ElementAt(const void* elements, int64_t index, size_t element_bytes) {
  return static_cast<const std::byte*>(elements) + static_cast<size_t>(index) * element_bytes;
}
inline void* ElementAt(void* elements, int64_t index, size_t element_bytes) {
  return static_cast<std::byte*>(elements) + static_cast<size_t>(index) * element_bytes;
}

// `outer` matrices, each with `length` rows along the axis and `inner` columns.
struct AxisSplit {
  int64_t outer;
  int64_t length;
  int64_t inner;

  static AxisSplit At(const Shape& shape, int axis) {
    return {shape.Product(0, axis), shape[axis], shape.Product(axis + 1, shape.rank())};
  }

  double size() const { return static_cast<double>(outer * length * inner); }

  // Calls body(matrix, first_column, width), in parallel, on strips of up to `max_width` columns.
  template <typename Body>
  void ForStrips(const Parallel& parallel, int64_t max_width, double nanos_per_element,
                 Body&& body) const {
    const int64_t strips = PiecesOf(inner, max_width);
    const double nanos =
        nanos_per_element * static_cast<double>(length * std::min(inner, max_width));
    parallel.ForRanges(outer * strips, nanos, [&](int64_t begin, int64_t end, int) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t column = task % strips * max_width;
        body(task / strips, column, std::min(max_width, inner - column));
      }
    });
  }
};

}  // namespace tracefn::internal
