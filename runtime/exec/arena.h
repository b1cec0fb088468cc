// Places buffers in one block of memory, knowing only their sizes and lifetimes.
//
// It goes through time once, and gives each new buffer the smallest free gap that holds it. Freed
// neighbours join. That takes O(n log n), which graphs of 100,000 nodes need.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace tracefn::internal {

struct Lifetime {
  size_t bytes = 0;
  int first = 0;
  int last = 0;  // inclusive
};

struct Layout {
  std::vector<size_t> offsets;  // multiples of kAlignment
  size_t bytes = 0;
};

// Two buffers that are alive at the same time do not overlap.
Layout PlanArena(std::span<const Lifetime> buffers);

}  // namespace tracefn::internal
