// A pass over a graph that outgrows the caches spends most of its time waiting for memory, since
// the processor cannot guess where a list goes next.
#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "tracefn/runtime/graph/graph.h"

namespace tracefn::internal {

// Asks for the first few cache lines of `items`.
template <typename T>
void Prefetch(std::span<const T> items) {
  constexpr size_t kLineBytes = 64;
  const auto* const bytes = reinterpret_cast<const char*>(items.data());
  const size_t size = std::min(items.size_bytes(), 8 * kLineBytes);
  for (size_t at = 0; at < size; at += kLineBytes) __builtin_prefetch(bytes + at);
  if (size > 0) __builtin_prefetch(bytes + size - 1);
  asm volatile("");  // g++ drops the calls of a function that only prefetches
}

inline void Prefetch(const Node& node) { Prefetch(std::span(&node, 1)); }

// Runs ahead of a walk over a graph's nodes, forward or backward, and asks for each node and for
// what it points to. The walk may erase the node at which it stands, and add nodes anywhere.
template <typename Iterator>
class Scout {
 public:
  Scout(const Iterator& begin, const Iterator& end) : next_(begin), end_(end) {
    // A fusion looks about this far.
    constexpr int kLead = 32;
    for (int i = 0; i < kLead; ++i) Advance();
  }

  // Once for each node of the walk.
  void Advance() {
    is_done_ = is_done_ || next_ == end_;
    if (is_done_) return;
    const Node& node = *next_;
    if (++next_ != end_) Prefetch(*next_);
    Prefetch(node.inputs());
    Prefetch(node.origins());
    Prefetch(std::span(node.attrs().begin(), node.attrs().end()));
  }

 private:
  Iterator next_;
  const Iterator end_;
  bool is_done_ = false;
};

}  // namespace tracefn::internal
