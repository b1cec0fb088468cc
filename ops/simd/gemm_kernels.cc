#include "tracefn/ops/simd/gemm_kernels.h"

#include <algorithm>
#include <utility>

#include "tracefn/ops/simd/dispatch.h"
#include "tracefn/ops/simd/transpose.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/gemm_kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/gemm_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace gemm {
namespace {

// `count` tiles side by side, from (i, j) of a block on.
struct TileRun {
  int64_t i;
  int64_t j;
  int64_t count;
  const float* b;
  int64_t b_row_stride;
  size_t last_lanes;
};

template <int kRows, int kVectors>
void MultiplyTiles(const GemmBlock& block, const TileRun& run, Prefetcher& prefetcher) {
  constexpr int kPanels = (kVectors + kPanelVectors - 1) / kPanelVectors;
  const float* rows[kRows];
  TRACEFN_UNROLLED_FOR(r, kRows) rows[r] = block.a + (run.i + r) * block.a_strides.row;
  for (int64_t done = 0; done < run.count; ++done) {
    const int64_t n = block.backward ? run.count - 1 - done : done;
    Tile<kRows, kVectors> tile;
    tile.AddTerms(block.depth, rows, block.a_strides.column,
                  run.b + n * kPanels * block.b.panel_stride, run.b_row_stride,
                  block.b.panel_stride, prefetcher);
    prefetcher.next += block.depth * prefetcher.step;
    tile.Store(block.output, run.i, run.j + n * kVectors * kLanes, run.last_lanes,
               block.accumulate);
  }
}

// It takes eight independent sums to keep the multipliers busy, so few rows take several panels.
template <int kRows>
constexpr int kWidestPanels = (8 + kRows * kPanelVectors - 1) / (kRows * kPanelVectors);

// Writes the indices of the elements that are not zero, and up to a vector of others behind them.
size_t FindNonzeros(const float* elements, int64_t size, int32_t* indices) {
  const Floats d;
  const hn::RebindToSigned<Floats> di;
  size_t found = 0;
  for (int32_t k = 0; k < size; k += kLanes) {
    const Vector x = LoadUpTo(d, elements + k, static_cast<size_t>(HWY_MIN(kLanes, size - k)));
    const auto is_nonzero = hn::RebindMask(di, hn::Not(hn::Eq(x, hn::Zero(d))));
    found += hn::CompressStore(hn::Iota(di, k), is_nonzero, di, indices + found);
  }
  return found;
}

// One row times a large B takes as long as B takes to arrive, and after a Relu half of B is not
// needed. Skipping pays only where a panel's rows are several cache lines long: prefetchers fill
// shorter gaps.
constexpr bool kSkippingPays = kPanelColumns >= 64;

void MultiplyRowSkippingZeros(const GemmBlock& block, const TileRun& run, Prefetcher& /*unused*/) {
  constexpr int kVectors = kWidestPanels<1> * kPanelVectors;
  constexpr int kRowsAhead = 8;
  int32_t terms[kGemmMaxPackedDepth + kLanes + kRowsAhead];
  const size_t count = FindNonzeros(block.a, block.depth, terms);
  std::fill_n(terms + count, kRowsAhead, 0);

  const float* const rows[] = {block.a};
  const int64_t panel_stride = block.b.panel_stride;
  for (int64_t done = 0; done < run.count; ++done) {
    const int64_t n = block.backward ? run.count - 1 - done : done;
    const float* const b = run.b + n * kWidestPanels<1> * panel_stride;
    Tile<1, kVectors> tile;
    for (size_t term = 0; term < count; ++term) {
      const float* const ahead = b + int64_t{terms[term + kRowsAhead]} * kPanelColumns;
      TRACEFN_UNROLLED_FOR(v, kVectors) {
        __builtin_prefetch(ahead + tile.OffsetOfVector(v, panel_stride));
      }
      const int64_t k = terms[term];
      tile.AddTerm(rows, k, b + k * kPanelColumns, panel_stride);
    }
    tile.Store(block.output, run.i, run.j + n * kVectors * kLanes, kLanes, block.accumulate);
  }
}

using TileFunction = void (*)(const GemmBlock&, const TileRun&, Prefetcher&);

// The tiles that have the same number of rows.
struct TileFamily {
  TileFunction by_vectors[kPanelVectors];  // from one vector to a whole panel
  TileFunction widest;
  int widest_panels;
};

template <int kRows, int... kVectors>
constexpr TileFamily MakeFamily(std::integer_sequence<int, kVectors...>) {
  return {{MultiplyTiles<kRows, kVectors + 1>...},
          MultiplyTiles<kRows, kWidestPanels<kRows> * kPanelVectors>,
          kWidestPanels<kRows>};
}

template <int... kRows>
constexpr auto MakeFamilies(std::integer_sequence<int, kRows...>) {
  return std::array{MakeFamily<kRows + 1>(std::make_integer_sequence<int, kPanelVectors>())...};
}

constexpr auto kFamilies = MakeFamilies(std::make_integer_sequence<int, kGemmTileRows>());

// A row times a B from the second-level cache waits for B, not for the multipliers. Of single
// panels, the last one is still in the first-level cache when a sweep turns back.
bool TakesSinglePanels(const GemmBlock& block) {
  constexpr int64_t kLeastSize = 16 << 10;
  return kPanelColumns >= 64 && block.output.rows == 1 && !block.skip_zeros &&
         block.b.row_stride == kPanelColumns && block.depth * block.output.columns > kLeastSize;
}

// A band of A's rows stays in the first-level cache while B streams past it from the second.
void Multiply(const GemmBlock& block) {
  const int64_t rows = block.output.rows;
  const int64_t panels = block.output.columns / kPanelColumns;
  const int64_t tail_columns = block.output.columns % kPanelColumns;
  const int64_t bands = (rows + kGemmTileRows - 1) / kGemmTileRows;
  const int64_t terms = bands * (panels + (tail_columns > 0 ? 1 : 0)) * block.depth;
  Prefetcher prefetcher =
      Prefetcher::Spreading(block.upcoming, block.upcoming_size, terms, block.a);
  for (int64_t i = 0; i < rows;) {
    const int64_t height = BandHeight(rows - i);
    const TileFamily& family = kFamilies[height - 1];
    const int64_t wide = family.widest_panels == 1  ? panels
                         : TakesSinglePanels(block) ? 0
                                                    : panels / family.widest_panels;
    if (wide > 0) {
      const TileFunction widest =
          kSkippingPays && block.skip_zeros ? MultiplyRowSkippingZeros : family.widest;
      widest(block, {i, 0, wide, block.b.first, block.b.row_stride, kLanes}, prefetcher);
    }
    if (const int64_t done = wide * family.widest_panels; done < panels) {
      family.by_vectors[kPanelVectors - 1](
          block,
          {i, done * kPanelColumns, panels - done, block.b.first + done * block.b.panel_stride,
           block.b.row_stride, kLanes},
          prefetcher);
    }
    if (tail_columns > 0) {
      const auto last = static_cast<size_t>(tail_columns - 1);
      family.by_vectors[last / kLanes](
          block,
          {i, panels * kPanelColumns, 1, block.b.tail, block.b.tail_row_stride, last % kLanes + 1},
          prefetcher);
    }
    i += height;
  }
}

void MultiplySmall(const float* a, MatrixStrides a_strides, const float* b, MatrixStrides b_strides,
                   int64_t depth, const GemmOutput& output) {
  const hn::CappedTag<float, 1> d;
  for (int64_t i = 0; i < output.rows; ++i) {
    for (int64_t j = 0; j < output.columns; ++j) {
      auto sum = hn::Zero(d);
      for (int64_t k = 0; k < depth; ++k) {
        sum = hn::MulAdd(hn::LoadU(d, a + a_strides.Offset(i, k)),
                         hn::LoadU(d, b + b_strides.Offset(k, j)), sum);
      }
      hn::StoreU(ApplySteps(d, sum, output, i, j), d, output.c + i * output.row_stride + j);
    }
  }
}

// Sums in the same order for any kRows.
template <int kRows>
HWY_INLINE void DotRows(const float* vector, const float* matrix, int64_t row_stride, int64_t depth,
                        float* results) {
  const Floats d;
  Vector even[kRows];
  Vector odd[kRows];
  TRACEFN_UNROLLED_FOR(r, kRows) even[r] = odd[r] = hn::Zero(d);
  int64_t k = 0;
  for (; k + 2 * kLanes <= depth; k += 2 * kLanes) {
    const Vector first = hn::LoadU(d, vector + k);
    const Vector second = hn::LoadU(d, vector + k + kLanes);
    TRACEFN_UNROLLED_FOR(r, kRows) {
      const float* const row = matrix + r * row_stride + k;
      even[r] = hn::MulAdd(first, hn::LoadU(d, row), even[r]);
      odd[r] = hn::MulAdd(second, hn::LoadU(d, row + kLanes), odd[r]);
    }
  }
  for (; k < depth; k += kLanes) {
    const auto count = static_cast<size_t>(HWY_MIN(kLanes, depth - k));
    const Vector rest = LoadUpTo(d, vector + k, count);
    TRACEFN_UNROLLED_FOR(r, kRows) {
      even[r] = hn::MulAdd(rest, LoadUpTo(d, matrix + r * row_stride + k, count), even[r]);
    }
  }
  TRACEFN_UNROLLED_FOR(r, kRows) results[r] = hn::GetLane(hn::SumOfLanes(d, even[r] + odd[r]));
}

void Dots(const float* vector, const float* matrix, int64_t row_stride, int64_t rows, int64_t depth,
          float* results) {
  int64_t i = 0;
  for (; i + 4 <= rows; i += 4) {
    DotRows<4>(vector, matrix + i * row_stride, row_stride, depth, results + i);
  }
  for (; i < rows; ++i) DotRows<1>(vector, matrix + i * row_stride, row_stride, depth, results + i);
}

void Finish(const GemmOutput& output) { FinishFrom(0, output); }

void PackContiguousRows(const float* from, int64_t row_stride, int64_t rows, int64_t columns,
                        float* to) {
  const Floats d;
  const int64_t whole = columns - columns % kPanelColumns;
  float* tail = to + rows * whole;
  for (int64_t k = 0; k < rows; ++k) {
    const float* const row = from + k * row_stride;
    for (int64_t j = 0; j < whole; j += kPanelColumns) {
      float* const panel_row = to + j * rows + k * kPanelColumns;
      TRACEFN_UNROLLED_FOR(v, kPanelVectors) {
        hn::StoreU(hn::LoadU(d, row + j + v * kLanes), d, panel_row + v * kLanes);
      }
    }
    for (int64_t j = whole; j < columns; j += kLanes, tail += kLanes) {
      hn::StoreU(LoadUpTo(d, row + j, static_cast<size_t>(HWY_MIN(kLanes, columns - j))), d, tail);
    }
  }
}

void PackContiguousColumns(const float* from, int64_t column_stride, int64_t rows, int64_t columns,
                           float* to) {
  const Floats d;
  const Transpose32 transpose = ActiveTranspose32();
  for (int64_t j = 0; j < columns; j += kPanelColumns) {
    const int64_t width = HWY_MIN(kPanelColumns, columns - j);
    const int64_t padded = (width + kLanes - 1) / kLanes * kLanes;
    float* const panel = to + j * rows;
    if (padded != width) {
      // Whatever lay in the padding might be subnormal, which is slow to multiply.
      for (int64_t k = 1; k <= rows; ++k) hn::StoreU(hn::Zero(d), d, panel + k * padded - kLanes);
    }
    // Few columns at a time: at a stride of a power of two, more would evict each other.
    constexpr int64_t kColumnsAtOnce = 8;
    for (int64_t n = 0; n < width; n += kColumnsAtOnce) {
      transpose(from + (j + n) * column_stride, column_stride, panel + n, padded, rows,
                HWY_MIN(kColumnsAtOnce, width - n));
    }
  }
}

void Pack(const float* from, MatrixStrides strides, int64_t rows, int64_t columns, float* to) {
  if (strides.column == 1) return PackContiguousRows(from, strides.row, rows, columns, to);
  PackContiguousColumns(from, strides.column, rows, columns, to);
}

bool AllFinite(const float* packed, int64_t size) {
  const Floats d;
  for (int64_t i = 0; i < size; i += kLanes) {
    if (!hn::AllTrue(d, hn::IsFinite(hn::LoadU(d, packed + i)))) return false;
  }
  return true;
}

}  // namespace
}  // namespace gemm

const GemmKernels& GemmTable() {
  static constexpr GemmKernels kTable = {.lanes = gemm::kLanes,
                                         .panel_columns = gemm::kPanelColumns,
                                         .block_size = HWY_TARGET == HWY_AVX3 ? 64 << 10 : 32 << 10,
                                         .flops_per_nano = 10.0 * gemm::kLanes,
                                         .multiply = gemm::Multiply,
                                         .multiply_small = gemm::MultiplySmall,
                                         .dots = gemm::Dots,
                                         .finish = gemm::Finish,
                                         .pack = gemm::Pack,
                                         .all_finite = gemm::AllFinite};
  return kTable;
}

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

const GemmKernels& ActiveGemmKernels() { return TRACEFN_DISPATCH(GemmTable)(); }

}  // namespace tracefn::internal
#endif
