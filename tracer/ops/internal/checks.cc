#include "tracefn/tracer/ops/internal/checks.h"

#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/debugging.h"
#include "tracefn/tracer/ops/gather.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/print.h"
#include "tracefn/tracer/ops/reduce.h"

namespace tracefn::internal {

void Check(const Tensor& holds, std::string_view message, const Operands& shown) {
  if (const Array known = ConstantValueOf(holds); known && known.elements<bool>()[0]) return;
  const Tensor text = strings::format(message, shown);
  if (!IsTracing()) Fail<InvalidArgumentError>("{}", text.item<std::string>());
  Assert(holds, {text});
}

FirstFailure::FirstFailure(const Tensor& holds)
    : first_(strided_slice(reshape(where(logical_not(holds)), {-1}), {0}, {1})) {}

Tensor FirstFailure::position() const { return reduce_sum(first_); }

Tensor FirstFailure::In(const Tensor& items) const {
  return reduce_sum(gather(items, first_), {.axis = 0});
}

void FirstFailure::Report(std::string_view message, const Operands& shown) const {
  Check(equal(size(first_), 0), message, shown);
}

}  // namespace tracefn::internal
