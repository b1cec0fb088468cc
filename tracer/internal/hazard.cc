#include "tracefn/tracer/internal/hazard.h"

#include <utility>

namespace tracefn::internal {

bool Hazard::IsProtected(const void* object) {
  for (const Slot* slot = slots_; slot != nullptr; slot = slot->next) {
    if (slot->object == object) return true;
  }
  return false;
}

Hazard::Slot* Hazard::ClaimSlot() {
  // A destructor that runs after the slot was given back must not claim another.
  static constinit thread_local bool has_claimed = false;
  if (std::exchange(has_claimed, true)) return nullptr;

  Slot* slot = slots_;
  while (slot != nullptr && slot->claimed.exchange(true)) slot = slot->next;
  if (slot == nullptr) {
    slot = new Slot{.next = slots_};
    while (!slots_.compare_exchange_weak(slot->next, slot)) {
    }
  }
  struct Lease {
    ~Lease() { std::exchange(own_slot_, nullptr)->claimed = false; }
  };
  thread_local const Lease lease;
  return own_slot_ = slot;
}

}  // namespace tracefn::internal
