#include "tracefn/ops/simd/conv_kernels.h"
#include "tracefn/ops/simd/dispatch.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/depthwise.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/gemm_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace depthwise {
namespace {

using gemm::Floats;
using gemm::kLanes;
using gemm::Vector;

// The last vector of a pixel overlaps the one before it.
HWY_INLINE int64_t VectorAt(int64_t channel, int64_t channels) {
  return HWY_MIN(channel, channels - kLanes);
}

HWY_INLINE const float* BiasOf(const DepthwiseRows& rows) {
  return rows.head->adds_bias ? (*rows.output.operands)[0] : rows.zeros;
}

HWY_INLINE void FinishRows(const DepthwiseRows& rows) {
  if (rows.head->size < rows.output.epilogue->size) gemm::FinishFrom(rows.head->size, rows.output);
}

// For any filter. A tile is some neighbours in a row. It reads its input through a table with a
// pointer for each tap and pixel, so padding costs nothing.
constexpr int kPixels = kDepthwiseTilePixels;

void FillTable(const DepthwiseRows& row, int64_t x) {
  const int64_t channels = row.output.columns;
  const auto width = static_cast<uint64_t>(row.input_width);
  const float* const zeros = row.zeros;
  const float** entry = row.table;
  for (const float* const input : row.inputs) {
    for (int64_t tap = 0; tap < row.filter_width; ++tap) {
      int64_t column = x * row.stride + tap * row.dilation - row.pad_left;
      for (int i = 0; i < kPixels; ++i, column += row.stride) {
        *entry++ = static_cast<uint64_t>(column) < width ? input + column * channels : zeros;
      }
    }
  }
}

// The tile at `x`, whose input lies `shift` behind the table's.
template <bool kFewChannels>
HWY_INLINE void ConvolveTile(const DepthwiseRows& row, int64_t x, int64_t shift) {
  const Floats d;
  const int64_t channels = row.output.columns;
  const size_t lanes = kFewChannels ? static_cast<size_t>(channels) : kLanes;
  const auto load = [&](const float* from) HWY_ATTR {
    return kFewChannels ? LoadPartial(d, from, lanes) : hn::LoadU(d, from);
  };
  const float* const* const table_end =
      row.table + std::ssize(row.inputs) * row.filter_width * kPixels;
  const Vector low = hn::Set(d, row.head->low);
  const Vector high = hn::Set(d, row.head->high);
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = kFewChannels ? 0 : VectorAt(next, channels);
    Vector sums[kPixels];
    TRACEFN_UNROLLED_FOR(p, kPixels) sums[p] = load(BiasOf(row) + channel);
    const float* weights = row.filter + channel;
    for (const float* const* tap = row.table; tap != table_end;
         tap += kPixels, weights += channels) {
      const Vector weight = load(weights);
      TRACEFN_UNROLLED_FOR(p, kPixels)
      sums[p] = hn::MulAdd(load(tap[p] + shift + channel), weight, sums[p]);
    }
    float* const to = row.output.c + x * channels + channel;
    const int64_t pixels = row.width - x;
    TRACEFN_UNROLLED_FOR(p, kPixels) {
      if (p < pixels)
        gemm::StoreUpTo(AtMost(AtLeast(sums[p], low), high), d, to + p * channels, lanes);
    }
  }
}

template <bool kFewChannels>
void ConvolveByTable(const DepthwiseRows& row) {
  const int64_t reach = (kPixels - 1) * row.stride + (row.filter_width - 1) * row.dilation;
  // Tiles that meet no padding at their sides share the table of the first one.
  int64_t table_x = -1;
  for (int64_t x = 0; x < row.width; x += kPixels) {
    const int64_t first_column = x * row.stride - row.pad_left;
    const bool is_inside = first_column >= 0 && first_column + reach < row.input_width;
    if (!is_inside || table_x < 0) {
      FillTable(row, x);
      table_x = is_inside ? x : -1;
    }
    ConvolveTile<kFewChannels>(row, x,
                               is_inside ? (x - table_x) * row.stride * row.output.columns : 0);
  }
  FinishRows(row);
}

