// Which instruction set the kernels use.
#pragma once

#include <span>
#include <string_view>

namespace tracefn::internal {

enum class SimdTarget {
  kBaseline,  // what the compiler may assume: NEON on aarch64, else portable code
  kAvx2,
  kAvx512,
};

// Those that this CPU can run, the best one last.
std::span<const SimdTarget> SupportedSimdTargets();

// The best one, unless the environment variable TRACEFN_SIMD names another supported one. A kernel
// keeps the target under which it was prepared.
SimdTarget ActiveSimdTarget();
void SetSimdTargetForTest(SimdTarget target);

// "baseline", "avx2" or "avx512".
std::string_view NameOf(SimdTarget target);

}  // namespace tracefn::internal
