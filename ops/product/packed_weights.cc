#include "tracefn/ops/product/packed_weights.h"

#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "tracefn/runtime/core/shape.h"

namespace tracefn::internal {
namespace {

class SharedCopy;

struct Entry {
  PackingRecipe recipe;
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

// One call for all pages is far cheaper than a fault for each. It may fail, and then they fault.
void MapPages([[maybe_unused]] Array& array) {
#ifdef MADV_POPULATE_WRITE
  constexpr size_t kLeastBytes = 32 << 10;
  const auto page = static_cast<size_t>(getpagesize());
  const size_t skipped = -reinterpret_cast<uintptr_t>(array.data()) & (page - 1);
  if (array.bytes() < skipped + kLeastBytes) return;
  madvise(static_cast<std::byte*>(array.mutable_data()) + skipped,
          (array.bytes() - skipped) & -page, MADV_POPULATE_WRITE);
#endif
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
  const PackedWeights* Get(int64_t size, absl::FunctionRef<bool(float*)> pack) {
    const std::lock_guard lock(mutex_);
    if (!memory_) {
      Array memory(DType::kFloat32, {size});
      MapPages(memory);
      float* const elements = memory.mutable_elements<float>().data();
      packed_ = {elements, pack(elements)};
      memory_ = std::move(memory);
    }
    return &packed_;
  }

 private:
  Array source_;
  std::optional<Entries::iterator> entry_;
  std::mutex mutex_;
  Array memory_;
  PackedWeights packed_;
};

bool Same(const PackingRecipe& a, const PackingRecipe& b) {
  const auto address = [](const Array& array) { return array ? array.data() : nullptr; };
  return a.method == b.method && a.numbers == b.numbers && address(a.scale) == address(b.scale);
}

std::shared_ptr<SharedCopy> FindOrAdd(const Array& weights, Entry wanted) {
  Cache& cache = TheCache();
  const std::lock_guard lock(cache.mutex);
  for (auto [it, end] = cache.entries.equal_range(weights.data()); it != end; ++it) {
    const Entry& entry = it->second;
    if (!Same(entry.recipe, wanted.recipe)) continue;
    if (auto packed = entry.packed.lock()) return packed;
  }
  auto packed = std::make_shared<SharedCopy>(weights);
  wanted.packed = packed;
  packed->set_entry(cache.entries.emplace(weights.data(), std::move(wanted)));
  return packed;
}

}  // namespace

std::shared_ptr<const PackedWeights> SharePackedWeights(const Array& weights, PackingRecipe recipe,
                                                        int64_t size,
                                                        absl::FunctionRef<bool(float*)> pack) {
  const auto packed = FindOrAdd(weights, {std::move(recipe), {}});
  return {packed, packed->Get(size, pack)};
}

std::shared_ptr<const PackedWeights> SharePackedWeights(const Array& weights,
                                                        const PackedLayout& layout,
                                                        const std::vector<int64_t>& offsets) {
  PackingRecipe recipe = {"matrices",
                          {layout.kernels->lanes, layout.depth, layout.columns, layout.source.row,
                           layout.source.column}};
  recipe.numbers.insert(recipe.numbers.end(), offsets.begin(), offsets.end());
  const int64_t size = std::ssize(offsets) * layout.size();
  return SharePackedWeights(weights, std::move(recipe), size, [&](float* packed) {
    float* to = packed;
    for (const int64_t offset : offsets) {
      layout.Pack(weights.elements<float>().data() + offset, to);
      to += layout.size();
    }
    return layout.kernels->all_finite(packed, size);
  });
}

}  // namespace tracefn::internal
