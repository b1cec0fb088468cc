#include "tracefn/ops/simd/winograd.h"

#include <utility>

#include "tracefn/ops/simd/dispatch.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/winograd.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/gemm_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace winograd {
namespace {

using gemm::Floats;
using gemm::kLanes;
using gemm::LoadUpTo;
using gemm::StoreUpTo;
using gemm::Vector;

HWY_INLINE Vector Times(float factor, Vector x) { return hn::Set(Floats(), factor) * x; }
HWY_INLINE Vector AddTimes(Vector sum, float factor, Vector x) {
  return hn::MulAdd(hn::Set(Floats(), factor), x, sum);
}
HWY_INLINE size_t LanesAt(int64_t channel, int64_t channels) {
  return static_cast<size_t>(HWY_MIN(kLanes, channels - channel));
}

// The transforms along one axis. These evaluate at 0, 1, -1 and infinity.
struct TileOf2 {
  static constexpr int kSide = 2;

  static HWY_INLINE void Filter(const Vector (&g)[3], Vector (&to)[4]) {
    to[0] = g[0];
    to[1] = Times(0.5F, g[0] + g[2] + g[1]);
    to[2] = Times(0.5F, g[0] + g[2] - g[1]);
    to[3] = g[2];
  }
  static HWY_INLINE void Input(const Vector (&x)[4], Vector (&to)[4]) {
    to[0] = x[0] - x[2];
    to[1] = x[2] + x[1];
    to[2] = x[2] - x[1];
    to[3] = x[3] - x[1];
  }
  static HWY_INLINE void Output(const Vector (&m)[4], Vector (&to)[2]) {
    to[0] = m[1] + m[2] + m[0];
    to[1] = m[1] - m[2] + m[3];
  }
};

// At 0, +-kA, +-kB and infinity. Points on both sides of 1 round less than 1 and 2 do, and the
// powers of these are exact.
struct TileOf4 {
  static constexpr int kSide = 4;
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kAA = kA * kA;
  static constexpr float kBB = kB * kB;

