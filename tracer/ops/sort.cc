#include "tracefn/tracer/ops/sort.h"

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/reduce.h"

namespace tracefn {

using namespace internal;

namespace {

Tensor Sorted(const Operand& values, int64_t axis, std::string_view direction,
              Tensor TopKResult::* part) {
  if (direction != "ASCENDING" && direction != "DESCENDING") {
    Fail("direction must be \"ASCENDING\" or \"DESCENDING\", but is \"{}\"", direction);
  }
  const Tensor rows = SwapWithLastAxis(ToTensor(values), axis);
  const Operand length = DimensionOf(rows, -1);
  if (direction == "DESCENDING") return SwapWithLastAxis(math::top_k(rows, length).*part, axis);

  // Reversing before and after keeps equal elements in order, and unlike negating suits any dtype.
  Tensor sorted = reverse(math::top_k(reverse(rows, {-1}), length).*part, {-1});
  if (part == &TopKResult::indices) sorted = subtract(subtract(length, 1), sorted);
  return SwapWithLastAxis(sorted, axis);
}

// A matrix of the rows along the last axis. Reshape's -1 would not do for empty rows.
Tensor AsRows(const Tensor& tensor) {
  const Operand length = DimensionOf(tensor, -1);
  const Tensor leading = Apply(kStridedSlice, {shape(tensor), Packed({0}, "begin"),
                                               Packed({-1}, "end"), Packed({1}, "strides")});
  return reshape(tensor, {reduce_prod(leading), length});
}

}  // namespace

TopKResult math::top_k(const Operand& input, const TopKOptions& options) {
  const std::vector<Tensor> results =
      ApplyAll(kTopKV2, {input, options.k},
               {{"sorted", options.sorted}, {"index_type", options.index_type}});
  return {results[0], results[1]};
}

Tensor math::invert_permutation(const Operand& x) { return Apply(kInvertPermutation, {x}); }

Tensor sort(const Operand& values, const SortOptions& options) {
  const NameScope scope("sort", values.location());
  return Sorted(values, options.axis, options.direction, &TopKResult::values);
}

Tensor argsort(const Operand& values, const ArgsortOptions& options) {
  const NameScope scope("argsort", values.location());
  return Sorted(values, options.axis, options.direction, &TopKResult::indices);
}

Tensor searchsorted(const Operand& sorted_sequence, const Operand& values,
                    const SearchsortedOptions& options) {
  const NameScope scope("searchsorted", sorted_sequence.location());
  if (options.side != "left" && options.side != "right") {
    Fail("side must be \"left\" or \"right\", but is \"{}\"", options.side);
  }
  const DType dtype = SharedDType({sorted_sequence, values});
  const Tensor sorted = Unchanged(sorted_sequence, dtype);
  const Tensor sought = Unchanged(values, dtype);
  const Tensor places = Apply(options.side == "left" ? kLowerBound : kUpperBound,
                              {AsRows(sorted), AsRows(sought)}, {{"out_type", options.out_type}});
  return reshape(places, shape(sought));
}

}  // namespace tracefn
