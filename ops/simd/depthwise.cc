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

constexpr int kWide = kDepthwiseTilePixels;
constexpr int kNarrow = 4;

HWY_INLINE const float* BiasOf(const DepthwiseRows& rows) {
  return rows.head->adds_bias ? (*rows.output.operands)[0] : rows.zeros;
}

HWY_INLINE void FinishRows(const DepthwiseRows& rows) {
  if (rows.head->size < rows.output.epilogue->size) gemm::FinishFrom(rows.head->size, rows.output);
}

// A tile is kPixels neighbours in a row. It reads its input through a table of pointers to pixels,
// so padding costs nothing. The table has a line for each kTaps taps that lie side by side in the
// filter, and these share the pixels that they load. With kTaps = 1 it serves any filter.
template <int kTaps, int kStride, int kPixels>
constexpr int kLineLength = (kPixels - 1) * kStride + kTaps;

template <int kTaps, int kStride, int kPixels>
HWY_INLINE void FillTable(const DepthwiseRows& row, int64_t x) {
  constexpr int kLength = kLineLength<kTaps, kStride, kPixels>;
  const int64_t channels = row.output.columns;
  const int64_t step = kTaps == 1 ? row.stride : 1;
  const auto width = static_cast<uint64_t>(row.input_width);
  const float* const zeros = row.zeros;
  const float** entry = row.table;
  for (const float* const input : row.inputs) {
    for (int64_t tap = 0; tap < row.filter_width; tap += kTaps) {
      int64_t column = x * row.stride + tap * row.dilation - row.pad_left;
      for (int i = 0; i < kLength; ++i, column += step) {
        *entry++ = static_cast<uint64_t>(column) < width ? input + column * channels : zeros;
      }
    }
  }
}

// The first `pixels` of the tile at `x`, whose input lies `shift` behind the table's.
template <int kTaps, int kStride, int kPixels, bool kFewChannels>
HWY_INLINE void ConvolveTile(const DepthwiseRows& row, int64_t x, int64_t pixels, int64_t shift) {
  constexpr int kLength = kLineLength<kTaps, kStride, kPixels>;
  const Floats d;
  const int64_t channels = row.output.columns;
  const auto load = [&](const float* from) HWY_ATTR {
    return kFewChannels ? LoadPartial(d, from, static_cast<size_t>(channels)) : hn::LoadU(d, from);
  };
  const float* const* const table = row.table;
  const float* const* const table_end =
      table + std::ssize(row.inputs) * (kTaps == 1 ? row.filter_width : 1) * kLength;
  const float* const bias = BiasOf(row);
  const Vector low = hn::Set(d, row.head->low);
  const Vector high = hn::Set(d, row.head->high);
  const float* const filter = row.filter;
  float* const output = row.output.c + x * channels;
  for (int64_t next = 0; next < channels; next += kLanes) {
    // The last vector overlaps the one before it.
    const int64_t channel = kFewChannels ? 0 : HWY_MIN(next, channels - kLanes);
    const int64_t offset = shift + channel;
    Vector sums[kPixels];
    TRACEFN_UNROLLED_FOR(p, kPixels) sums[p] = load(bias + channel);
    const float* weights = filter + channel;
    const float* const* line = table;
    do {
      Vector taps[kTaps];
      TRACEFN_UNROLLED_FOR(t, kTaps) {
        taps[t] = load(weights);
        weights += channels;
      }
      _Pragma("GCC unroll 32") for (int i = 0; i < kLength; ++i) {
        const Vector input = load(line[i] + offset);
        TRACEFN_UNROLLED_FOR(p, kPixels) {
          const int t = i - p * kStride;
          if (t >= 0 && t < kTaps) sums[p] = hn::MulAdd(input, taps[t], sums[p]);
        }
      }
      line += kLength;
    } while (line != table_end);
    float* to = output + channel;
    TRACEFN_UNROLLED_FOR(p, kPixels) {
      if (p >= pixels) break;
      const Vector result = AtMost(AtLeast(sums[p], low), high);
      if constexpr (kFewChannels) {
        StorePartial(result, d, to, static_cast<size_t>(channels));
      } else {
        hn::StoreU(result, d, to);
      }
      to += channels;
    }
  }
}

template <int kTaps, int kStride, bool kFewChannels = false>
void ConvolveRow(const DepthwiseRows& row) {
  const int64_t width = row.width;
  const int64_t reach = (kWide - 1) * row.stride + (row.filter_width - 1) * row.dilation;
  // Tiles that meet no padding at their sides share the table of the first one.
  int64_t table_x = -1;
  for (int64_t x = 0; x < width;) {
    const int64_t left = width - x;
    if (left <= kNarrow || left == int64_t{2} * kNarrow) {
      FillTable<kTaps, kStride, kNarrow>(row, x);
      ConvolveTile<kTaps, kStride, kNarrow, kFewChannels>(row, x, left, 0);
      x += kNarrow;
      continue;
    }
    const int64_t first_column = x * row.stride - row.pad_left;
    const bool is_inside = first_column >= 0 && first_column + reach < row.input_width;
    if (!is_inside || table_x < 0) {
      FillTable<kTaps, kStride, kWide>(row, x);
      table_x = is_inside ? x : -1;
    }
    const int64_t shift = is_inside ? (x - table_x) * row.stride * row.output.columns : 0;
    ConvolveTile<kTaps, kStride, kWide, kFewChannels>(row, x, left, shift);
    x += kWide;
  }
  FinishRows(row);
}

