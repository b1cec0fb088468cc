// Copying and filling consecutive elements, inline, since the runs are often short. T is a type of
// VisitBySize.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "tracefn/runtime/core/dtype.h"

namespace tracefn::internal {

// Measured roughly, for KernelNeeds::nanos.
inline constexpr double kNanosPerRun = 1.5;
inline double NanosToCopyRun(DType dtype, int64_t count) {
  const double each = dtype == DType::kString ? 10 : 0.04 * static_cast<double>(SizeOf(dtype));
  return kNanosPerRun + each * static_cast<double>(count);
}

// Copies at least kChunk bytes, in moves of that size. The last may overlap the one before it.
template <size_t kChunk>
inline void CopyInChunks(const char* from, size_t bytes, char* to) {
  const size_t last = bytes - kChunk;
  for (size_t i = 0; i < last; i += kChunk) std::memcpy(to + i, from + i, kChunk);
  std::memcpy(to + last, from + last, kChunk);
}

// The two runs must not overlap.
template <typename T>
inline void CopyRun(const T* from, int64_t count, T* to) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    constexpr size_t kBytesWorthACall = 160;
    const size_t bytes = static_cast<size_t>(count) * sizeof(T);
    const auto* source = reinterpret_cast<const char*>(from);
    auto* target = reinterpret_cast<char*>(to);
    if (bytes >= kBytesWorthACall) {
      std::memcpy(target, source, bytes);
    } else if (bytes >= 32) {
      CopyInChunks<32>(source, bytes, target);
    } else if (bytes >= 8) {
      CopyInChunks<8>(source, bytes, target);
    } else if (bytes > 0) {
      CopyInChunks<sizeof(T)>(source, bytes, target);
    }
  } else {
    std::copy_n(from, count, to);
  }
}

template <typename T>
inline void FillRun(const T& value, int64_t count, T* to) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    constexpr int64_t kChunk = 64 / sizeof(T);
    if (count >= kChunk) {
      T chunk[kChunk];
      std::fill_n(chunk, kChunk, value);
      const int64_t last = count - kChunk;
      for (int64_t i = 0; i < last; i += kChunk) std::memcpy(to + i, chunk, sizeof(chunk));
      std::memcpy(to + last, chunk, sizeof(chunk));
      return;
    }
  }
  std::fill_n(to, count, value);
}

}  // namespace tracefn::internal
