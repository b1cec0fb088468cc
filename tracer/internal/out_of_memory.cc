#include "tracefn/tracer/internal/out_of_memory.h"

#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/tracer/errors.h"

namespace tracefn::internal {
namespace {

// libstdc++ allocates nothing for an empty message.
class NoMemoryAtAll final : public ResourceExhaustedError {
 public:
  NoMemoryAtAll() : ResourceExhaustedError(std::string()) {}
  const char* what() const noexcept override { return "out of memory"; }
};

}  // namespace

void ThrowOutOfMemory(const std::bad_alloc& error) {
  try {
    const absl::Status status = OutOfMemory(error);
    throw ResourceExhaustedError(std::string(MessageOf(status)));
  } catch (const std::bad_alloc&) {
    throw NoMemoryAtAll();
  }
}

}  // namespace tracefn::internal
