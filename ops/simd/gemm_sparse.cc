#include "tracefn/ops/simd/gemm_sparse.h"

#include <unistd.h>

#include <algorithm>
#include <bit>

#include "tracefn/ops/simd/dispatch.h"
#include "tracefn/runtime/core/rounding.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/gemm_sparse.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/gemm_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
namespace gemm {
namespace {

constexpr int kStripVectors = 8;
constexpr int kStripPanels = kStripVectors / kPanelVectors;
constexpr int64_t kStripColumns = int64_t{kStripVectors} * kLanes;
// The rows of B in a piece: one for each bit of a word.
constexpr int64_t kPieceDepth = 64;
// Floats in two cache lines: asking for one brings its neighbour too.
constexpr int64_t kPairSize = 32;

using Row = Tile<1, kStripVectors>;

HWY_INLINE uint64_t NonzeroLanes(Vector x) {
  const Floats d;
  uint8_t bytes[8] = {};
  hn::StoreMaskBits(d, hn::Not(hn::Eq(x, hn::Zero(d))), bytes);
  return std::bit_cast<uint64_t>(bytes);
}

// A bit for each of the first `count` elements, up to kPieceDepth, that is not zero.
HWY_INLINE uint64_t Nonzeros(const float* elements, int64_t count) {
  const Floats d;
  uint64_t bits = 0;
  if (count >= kPieceDepth) {
    TRACEFN_UNROLLED_FOR(v, kPieceDepth / kLanes) {
      bits |= NonzeroLanes(hn::LoadU(d, elements + v * kLanes)) << v * kLanes;
    }
    return bits;
  }
  for (int64_t k = 0; k < count; k += kLanes) {
    const auto lanes = static_cast<size_t>(HWY_MIN(kLanes, count - k));
    bits |= NonzeroLanes(LoadUpTo(d, elements + k, lanes)) << k;
  }
  return bits;
}

bool Pays(const float* a, int64_t row_stride, int64_t rows, int64_t depth) {
  constexpr int64_t kSampledRows = 4;
  constexpr int64_t kMostPercentNonzero = 60;
  int64_t nonzeros = 0;
  for (int64_t sample = 0; sample < kSampledRows; ++sample) {
    const float* const row = a + (2 * sample + 1) * rows / (2 * kSampledRows) * row_stride;
    for (int64_t k = 0; k < depth; k += kPieceDepth) {
      nonzeros += std::popcount(Nonzeros(row + k, depth - k));
    }
  }
  return 100 * nonzeros <= kMostPercentNonzero * kSampledRows * depth;
}

// Piece (k, j) of B times each row of A. Meanwhile the piece at `upcoming` comes into the cache.
HWY_INLINE void MultiplyPiece(const GemmBlock& block, int64_t k, int64_t j,
                              const uint64_t* nonzeros, const float* upcoming, float* sums) {
  const int64_t rows = block.output.rows;
  const int64_t panel_stride = block.b.panel_stride;
  const float* const b = block.b.first + j / kPanelColumns * panel_stride + k * kPanelColumns;
  const float* panels[kStripPanels];
  TRACEFN_UNROLLED_FOR(panel, kStripPanels) panels[panel] = b + panel * panel_stride;
  const int64_t pairs_per_row = DivideUp(kPieceDepth * kPanelColumns / kPairSize, rows);
  const bool completes = k + kPieceDepth >= block.depth;
  for (int64_t i = 0; i < rows; ++i, sums += kStripColumns) {
    Row row;
    if (k > 0) row.Load(sums, 0, kLanes);
    for (int64_t pair = 0; pair < pairs_per_row; ++pair, upcoming += kPairSize) {
      TRACEFN_UNROLLED_FOR(panel, kStripPanels) {
        __builtin_prefetch(upcoming + panel * panel_stride, /*write=*/0, /*to the second level=*/2);
      }
    }
    const float* a = block.a + i * block.a_strides.row + k;
    asm("" : "+r"(a));  // or the compiler adds up its parts again for each term
    for (uint64_t terms = nonzeros[i]; terms != 0; terms &= terms - 1) {
      const int64_t term = std::countr_zero(terms);
      row.AddTerm(a[term], panels, term * kPanelColumns);
    }
    if (completes) {
      row.Store(block.output, i, j, kLanes, block.accumulate);
    } else {
      row.Write(sums, 0, kLanes);
    }
  }
}

void Multiply(const GemmBlock& block, float* sums) {
  const int64_t depth = block.depth;
  const int64_t columns = block.output.columns;
  uint64_t nonzeros[kGemmMaxPackedDepth / kPieceDepth][kSparseGemmMaxRows];
  for (int64_t i = 0; i < block.output.rows; ++i) {
    for (int64_t k = 0; k < depth; k += kPieceDepth) {
      nonzeros[k / kPieceDepth][i] = Nonzeros(block.a + i * block.a_strides.row + k, depth - k);
    }
  }
  for (int64_t j = 0; j < columns; j += kStripColumns) {
    const float* const strip = block.b.first + j * depth;
    const float* const next_strip =
        j + kStripColumns < columns ? strip + kStripColumns * depth : strip;
    for (int64_t k = 0; k < depth; k += kPieceDepth) {
      const int64_t next = k + kPieceDepth;
      MultiplyPiece(block, k, j, nonzeros[k / kPieceDepth],
                    next < depth ? strip + next * kPanelColumns : next_strip, sums);
    }
  }
}

int64_t FirstCacheBytes() {
#ifdef _SC_LEVEL1_DCACHE_SIZE
  static const int64_t bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE);
  if (bytes > 0) return bytes;
#endif
  return 32 << 10;
}

}  // namespace
}  // namespace gemm

const SparseGemmKernels* SparseGemmTable() {
  static constexpr SparseGemmKernels kTable = {gemm::kStripColumns, gemm::Pays, gemm::Multiply};
  constexpr int64_t kPieceBytes = gemm::kPieceDepth * gemm::kStripColumns * sizeof(float);
  // A and the sums pass through the cache beside a piece.
  return 3 * kPieceBytes <= 2 * gemm::FirstCacheBytes() ? &kTable : nullptr;
}
#else
const SparseGemmKernels* SparseGemmTable() { return nullptr; }
#endif

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

const SparseGemmKernels* ActiveSparseGemmKernels() { return TRACEFN_DISPATCH(SparseGemmTable)(); }

}  // namespace tracefn::internal
#endif
