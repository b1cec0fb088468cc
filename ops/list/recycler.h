// Objects that a step hands out in each run, and gets back with their memory.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>

#include "tracefn/runtime/exec/step_memory.h"

namespace tracefn::internal {

// T is an Object whose Clear() lets go of its contents and keeps its memory.
template <typename T>
class Recycler final : public Object {
 public:
  // The sole handle to a T that is new or cleared. It may outlive the step, and go to any thread.
  static std::shared_ptr<T> Take(const RunArgs& args) {
    StepMemory* const memory = StepMemory::Of(args);
    if (memory == nullptr) return std::make_shared<T>();
    for (std::shared_ptr<Slot>& slot : memory->Kept<Recycler>().slots_) {
      if (!slot) slot = std::make_shared<Slot>();
      if (slot->is_lent.load(std::memory_order_acquire)) continue;
      slot->is_lent.store(true, std::memory_order_relaxed);
      return {&slot->object, [](T* object) { object->Clear(); }, InSlot<T>(slot)};
    }
    return std::make_shared<T>();
  }

 private:
  struct Slot {
    T object;
    // For the counts of the handles. The slot is not among them, so a sole holder sees that it is.
    alignas(std::max_align_t) std::byte counts[64];
    std::atomic<bool> is_lent = false;
  };

  template <typename U>
  struct InSlot {
    using value_type = U;

    explicit InSlot(std::shared_ptr<Slot> its_slot) : slot(std::move(its_slot)) {}
    template <typename Other>
    InSlot(const InSlot<Other>& other) : slot(other.slot) {}

    U* allocate(size_t) {
      static_assert(sizeof(U) <= sizeof(Slot::counts));
      return reinterpret_cast<U*>(slot->counts);
    }
    void deallocate(U*, size_t) { slot->is_lent.store(false, std::memory_order_release); }
    bool operator==(const InSlot& other) const = default;

    std::shared_ptr<Slot> slot;
  };

  // A loop still carries the object of its last turn while it makes the next.
  std::array<std::shared_ptr<Slot>, 2> slots_;
};

}  // namespace tracefn::internal
