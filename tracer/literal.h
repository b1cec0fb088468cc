// Numbers, strings and lists of them, as they are written in a program.
#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tracefn/runtime/core/array.h"
#include "tracefn/tracer/dtypes.h"
#include "tracefn/tracer/tensor_shape.h"

namespace tracefn {
namespace internal {

template <typename T>
concept TextType = std::convertible_to<const T&, std::string_view> && !std::is_null_pointer_v<T>;

template <typename T>
concept NumberType = ElementType<T> && !TextType<T>;

template <typename T>
concept SizedRange = !TextType<T> && requires(const T& range) {
  std::begin(range);
  std::size(range);
};

template <SizedRange T>
using ItemOf = std::iter_value_t<decltype(std::begin(std::declval<const T&>()))>;

template <typename T>
constexpr bool IsPlainData() {
  if constexpr (SizedRange<T>) {
    return !std::same_as<ItemOf<T>, T> && IsPlainData<ItemOf<T>>();
  } else {
    return NumberType<T> || TextType<T>;
  }
}

// A number, a string, or containers of them to any depth.
template <typename T>
concept PlainData = IsPlainData<T>();

// Uninitialized, to be filled in.
Array NewScalar(DType dtype);
Array NewVector(DType dtype, size_t size);

struct LiteralAccess;

}  // namespace internal

// `2`, `"a"`, `{{1.0f, 2.0f}, {3.0f, 4.0f}}`, or a container such as std::vector<std::vector<int>>.
// It owns a copy of the values. Their C++ type is its dtype, unless a tensor beside it has another.
class Literal {
 public:
  template <internal::PlainData T>
  Literal(const T& value) {
    if constexpr (internal::TextType<T>) {
      values_ = internal::NewScalar(string);
      values_.mutable_elements<std::string>()[0] = std::string_view(value);
    } else if constexpr (internal::NumberType<T>) {
      values_ = internal::NewScalar(internal::kDTypeOf<T>);
      values_.mutable_elements<T>()[0] = value;
    } else if constexpr (internal::ElementType<internal::ItemOf<T>>) {
      using Item = internal::ItemOf<T>;
      values_ = internal::NewVector(internal::kDTypeOf<Item>, std::size(value));
      Item* next = values_.mutable_elements<Item>().data();
      for (auto&& item : value) *next++ = item;
    } else {
      items_.reserve(std::size(value));
      for (const auto& item : value) items_.emplace_back(item);
    }
  }
  Literal(std::initializer_list<Literal> items) : items_(items) {}
  // Its dimensions, as int32 if they fit. ValueError unless it is fully defined.
  Literal(const TensorShape& shape);

 private:
  friend struct internal::LiteralAccess;

  internal::Array values_;      // a scalar, or a list whose elements have one type
  std::vector<Literal> items_;  // or any other list
};

}  // namespace tracefn
