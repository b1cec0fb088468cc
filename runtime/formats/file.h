#pragma once

#include <string>
#include <string_view>

#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

// Reads a file or a pipe to its end. An error names the path.
absl::StatusOr<std::string> ReadFile(const std::string& path);

// "cannot <action> <path>: <reason>", in the class that suits the errno value `error`.
absl::Status FileError(std::string_view action, std::string_view path, int error);

// False also if that cannot be found out.
bool Exists(const std::string& path);

}  // namespace tracefn::internal
