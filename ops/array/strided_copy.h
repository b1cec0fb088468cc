// The one N-dimensional copy behind transposes, slices, tiles, pads and their kin.
#pragma once

#include <span>

#include "tracefn/ops/simd/transpose.h"
#include "tracefn/runtime/core/dtype.h"
#include "tracefn/runtime/core/parallel.h"
#include "tracefn/runtime/core/shape.h"

namespace tracefn::internal {

// One loop of a copy. Strides count elements. The source's may be zero or negative.
struct CopyAxis {
  int64_t size = 1;
  int64_t from_stride = 1;
  int64_t to_stride = 1;
};

using CopyAxes = absl::InlinedVector<CopyAxis, 6>;

// The row-major strides of a static shape.
Dims StridesOf(const Shape& shape);

// For every index i within `axes`, which may come in any order:
//
//   to[to_offset + sum(i[k] * to_stride[k])] = from[from_offset + sum(i[k] * from_stride[k])]
//
// No element may be written twice, or both read and written. Immutable, so threads may share it.
class StridedCopy {
 public:
  StridedCopy(DType dtype, std::span<const CopyAxis> axes, int64_t from_offset = 0,
              int64_t to_offset = 0);

  // Writes a dense array of shape `to`.
  static StridedCopy ToDense(DType dtype, const Shape& to, std::span<const int64_t> from_strides,
                             int64_t from_offset = 0);
  // From one element to `count` consecutive ones.
  static StridedCopy Filling(DType dtype, int64_t count);
  // Between dense arrays: axis k of the result is axis permutation[k] of `from`.
  static StridedCopy Transposing(DType dtype, const Shape& from,
                                 std::span<const int64_t> permutation);

  int64_t num_elements() const { return num_elements_; }
  int64_t from_offset() const { return from_offset_; }
  // Whether it keeps consecutive elements consecutive, so that a view can take its place.
  bool is_one_run() const { return is_one_run_; }
  // A rough time on one core.
  double nanos() const { return nanos_; }

  // Allocates nothing, but for strings.
  void Run(const void* from, void* to, Parallel parallel = Parallel(1)) const;

 private:
  using TileFunction = void (*)(const void* from, void* to, const CopyAxis& rows,
                                const CopyAxis& columns);

  void CopyTile(const char* from, char* to, const CopyAxis& rows, const CopyAxis& columns) const;
  void RunTiles(const char* from, char* to, int64_t begin, int64_t end) const;

  // The two innermost loops, cut into tiles. A tile is the unit of work.
  CopyAxis rows_;
  CopyAxis columns_;
  int64_t tile_rows_ = 1;
  int64_t tile_columns_ = 1;
  TileFunction copy_tile_ = nullptr;
  Transpose32 transpose_tile_ = nullptr;  // used instead, if there is one
  // The loops over tiles, with those along rows_ and columns_ last. Empty if there is one tile.
  CopyAxes outer_;
  int64_t tiles_ = 0;

  int64_t element_bytes_;
  int64_t from_offset_;
  int64_t to_offset_;
  int64_t num_elements_ = 1;
  double nanos_ = 0;
  bool is_one_run_ = true;
};

}  // namespace tracefn::internal
