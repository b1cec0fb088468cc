#include "tracefn/ops/simd/target.h"

#include <array>
#include <atomic>
#include <cstdlib>

namespace tracefn::internal {
namespace {

constexpr std::array kTargets = {SimdTarget::kBaseline, SimdTarget::kAvx2, SimdTarget::kAvx512};

// Highway's own detection lives in its shared library, which takes 5 ms to load.
size_t CountSupported() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2")) {
    return 1;
  }
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return avx512 ? 3 : 2;
#else
  return 1;
#endif
}

std::atomic<SimdTarget>& Active() {
  static std::atomic<SimdTarget> active = [] {
    const char* wanted = std::getenv("TRACEFN_SIMD");
    for (SimdTarget target : SupportedSimdTargets()) {
      if (wanted != nullptr && NameOf(target) == wanted) return target;
    }
    return SupportedSimdTargets().back();
  }();
  return active;
}

}  // namespace

std::span<const SimdTarget> SupportedSimdTargets() {
  static const size_t count = CountSupported();
  return std::span(kTargets).first(count);
}

SimdTarget ActiveSimdTarget() { return Active().load(std::memory_order_relaxed); }

void SetSimdTargetForTest(SimdTarget target) { Active().store(target, std::memory_order_relaxed); }

std::string_view NameOf(SimdTarget target) {
  constexpr std::array<std::string_view, 3> kNames = {"baseline", "avx2", "avx512"};
  return kNames[static_cast<size_t>(target)];
}

}  // namespace tracefn::internal
