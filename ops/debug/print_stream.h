// Where PrintV2 writes.
#pragma once

#include <iosfwd>

namespace tracefn::internal {

// Sends all printing to `stream`, and returns the former one. Null stands for the default: standard
// error, or standard output for a node that asks for it. Once this returns, no thread writes to the
// former stream any more.
std::ostream* SetPrintStream(std::ostream* stream);

}  // namespace tracefn::internal
