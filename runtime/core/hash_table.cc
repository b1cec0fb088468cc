#include "tracefn/runtime/core/hash_table.h"

#include <algorithm>
#include <bit>
#include <new>
#include <stdexcept>

namespace tracefn::internal {

void HashIndex::Add(uint32_t hash, uint32_t position) noexcept {
  size_t i = Wrap(hash);
  while (slots_[i].position != kNone) i = Wrap(i + 1);
  slots_[i] = {hash, position};
}

// A search ends at a free slot, so each slot behind the hole whose search crosses it moves up.
void HashIndex::Remove(uint32_t hash, uint32_t position) noexcept {
  size_t hole = Wrap(hash);
  while (slots_[hole].position != position) hole = Wrap(hole + 1);
  for (size_t i = Wrap(hole + 1); slots_[i].position != kNone; i = Wrap(i + 1)) {
    if (Wrap(i - slots_[i].hash) >= Wrap(i - hole)) slots_[std::exchange(hole, i)] = slots_[i];
  }
  slots_[hole] = {};
}

// Wiping the slots would make a table that once was large slow to clear for good.
void HashIndex::Clear() noexcept { slots_.clear(); }

void HashIndex::Grow(size_t entries) {
  constexpr size_t kLeastSlots = 8;
  if (entries > kNone / 2) throw std::bad_alloc();
  std::vector<Slot> slots(std::max(std::bit_ceil(2 * entries), kLeastSlots));
  slots.swap(slots_);
  for (const Slot slot : slots) {
    if (slot.position != kNone) Add(slot.hash, slot.position);
  }
}

void ThrowMissingKey() { throw std::out_of_range("a key is missing from a HashMap"); }

}  // namespace tracefn::internal
