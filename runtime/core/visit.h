// From a dtype known at run time to a C++ type.
#pragma once

#include <cstdlib>
#include <type_traits>

#include "tracefn/runtime/core/dtype.h"
#include "tracefn/runtime/core/text.h"

namespace tracefn::internal {

// The type in which to compute on elements of type T.
template <typename T>
using Widened =
    std::conditional_t<std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>, float, T>;

template <DTypeSet kSet, typename T, typename... Rest>
decltype(auto) VisitAmong(DType dtype, auto& visitor) {
  constexpr bool kMoreInSet = (kSet.contains(kDTypeOf<Rest>) || ...);
  if constexpr (!kMoreInSet) {
    if (dtype != kDTypeOf<T>) std::abort();  // the caller's contract, never the user's input
    return visitor.template operator()<T>();
  } else {
    if constexpr (kSet.contains(kDTypeOf<T>)) {
      if (dtype == kDTypeOf<T>) return visitor.template operator()<T>();
    }
    return VisitAmong<kSet, Rest...>(dtype, visitor);
  }
}

// Calls `[&]<typename T>() {...}` with the element type of `dtype`, which must be in kSet. An op's
// signature guarantees that. The visitor is instantiated for every member, so keep sets narrow.
template <DTypeSet kSet>
decltype(auto) Visit(DType dtype, auto&& visitor) {
  return VisitAmong<kSet, float, int32_t, int64_t, double, bool, uint8_t, int8_t, int16_t, uint16_t,
                    uint32_t, uint64_t, Half, BFloat16, std::complex<float>, std::complex<double>,
                    std::string>(dtype, visitor);
}

// An element that is only copied. It may stand for any type of its size.
template <size_t kBytes>
struct [[gnu::may_alias]] Opaque {
  unsigned char bytes[kBytes];
};

// Like Visit, for code that only moves elements: T is Opaque<1, 2, 4, 8 or 16>, or Text.
// T{} is the dtype's zero.
decltype(auto) VisitBySize(DType dtype, auto&& visitor) {
  if (dtype == DType::kString) return visitor.template operator()<Text>();
  switch (SizeOf(dtype)) {
    case 1:
      return visitor.template operator()<Opaque<1>>();
    case 2:
      return visitor.template operator()<Opaque<2>>();
    case 4:
      return visitor.template operator()<Opaque<4>>();
    case 8:
      return visitor.template operator()<Opaque<8>>();
    default:
      return visitor.template operator()<Opaque<16>>();
  }
}

}  // namespace tracefn::internal
