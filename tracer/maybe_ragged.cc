#include "tracefn/tracer/maybe_ragged.h"

#include "tracefn/tracer/errors.h"

namespace tracefn {

MaybeRagged::operator Tensor() const {
  if (is_ragged()) {
    throw ValueError("A ragged tensor is not a dense one: use its values() and row_splits().");
  }
  return flat_values_;
}

MaybeRagged MaybeRagged::values() const {
  if (!is_ragged()) throw ValueError("A dense tensor has no values(): it converts to a Tensor.");
  return MaybeRagged(flat_values_);
}

Tensor MaybeRagged::row_splits() const {
  if (!is_ragged()) throw ValueError("A dense tensor has no row_splits().");
  return row_splits_;
}

}  // namespace tracefn
