// Sets Highway up, with no part of its library linked. A file of kernels looks like this:
//
//   #include "tracefn/ops/simd/dispatch.h"  // ahead of any Highway header
//   #undef HWY_TARGET_INCLUDE
//   #define HWY_TARGET_INCLUDE "tracefn/ops/simd/this_file.cc"
//   #include <hwy/foreach_target.h>
//   #include <hwy/highway.h>
//
//   HWY_BEFORE_NAMESPACE();
//   namespace tracefn::internal::HWY_NAMESPACE {
//   const Kernels& Table() { static constexpr Kernels kTable = {...}; return kTable; }
//   }
//   HWY_AFTER_NAMESPACE();
//
//   #if HWY_ONCE
//   namespace tracefn::internal {
//   const Kernels& ActiveKernels() { return TRACEFN_DISPATCH(Table)(); }
//   }
//   #endif
#pragma once

#include <type_traits>

#include "tracefn/ops/simd/target.h"

// In a debug build or under a sanitizer, Highway's assertions would need its library.
#ifndef HWY_IS_DEBUG_BUILD
#define HWY_IS_DEBUG_BUILD 0
#endif
#define HWY_DISABLE_PCLMUL_AES
// The portable target has one lane, as under g++ 12. On emulated vectors, clang's optimizer takes
// minutes over the interpreter.
#define HWY_BROKEN_EMU128 1
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_BASELINE_TARGETS))
#ifdef __aarch64__
// NEON is the baseline, and needs no target attribute. With one, g++ cannot inline it into implicit
// constructors.
#include <hwy/detect_targets.h>
#undef HWY_HAVE_RUNTIME_DISPATCH
#define HWY_HAVE_RUNTIME_DISPATCH 0
#endif

namespace tracefn::internal {

// A target is null if the build left it out, as it does for one below the compiler's baseline.
template <typename Function>
Function* ChooseForActiveTarget(Function* baseline, std::type_identity_t<Function*> avx2,
                                std::type_identity_t<Function*> avx512) {
  const SimdTarget target = ActiveSimdTarget();
  if (target == SimdTarget::kAvx512 && avx512 != nullptr) return avx512;
  if (target == SimdTarget::kAvx2 && avx2 != nullptr) return avx2;
  return baseline;
}

}  // namespace tracefn::internal

// A pointer to the active target's version of `function`.
#define TRACEFN_DISPATCH(function)                                                 \
  ChooseForActiveTarget(&HWY_STATIC_DISPATCH(function), HWY_CHOOSE_AVX2(function), \
                        HWY_CHOOSE_AVX3(function))
