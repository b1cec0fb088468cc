// Vector helpers that Highway lacks, or defines differently from target to target. Include this
// after <hwy/foreach_target.h> and <hwy/highway.h>: it is compiled once per target.
#if defined(TRACEFN_OPS_SIMD_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TRACEFN_OPS_SIMD_VECTOR_INL_H_
#undef TRACEFN_OPS_SIMD_VECTOR_INL_H_
#else
#define TRACEFN_OPS_SIMD_VECTOR_INL_H_
#endif

#include <hwy/highway.h>

#include <cstddef>

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Whether the target has moves that skip the masked lanes of type T altogether.
template <typename T>
inline constexpr bool kHasMaskedMoves =
    HWY_ARCH_X86 && (HWY_TARGET <= HWY_AVX3 || (HWY_TARGET == HWY_AVX2 && sizeof(T) >= 4));

// The first `count` lanes, at most all of them, and zeros in the rest. Reads nothing beyond.
template <class D>
HWY_INLINE hn::Vec<D> LoadPartial(D d, const hn::TFromD<D>* from, size_t count) {
  if constexpr (kHasMaskedMoves<hn::TFromD<D>>) {
    return hn::MaskedLoad(hn::FirstN(d, count), d, from);
  } else {
    HWY_ALIGN hn::TFromD<D> lanes[hn::MaxLanes(D())] = {};
    for (size_t i = 0; i < hn::Lanes(d); ++i) {
      if (i < count) lanes[i] = from[i];
    }
    return hn::Load(d, lanes);
  }
}

// Writes the first `count` lanes, at most all of them, and touches nothing beyond.
template <class D>
HWY_INLINE void StorePartial(hn::Vec<D> v, D d, hn::TFromD<D>* to, size_t count) {
  if constexpr (kHasMaskedMoves<hn::TFromD<D>>) {
    hn::BlendedStore(v, hn::FirstN(d, count), d, to);
  } else {
    HWY_ALIGN hn::TFromD<D> lanes[hn::MaxLanes(D())];
    hn::Store(v, d, lanes);
    for (size_t i = 0; i < hn::Lanes(d); ++i) {
      if (i < count) to[i] = lanes[i];
    }
  }
}

// x < bound ? bound : x, so a NaN in x stays and one in `bound` does not. One instruction on x86.
template <class V>
HWY_INLINE V AtLeast(V x, V bound) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return hn::Max(bound, x);
#else
  return hn::IfThenElse(hn::Lt(x, bound), bound, x);
#endif
}

// x > bound ? bound : x, likewise.
template <class V>
HWY_INLINE V AtMost(V x, V bound) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return hn::Min(bound, x);
#else
  return hn::IfThenElse(hn::Gt(x, bound), bound, x);
#endif
}

// For floats: NaN if either is. Of equal operands, such as 0 and -0, they give the first.
template <class V>
HWY_INLINE V MaxOrNaN(V a, V b) {
  return hn::IfThenElse(hn::IsNaN(b), b, AtLeast(a, b));
}
template <class V>
HWY_INLINE V MinOrNaN(V a, V b) {
  return hn::IfThenElse(hn::IsNaN(b), b, AtMost(a, b));
}

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
