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

// A tile is kPixels neighbours in a row. It reads its input through a table of pointers to pixels,
// so padding costs nothing. The table has a line for each kTaps taps that lie side by side in the
// filter, and these share the pixels that they load. With kTaps = 1 it serves any filter.
template <int kTaps, int kStride, int kPixels>
constexpr int kLineLength = (kPixels - 1) * kStride + kTaps;

template <int kTaps, int kStride, int kPixels>
HWY_INLINE void FillTable(const DepthwiseRow& row, int64_t x) {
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
HWY_INLINE void ConvolveTile(const DepthwiseRow& row, int64_t x, int64_t pixels, int64_t shift) {
  constexpr int kLength = kLineLength<kTaps, kStride, kPixels>;
  const Floats d;
  const int64_t channels = row.output.columns;
  const auto load = [&](const float* from) HWY_ATTR {
    return kFewChannels ? LoadPartial(d, from, static_cast<size_t>(channels)) : hn::LoadU(d, from);
  };
  const float* const* const table = row.table;
  const float* const* const table_end =
      table + std::ssize(row.inputs) * (kTaps == 1 ? row.filter_width : 1) * kLength;
  const float* const bias = row.head->adds_bias ? (*row.output.operands)[0] : row.zeros;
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
void ConvolveRow(const DepthwiseRow& row) {
  const int64_t width = row.output.rows;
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
  if (row.head->size < row.output.epilogue->size) gemm::FinishFrom(row.head->size, row.output);
}

}  // namespace
}  // namespace depthwise

ConvolveDepthwiseRow DepthwiseKernel(int64_t filter_width, int64_t stride, int64_t dilation,
                                     int64_t channels) {
  using depthwise::ConvolveRow;
  if constexpr (gemm::kLanes > 1) {
    if (channels < gemm::kLanes) return ConvolveRow<1, 1, true>;
    if (dilation == 1 && stride <= 2) {
      if (filter_width == 3) return stride == 1 ? ConvolveRow<3, 1> : ConvolveRow<3, 2>;
      if (filter_width == 5) return stride == 1 ? ConvolveRow<5, 1> : ConvolveRow<5, 2>;
      if (filter_width == 7 && stride == 1) return ConvolveRow<7, 1>;
    }
  }
  return ConvolveRow<1, 1>;
}

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

ConvolveDepthwiseRow ChooseDepthwiseKernel(int64_t filter_width, int64_t stride, int64_t dilation,
                                           int64_t channels) {
  return TRACEFN_DISPATCH(DepthwiseKernel)(filter_width, stride, dilation, channels);
}

}  // namespace tracefn::internal
#endif
