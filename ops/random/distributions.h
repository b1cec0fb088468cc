// Turns a Philox stream into numbers, in the way that TensorFlow does.
#pragma once

#include <span>

#include "tracefn/ops/random/philox.h"
#include "tracefn/runtime/core/parallel.h"
#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

enum class Distribution {
  kUniform,          // in [0, 1)
  kUniformInt,       // in [minval, maxval)
  kNormal,           // with mean 0 and deviation 1
  kTruncatedNormal,  // the same, but drawn again until it is in (-2, 2)
};

// A call moves a stream on by this many blocks for each element, however few it uses.
inline constexpr uint64_t kBlocksReservedPerElement = 256;

// The integers [lowest, lowest + count), modulo 2^64.
struct IntRange {
  uint64_t lowest = 0;
  uint64_t count = 1;
};

// Reads two scalars of a 32-bit or 64-bit integer dtype, and refuses an empty range.
absl::StatusOr<IntRange> ReadIntRange(DType dtype, const void* minval, const void* maxval);

class Sampler {
 public:
  // kUniformInt takes the 32-bit and 64-bit integers, and the others the floating dtypes.
  Sampler(Distribution distribution, DType dtype);

  double nanos_per_element() const { return nanos_per_element_; }

  // The elements do not depend on the number of threads. Only kUniformInt reads `range`.
  void Fill(const Philox& stream, IntRange range, int64_t count, void* out,
            const Parallel& parallel) const;

 private:
  // Fills the elements [begin, end) of `out`. `begin` is a multiple of four.
  void (*fill_)(Philox stream, IntRange range, int64_t begin, int64_t end, void* out);
  double nanos_per_element_;
};

// The running sums of the unnormalized probabilities of one row of logits. A class whose logit is
// not finite has none.
void AccumulateOdds(DType dtype, const void* logits, int64_t row, std::span<double> sums);

}  // namespace tracefn::internal
