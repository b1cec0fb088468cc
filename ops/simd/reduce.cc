#include "tracefn/ops/simd/reduce.h"

#include <algorithm>
#include <limits>

#include "tracefn/ops/simd/dispatch.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/reduce.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

template <class Op>
void Start(int64_t count, void* totals) {
  std::fill_n(static_cast<float*>(totals), count, Op::kStart);
}

template <class Op>
void Rows(const void* in, int64_t rows, int64_t length, void* totals) {
  const Floats d;
  const auto* row = static_cast<const float*>(in);
  for (int64_t r = 0; r < rows; ++r, row += length) {
    static_cast<float*>(totals)[r] = hn::GetLane(FoldRow<Op>(d, row, length));
  }
}

// Takes into `total` the first `lanes` columns, which are a whole vector unless kPartial.
template <class Op, bool kPartial>
HWY_INLINE Vector FoldDown(Vector total, const float* in, int64_t rows, int64_t stride,
                           size_t lanes) {
  const Floats d;
  const auto load = [&](int64_t row) HWY_ATTR {
    return kPartial ? LoadPartial(d, in + row * stride, lanes) : hn::LoadU(d, in + row * stride);
  };
  Vector other = hn::Set(d, Op::kStart);
  int64_t r = 0;
  for (; r + 4 <= rows; r += 4) {
    total = Take<Op>(total, load(r), load(r + 1));
    other = Take<Op>(other, load(r + 2), load(r + 3));
  }
  for (; r < rows; ++r) other = Op::Apply(other, load(r));
  return Op::Apply(total, other);
}

template <class Op>
void Columns(const void* elements, int64_t rows, int64_t stride, int64_t width, void* totals) {
  // Few enough for the prefetcher to follow, and to share a set of the L1 cache.
  constexpr int64_t kRowsAtOnce = 8;
  const Floats d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto* in = static_cast<const float*>(elements);
  auto* out = static_cast<float*>(totals);
  const int64_t whole = width - width % lanes;
  for (int64_t r = 0; r < rows && whole > 0; r += kRowsAtOnce) {
    const int64_t height = std::min(kRowsAtOnce, rows - r);
    for (int64_t c = 0; c < whole; c += lanes) {
      const Vector total = hn::LoadU(d, out + c);
      hn::StoreU(FoldDown<Op, false>(total, in + r * stride + c, height, stride, lanes), d,
                 out + c);
    }
  }
  if (const size_t rest = width - whole; rest > 0) {
    const Vector total = LoadPartial(d, out + whole, rest);
    StorePartial(FoldDown<Op, true>(total, in + whole, rows, stride, rest), d, out + whole, rest);
  }
}

void DivideByTerms(const void* totals, int64_t count, int64_t terms, void* results) {
  const Floats d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto* in = static_cast<const float*>(totals);
  auto* out = static_cast<float*>(results);
  const auto divisor = static_cast<float>(terms);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    hn::StoreU(hn::Div(hn::LoadU(d, in + i), hn::Set(d, divisor)), d, out + i);
  }
  for (; i < count; ++i) out[i] = in[i] / divisor;
}

// `value` must be in the row.
HWY_INLINE int64_t FindFirst(const float* row, int64_t length, float value) {
  const Floats d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const Vector wanted = hn::Set(d, value);
  int64_t i = 0;
  for (; i + lanes < length; i += lanes) {
    const intptr_t lane = hn::FindFirstTrue(d, hn::Eq(hn::LoadU(d, row + i), wanted));
    if (lane >= 0) return i + lane;
  }
  return i + hn::FindFirstTrue(d, hn::Eq(LoadPartial(d, row + i, length - i), wanted));
}

// Finds the best block by its extreme alone, and then reads only that block again.
template <class Op>
void ArgRows(const void* in, int64_t rows, int64_t length, int64_t* places) {
  constexpr int64_t kBlock = 512;
  const auto* row = static_cast<const float*>(in);
  for (int64_t r = 0; r < rows; ++r, row += length) {
    float best = Op::kStart;
    int64_t best_block = 0;
    for (int64_t block = 0; block < length; block += kBlock) {
      const float extreme =
          hn::GetLane(FoldRow<Op>(Floats(), row + block, std::min(kBlock, length - block)));
      if (Op::kStart < 0 ? extreme > best : extreme < best) {
        best = extreme;
        best_block = block;
      }
    }
    places[r] = best == Op::kStart
                    ? 0
                    : best_block + FindFirst(row + best_block, length - best_block, best);
  }
}

template <class Op>
void ArgColumns(const void* elements, int64_t rows, int64_t stride, int64_t width,
                int64_t* places) {
  constexpr int64_t kTile = 256;
  const Floats d;
  const hn::RebindToSigned<Floats> di;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  HWY_ALIGN float bests[kTile];
  HWY_ALIGN int32_t best_rows[kTile];
  for (int64_t tile = 0; tile < width; tile += kTile) {
    const int64_t count = std::min(kTile, width - tile);
    for (int64_t c = 0; c < count; c += lanes) {
      hn::Store(hn::Set(d, Op::kStart), d, bests + c);
      hn::Store(hn::Zero(di), di, best_rows + c);
    }
    for (int64_t r = 0; r < rows; ++r) {
      const float* in = static_cast<const float*>(elements) + r * stride + tile;
      const auto row = hn::Set(di, static_cast<int32_t>(r));
      for (int64_t c = 0; c < count; c += lanes) {
        const Vector x =
            c + lanes <= count ? hn::LoadU(d, in + c) : LoadPartial(d, in + c, count - c);
        const Vector best = hn::Load(d, bests + c);
        const auto wins = hn::RebindMask(di, Op::kStart < 0 ? hn::Gt(x, best) : hn::Lt(x, best));
        hn::Store(Op::Apply(best, x), d, bests + c);
        hn::Store(hn::IfThenElse(wins, row, hn::Load(di, best_rows + c)), di, best_rows + c);
      }
    }
    std::copy_n(best_rows, count, places + tile);
  }
}

template <class Op>
constexpr ReduceLoops kLoops = {Start<Op>, Rows<Op>, Columns<Op>};

ReduceLoops ChooseReduceLoops(Reduction reduction) {
  switch (reduction) {
    case Reduction::kSum:
    case Reduction::kMean:
      break;
    case Reduction::kProd:
      return kLoops<FoldProd>;
    case Reduction::kMax:
      return kLoops<FoldMax>;
    case Reduction::kMin:
      return kLoops<FoldMin>;
    case Reduction::kMaxSkippingNaN:
      return kLoops<FoldMaxSkippingNaN>;
    case Reduction::kMinSkippingNaN:
      return kLoops<FoldMinSkippingNaN>;
  }
  return kLoops<FoldSum>;
}

ArgLoops ChooseArgLoops(Extreme extreme) {
  if (extreme == Extreme::kLargest) {
    return {ArgRows<FoldMaxSkippingNaN>, ArgColumns<FoldMaxSkippingNaN>};
  }
  return {ArgRows<FoldMinSkippingNaN>, ArgColumns<FoldMinSkippingNaN>};
}

}  // namespace
}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

ReduceLoops FloatReduceLoops(Reduction reduction) {
  return TRACEFN_DISPATCH(ChooseReduceLoops)(reduction);
}

FinishLoop FloatMeanFinish() { return TRACEFN_DISPATCH(DivideByTerms); }

ArgLoops FloatArgLoops(Extreme extreme) { return TRACEFN_DISPATCH(ChooseArgLoops)(extreme); }

}  // namespace tracefn::internal
#endif
