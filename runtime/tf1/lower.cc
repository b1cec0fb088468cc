#include "tracefn/runtime/tf1/lower.h"

namespace tracefn::internal {

// Import names the ops of TensorFlow 1 as unsupported.
absl::StatusOr<std::optional<SourceGraph>> LowerTf1(const SourceGraph&, const Endpoints&,
                                                    const Registry&) {
  return std::optional<SourceGraph>();
}

}  // namespace tracefn::internal
