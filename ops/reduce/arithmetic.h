// How the plain loops of this family combine elements.
#pragma once

#include <limits>
#include <type_traits>

#include "tracefn/runtime/core/visit.h"

namespace tracefn::internal {

// Sums and products wrap, and then have the same bits whatever the sign. So the loops for unsigned
// integers serve the signed ones too.
inline constexpr DTypeSet kWrappingTypes = kFloatingTypes | kUnsignedTypes | kComplexTypes;
constexpr DType WrappingTypeOf(DType dtype) {
  if (dtype == DType::kInt8) return DType::kUInt8;
  if (dtype == DType::kInt16) return DType::kUInt16;
  if (dtype == DType::kInt32) return DType::kUInt32;
  if (dtype == DType::kInt64) return DType::kUInt64;
  return dtype;
}

// Each of these has the total of no elements, and a way to take one more into a total.

struct Adding {
  template <typename T>
  static constexpr T kStart = T(0);
  template <typename T>
  static T Apply(T total, T x) {
    return static_cast<T>(total + x);
  }
};

struct Multiplying {
  template <typename T>
  static constexpr T kStart = T(1);
  template <typename T>
  static T Apply(T total, T x) {
    // Two of these would be multiplied as ints, which may overflow.
    if constexpr (std::is_same_v<T, uint16_t>) return static_cast<T>(uint32_t{total} * x);
    return static_cast<T>(total * x);
  }
};

template <bool kLargest, bool kKeepsNaN = false>
struct Selecting {
  template <typename T>
  static constexpr T kStart = [] {
    using Limits = std::numeric_limits<T>;
    if constexpr (Limits::has_infinity) return kLargest ? -Limits::infinity() : Limits::infinity();
    return kLargest ? Limits::lowest() : Limits::max();
  }();
  template <typename T>
  static bool Beats(T x, T best) {
    return (kLargest ? x > best : x < best) ||
           (kKeepsNaN && x != x);  // NOLINT(misc-redundant-expression)
  }
  template <typename T>
  static T Apply(T total, T x) {
    return Beats(x, total) ? x : total;
  }
};

}  // namespace tracefn::internal
