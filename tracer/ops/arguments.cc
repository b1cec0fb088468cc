#include "tracefn/tracer/ops/arguments.h"

#include "tracefn/tracer/ops/internal/compose.h"

namespace tracefn {

IntList::IntList(const TensorShape& shape, SourceLocation location) : location_(location) {
  const internal::CallSite site(location);
  if (!shape.is_fully_defined()) {
    internal::Fail("Cannot convert a partially known TensorShape {} to a Tensor: use tf::shape",
                   shape);
  }
  whole_.emplace(shape, location);
}

}  // namespace tracefn
