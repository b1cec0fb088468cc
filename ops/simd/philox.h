// Many blocks of a Philox stream at once.
#pragma once

#include <cstdint>

#include "tracefn/ops/random/philox.h"

namespace tracefn::internal {

struct PhiloxKernels {
  // Writes the four words of stream.Skipped(i * stride).Generate() for each i below `count`.
  void (*generate)(Philox stream, uint64_t stride, int64_t count, uint32_t* words);
  // In [0, 1), from the low 23 bits of each word.
  void (*fractions)(const uint32_t* words, int64_t count, float* out);
};

const PhiloxKernels& ActivePhiloxKernels();

}  // namespace tracefn::internal
