#include "tracefn/runtime/exec/arena.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

size_t Aligned(size_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

class Heap {
 public:
  size_t size() const { return size_; }

  size_t Take(size_t bytes) {
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [gap, offset] = *fit;
      RemoveGap(by_offset_.find(offset));
      if (gap > bytes) AddGap(offset + bytes, gap - bytes);
      return offset;
    }
    const size_t offset = RemoveGapEndingAt(size_);
    size_ = offset + bytes;
    return offset;
  }

  void Free(size_t offset, size_t bytes) {
    size_t end = offset + bytes;
    if (const auto next = by_offset_.find(end); next != by_offset_.end()) {
      end += next->second;
      RemoveGap(next);
    }
    const size_t start = RemoveGapEndingAt(offset);
    AddGap(start, end - start);
  }

 private:
  void AddGap(size_t offset, size_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  void RemoveGap(std::map<size_t, size_t>::iterator gap) {
    by_size_.erase({gap->second, gap->first});
    by_offset_.erase(gap);
  }

  // Returns the gap's start, or `end` if there is none.
  size_t RemoveGapEndingAt(size_t end) {
    auto gap = by_offset_.lower_bound(end);
    if (gap == by_offset_.begin()) return end;
    const auto [start, bytes] = *--gap;
    if (start + bytes != end) return end;
    RemoveGap(gap);
    return start;
  }

  std::map<size_t, size_t> by_offset_;
  std::set<std::pair<size_t, size_t>> by_size_;
  size_t size_ = 0;
};

}  // namespace

Layout PlanArena(std::span<const Lifetime> buffers) {
  std::vector<size_t> births(buffers.size());
  std::iota(births.begin(), births.end(), 0);
  std::erase_if(births, [&](size_t i) { return buffers[i].bytes == 0; });
  std::vector<size_t> deaths = births;
  std::ranges::stable_sort(births, {}, [&](size_t i) { return buffers[i].first; });
  std::ranges::stable_sort(deaths, {}, [&](size_t i) { return buffers[i].last; });

  Heap heap;
  std::vector<size_t> offsets(buffers.size());
  auto death = deaths.begin();
  for (size_t born : births) {
    for (; buffers[*death].last < buffers[born].first; ++death) {
      heap.Free(offsets[*death], Aligned(buffers[*death].bytes));
    }
    offsets[born] = heap.Take(Aligned(buffers[born].bytes));
  }
  return {std::move(offsets), heap.size()};
}

}  // namespace tracefn::internal
