// Where PrintV2 writes.
#pragma once

#include <cstdio>
#include <iosfwd>
#include <string_view>

namespace tracefn::internal {

// Sends all printing to `stream`, and returns the former one. Null stands for the default: standard
// error, or standard output for a node that asks for it. Once this returns, no thread writes to the
// former stream any more.
std::ostream* SetPrintStream(std::ostream* stream);

// Writes and flushes `text` in one piece: to the stream that is set, or else to `fallback`.
void WritePrinted(std::string_view text, std::FILE* fallback);

}  // namespace tracefn::internal
