#include <algorithm>
#include <utility>

#include "tracefn/ops/simd/conv_kernels.h"
#include "tracefn/ops/simd/dispatch.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/conv_windows.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/gemm_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace gemm {
namespace {

// What the tiles of a block share. The pointers are to its first row.
struct TileSetting {
  const float* start;  // the bias, the sums so far, or null
  int64_t start_stride;
  const float* residual;  // or null
  size_t last_lanes;
  bool is_bounded;
  Prefetcher prefetcher;
};

template <bool kPairs, int kRows, int kVectors>
HWY_INLINE void AddWindows(const WindowBlock& block, int64_t i, Prefetcher& prefetcher,
                           Tile<kRows, kVectors>& tile) {
  constexpr int64_t kRowOfB = int64_t{kVectors} * kLanes;
  constexpr int kShift = kPairs ? 1 : 0;
  const float* b = block.b;
  for (const WindowRun& run : block.runs) {
    const float* const first = block.input + run.offset;
    const float* rows[kRows];
    TRACEFN_UNROLLED_FOR(r, kRows) rows[r] = first + block.windows[i + r];
    tile.template AddTerms<kPairs>(run.length >> kShift, rows, 1 << kShift, b, kRowOfB, 0,
                                   prefetcher);
    // Makes the compiler read the block again, rather than park its fields in vector registers.
    asm("" ::: "memory");
    b += (run.length >> kShift) * kRowOfB;
    prefetcher.next += (run.length >> kShift) * prefetcher.step;
  }
}

// The tiles from row `begin` to `end`, for a B whose rows have kVectors. With few terms, what
// surrounds them costs as much as they do, so all that is the same for every tile has been decided.
template <bool kPairs, int kRows, int kVectors>
void MultiplyWindowTiles(const WindowBlock& block, int64_t begin, int64_t end,
                         TileSetting& setting) {
  for (int64_t i = begin; i < end; i += kRows) {
    Tile<kRows, kPairs ? (kVectors + 1) / 2 : kVectors> tile;
    if constexpr (kPairs) {
      Tile<kRows, kVectors> pairs;
      AddWindows<true>(block, i, setting.prefetcher, pairs);
      tile = pairs.JoinPairs();
      if (setting.start != nullptr)
        tile.Add(setting.start + i * setting.start_stride, setting.start_stride,
                 setting.last_lanes);
    } else {
      if (setting.start != nullptr)
        tile.Load(setting.start + i * setting.start_stride, setting.start_stride,
                  setting.last_lanes);
      AddWindows<false>(block, i, setting.prefetcher, tile);
    }
    const int64_t row_stride = block.output.row_stride;
    if (setting.residual != nullptr)
      tile.Add(setting.residual + i * row_stride, row_stride, setting.last_lanes);
    if (setting.is_bounded) tile.Clamp(block.head->low, block.head->high);
    tile.Write(block.output.c + i * row_stride, row_stride, setting.last_lanes);
  }
}

template <bool kPairs, int kRows, int... kVectors>
constexpr auto TilesOfHeight(std::integer_sequence<int, kVectors...>) {
  return std::array{MultiplyWindowTiles<kPairs, kRows, kVectors + 1>...};
}

template <bool kPairs, int... kRows>
constexpr auto AllTiles(std::integer_sequence<int, kRows...>) {
  return std::array{
      TilesOfHeight<kPairs, kRows + 1>(std::make_integer_sequence<int, kPanelVectors>())...};
}

template <bool kPairs>
constexpr auto kWindowTiles =
    AllTiles<(kPairs && kLanes > 1)>(std::make_integer_sequence<int, kGemmTileRows>());

void MultiplyWindowBlock(const WindowBlock& block) {
  const GemmOutput& output = block.output;
  const EpilogueHead& head = *block.head;
  const int64_t bands = (output.rows + kGemmTileRows - 1) / kGemmTileRows;
  const auto last = static_cast<size_t>(output.columns - 1);
  const bool adds_residual = block.is_last && head.residual_step >= 0;
  const float* const bias = head.adds_bias ? OperandAt(output, 0, 0, 0) : nullptr;
  const int together = block.has_paired_rows ? 2 : 1;
  const auto& tiles = block.has_paired_rows ? kWindowTiles<true> : kWindowTiles<false>;
  TileSetting setting = {block.is_first ? bias : output.c,
                         block.is_first ? 0 : output.row_stride,
                         adds_residual ? OperandAt(output, head.residual_step, 0, 0) : nullptr,
                         last % kLanes + 1,
                         block.is_last && head.is_bounded,
                         Prefetcher::Spreading(block.upcoming, block.upcoming_size,
                                               bands * block.depth / together, block.b)};
  for (int64_t i = 0; i < output.rows;) {
    const int64_t left = output.rows - i;
    const int64_t height = BandHeight(left);
    const int64_t end = i + height * HWY_MAX(1, left / kGemmTileRows - 1);
    tiles[height - 1][last * together / kLanes](block, i, end, setting);
    i = end;
  }
  if (block.is_last && head.size < output.epilogue->size) FinishFrom(head.size, output);
}

}  // namespace
}  // namespace gemm

MultiplyWindows WindowKernel() { return gemm::MultiplyWindowBlock; }

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

MultiplyWindows ActiveMultiplyWindows() { return TRACEFN_DISPATCH(WindowKernel)(); }

}  // namespace tracefn::internal
#endif