// A square filter slides along kRows rows at once. Each column of the input is loaded once, and
// added to all windows that hold it. Those in the padding are skipped.
template <int kSide, int kStride, int kRows>
void Slide(const DepthwiseRows& rows) {
  constexpr int kInputs = (kRows - 1) * kStride + kSide;
  constexpr int kWindows = (kSide - 1) / kStride + 1;
  const Floats d;
  const int64_t channels = rows.output.columns;
  const int64_t row_size = rows.width * channels;
  const auto input_size = static_cast<uint64_t>(rows.input_width * channels);
  const float* inputs[kInputs];
  TRACEFN_UNROLLED_FOR(i, kInputs) inputs[i] = rows.inputs[i];
  const Vector low = hn::Set(d, rows.head->low);
  const Vector high = hn::Set(d, rows.head->high);
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = VectorAt(next, channels);
    Vector taps[kSide][kSide];
    TRACEFN_UNROLLED_FOR(y, kSide) TRACEFN_UNROLLED_FOR(x, kSide) {
      taps[y][x] = hn::LoadU(d, rows.filter + (y * kSide + x) * channels + channel);
    }
    const Vector bias = hn::LoadU(d, BiasOf(rows) + channel);
    Vector sums[kWindows][kRows];
    TRACEFN_UNROLLED_FOR(w, kWindows) TRACEFN_UNROLLED_FOR(r, kRows) sums[w][r] = bias;

    // Each turn completes the first window. In the first turns that lies left of the output.
    float* const output = rows.output.c + channel;
    int64_t from =
        ((1 - kWindows) * kStride + kSide - kStride - rows.pad_left) * channels + channel;
    for (int64_t to = (1 - kWindows) * channels; to != row_size; to += channels) {
      TRACEFN_UNROLLED_FOR(step, kStride) {
        if (HWY_LIKELY(static_cast<uint64_t>(from) < input_size)) {
          Vector column[kInputs];
          TRACEFN_UNROLLED_FOR(y, kSide) {
            TRACEFN_UNROLLED_FOR(r, kRows) {
              if (r == kRows - 1 || y < kStride)
                column[r * kStride + y] = hn::LoadU(d, inputs[r * kStride + y] + from);
            }
            TRACEFN_UNROLLED_FOR(w, kWindows) TRACEFN_UNROLLED_FOR(r, kRows) {
              const int x = kSide - kStride + step - w * kStride;
              if (x >= 0) sums[w][r] = hn::MulAdd(column[r * kStride + y], taps[y][x], sums[w][r]);
            }
          }
        }
        from += channels;
      }
      TRACEFN_UNROLLED_FOR(r, kRows) {
        if (to >= 0)
          hn::StoreU(AtMost(AtLeast(sums[0][r], low), high), d, output + to + r * row_size);
        TRACEFN_UNROLLED_FOR(w, kWindows - 1) sums[w][r] = sums[w + 1][r];
        sums[kWindows - 1][r] = bias;
      }
    }
  }
  FinishRows(rows);
}

