// Moves elements of any dtype, for kernels whose logic is too long to compile once for each size.
#pragma once

#include "tracefn/ops/array/runs.h"
#include "tracefn/runtime/core/visit.h"

namespace tracefn::internal {

// Positions and counts are in elements.
struct ElementMover {
  explicit ElementMover(DType dtype) {
    VisitBySize(dtype, [this]<typename T>() {
      copy = [](const void* from, int64_t from_at, int64_t count, void* to, int64_t to_at) {
        CopyRun(static_cast<const T*>(from) + from_at, count, static_cast<T*>(to) + to_at);
      };
      fill = [](const void* value, int64_t count, void* to, int64_t to_at) {
        FillRun(*static_cast<const T*>(value), count, static_cast<T*>(to) + to_at);
      };
    });
  }

  void (*copy)(const void* from, int64_t from_at, int64_t count, void* to, int64_t to_at) = nullptr;
  void (*fill)(const void* value, int64_t count, void* to, int64_t to_at) = nullptr;
};

}  // namespace tracefn::internal
