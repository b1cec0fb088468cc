#include "tracefn/tracer/ops/sort.h"

#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/math.h"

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

}  // namespace

TopKResult math::top_k(const Operand& input, const TopKOptions& options) {
  const std::vector<Tensor> results =
      ApplyAll(kTopKV2, {input, options.k}, {{"sorted", options.sorted}});
  return {results[0], results[1]};
}

Tensor sort(const Operand& values, const SortOptions& options) {
  const NameScope scope("sort", values.location());
  return Sorted(values, options.axis, options.direction, &TopKResult::values);
}

Tensor argsort(const Operand& values, const ArgsortOptions& options) {
  const NameScope scope("argsort", values.location());
  return Sorted(values, options.axis, options.direction, &TopKResult::indices);
}

}  // namespace tracefn
