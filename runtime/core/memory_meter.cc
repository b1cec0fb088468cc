#include "tracefn/runtime/core/memory_meter.h"

#include "tracefn/runtime/core/limits.h"

namespace tracefn::internal {
namespace {

struct PastTheLimit final : std::bad_alloc {
  const char* what() const noexcept override { return "past the limit call_memory"; }
};

}  // namespace

void MemoryMeter::Claim(size_t bytes) {
  const int64_t limit = ValueOf(Limit::kCallMemory);
  if (std::cmp_greater(bytes, limit)) throw PastTheLimit();
  if (Add(static_cast<int64_t>(bytes)) <= limit) return;
  Release(bytes);
  throw PastTheLimit();
}

absl::Status OutOfMemory(const std::bad_alloc& error) {
  if (dynamic_cast<const PastTheLimit*>(&error) == nullptr) {
    return ResourceExhausted("out of memory");
  }
  return ResourceExhausted("out of memory: the call needs more bytes than {}",
                           Describe(Limit::kCallMemory));
}

}  // namespace tracefn::internal
