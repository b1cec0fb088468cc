// TensorFlow's names for the element types, and how the library's values print.
#pragma once

#include <iosfwd>
#include <string>
#include <type_traits>

#include "tracefn/runtime/core/dtype.h"
#include "tracefn/runtime/core/format.h"

namespace tracefn {

inline constexpr DType float16 = DType::kFloat16;
inline constexpr DType bfloat16 = DType::kBFloat16;
inline constexpr DType float32 = DType::kFloat32;
inline constexpr DType float64 = DType::kFloat64;
inline constexpr DType int8 = DType::kInt8;
inline constexpr DType int16 = DType::kInt16;
inline constexpr DType int32 = DType::kInt32;
inline constexpr DType int64 = DType::kInt64;
inline constexpr DType uint8 = DType::kUInt8;
inline constexpr DType uint16 = DType::kUInt16;
inline constexpr DType uint32 = DType::kUInt32;
inline constexpr DType uint64 = DType::kUInt64;
inline constexpr DType complex64 = DType::kComplex64;
inline constexpr DType complex128 = DType::kComplex128;
inline constexpr DType bool_ = DType::kBool;
inline constexpr DType string = DType::kString;

// "float32".
std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& stream, DType dtype);

namespace internal {

// A type that a tensor can hold.
template <typename T>
concept ElementType = kDTypeOf<T> != DType::kInvalid;

// The base of the fmt::formatter of any type that has a to_string.
struct FormatsAsString {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  template <typename T, typename Context>
  static auto format(const T& value, Context& context) {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};

}  // namespace internal
}  // namespace tracefn

template <>
struct fmt::formatter<tracefn::DType> : tracefn::internal::FormatsAsString {};