// A 3 x 3 filter with a stride of 2 waits for its input, not for the multipliers. Unrolled along
// kPixels, it has far more loads under way than Slide, and sums in the same order. Only a tile's
// outer columns may lie in the padding.
template <int kRows>
void HalveByTiles(const DepthwiseRows& rows) {
  constexpr int kInputs = 2 * kRows + 1;
  constexpr int kColumns = 2 * kPixels + 1;
  const Floats d;
  const int64_t channels = rows.output.columns;
  const int64_t row_size = rows.width * channels;
  const auto input_size = static_cast<uint64_t>(rows.input_width * channels);
  const float* inputs[kInputs];
  TRACEFN_UNROLLED_FOR(i, kInputs) inputs[i] = rows.inputs[i];
  const Vector low = hn::Set(d, rows.head->low);
  const Vector high = hn::Set(d, rows.head->high);
  for (int64_t next_x = 0; next_x < rows.width; next_x += kPixels) {
    const int64_t x = HWY_MIN(next_x, rows.width - kPixels);
    for (int64_t next = 0; next < channels; next += kLanes) {
      const int64_t channel = VectorAt(next, channels);
      Vector taps[9];
      TRACEFN_UNROLLED_FOR(i, 9) taps[i] = hn::LoadU(d, rows.filter + i * channels + channel);
      const Vector bias = hn::LoadU(d, BiasOf(rows) + channel);
      Vector sums[kPixels][kRows];
      TRACEFN_UNROLLED_FOR(p, kPixels) TRACEFN_UNROLLED_FOR(r, kRows) sums[p][r] = bias;
      int64_t from = (2 * x - rows.pad_left) * channels + channel;
      float* to = rows.output.c + x * channels + channel;
      TRACEFN_UNROLLED_FOR(j, kColumns) {
        if ((j > 0 && j < kColumns - 1) || static_cast<uint64_t>(from) < input_size) {
          TRACEFN_UNROLLED_FOR(i, kInputs) {
            const Vector value = hn::LoadU(d, inputs[i] + from);
            TRACEFN_UNROLLED_FOR(tap, 9) {
              const int y = i - tap / 3;
              const int left = j - tap % 3;
              if (y < 0 || left < 0 || y % 2 + left % 2 > 0 || y / 2 >= kRows ||
                  left / 2 >= kPixels)
                continue;
              sums[left / 2][y / 2] = hn::MulAdd(value, taps[tap], sums[left / 2][y / 2]);
            }
          }
        }
        from += channels;
        // Hides the offset, or the compiler would derive more counters than there are registers.
        asm("" : "+r"(from));
        if (j == 0 || j % 2 == 1) continue;
        TRACEFN_UNROLLED_FOR(r, kRows)
        hn::StoreU(AtMost(AtLeast(sums[j / 2 - 1][r], low), high), d, to + r * row_size);
        to += channels;
        asm("" : "+r"(to));
      }
    }
  }
  FinishRows(rows);
}

// The last tile overlaps the one before, which must waste little.
[[maybe_unused]] bool SuitsTiles(const DepthwiseRows& rows) {
  const int64_t repeated = (kPixels - rows.width % kPixels) % kPixels;
  return 6 * repeated <= rows.width && rows.width >= kPixels && rows.pad_left >= 0 &&
         rows.pad_left <= 1 && 2 * rows.width - rows.pad_left <= rows.input_width;
}

template <int kSide, int kStride, int kRows>
void SlideUpTo(const DepthwiseRows& rows) {
  if constexpr (kSide == 3 && kStride == 2 && kRows == kMostDepthwiseRows) {
    if (rows.height == kRows && SuitsTiles(rows)) return HalveByTiles<kRows>(rows);
  }
  if constexpr (kRows > 1) {
    if (rows.height < kRows) return SlideUpTo<kSide, kStride, kRows - 1>(rows);
  }
  Slide<kSide, kStride, kRows>(rows);
}

// With as many rows as 32 registers have room for, or 16.
template <int kSide, int kStride, int kRowsIn32, int kRowsIn16>
DepthwiseKernel Sliding() {
  constexpr int kRows = gemm::kPanelVectors == 4 ? kRowsIn32 : kRowsIn16;
  static_assert(kRows <= kMostDepthwiseRows);
  return {SlideUpTo<kSide, kStride, kRows>, kRows};
}

}  // namespace
}  // namespace depthwise

DepthwiseKernel DepthwiseKernelFor(int64_t filter_width, int64_t stride, int64_t dilation,
                                   bool is_square, int64_t channels) {
  using namespace depthwise;
  if (channels < gemm::kLanes) return {ConvolveByTable<true>};
  if (is_square && dilation == 1 && gemm::kLanes > 1) {
    if (filter_width == 3 && stride == 1) return Sliding<3, 1, 4, 2>();
    if (filter_width == 3 && stride == 2) return Sliding<3, 2, 4, 2>();
    if (filter_width == 5 && stride == 1) return Sliding<5, 1, 3, 2>();
    if (filter_width == 5 && stride == 2) return Sliding<5, 2, 3, 3>();
    if (filter_width == 7 && stride == 1) return Sliding<7, 1, 3, 1>();
  }
  return {ConvolveByTable<false>};
}

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

DepthwiseKernel ChooseDepthwiseKernel(int64_t filter_width, int64_t stride, int64_t dilation,
                                      bool is_square, int64_t channels) {
  return TRACEFN_DISPATCH(DepthwiseKernelFor)(filter_width, stride, dilation, is_square, channels);
}

}  // namespace tracefn::internal
#endif
