// What ops take, and the two ways to make a tensor from a program's own data.
#pragma once

#include <concepts>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include "tracefn/runtime/core/source_location.h"
#include "tracefn/tracer/literal.h"
#include "tracefn/tracer/tensor.h"

namespace tracefn {

class MaybeRagged;
class Variable;

namespace internal {
struct Input;
// Through a pointer, so that a program without variables links none of their kernels.
using ReadFunction = Tensor (*)(const Tensor& handle, SourceLocation location);
}  // namespace internal

// An argument of an op: a tensor, a variable, or plain data that will take the dtype of the tensor
// beside it. It is made implicitly, which is how even `a + b` learns its line. It owns what it
// holds.
class Operand {
 public:
  Operand(Tensor tensor, SourceLocation location = SourceLocation::Here())
      : tensor_(std::move(tensor)), location_(location) {}
  Operand(const Variable& variable, SourceLocation location = SourceLocation::Here());
  // ValueError if it is ragged.
  template <std::same_as<MaybeRagged> T>
  Operand(const T& dense, SourceLocation location = SourceLocation::Here())
      : tensor_(dense.operator Tensor()), location_(location) {}
  template <typename T>
    requires internal::PlainData<T> || std::same_as<T, Literal> || std::same_as<T, TensorShape>
  Operand(const T& value, SourceLocation location = SourceLocation::Here())
      : literal_(std::in_place, value), location_(location) {}
  Operand(std::initializer_list<Literal> items, SourceLocation location = SourceLocation::Here())
      : literal_(std::in_place, items), location_(location) {}

  // One of these two is null. Each call of the first reads a variable afresh.
  const Tensor* tensor() const {
    if (read_ != nullptr) return &(last_read_ = read_(tensor_, location_));
    return literal_ ? nullptr : &tensor_;
  }
  const Literal* literal() const { return literal_ ? &*literal_ : nullptr; }
  SourceLocation location() const { return location_; }

 private:
  friend struct internal::Input;

  Tensor tensor_;  // of a variable, its handle
  internal::ReadFunction read_ = nullptr;
  mutable Tensor last_read_;
  std::optional<Literal> literal_;
  SourceLocation location_;
};

// A tensor with a copy of `values`; in a trace, a Const node. A given shape must have as many
// elements as there are values, unless there is just one, which then fills it.
Tensor constant(const Operand& values);
Tensor constant(const Operand& values, const TensorShape& shape, DType dtype = DType::kInvalid);

// A tensor as it is, and plain data as tf::constant gives it. A tensor of another dtype than a
// given one is a TypeError.
Tensor convert_to_tensor(const Operand& value, DType dtype = DType::kInvalid);

namespace internal {

Tensor MakeConstant(const Operand& values, const TensorShape* shape, DType dtype);
Tensor Borrow(DType dtype, const void* elements, size_t size, const TensorShape& shape,
              SourceLocation location);
Tensor Borrow(DType dtype, const void* elements, size_t size,
              std::initializer_list<TensorShape::Dimension> shape, SourceLocation location);

// Contiguous elements that outlive the expression: a view, or a container that is no temporary.
template <typename R>
concept Borrowable = requires(R&& range) {
  requires ElementType<ItemOf<std::remove_cvref_t<R>>>;
  std::span<const ItemOf<std::remove_cvref_t<R>>>(std::forward<R>(range));
  requires std::is_lvalue_reference_v<R> || std::ranges::enable_borrowed_range<std::remove_cv_t<R>>;
};

}  // namespace internal

// A template, so that `constant(values, {})` means a scalar's shape.
Tensor constant(const Operand& values, std::same_as<DType> auto dtype) {
  return internal::MakeConstant(values, nullptr, dtype);
}

// A tensor that reads the caller's memory, which must outlive it and may change between calls.
// Nothing writes that memory or keeps it: results and traces copy what they need. The default shape
// is a vector's.
template <internal::Borrowable R>
Tensor borrow(R&& elements, const TensorShape& shape,
              SourceLocation location = SourceLocation::Here()) {
  return internal::Borrow(internal::kDTypeOf<internal::ItemOf<std::remove_cvref_t<R>>>,
                          std::data(elements), std::size(elements), shape, location);
}
// With the shape in braces it takes nothing from the heap, so it suits a hot loop.
template <internal::Borrowable R>
Tensor borrow(R&& elements, std::initializer_list<TensorShape::Dimension> shape,
              SourceLocation location = SourceLocation::Here()) {
  return internal::Borrow(internal::kDTypeOf<internal::ItemOf<std::remove_cvref_t<R>>>,
                          std::data(elements), std::size(elements), shape, location);
}
template <internal::Borrowable R>
Tensor borrow(R&& elements) {
  return borrow(elements, {std::size(elements)});
}

}  // namespace tracefn
