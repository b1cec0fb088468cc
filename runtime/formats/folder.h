// What libstdc++'s std::filesystem cannot do without crashing if an allocation fails.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

// As its operator/, which is safe only after a path that does not end in a slash.
std::string JoinPath(std::string_view folder, std::string_view name);

// In no particular order. None if it cannot be read.
std::vector<std::string> NamesInFolder(const std::string& folder);

// With all that it holds. It follows no link.
absl::Status RemoveFolder(const std::string& folder);

}  // namespace tracefn::internal
