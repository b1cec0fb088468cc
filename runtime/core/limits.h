// The adjustable limits of the process. docs/limits.md says what each one bounds.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

enum class Limit { kCallMemory, kRank, kNesting, kCallDepth, kNodes, kFoldingWork, kFileSize };

int64_t ValueOf(Limit limit);
// For errors: "the limit nodes = 1000000".
std::string Describe(Limit limit);

// An error lists the names.
absl::StatusOr<Limit> LimitNamed(std::string_view name);
// Refuses a value outside the limit's range. Zero, which stands for the default, is inside.
absl::Status CheckLimit(Limit limit, int64_t value);
absl::Status SetLimit(Limit limit, int64_t value);

// For a file or a buffer that is read whole.
absl::Status CheckFileSize(std::string_view name, uint64_t bytes);

}  // namespace tracefn::internal
