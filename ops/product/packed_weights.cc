#include "tracefn/ops/product/packed_weights.h"

#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "tracefn/runtime/core/shape.h"

namespace tracefn::internal {
namespace {

class SharedCopy;

struct Entry {
  PackedLayout layout;
  std::vector<int64_t> offsets;
  std::weak_ptr<SharedCopy> packed;
};

// By the address of the weights, which cannot be reused while a packed copy holds them.
using Entries = std::multimap<const void*, Entry>;

struct Cache {
  std::mutex mutex;
  Entries entries;
};

Cache& TheCache() {
  static auto* const cache = new Cache;  // never destroyed, since static objects hold plans
  return *cache;
}

class SharedCopy {
 public:
  explicit SharedCopy(Array source) : source_(std::move(source)) {}

  ~SharedCopy() {
    if (!entry_) return;
    const std::lock_guard lock(TheCache().mutex);
    TheCache().entries.erase(*entry_);
  }

  void set_entry(Entries::iterator entry) { entry_ = entry; }

  // The first caller packs, and only those who want the same weights wait for it.
  const PackedWeights* Get() {
    const std::lock_guard lock(mutex_);
    if (!memory_) Pack((*entry_)->second);
    return &packed_;
  }

 private:
  void Pack(const Entry& entry) {
    memory_ = Array(DType::kFloat32, {std::ssize(entry.offsets), entry.layout.size()});
    const std::span<float> elements = memory_.mutable_elements<float>();
    float* to = elements.data();
    for (const int64_t offset : entry.offsets) {
      entry.layout.Pack(source_.elements<float>().data() + offset, to);
      to += entry.layout.size();
    }
    packed_ = {elements.data(), entry.layout.kernels->all_finite(elements.data(), memory_.size())};
  }

  Array source_;
  std::optional<Entries::iterator> entry_;
  std::mutex mutex_;
  Array memory_;
  PackedWeights packed_;
};

std::shared_ptr<SharedCopy> FindOrAdd(const Array& weights, Entry wanted) {
  Cache& cache = TheCache();
  const std::lock_guard lock(cache.mutex);
  for (auto [it, end] = cache.entries.equal_range(weights.data()); it != end; ++it) {
    const Entry& entry = it->second;
    if (entry.layout != wanted.layout || entry.offsets != wanted.offsets) continue;
    if (auto packed = entry.packed.lock()) return packed;
  }
  auto packed = std::make_shared<SharedCopy>(weights);
  wanted.packed = packed;
  packed->set_entry(cache.entries.emplace(weights.data(), std::move(wanted)));
  return packed;
}

}  // namespace

std::shared_ptr<const PackedWeights> SharePackedWeights(const Array& weights,
                                                        const PackedLayout& layout,
                                                        std::vector<int64_t> offsets) {
  const auto packed = FindOrAdd(weights, {layout, std::move(offsets), {}});
  return {packed, packed->Get()};
}

}  // namespace tracefn::internal
