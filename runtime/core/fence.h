// Tells AddressSanitizer which parts of an allocation nothing may touch. In any other build these
// do nothing.
#pragma once

#include <absl/base/config.h>

#include <cstddef>

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace tracefn::internal {

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
inline constexpr bool kHasFences = true;
inline void FenceOff(const void* start, size_t bytes) { ASAN_POISON_MEMORY_REGION(start, bytes); }
inline void OpenUp(const void* start, size_t bytes) { ASAN_UNPOISON_MEMORY_REGION(start, bytes); }
#else
inline constexpr bool kHasFences = false;
inline void FenceOff(const void*, size_t) {}
inline void OpenUp(const void*, size_t) {}
#endif

}  // namespace tracefn::internal
