// Finding an input or an output by its name, with errors that list the real ones.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace tracefn::internal {

// "'a', 'b'", or "none".
std::string ListNames(std::span<const std::string> names);

// `what` is "input" or "output". KeyError if `name` is not there.
size_t PositionOf(std::string_view name, std::span<const std::string> names, std::string_view what);

// ValueError unless there is exactly one name.
void CheckSole(std::span<const std::string> names, std::string_view what);

}  // namespace tracefn::internal
