// A hazard pointer for each thread: readers of a shared object announce it instead of counting
// references, so that they write no memory that another reader touches.
#pragma once

#include <atomic>

namespace tracefn::internal {

class Hazard {
 public:
  Hazard() = default;
  Hazard(const Hazard&) = delete;
  ~Hazard() {
    if (held_ != nullptr) held_->object.store(nullptr, std::memory_order_release);
  }

  // Loads `source`, and keeps what it points to from being freed while this lives. Null if the
  // thread's pointer is in use further up its stack, or gone: then take a lock instead.
  template <typename T>
  const T* Protect(const std::atomic<const T*>& source) {
    Slot* slot = own_slot_ != nullptr ? own_slot_ : ClaimSlot();
    if (slot == nullptr || slot->object.load(std::memory_order_relaxed) != nullptr) return nullptr;
    held_ = slot;
    const T* object = source.load(std::memory_order_relaxed);
    while (true) {
      slot->object.store(object);
      const T* current = source.load();
      if (current == object) return object;
      object = current;
    }
  }

  // Once `object` has been replaced in its source, it may be freed as soon as this is false.
  static bool IsProtected(const void* object);

 private:
  // Slots are never freed. A new thread reuses that of one that has ended.
  struct alignas(64) Slot {
    std::atomic<const void*> object = nullptr;
    std::atomic<bool> claimed = true;
    Slot* next = nullptr;
  };

  static Slot* ClaimSlot();

  static inline constinit std::atomic<Slot*> slots_ = nullptr;
  static inline constinit thread_local Slot* own_slot_ = nullptr;

  Slot* held_ = nullptr;
};

}  // namespace tracefn::internal
