#include "tracefn/runtime/core/text.h"

#include "tracefn/runtime/core/memory_meter.h"

namespace tracefn::internal {

void GrowText(std::string& text, size_t capacity) {
  const size_t earlier = text.capacity();
  CheckRoom(capacity - earlier);
  text.reserve(capacity);
  SettleText(text, earlier);  // it may have taken more than was asked for
}

void SettleText(const std::string& text, size_t earlier_capacity) {
  if (text.capacity() < earlier_capacity) return ReleaseMemory(earlier_capacity - text.capacity());
  ClaimMemory(text.capacity() - earlier_capacity);
}

}  // namespace tracefn::internal
