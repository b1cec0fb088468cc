#include "tracefn/ops/array/strided_copy.h"

#include <algorithm>
#include <array>
#include <bit>

#include "tracefn/ops/array/runs.h"
#include "tracefn/runtime/core/visit.h"

namespace tracefn::internal {
namespace {

// Small enough to share among threads, and large enough to hide the cost of starting a tile.
constexpr int64_t kTileBytes = 64 << 10;
// A transposed tile comes back to each cache line several times, so it should fit the first cache.
constexpr int64_t kTransposedTileSide = 64;
constexpr int64_t kSmallestTile = 16;  // elements
// Merged axes are at least two long, and two more run over tiles.
constexpr size_t kMaxLoops = std::bit_width(uint64_t{kMaxElements}) + 2;

// What each element costs more if it is not next to the one before it.
constexpr double kNanosPerStride = 0.25;

template <typename T>
void CopyRuns(const void* from, void* to, const CopyAxis& rows, const CopyAxis& columns) {
  const auto [count, from_stride, to_stride] = rows;
  const int64_t length = columns.size;
  for (int64_t row = 0; row < count; ++row) {
    CopyRun(static_cast<const T*>(from) + row * from_stride, length,
            static_cast<T*>(to) + row * to_stride);
  }
}

template <typename T>
void FillRuns(const void* from, void* to, const CopyAxis& rows, const CopyAxis& columns) {
  const auto [count, from_stride, to_stride] = rows;
  const int64_t length = columns.size;
  for (int64_t row = 0; row < count; ++row) {
    FillRun(static_cast<const T*>(from)[row * from_stride], length,
            static_cast<T*>(to) + row * to_stride);
  }
}

template <typename T>
void CopyOneByOne(const void* from, void* to, const CopyAxis& rows, const CopyAxis& columns) {
  // An inner loop of a few turns costs more than the copying does.
  const bool by_column = columns.size < 8 && rows.size > columns.size;
  const CopyAxis outer = by_column ? columns : rows;
  const CopyAxis inner = by_column ? rows : columns;
  for (int64_t i = 0; i < outer.size; ++i) {
    const T* source = static_cast<const T*>(from) + i * outer.from_stride;
    T* target = static_cast<T*>(to) + i * outer.to_stride;
    for (int64_t j = 0; j < inner.size; ++j) {
      target[j * inner.to_stride] = source[j * inner.from_stride];
    }
  }
}

// The fewest loops that do the same, in the order in which the target lies. At least two.
CopyAxes Merge(std::span<const CopyAxis> axes) {
  CopyAxes sorted;
  for (const CopyAxis& axis : axes) {
    if (axis.size > 1) sorted.push_back(axis);
  }
  std::ranges::sort(sorted, std::greater(), &CopyAxis::to_stride);
  CopyAxes merged;
  for (const CopyAxis& axis : sorted) {
    if (!merged.empty() && merged.back().from_stride == axis.size * axis.from_stride &&
        merged.back().to_stride == axis.size * axis.to_stride) {
      merged.back() = {merged.back().size * axis.size, axis.from_stride, axis.to_stride};
    } else {
      merged.push_back(axis);
    }
  }
  while (merged.size() < 2) merged.insert(merged.begin(), CopyAxis{});
  return merged;
}

// If the source is consecutive along another axis than the last, moves that one next to the last.
bool PairForTranspose(CopyAxes& axes) {
  if (axes.back().to_stride != 1 || axes.back().from_stride <= 1) return false;
  const auto last = axes.end() - 1;
  const auto consecutive = std::find_if(axes.begin(), last, [](const CopyAxis& axis) {
    return axis.from_stride == 1 && axis.size > 1;
  });
  if (consecutive == last) return false;
  std::rotate(consecutive, consecutive + 1, last);
  return true;
}

// If the last two axes make too small a tile to pay for its start, puts the longest next to the
// last.
bool PairWithLongest(CopyAxes& axes) {
  const auto last = axes.end() - 1;
  if (last[-1].size * last->size >= kSmallestTile) return false;
  const auto longest = std::ranges::max_element(axes.begin(), last, {}, &CopyAxis::size);
  if (longest == last - 1) return false;
  std::rotate(longest, longest + 1, last);
  return true;
}

CopyAxis OverTiles(const CopyAxis& axis, int64_t tile) {
  return {(axis.size + tile - 1) / tile, axis.from_stride * tile, axis.to_stride * tile};
}

}  // namespace

Dims StridesOf(const Shape& shape) {
  Dims strides(shape.rank(), 1);
  for (int axis = shape.rank() - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return strides;
}

StridedCopy::StridedCopy(DType dtype, std::span<const CopyAxis> axes, int64_t from_offset,
                         int64_t to_offset)
    : element_bytes_(static_cast<int64_t>(SizeOf(dtype))),
      from_offset_(from_offset),
      to_offset_(to_offset) {
  for (const CopyAxis& axis : axes) num_elements_ *= axis.size;
  if (num_elements_ == 0) return;

  CopyAxes loops = Merge(axes);
  bool transposes = PairForTranspose(loops);
  if (PairWithLongest(loops)) transposes = false;
  columns_ = loops.back();
  rows_ = loops[loops.size() - 2];
  const bool writes_runs = columns_.to_stride == 1;
  const bool copies_runs = writes_runs && columns_.from_stride == 1;
  const bool fills_runs = writes_runs && columns_.from_stride == 0;
  is_one_run_ = copies_runs && columns_.size == num_elements_;

  copy_tile_ = VisitBySize(dtype, [&]<typename T>() -> TileFunction {
    return copies_runs ? CopyRuns<T> : fills_runs ? FillRuns<T> : CopyOneByOne<T>;
  });
  if (transposes && element_bytes_ == 4 &&
      std::min(rows_.size, columns_.size) >= kShortestVectorTranspose) {
    transpose_tile_ = ActiveTranspose32();
  }

  // Where one side is short, the other takes up the room.
  const int64_t area =
      transposes ? kTransposedTileSide * kTransposedTileSide : kTileBytes / element_bytes_;
  const int64_t widest = transposes ? area / std::min(rows_.size, kTransposedTileSide) : area;
  tile_columns_ = std::min(columns_.size, widest);
  tile_rows_ = std::min(rows_.size, area / tile_columns_);
  loops[loops.size() - 2] = OverTiles(rows_, tile_rows_);
  loops.back() = OverTiles(columns_, tile_columns_);
  tiles_ = 1;
  for (const CopyAxis& loop : loops) tiles_ *= loop.size;
  if (tiles_ > 1) outer_ = std::move(loops);

  const int64_t runs = num_elements_ / columns_.size;
  nanos_ = NanosToCopyRun(dtype, columns_.size) * static_cast<double>(runs);
  if (!copies_runs && !fills_runs) nanos_ += kNanosPerStride * static_cast<double>(num_elements_);
}

StridedCopy StridedCopy::ToDense(DType dtype, const Shape& to,
                                 std::span<const int64_t> from_strides, int64_t from_offset) {
  const Dims to_strides = StridesOf(to);
  CopyAxes axes;
  for (int k = 0; k < to.rank(); ++k) axes.push_back({to[k], from_strides[k], to_strides[k]});
  return {dtype, axes, from_offset};
}

StridedCopy StridedCopy::Filling(DType dtype, int64_t count) {
  const CopyAxis axes[] = {{count, 0}};
  return {dtype, axes};
}

StridedCopy StridedCopy::Transposing(DType dtype, const Shape& from,
                                     std::span<const int64_t> permutation) {
  const Dims strides = StridesOf(from);
  Dims sizes;
  Dims from_strides;
  for (const int64_t axis : permutation) {
    sizes.push_back(from.dims()[axis]);
    from_strides.push_back(strides[axis]);
  }
  return ToDense(dtype, std::move(sizes), from_strides);
}

void StridedCopy::Run(const void* from, void* to, Parallel parallel) const {
  if (tiles_ == 0) return;
  const char* source = static_cast<const char*>(from) + from_offset_ * element_bytes_;
  char* target = static_cast<char*>(to) + to_offset_ * element_bytes_;
  if (tiles_ == 1) return CopyTile(source, target, rows_, columns_);
  parallel.ForRanges(
      tiles_, nanos_ / static_cast<double>(tiles_),
      [&](int64_t begin, int64_t end, int) { RunTiles(source, target, begin, end); });
}

void StridedCopy::CopyTile(const char* from, char* to, const CopyAxis& rows,
                           const CopyAxis& columns) const {
  if (transpose_tile_ == nullptr) return copy_tile_(from, to, rows, columns);
  transpose_tile_(from, columns.from_stride, to, rows.to_stride, rows.size, columns.size);
}

void StridedCopy::RunTiles(const char* from, char* to, int64_t begin, int64_t end) const {
  const int last = static_cast<int>(outer_.size()) - 1;
  const CopyAxis* const loops = outer_.data();
  std::array<int64_t, kMaxLoops> index;
  int64_t source = 0;
  int64_t target = 0;
  int64_t rest = begin;
  for (int k = last; k >= 0; --k) {
    index[k] = rest % loops[k].size;
    rest /= loops[k].size;
    source += index[k] * loops[k].from_stride;
    target += index[k] * loops[k].to_stride;
  }

  CopyAxis rows = rows_;
  CopyAxis columns = columns_;
  for (int64_t tile = begin; tile < end; ++tile) {
    rows.size = std::min(tile_rows_, rows_.size - index[last - 1] * tile_rows_);
    columns.size = std::min(tile_columns_, columns_.size - index[last] * tile_columns_);
    CopyTile(from + source * element_bytes_, to + target * element_bytes_, rows, columns);
    for (int k = last; k >= 0; --k) {
      if (++index[k] < loops[k].size) {
        source += loops[k].from_stride;
        target += loops[k].to_stride;
        break;
      }
      index[k] = 0;
      source -= (loops[k].size - 1) * loops[k].from_stride;
      target -= (loops[k].size - 1) * loops[k].to_stride;
    }
  }
}

}  // namespace tracefn::internal
