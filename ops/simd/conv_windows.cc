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

template <int kVectors>
constexpr int kOverlappingRows = HWY_MIN(8, 12 / kVectors);

// At most twelve sums, which leave room for those of the tile before. A row of that one is finished
// and stored after each of the first terms, so the multipliers never wait. Returns the rows done.
template <bool kPairs, int kVectors>
int64_t MultiplyOverlappingTiles(const WindowBlock& block, TileSetting& setting) {
  constexpr int kRows = kOverlappingRows<kVectors>;
  constexpr int kStep = kPairs ? 2 : 1;
  constexpr int64_t kRowOfB = int64_t{kVectors} * kLanes;
  // One or two rows are better left to the other tiles together with some more.
  const int64_t left = block.output.rows % kRows;
  const int64_t end = block.output.rows - left - (left == 1 || left == 2 ? kRows : 0);
  if (end <= 0) return 0;

  const float* const bias = setting.start;
  const size_t last_lanes = setting.last_lanes;
  const int64_t row_stride = block.output.row_stride;
  const float low = block.head->low;
  const float high = block.head->high;
  Prefetcher prefetcher = setting.prefetcher;
  Tile<kRows, kVectors> finished;
  // The first tile has none before it, and writes to nowhere.
  float nowhere[kRowOfB];
  float* to = nowhere;
  int64_t to_stride = 0;
  const float* residual = nullptr;
  const auto store_row = [&](int r) HWY_ATTR __attribute__((always_inline)) {
    Tile<1, kPairs ? (kVectors + 1) / 2 : kVectors> row;
    if constexpr (kPairs) {
      row = finished.Row(r).JoinPairs();
      if (bias != nullptr) row.Add(bias, 0, last_lanes);
    } else {
      row = finished.Row(r);
    }
    if (residual != nullptr) row.Add(residual + r * row_stride, 0, last_lanes);
    row.Clamp(low, high);
    row.Write(to, 0, last_lanes);
    to += to_stride;
  };

  for (int64_t i = 0; i < end; i += kRows) {
    Tile<kRows, kVectors> tile;
    if (!kPairs && bias != nullptr) tile.Load(bias, 0, last_lanes);
    const WindowRun* run = block.runs.data();
    const float* rows[kRows];
    TRACEFN_UNROLLED_FOR(r, kRows) rows[r] = block.input + run->offset + block.windows[i + r];
    const float* b = block.b;
    TRACEFN_UNROLLED_FOR(r, kRows) {
      tile.template AddTerm<kPairs>(rows, r * kStep, b + r * kRowOfB, 0);
      store_row(r);
    }
    b += kRows * kRowOfB;
    for (int64_t done = kRows;; done = 0) {
      if (const int64_t terms = run->length / kStep - done; terms > 0) {
        tile.template AddTerms<kPairs>(terms, rows, kStep, b, kRowOfB, 0, prefetcher, done * kStep);
        b += terms * kRowOfB;
        prefetcher.next += terms * prefetcher.step;
      }
      if (++run == block.runs.data() + block.runs.size()) break;
      TRACEFN_UNROLLED_FOR(r, kRows) rows[r] += run[0].offset - run[-1].offset;
    }
    finished = tile;
    to = block.output.c + i * row_stride;
    to_stride = row_stride;
    if (setting.residual != nullptr) residual = setting.residual + i * row_stride;
  }
  TRACEFN_UNROLLED_FOR(r, kRows) store_row(r);
  setting.prefetcher = prefetcher;
  return end;
}

template <bool kPairs>
int64_t MultiplyShallowRows(const WindowBlock& block, size_t vectors, TileSetting& setting) {
  if constexpr (kPanelVectors == 4) {
    const int64_t first_terms = block.runs[0].length / (kPairs ? 2 : 1);
    const bool suits = block.is_first && block.is_last && first_terms >= kLeastShallowRun;
    if (suits && vectors == 1 && first_terms >= kOverlappingRows<1>)
      return MultiplyOverlappingTiles<kPairs, 1>(block, setting);
    if (suits && vectors == 2) return MultiplyOverlappingTiles<kPairs, 2>(block, setting);
    if (suits && vectors == 3 && block.depth <= (kPairs ? 2 : 1) * kMostShallowDepth)
      return MultiplyOverlappingTiles<kPairs, 3>(block, setting);
  }
  return 0;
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
  const size_t vectors = last * together / kLanes + 1;
  int64_t i = block.has_paired_rows ? MultiplyShallowRows<true>(block, vectors, setting)
                                    : MultiplyShallowRows<false>(block, vectors, setting);
  while (i < output.rows) {
    const int64_t left = output.rows - i;
    // Heights differ by one at most: a low tile uses too little of each row of B that it loads.
    const int64_t count = (left + kGemmTileRows - 1) / kGemmTileRows;
    const int64_t height = (left + count - 1) / count;
    const int64_t end = i + height * (left - count * (height - 1));
    tiles[height - 1][vectors - 1](block, i, end, setting);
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
