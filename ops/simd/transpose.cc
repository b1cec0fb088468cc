#include "tracefn/ops/simd/transpose.h"

#include <algorithm>
#include <cstring>

#include "tracefn/ops/simd/dispatch.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/transpose.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void TransposeOneByOne(const uint32_t* from, int64_t from_stride, uint32_t* to, int64_t to_stride,
                       int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(to + row * to_stride + column, from + column * from_stride + row, sizeof(*to));
    }
  }
}

#if HWY_TARGET != HWY_SCALAR && !HWY_HAVE_SCALABLE

// Four elements from each of the source's rows 0, 4, 8..., side by side.
template <int kLanes>
HWY_INLINE auto LoadEveryFourthRow(const uint32_t* from, int64_t stride) {
  const hn::FixedTag<uint32_t, kLanes> d;
  if constexpr (kLanes == 4) {
    return hn::LoadU(d, from);
  } else {
    return hn::Combine(d, LoadEveryFourthRow<kLanes / 2>(from + kLanes / 2 * stride, stride),
                       LoadEveryFourthRow<kLanes / 2>(from, stride));
  }
}

// Writes four rows of kLanes elements. The loads have done all the moves that cross 128-bit blocks,
// which leaves the cheap shuffles.
template <int kLanes>
HWY_INLINE void TransposeFourRows(const uint32_t* from, int64_t from_stride, uint32_t* to,
                                  int64_t to_stride) {
  const hn::FixedTag<uint32_t, kLanes> d;
  const auto v0 = LoadEveryFourthRow<kLanes>(from, from_stride);
  const auto v1 = LoadEveryFourthRow<kLanes>(from + from_stride, from_stride);
  const auto v2 = LoadEveryFourthRow<kLanes>(from + 2 * from_stride, from_stride);
  const auto v3 = LoadEveryFourthRow<kLanes>(from + 3 * from_stride, from_stride);
  const auto low_even = hn::InterleaveLower(d, v0, v2);
  const auto low_odd = hn::InterleaveLower(d, v1, v3);
  const auto high_even = hn::InterleaveUpper(d, v0, v2);
  const auto high_odd = hn::InterleaveUpper(d, v1, v3);
  hn::StoreU(hn::InterleaveLower(d, low_even, low_odd), d, to);
  hn::StoreU(hn::InterleaveUpper(d, low_even, low_odd), d, to + to_stride);
  hn::StoreU(hn::InterleaveLower(d, high_even, high_odd), d, to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(d, high_even, high_odd), d, to + 3 * to_stride);
}

// The last block of each side moves back to end at the edge, and writes some elements again.
template <int kLanes>
void TransposeInBlocks(const uint32_t* from, int64_t from_stride, uint32_t* to, int64_t to_stride,
                       int64_t rows, int64_t columns) {
  if constexpr (kLanes > 4) {
    if (columns < kLanes) {
      return TransposeInBlocks<kLanes / 2>(from, from_stride, to, to_stride, rows, columns);
    }
  }
  // A strip writes whole cache lines, since rows a power of two apart evict each other quickly.
  constexpr int64_t kStrip = std::max(kLanes, 16);
  for (int64_t strip = 0; strip < columns; strip += kStrip) {
    const int64_t strip_end = std::min(strip + kStrip, columns);
    for (int64_t i = 0; i < rows; i += 4) {
      const int64_t row = std::min(i, rows - 4);
      for (int64_t j = strip; j < strip_end; j += kLanes) {
        const int64_t column = std::min(j, columns - kLanes);
        TransposeFourRows<kLanes>(from + column * from_stride + row, from_stride,
                                  to + row * to_stride + column, to_stride);
      }
    }
  }
}

#endif

void TransposeTile(const void* from, int64_t from_stride, void* to, int64_t to_stride, int64_t rows,
                   int64_t columns) {
  const auto* source = static_cast<const uint32_t*>(from);
  auto* target = static_cast<uint32_t*>(to);
#if HWY_TARGET != HWY_SCALAR && !HWY_HAVE_SCALABLE
  if (std::min(rows, columns) >= kShortestVectorTranspose) {
    constexpr int kLanes = hn::MaxLanes(hn::ScalableTag<uint32_t>());
    return TransposeInBlocks<kLanes>(source, from_stride, target, to_stride, rows, columns);
  }
#endif
  TransposeOneByOne(source, from_stride, target, to_stride, rows, columns);
}

}  // namespace
}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

Transpose32 ActiveTranspose32() { return TRACEFN_DISPATCH(TransposeTile); }

}  // namespace tracefn::internal
#endif
