// For what a kernel keeps besides tensors. A graph may have many such kernels, so it is not enough
// that the tables of each fit the limit.
#pragma once

#include <vector>

#include "tracefn/runtime/core/memory_meter.h"

namespace tracefn::internal {

template <typename T>
using MeteredVector = std::vector<T, MeteredAllocator<T>>;

// Counts memory that is taken in many small blocks, for as long as it lives.
class MemoryClaim {
 public:
  MemoryClaim() = default;
  MemoryClaim(const MemoryClaim&) = delete;
  MemoryClaim& operator=(const MemoryClaim&) = delete;
  ~MemoryClaim() { ReleaseMemory(bytes_); }

  void Add(size_t bytes) {
    ClaimMemory(bytes);
    bytes_ += bytes;
  }

 private:
  size_t bytes_ = 0;
};

}  // namespace tracefn::internal
