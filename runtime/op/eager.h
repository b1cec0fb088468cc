// Runs one op at once: check, infer, prepare, run.
#pragma once

#include <limits>
#include <span>

#include "tracefn/runtime/op/context.h"

namespace tracefn::internal {

using Arrays = absl::InlinedVector<Array, 4>;

struct EagerOptions {
  int threads = 1;
  // A stateful op's state. Without one, calls with the same op and attributes share theirs.
  NodeState* state = nullptr;
  uint64_t last_uses = 0;  // as in RunArgs; only for arrays that nothing else holds
  // Past these the call fails with ResourceExhausted before it starts. Folding sets them.
  int64_t max_output_bytes = std::numeric_limits<int64_t>::max();
  double max_nanos = std::numeric_limits<double>::infinity();
  double* estimated_nanos = nullptr;  // is given the kernel's, if that runs
};

// The results never borrow. An error names no node: the caller adds that.
absl::StatusOr<Arrays> RunEager(const OpDef& op, const Attrs& attrs, std::span<const Array> inputs,
                                const EagerOptions& options = {});

// The same, for a call that has passed CheckCall and so has these output dtypes.
absl::StatusOr<Arrays> RunChecked(const OpDef& op, const Attrs& attrs,
                                  std::span<const Array> inputs, std::span<const DType> outputs,
                                  const EagerOptions& options);

}  // namespace tracefn::internal
