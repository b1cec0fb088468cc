// The rules of reductions, scans, segments, softmax and the losses.
#include <algorithm>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/tracer/gradients/rules/table.h"

namespace tracefn::internal::rules {
namespace {

using S = const Step&;

Term Indicator(const Term& condition, S s) { return Cast(condition, s.x.dtype()); }

// The reduced axes, as a vector without negative ones.
Term ReducedAxes(S s) { return Reshape(Cast(s.in(1), int32), Ints{-1}) % Maximum(RankOf(s.x), 1); }

// `reduced` has the output's shape. The result broadcasts against the input.
Term WithAxesKept(S s, Term reduced) {
  if (s.Flag("keep_dims") || reduced.shape() == Shape()) return reduced;
  const Term axes = ReducedAxes(s);
  if (std::optional<Dims> known = axes.ints(); known && !s.x.shape().is_static()) {
    std::ranges::sort(*known);
    known->erase(std::unique(known->begin(), known->end()), known->end());
    for (const int64_t axis : *known) reduced = ExpandDims(reduced, axis);
    return reduced;
  }
  const Term ones = Op(kFill, {DimsOf(axes), 1});
  return Reshape(reduced, Op(kDynamicStitch, {Iota(RankOf(s.x)), axes, DimsOf(s.x), ones}));
}

Term Mean(S s) {
  // A count soon overflows a 16-bit float.
  const DType dtype = SizeOf(s.x.dtype()) < sizeof(float) ? float32 : s.x.dtype();
  const Term count = Cast(CountOf(s.x) / Maximum(CountOf(s.y), 1), dtype);
  return BroadcastLike(WithAxesKept(s, Cast(Cast(s.g, dtype) / count, s.x.dtype())), s.x);
}

// Ties share the gradient.
Term Extreme(S s) {
  const Term chosen = Indicator(Equal(s.x, WithAxesKept(s, s.y)), s);
  return chosen * (WithAxesKept(s, s.g) / Sum(chosen, s.in(1), true));
}

// The product of the other elements is that of those before and those after. Unlike a division, it
// holds for zeros.
Term Prod(S s) {
  const Term axes = ReducedAxes(s);
  const Term rest = Op(kListDiff, {Iota(RankOf(s.x)), axes});
  const Term order = Join({axes, rest});
  const Term moved = Op(kTranspose, {s.x, order});
  const Term dims = DimsOf(s.x);
  const Term matrix =
      Reshape(moved, Vector({Product(Gather(dims, axes)), Product(Gather(dims, rest))}));
  const Term others = Op(kCumprod, {matrix, 0}, {{"exclusive", true}}) *
                      Op(kCumprod, {matrix, 0}, {{"exclusive", true}, {"reverse", true}});
  return WithAxesKept(s, s.g) *
         Op(kTranspose, {ReshapeLike(others, moved), Op(kInvertPermutation, order)});
}

Term SumBackwards(S s, const Term& x) {
  return s.Alike(kCumsum, {x, s.in(1)}, {{"reverse", !s.Flag("reverse")}});
}

// The first zero of a scan gets what it would get as a one. Later elements get nothing.
Term Cumprod(S s) {
  const Term is_zero = Equal(s.x, 0);
  const Term zeros_so_far =
      s.Alike(kCumsum, {Cast(is_zero, int32), s.in(1)}, {{"exclusive", false}});
  const Term x = Where(Op(kLogicalAnd, {is_zero, Equal(zeros_so_far, 1)}), 1, s.x);
  const Term at_zeros = SumBackwards(s, s.g * s.Alike(kCumprod, {x, s.in(1)}));
  return Where(is_zero, at_zeros, Op(kDivNoNan, {SumBackwards(s, s.g * s.y), s.x}));
}

// For each row of the data, that of its segment. A row that was dropped gets zeros.
Term OfOwnSegment(S s, const Term& by_segment) {
  if (!s.op().name.starts_with("Unsorted")) return Gather(by_segment, s.in(1));
  const Term zeros = Zeros(Join({Ints{1}, Between(DimsOf(by_segment), 1, {})}), by_segment.dtype());
  return Gather(Join({zeros, by_segment}), Maximum(s.in(1), -1) + 1);
}

Term SumBySegment(S s, const Term& rows) { return SumByIds(rows, s.in(1), DimOf(s.y, 0)); }

Term SegmentSum(S s) { return OfOwnSegment(s, s.g); }

// How many of `ids` name each row of the output, but at least 1, so that it broadcasts against it.
Term SegmentSizes(S s, const Term& ids) {
  const Term sizes = SumByIds(Op(kFill, {DimsOf(ids), 1}), ids, DimOf(s.y, 0));
  const Term column = Join({DimsOf(sizes), Op(kFill, {Vector({RankOf(s.y) - 1}), 1})});
  return Cast(Reshape(Maximum(sizes, 1), column), s.x.dtype());
}

Term SegmentExtreme(S s) {
  const Term chosen = Equal(s.x, OfOwnSegment(s, s.y));
  const Term ties = Maximum(SumBySegment(s, Indicator(chosen, s)), 1);
  return Where(chosen, OfOwnSegment(s, s.g / ties), 0);
}

Term SegmentProd(S s) {
  const Term is_zero = Equal(s.x, 0);
  const Term zeros = SumBySegment(s, Indicator(is_zero, s));
  const Term of_the_rest =
      Op(kUnsortedSegmentProd, {Where(is_zero, 1, s.x), s.in(1), DimOf(s.y, 0)});
  return Where(is_zero, OfOwnSegment(s, Where(Equal(zeros, 1), s.g * of_the_rest, 0)),
               Op(kDivNoNan, {OfOwnSegment(s, s.g * s.y), s.x}));
}

Term SparseSegments(S s, const Term& by_segment) {
  return SumByIds(Gather(by_segment, s.in(2)), s.in(1), DimOf(s.x, 0));
}
Term SparseSum(S s) { return SparseSegments(s, s.g); }
Term SparseMean(S s) { return SparseSegments(s, s.g / SegmentSizes(s, s.in(2))); }
Term SparseSqrtN(S s) { return SparseSegments(s, s.g * Op(kRsqrt, SegmentSizes(s, s.in(2)))); }

Term TopK(S s) {
  const Term rows = Between(DimsOf(s.x), {}, -1);
  const Term starts = Reshape(Iota(Product(rows)) * DimOf(s.x, -1), Join({rows, Ints{1}}));
  return ReshapeLike(SumByIds(s.g, starts + Cast(s.out(1), int32), CountOf(s.x)), s.x);
}

Term ThroughSoftmax(const Term& g, const Term& softmax) {
  return (g - Sum(g * softmax, -1, true)) * softmax;
}

// The second output is softmax(logits) - labels, which only a higher order reaches.
Term CrossEntropy(S s, int input) {
  const Term of_backprop = s.grad(1);
  Term sum;
  if (s.g)
    sum = ExpandDims(s.g, -1) *
          (input == 0 ? s.out(1) : -Op(kLogSoftmax, BroadcastLike(s.x, s.out(1))));
  if (!of_backprop) return sum;
  const Term second = input == 0
                          ? ThroughSoftmax(of_backprop, Op(kSoftmax, BroadcastLike(s.x, s.out(1))))
                          : -of_backprop;
  return sum ? sum + second : second;
}

constexpr Entry kRules[] = {
    {"Max", Extreme},
    {"Mean", Mean},
    {"Min", Extreme},
    {"Prod", Prod, kHolomorphic},
    {"Sum", [](S s) { return BroadcastLike(WithAxesKept(s, s.g), s.x); }},

    {"Cumprod", Cumprod, kHolomorphic},
    {"Cumsum", [](S s) { return SumBackwards(s, s.g); }},

    {"SegmentMax", SegmentExtreme},
    {"SegmentMean", [](S s) { return OfOwnSegment(s, s.g / SegmentSizes(s, s.in(1))); }},
    {"SegmentMin", SegmentExtreme},
    {"SegmentProd", SegmentProd, kHolomorphic},
    {"SegmentSum", SegmentSum},
    {"UnsortedSegmentMax", SegmentExtreme},
    {"UnsortedSegmentMin", SegmentExtreme},
    {"UnsortedSegmentProd", SegmentProd, kHolomorphic},
    {"UnsortedSegmentSum", SegmentSum},
    {"SparseSegmentMean", SparseMean},
    {"SparseSegmentMeanWithNumSegments", SparseMean},
    {"SparseSegmentSqrtN", SparseSqrtN},
    {"SparseSegmentSqrtNWithNumSegments", SparseSqrtN},
    {"SparseSegmentSum", SparseSum},
    {"SparseSegmentSumWithNumSegments", SparseSum},

    {"TopK", TopK},
    {"TopKV2", TopK},

    {"Softmax", [](S s) { return ThroughSoftmax(s.g, s.y); }},
    {"LogSoftmax", [](S s) { return s.g - Sum(s.g, -1, true) * Op(kExp, s.y); }},
    {"SoftmaxCrossEntropyWithLogits", CrossEntropy, kBroadcasts},
    {"SparseSoftmaxCrossEntropyWithLogits", CrossEntropy},
    {"L2Loss", [](S s) { return s.g * s.x; }},
};

}  // namespace

Family ReductionRules() { return kRules; }

}  // namespace tracefn::internal::rules
