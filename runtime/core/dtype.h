// Element types. Users' programs include this header, so it stays free of dependencies.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "tracefn/runtime/core/half.h"

namespace tracefn {

// The values are those of TensorFlow's DataType. A file may hold others, which no op accepts.
enum class DType : uint8_t {
  kInvalid = 0,
  kFloat32 = 1,
  kFloat64 = 2,
  kInt32 = 3,
  kUInt8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kBool = 10,
  kBFloat16 = 14,
  kUInt16 = 17,
  kComplex128 = 18,
  kFloat16 = 19,
  kResource = 20,
  kVariant = 21,
  kUInt32 = 22,
  kUInt64 = 23,
};

namespace internal {

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (DType dtype : dtypes) bits |= uint32_t{1} << static_cast<int>(dtype);
  }
  constexpr bool contains(DType dtype) const {
    return static_cast<int>(dtype) < 32 && (bits >> static_cast<int>(dtype) & 1) != 0;
  }
  constexpr DTypeSet operator|(DTypeSet other) const {
    other.bits |= bits;
    return other;
  }

  uint32_t bits = 0;  // public, so that a set can be a template argument
};

inline constexpr DTypeSet kFloatingTypes = {DType::kFloat16, DType::kBFloat16, DType::kFloat32,
                                            DType::kFloat64};
inline constexpr DTypeSet kSignedTypes = {DType::kInt8, DType::kInt16, DType::kInt32,
                                          DType::kInt64};
inline constexpr DTypeSet kUnsignedTypes = {DType::kUInt8, DType::kUInt16, DType::kUInt32,
                                            DType::kUInt64};
inline constexpr DTypeSet kComplexTypes = {DType::kComplex64, DType::kComplex128};
inline constexpr DTypeSet kIndexTypes = {DType::kInt32, DType::kInt64};
inline constexpr DTypeSet kIntegerTypes = kSignedTypes | kUnsignedTypes;
inline constexpr DTypeSet kRealTypes = kFloatingTypes | kIntegerTypes;
inline constexpr DTypeSet kNumberTypes = kRealTypes | kComplexTypes;
inline constexpr DTypeSet kAllTypes = kNumberTypes | DTypeSet{DType::kBool, DType::kString};
// Their elements are Handles (object.h). They stay inside graphs.
inline constexpr DTypeSet kHandleTypes = {DType::kResource, DType::kVariant};
// Their elements have constructors, and so cannot lie in raw memory.
inline constexpr DTypeSet kObjectTypes = kHandleTypes | DTypeSet{DType::kString};

// The dtype whose elements are of type T, or kInvalid.
template <typename T>
inline constexpr DType kDTypeOf = [] {
  using enum DType;
  if (std::is_same_v<T, bool>) return kBool;
  if (std::is_same_v<T, float>) return kFloat32;
  if (std::is_same_v<T, double>) return kFloat64;
  if (std::is_same_v<T, Half>) return kFloat16;
  if (std::is_same_v<T, BFloat16>) return kBFloat16;
  if (std::is_same_v<T, std::complex<float>>) return kComplex64;
  if (std::is_same_v<T, std::complex<double>>) return kComplex128;
  if (std::is_same_v<T, std::string>) return kString;
  if constexpr (std::is_integral_v<T>) {
    constexpr bool kSigned = std::is_signed_v<T>;
    if (sizeof(T) == 1) return kSigned ? kInt8 : kUInt8;
    if (sizeof(T) == 2) return kSigned ? kInt16 : kUInt16;
    if (sizeof(T) == 4) return kSigned ? kInt32 : kUInt32;
    if (sizeof(T) == 8) return kSigned ? kInt64 : kUInt64;
  }
  return kInvalid;
}();

// Bytes per element; strings are held as std::string. Zero for one that is not in DType.
size_t SizeOf(DType dtype);

// TensorFlow's Python name, such as "float32".
std::string_view NameOf(DType dtype);
std::optional<DType> DTypeNamed(std::string_view name);

}  // namespace internal
}  // namespace tracefn