// A 3 x 3 filter stays in registers while it slides along kRows rows, so each element of the input
// is loaded once for all of them.
template <int kStride, int kRows>
void Slide3x3(const DepthwiseRows& rows) {
  constexpr int kInputs = (kRows - 1) * kStride + 3;
  const Floats d;
  const int64_t channels = rows.output.columns;
  const int64_t row_size = rows.width * channels;
  const auto input_size = static_cast<uint64_t>(rows.input_width * channels);
  const float* inputs[kInputs];
  TRACEFN_UNROLLED_FOR(i, kInputs) inputs[i] = rows.inputs[i];
  const float* const biases = BiasOf(rows);
  const Vector low = hn::Set(d, rows.head->low);
  const Vector high = hn::Set(d, rows.head->high);
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = HWY_MIN(next, channels - kLanes);
    Vector taps[3][3];
    TRACEFN_UNROLLED_FOR(t, 9)
    taps[t / 3][t % 3] = hn::LoadU(d, rows.filter + t * channels + channel);
    const Vector bias = hn::LoadU(d, biases + channel);

    // Takes the next column of the input as column `tap` of one window, `tap - kStride` of the next
    // and so on.
    int64_t offset = channel - rows.pad_left * channels;
    Vector sums[3][kRows];
    const auto add_column = [&](int tap) HWY_ATTR __attribute__((always_inline)) {
      const bool is_inside = static_cast<uint64_t>(offset) < input_size;
      Vector column[kInputs];
      if (HWY_LIKELY(is_inside)) {
        TRACEFN_UNROLLED_FOR(i, kInputs) column[i] = hn::LoadU(d, inputs[i] + offset);
      } else {
        TRACEFN_UNROLLED_FOR(i, kInputs) column[i] = hn::Zero(d);
      }
      offset += channels;
      TRACEFN_UNROLLED_FOR(y, 3) TRACEFN_UNROLLED_FOR(window, 3) TRACEFN_UNROLLED_FOR(r, kRows) {
        const int x = tap - window * kStride;
        if (x < 0) continue;
        sums[window][r] =
            hn::MulAdd(column[r * kStride + y], taps[y][x], x + y == 0 ? bias : sums[window][r]);
      }
    };
    TRACEFN_UNROLLED_FOR(tap, 3 - kStride) add_column(tap);
    float* to = rows.output.c + channel;
    for (const float* const end = to + row_size; to != end; to += channels) {
      TRACEFN_UNROLLED_FOR(step, kStride) add_column(3 - kStride + step);
      TRACEFN_UNROLLED_FOR(r, kRows) {
        hn::StoreU(AtMost(AtLeast(sums[0][r], low), high), d, to + r * row_size);
        TRACEFN_UNROLLED_FOR(window, 2 / kStride) sums[window][r] = sums[window + 1][r];
      }
    }
  }
  FinishRows(rows);
}

template <int kStride>
constexpr int kMostRows = gemm::kPanelVectors == 4 ? (kStride == 1 ? 4 : 3) : 2;

template <int kStride, int kRows = kMostRows<kStride>>
void Convolve3x3(const DepthwiseRows& rows) {
  if constexpr (kRows > 1) {
    if (rows.height < kRows) return Convolve3x3<kStride, kRows - 1>(rows);
  }
  Slide3x3<kStride, kRows>(rows);
}

}  // namespace
}  // namespace depthwise

DepthwiseKernel DepthwiseKernelFor(int64_t filter_width, int64_t stride, int64_t dilation,
                                   bool is_square, int64_t channels) {
  using namespace depthwise;
  if (channels < gemm::kLanes) return {ConvolveRow<1, 1, true>};
  if (dilation == 1 && stride <= 2) {
    if (filter_width == 3 && is_square) {
      if (stride == 1) return {Convolve3x3<1>, kMostRows<1>};
      return {Convolve3x3<2>, kMostRows<2>};
    }
    if constexpr (gemm::kLanes > 1) {
      if (filter_width == 5) return {stride == 1 ? ConvolveRow<5, 1> : ConvolveRow<5, 2>};
      if (filter_width == 7 && stride == 1) return {ConvolveRow<7, 1>};
    }
  }
  return {ConvolveRow<1, 1>};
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
