// The entries that load, trace, call and save end in
//
//   catch (const std::bad_alloc& error) { ThrowOutOfMemory(error); }
#pragma once

#include <new>

namespace tracefn::internal {

// Throws ResourceExhaustedError, also when there is no memory for its message.
[[noreturn]] void ThrowOutOfMemory(const std::bad_alloc& error);

}  // namespace tracefn::internal
