// A tile of a matrix product that stays in registers from its first term through its epilogue.
// Include this after <hwy/foreach_target.h> and <hwy/highway.h>: it is compiled once per target.
#if defined(TRACEFN_OPS_SIMD_GEMM_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TRACEFN_OPS_SIMD_GEMM_TILE_INL_H_
#undef TRACEFN_OPS_SIMD_GEMM_TILE_INL_H_
#else
#define TRACEFN_OPS_SIMD_GEMM_TILE_INL_H_
#endif

#include <hwy/highway.h>

#include <type_traits>

#include "tracefn/ops/simd/gemm_epilogue-inl.h"
#include "tracefn/ops/simd/gemm_kernels.h"

// A loop that must unroll in full, or else the arrays that it indexes leave the registers.
#undef TRACEFN_UNROLLED_FOR
#define TRACEFN_UNROLLED_FOR(index, count) \
  _Pragma("GCC unroll 16") for (int index = 0; index < (count); ++index)

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE::gemm {

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

inline constexpr int kLanes = hn::MaxLanes(Floats());
// Six rows of sums, a row of B and an element of A fill 29 of 32 registers, or 15 of 16.
inline constexpr int kPanelVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
inline constexpr int kPanelColumns = kPanelVectors * kLanes;

// Walks through memory that will be needed soon, a step for each term.
struct Prefetcher {
  const char* next;
  int64_t step;

  // Spreads `size` floats evenly over `terms`. Without any, it stays at `idle`.
  static Prefetcher Spreading(const float* upcoming, int64_t size, int64_t terms,
                              const float* idle) {
    constexpr int64_t kLineBytes = 64;
    if (size == 0) return {reinterpret_cast<const char*>(idle), 0};
    const int64_t bytes = size * int64_t{sizeof(float)};
    return {reinterpret_cast<const char*>(upcoming), HWY_MIN(kLineBytes, bytes / terms)};
  }
};

// The height of the next band of tiles. The last two share the rows that are left, since a low one
// would leave the multipliers idle.
constexpr int64_t BandHeight(int64_t left) {
  if (left >= int64_t{2} * kGemmTileRows) return kGemmTileRows;
  return left > kGemmTileRows ? (left + 1) / 2 : left;
}

template <int kRows, int kVectors>
class Tile {
 public:
  HWY_INLINE Tile() {
    TRACEFN_UNROLLED_FOR(r, kRows) TRACEFN_UNROLLED_FOR(v, kVectors) sums_[r][v] = hn::Zero(d);
  }

  // Where a vector lies in a row of B. A tile that is wider than a panel reads several.
  static HWY_INLINE int64_t OffsetOfVector(int v, int64_t panel_stride) {
    return v / kPanelVectors * panel_stride + v % kPanelVectors * kLanes;
  }

  // Adds the element at `offset` in each row of A, times the row of B at `b`. With kPairs the odd
  // lanes take the element behind it.
  template <bool kPairs = false>
  HWY_INLINE void AddTerm(const float* const (&rows)[kRows], int64_t offset, const float* b,
                          int64_t panel_stride) {
    Vector b_row[kVectors];
    TRACEFN_UNROLLED_FOR(v, kVectors) b_row[v] = hn::LoadU(d, b + OffsetOfVector(v, panel_stride));
    TRACEFN_UNROLLED_FOR(r, kRows) {
      const Vector a = Broadcast<kPairs>(rows[r] + offset);
      TRACEFN_UNROLLED_FOR(v, kVectors) sums_[r][v] = hn::MulAdd(a, b_row[v], sums_[r][v]);
    }
  }

  // The same for a single row, with a pointer for each panel: that keeps the addresses simple.
  HWY_INLINE void AddTerm(
      float a, const float* const (&panels)[(kVectors + kPanelVectors - 1) / kPanelVectors],
      int64_t offset) {
    static_assert(kRows == 1);
    TRACEFN_UNROLLED_FOR(panel, kVectors / kPanelVectors) {
      const float* b = panels[panel] + offset;
      asm("" : "+r"(b));
      TRACEFN_UNROLLED_FOR(v, kPanelVectors) {
        Vector& sum = sums_[0][panel * kPanelVectors + v];
        sum = hn::MulAdd(hn::Set(d, a), hn::LoadU(d, b + v * kLanes), sum);
      }
    }
  }

  // Adds `depth` terms, from `offset` in each row on. Neither `depth` nor `a_step` may be 0.
  template <bool kPairs = false>
  HWY_INLINE void AddTerms(int64_t depth, const float* const (&rows)[kRows], int64_t a_step,
                           const float* b, int64_t b_step, int64_t panel_stride,
                           Prefetcher prefetcher, int64_t offset = 0) {
    const int64_t end = offset + depth * a_step;
    do {
      if constexpr (kRows > 2) {
        __builtin_prefetch(prefetcher.next, /*write=*/0, /*to the second level=*/2);
        prefetcher.next += prefetcher.step;
      }
      AddTerm<kPairs>(rows, offset, b, panel_stride);
      b += b_step;
      offset += a_step;
      // Hides the offset, or the compiler would derive more counters than there are registers.
      asm("" : "+r"(offset));
    } while (offset != end);
  }

  HWY_INLINE Tile<1, kVectors> Row(int r) const {
    Tile<1, kVectors> row;
    TRACEFN_UNROLLED_FOR(v, kVectors) row.sums_[0][v] = sums_[r][v];
    return row;
  }

  // The sums of each two neighbouring lanes.
  HWY_INLINE Tile<kRows, (kVectors + 1) / 2> JoinPairs() const {
    Tile<kRows, (kVectors + 1) / 2> joined;
#if HWY_TARGET != HWY_SCALAR
    TRACEFN_UNROLLED_FOR(r, kRows) TRACEFN_UNROLLED_FOR(v, (kVectors + 1) / 2) {
      const Vector low = sums_[r][2 * v];
      const Vector high = sums_[r][HWY_MIN(2 * v + 1, kVectors - 1)];
      joined.sums_[r][v] = hn::ConcatEven(d, high, low) + hn::ConcatOdd(d, high, low);
    }
#endif
    return joined;
  }

  // Applies the epilogue and writes the tile at (i, j) of `output`. Only the first `last_lanes` of
  // each row's last vector exist.
  HWY_INLINE void Store(const GemmOutput& output, int64_t i, int64_t j, size_t last_lanes,
                        bool accumulate) {
    float* const c = output.c + i * output.row_stride + j;
    if (accumulate) Add(c, output.row_stride, last_lanes);
    int step = 0;
    while (step < output.epilogue->size && ApplyCheapStep(output, step, i, j, last_lanes)) ++step;

    const int64_t row_stride = output.row_stride;
    Write(c, row_stride, last_lanes);
    if (step < output.epilogue->size) {
      FinishFrom(step, {c, row_stride, kRows, kLastVectorColumn + static_cast<int64_t>(last_lanes),
                        output.row + i, output.column + j, output.epilogue, output.operands});
    }
  }

  // The parts of that, for a caller that knows its epilogue.
  HWY_INLINE void Load(const float* from, int64_t row_stride, size_t last_lanes) {
    TRACEFN_UNROLLED_FOR(r, kRows) {
      const float* const row = from + r * row_stride;
      TRACEFN_UNROLLED_FOR(v, kVectors - 1) sums_[r][v] = hn::LoadU(d, row + v * kLanes);
      sums_[r][kVectors - 1] = LoadUpTo(d, row + kLastVectorColumn, last_lanes);
    }
  }

  HWY_INLINE void Add(const float* addend, int64_t row_stride, size_t last_lanes) {
    TRACEFN_UNROLLED_FOR(r, kRows) {
      const float* const row = addend + r * row_stride;
      TRACEFN_UNROLLED_FOR(v, kVectors - 1) sums_[r][v] += hn::LoadU(d, row + v * kLanes);
      sums_[r][kVectors - 1] += LoadUpTo(d, row + kLastVectorColumn, last_lanes);
    }
  }

  HWY_INLINE void Clamp(float low, float high) {
    TRACEFN_UNROLLED_FOR(r, kRows) TRACEFN_UNROLLED_FOR(v, kVectors) {
      sums_[r][v] = AtMost(AtLeast(sums_[r][v], hn::Set(d, low)), hn::Set(d, high));
    }
  }

  HWY_INLINE void Write(float* c, int64_t row_stride, size_t last_lanes) {
    TRACEFN_UNROLLED_FOR(r, kRows) {
      float* const row = c + r * row_stride;
      TRACEFN_UNROLLED_FOR(v, kVectors - 1) hn::StoreU(sums_[r][v], d, row + v * kLanes);
      if constexpr (HWY_TARGET == HWY_AVX3) {
        StorePartial(sums_[r][kVectors - 1], d, row + kLastVectorColumn, last_lanes);
      } else {
        StoreUpTo(sums_[r][kVectors - 1], d, row + kLastVectorColumn, last_lanes);
      }
    }
  }

 private:
  template <int, int>
  friend class Tile;

  static constexpr Floats d = {};
  static constexpr int kLastVectorColumn = (kVectors - 1) * kLanes;

  template <bool kPairs>
  static HWY_INLINE Vector Broadcast(const float* a) {
    if constexpr (kPairs) {
      double pair;
      hwy::CopyBytes<sizeof(pair)>(a, &pair);
      return hn::BitCast(
          d, hn::Set(hn::ScalableTag<std::conditional_t<kPairs, double, float>>(), pair));
    } else {
      return hn::Set(d, *a);
    }
  }

  template <Operation kOperation>
  HWY_INLINE void Activate() {
    TRACEFN_UNROLLED_FOR(r, kRows) {
      TRACEFN_UNROLLED_FOR(v, kVectors) sums_[r][v] = Apply<kOperation>(d, sums_[r][v]);
    }
  }

  // The common steps that take an instruction or two a vector. Returns false for any other.
  HWY_INLINE bool ApplyCheapStep(const GemmOutput& output, int index, int64_t i, int64_t j,
                                 size_t last_lanes) {
    const EpilogueStep& step = output.epilogue->steps[index];
    if (step.op == EpilogueOp::kAdd && step.strides.column == 1) {
      Add(OperandAt(output, index, i, j), step.strides.row, last_lanes);
    } else if (step.op == EpilogueOp::kRelu) {
      Activate<Operation::kRelu>();
    } else if (step.op == EpilogueOp::kRelu6) {
      Activate<Operation::kRelu6>();
    } else if (step.op == EpilogueOp::kMul && step.strides == MatrixStrides{}) {
      const Vector scale = hn::Set(d, *(*output.operands)[index]);
      TRACEFN_UNROLLED_FOR(r, kRows) TRACEFN_UNROLLED_FOR(v, kVectors) sums_[r][v] *= scale;
    } else {
      return false;
    }
    return true;
  }

  Vector sums_[kRows][kVectors];
};

}  // namespace tracefn::internal::HWY_NAMESPACE::gemm
HWY_AFTER_NAMESPACE();

#endif