  static HWY_INLINE void Filter(const Vector (&g)[3], Vector (&to)[6]) {
    to[0] = Times(1 / (kAA * kBB), g[0]);
    TRACEFN_UNROLLED_FOR(i, 4) {
      const float point = (i < 2 ? kA : kB) * (i % 2 == 0 ? 1 : -1);
      const float divisor = 2 * point * point * (i < 2 ? kAA - kBB : kBB - kAA);
      to[i + 1] = Times(1 / divisor, AddTimes(AddTimes(g[0], point * point, g[2]), point, g[1]));
    }
    to[5] = g[2];
  }
  static HWY_INLINE void Input(const Vector (&x)[6], Vector (&to)[6]) {
    const Vector even_a = AddTimes(x[4], -kBB, x[2]);
    const Vector odd_a = AddTimes(x[3], -kBB, x[1]);
    const Vector even_b = AddTimes(x[4], -kAA, x[2]);
    const Vector odd_b = AddTimes(x[3], -kAA, x[1]);
    to[0] = AddTimes(AddTimes(x[4], -(kAA + kBB), x[2]), kAA * kBB, x[0]);
    to[1] = AddTimes(even_a, kA, odd_a);
    to[2] = AddTimes(even_a, -kA, odd_a);
    to[3] = AddTimes(even_b, kB, odd_b);
    to[4] = AddTimes(even_b, -kB, odd_b);
    to[5] = AddTimes(AddTimes(x[5], -(kAA + kBB), x[3]), kAA * kBB, x[1]);
  }
  static HWY_INLINE void Output(const Vector (&m)[6], Vector (&to)[4]) {
    const Vector even_a = m[1] + m[2];
    const Vector odd_a = m[1] - m[2];
    const Vector even_b = m[3] + m[4];
    const Vector odd_b = m[3] - m[4];
    to[0] = m[0] + even_a + even_b;
    to[1] = AddTimes(Times(kA, odd_a), kB, odd_b);
    to[2] = AddTimes(Times(kAA, even_a), kBB, even_b);
    to[3] = AddTimes(AddTimes(m[5], kAA * kA, odd_a), kBB * kB, odd_b);
  }
};

// Applies `transform` along both axes of a square that load(i, j) gives, and hands each result to
// store(i, j, vector), row by row.
template <int kFrom, int kTo, void (*kTransform)(const Vector (&)[kFrom], Vector (&)[kTo])>
HWY_INLINE void TransformSquare(const auto& load, const auto& store) {
  Vector columns[kFrom][kTo];
  TRACEFN_UNROLLED_FOR(j, kFrom) {
    Vector column[kFrom];
    TRACEFN_UNROLLED_FOR(i, kFrom) column[i] = load(i, j);
    kTransform(column, columns[j]);
  }
  TRACEFN_UNROLLED_FOR(i, kTo) {
    Vector row[kFrom];
    Vector results[kTo];
    TRACEFN_UNROLLED_FOR(j, kFrom) row[j] = columns[j][i];
    kTransform(row, results);
    TRACEFN_UNROLLED_FOR(j, kTo) store(i, j, results[j]);
  }
}

template <class Tile>
void TransformFilter(const float* filter, int64_t tap_stride, int64_t channels, float* points,
                     int64_t point_stride) {
  const Floats d;
  for (int64_t c = 0; c < channels; c += kLanes) {
    float* to = points + c;
    TransformSquare<3, Tile::kSide + 2, Tile::Filter>(
        [&](int i, int j) HWY_ATTR {
          return LoadUpTo(d, filter + (i * 3 + j) * tap_stride + c, LanesAt(c, channels));
        },
        [&](int, int, Vector v)
            HWY_ATTR { hn::StoreU(v, d, std::exchange(to, to + point_stride)); });
  }
}

template <class Tile>
void TransformInput(const float* const* pixels, int64_t channels, float* points,
                    int64_t point_stride) {
  constexpr int kSide = Tile::kSide + 2;
  const Floats d;
  for (int64_t c = 0; c < channels; c += kLanes) {
    const size_t lanes = LanesAt(c, channels);
    float* to = points + c;
    TransformSquare<kSide, kSide, Tile::Input>(
        [&](int i, int j) HWY_ATTR { return LoadUpTo(d, pixels[i * kSide + j] + c, lanes); },
        [&](int, int, Vector v)
            HWY_ATTR { hn::StoreU(v, d, std::exchange(to, to + point_stride)); });
  }
}

void FinishTile(int first_step, const WinogradOutput& output) {
  GemmOutput row = output.first_row;
  if (first_step == row.epilogue->size) return;
  for (int64_t i = 0; i < output.height; ++i) {
    row.row = output.first_row.row + i * output.image_width;
    row.c = output.first_row.c + i * output.image_width * row.row_stride;
    gemm::FinishFrom(first_step, row);
  }
}

template <class Tile>
bool TransformOutput(const float* points, int64_t point_stride, const WinogradOutput& output) {
  constexpr int kSide = Tile::kSide + 2;
  const Floats d;
  const GemmOutput first = output.first_row;
  const int64_t height = output.height;
  const int64_t line_stride = output.image_width * first.row_stride;
  const float* const bias = output.head->adds_bias ? (*first.operands)[0] + first.column : nullptr;
  const Vector low = hn::Set(d, output.head->low);
  const Vector high = hn::Set(d, output.head->high);
  // Not finite if any sum is not.
  Vector totals[Tile::kSide];
  TRACEFN_UNROLLED_FOR(j, Tile::kSide) totals[j] = hn::Zero(d);
  for (int64_t c = 0; c < first.columns; c += kLanes) {
    const size_t lanes = LanesAt(c, first.columns);
    const Vector addend = bias != nullptr ? LoadUpTo(d, bias + c, lanes) : hn::Zero(d);
    TransformSquare<kSide, Tile::kSide, Tile::Output>(
        [&](int i, int j)
            HWY_ATTR { return hn::LoadU(d, points + (i * kSide + j) * point_stride + c); },
        [&](int i, int j, Vector sum) HWY_ATTR {
          totals[j] += sum;
          if (i >= height || j >= first.rows) return;
          StoreUpTo(AtMost(AtLeast(sum + addend, low), high), d,
                    first.c + i * line_stride + j * first.row_stride + c, lanes);
        });
  }
  TRACEFN_UNROLLED_FOR(j, Tile::kSide - 1) totals[0] += totals[j + 1];
  if (!hn::AllTrue(d, hn::IsFinite(totals[0]))) return false;
  FinishTile(output.head->size, output);
  return true;
}

template <int kTileSide>
void ConvolveDirectly(const float* const* pixels, int64_t input_channels, const float* filter,
                      const float* scale, const WinogradOutput& output) {
  const Floats d;
  const GemmOutput& first = output.first_row;
  for (int64_t c = 0; c < first.columns; c += kLanes) {
    const size_t lanes = LanesAt(c, first.columns);
    const Vector factor = scale != nullptr ? LoadUpTo(d, scale + c, lanes) : hn::Set(d, 1.F);
    for (int64_t i = 0; i < output.height; ++i) {
      Vector sums[kTileSide];
      TRACEFN_UNROLLED_FOR(j, kTileSide) sums[j] = hn::Zero(d);
      for (int64_t tap = 0; tap < 9; ++tap) {
        const float* const* const under = pixels + (i + tap / 3) * (kTileSide + 2) + tap % 3;
        for (int64_t k = 0; k < input_channels; ++k) {
          const Vector weights =
              LoadUpTo(d, filter + (tap * input_channels + k) * first.row_stride + c, lanes);
          TRACEFN_UNROLLED_FOR(j, kTileSide) sums[j] = AddTimes(sums[j], under[j][k], weights);
        }
      }
      float* const row = first.c + i * output.image_width * first.row_stride + c;
      TRACEFN_UNROLLED_FOR(j, kTileSide) {
        if (j < first.rows) StoreUpTo(sums[j] * factor, d, row + j * first.row_stride, lanes);
      }
    }
  }
  FinishTile(0, output);
}

template <class Tile>
constexpr WinogradKernels kKernels = {Tile::kSide, TransformFilter<Tile>, TransformInput<Tile>,
                                      TransformOutput<Tile>, ConvolveDirectly<Tile::kSide>};

}  // namespace
}  // namespace winograd

const WinogradKernels& WinogradTable(int tile_side) {
  return tile_side == 2 ? winograd::kKernels<winograd::TileOf2>
                        : winograd::kKernels<winograd::TileOf4>;
}

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

const WinogradKernels& ActiveWinogradKernels(int tile_side) {
  return TRACEFN_DISPATCH(WinogradTable)(tile_side);
}

}  // namespace tracefn::internal
#endif
