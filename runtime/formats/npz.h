// NumPy's .npz files: named arrays in a zip archive, as numpy.savez writes them.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "tracefn/runtime/core/array.h"
#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

using NamedArrays = std::map<std::string, Array, std::less<>>;

bool LooksLikeNpz(std::string_view content);

// Refuses a compressed archive.
absl::StatusOr<NamedArrays> ParseNpz(std::string_view content);

// Each as NpyBytes writes it, and together at most 4 GB.
absl::StatusOr<std::string> NpzBytes(const NamedArrays& arrays);

}  // namespace tracefn::internal
