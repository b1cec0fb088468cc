// The library's side of tf::config.
#pragma once

#include <atomic>
#include <string_view>

namespace tracefn::internal {

// Every call of a function reads this.
inline constinit std::atomic<bool> functions_run_eagerly = false;

// Passes `message` to the log callback, if there is one. Hold no lock while calling it.
void Warn(std::string_view message);

}  // namespace tracefn::internal
