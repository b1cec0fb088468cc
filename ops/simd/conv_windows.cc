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

// The tile at (i, j) of a block, whose part of B starts at `b`.
template <int kRows, int kVectors>
void MultiplyWindowTile(const WindowBlock& block, int64_t i, int64_t j, const float* b,
                        size_t last_lanes, Prefetcher prefetcher) {
  constexpr int64_t kRowOfB = int64_t{kVectors} * kLanes;
  Tile<kRows, kVectors> tile;
  for (const WindowRun& run : block.runs) {
    const float* const first = block.input + run.offset;
    const float* rows[kRows];
    TRACEFN_UNROLLED_FOR(r, kRows) rows[r] = first + block.windows[i + r];
    tile.AddTerms(run.length, rows, 1, b, kRowOfB, 0, prefetcher);
    b += run.length * kRowOfB;
    prefetcher.next += run.length * prefetcher.step;
  }
  tile.Store(block.output, i, j, last_lanes, block.accumulate);
}

template <int kRows, int... kVectors>
constexpr auto TilesOfHeight(std::integer_sequence<int, kVectors...>) {
  return std::array{MultiplyWindowTile<kRows, kVectors + 1>...};
}

template <int... kRows>
constexpr auto AllTiles(std::integer_sequence<int, kRows...>) {
  return std::array{TilesOfHeight<kRows + 1>(std::make_integer_sequence<int, kPanelVectors>())...};
}

constexpr auto kWindowTiles = AllTiles(std::make_integer_sequence<int, kGemmTileRows>());

void MultiplyWindowBlock(const WindowBlock& block) {
  const int64_t rows = block.output.rows;
  const int64_t panels = block.output.columns / kPanelColumns;
  const int64_t tail_columns = block.output.columns % kPanelColumns;
  const int64_t tiles =
      (rows + kGemmTileRows - 1) / kGemmTileRows * (panels + (tail_columns > 0 ? 1 : 0));
  Prefetcher prefetcher =
      Prefetcher::Spreading(block.upcoming, block.upcoming_size, tiles * block.depth, block.input);
  for (int64_t i = 0; i < rows;) {
    const int64_t height = BandHeight(rows - i);
    const auto& by_vectors = kWindowTiles[height - 1];
    for (int64_t n = 0; n < panels; ++n) {
      by_vectors.back()(block, i, n * kPanelColumns, block.b.first + n * block.b.panel_stride,
                        kLanes, prefetcher);
      prefetcher.next += block.depth * prefetcher.step;
    }
    if (tail_columns > 0) {
      const auto last = static_cast<size_t>(tail_columns - 1);
      by_vectors[last / kLanes](block, i, panels * kPanelColumns, block.b.tail, last % kLanes + 1,
                                prefetcher);
      prefetcher.next += block.depth * prefetcher.step;
    }
    i += height;
  }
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
