// Folds float32 rows and lanes into one value. Include this after <hwy/foreach_target.h> and
// <hwy/highway.h>: it is compiled once per target.
#if defined(TRACEFN_OPS_SIMD_REDUCE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TRACEFN_OPS_SIMD_REDUCE_INL_H_
#undef TRACEFN_OPS_SIMD_REDUCE_INL_H_
#else
#define TRACEFN_OPS_SIMD_REDUCE_INL_H_
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <limits>

#include "tracefn/ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {

// A total begins as kStart, and Apply(total, x) takes in an element or another total. Under
// kAssociative, Apply may also join two elements.

struct FoldSum {
  static constexpr float kStart = 0;
  static constexpr bool kAssociative = true;
  static HWY_INLINE auto Apply(auto total, auto x) { return hn::Add(total, x); }
};

struct FoldProd {
  static constexpr float kStart = 1;
  static constexpr bool kAssociative = true;
  static HWY_INLINE auto Apply(auto total, auto x) { return hn::Mul(total, x); }
};

struct FoldMax {
  static constexpr float kStart = -std::numeric_limits<float>::infinity();
  static constexpr bool kAssociative = true;
  static HWY_INLINE auto Apply(auto total, auto x) { return MaxOrNaN(total, x); }
};

struct FoldMin {
  static constexpr float kStart = std::numeric_limits<float>::infinity();
  static constexpr bool kAssociative = true;
  static HWY_INLINE auto Apply(auto total, auto x) { return MinOrNaN(total, x); }
};

struct FoldMaxSkippingNaN {
  static constexpr float kStart = FoldMax::kStart;
  static constexpr bool kAssociative = false;
  static HWY_INLINE auto Apply(auto total, auto x) { return AtLeast(total, x); }
};

struct FoldMinSkippingNaN {
  static constexpr float kStart = FoldMin::kStart;
  static constexpr bool kAssociative = false;
  static HWY_INLINE auto Apply(auto total, auto x) { return AtMost(total, x); }
};

// Takes in two vectors, if possible with only one step that waits for `total`.
template <class Op, class V>
HWY_INLINE V Take(V total, V a, V b) {
  return Op::kAssociative ? Op::Apply(total, Op::Apply(a, b)) : Op::Apply(Op::Apply(total, a), b);
}

// Joins the totals in the lanes, and leaves the result in each.
template <class Op, class D>
HWY_INLINE hn::Vec<D> FoldLanes(D d, hn::Vec<D> v) {
  constexpr size_t kLanes = hn::MaxLanes(D());
  static_assert(kLanes <= 16, "no enabled target has longer vectors");
  // Each step pairs every lane with one in the other half of a group that is twice as large.
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kLanes >= 2) v = Op::Apply(v, hn::Reverse2(d, v));
  if constexpr (kLanes >= 4) v = Op::Apply(v, hn::Reverse4(d, v));
  if constexpr (kLanes >= 8) v = Op::Apply(v, hn::SwapAdjacentBlocks(v));
  if constexpr (kLanes >= 16) v = Op::Apply(v, hn::ConcatLowerUpper(d, v, v));
#else
  static_cast<void>(d);
#endif
  return v;
}

// The total of `length` elements, in every lane.
template <class Op, class D>
HWY_INLINE hn::Vec<D> FoldRow(D d, const float* row, int64_t length) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto start = hn::Set(d, Op::kStart);
  const auto load = [&](int64_t at) HWY_ATTR { return hn::LoadU(d, row + at); };
  auto total = start;
  int64_t i = 0;
  if (length >= 8 * lanes) {
    auto second = start;
    auto third = start;
    auto fourth = start;
    for (; i + 8 * lanes <= length; i += 8 * lanes) {
      total = Take<Op>(total, load(i), load(i + lanes));
      second = Take<Op>(second, load(i + 2 * lanes), load(i + 3 * lanes));
      third = Take<Op>(third, load(i + 4 * lanes), load(i + 5 * lanes));
      fourth = Take<Op>(fourth, load(i + 6 * lanes), load(i + 7 * lanes));
    }
    total = Op::Apply(Op::Apply(total, second), Op::Apply(third, fourth));
  }
  for (; i + lanes <= length; i += lanes) total = Op::Apply(total, load(i));
  if (const size_t rest = length - i; rest > 0) {
    total =
        Op::Apply(total, hn::IfThenElse(hn::FirstN(d, rest), LoadPartial(d, row + i, rest), start));
  }
  return FoldLanes<Op>(d, total);
}

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
