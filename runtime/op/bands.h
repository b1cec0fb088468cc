// Lets a step write its output straight into the concatenation that alone reads it.
#pragma once

#include <cstdint>
#include <vector>

#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {

// Where a dense tensor lies in a larger one: in `rows` runs of `width` elements.
struct Band {
  int64_t offset = 0;
  int64_t rows = 1;
  int64_t width = 0;
  int64_t row_stride = 0;
};

// Copies each of its first inputs into a band of its only output.
class JoinKernel : public Kernel {
 public:
  using Kernel::Kernel;

  // By input.
  virtual std::span<const Band> bands() const = 0;
  // A kernel that neither reads the inputs that are marked nor writes their bands.
  virtual KernelPtr Without(const std::vector<bool>& inputs) const = 0;
};

// Can leave gaps between the rows of its only output. Any kernel can write a band of one row.
class BandKernel : public Kernel {
 public:
  using Kernel::Kernel;

  // A kernel whose output points to the first element of the band. Null for one that does not suit.
  virtual KernelPtr Writing(const Band& band) const = 0;
};

}  // namespace tracefn::internal
