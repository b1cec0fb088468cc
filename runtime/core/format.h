// The least of fmt that has fmt::format, in every version.
#pragma once

#include <fmt/core.h>
#if FMT_VERSION >= 110000
#include <fmt/format.h>
#endif

namespace tracefn::internal {

// The text of a fmt::format_string.
template <typename FormatString>
fmt::string_view PatternOf(const FormatString& format) {
#if FMT_VERSION >= 100000
  return format.get();
#else
  return format;
#endif
}

}  // namespace tracefn::internal
