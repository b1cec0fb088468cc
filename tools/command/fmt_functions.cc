// Debian has no archive of fmt. With the few functions that tracefn calls in it compiled here, the
// command can do without the shared one, which would bring the shared C++ library with it.
#ifdef TRACEFN_STANDS_ALONE

#define FMT_HEADER_ONLY
#include <fmt/format.h>

#include <cstdio>
#include <string>

namespace {

[[gnu::used]] std::string (*const kFormat)(fmt::string_view, fmt::format_args) = fmt::vformat;
[[gnu::used]] void (*const kPrint)(std::FILE*, fmt::string_view, fmt::format_args) = fmt::vprint;

}  // namespace

#endif
