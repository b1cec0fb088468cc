// The value that ops take and give.
#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tracefn/runtime/core/array.h"
#include "tracefn/tracer/dtypes.h"
#include "tracefn/tracer/tensor_shape.h"

namespace tracefn {

class Index;

namespace internal {
struct Symbol;
struct TensorAccess;
}  // namespace internal

// An immutable array. Copies share the elements, and any number of threads may read them.
//
// Outside a trace a tensor is eager: it has its elements. Inside one, ops give symbolic tensors,
// which have only a dtype and a shape, and are valid only in that trace and on its thread.
class Tensor {
 public:
  Tensor() = default;  // no tensor: anything but has_value() and printing throws ValueError

  bool has_value() const noexcept { return array_ || symbol_; }
  bool is_symbolic() const noexcept { return symbol_ != nullptr; }

  DType dtype() const;
  // That of a symbolic tensor may be known only in part.
  TensorShape shape() const;

  // The elements, in row-major order. T must be the dtype's own type (std::string for strings), or
  // these throw TypeError. On a symbolic tensor they throw OperatorNotAllowedInGraphError.
  //
  // The span is valid for as long as any copy of the tensor lives, even if that is moved.
  template <internal::ElementType T>
  std::span<const T> data() const& {
    return Readable(internal::kDTypeOf<T>).template elements<T>();
  }
  template <typename T>
  void data() const&& = delete;
  template <internal::ElementType T>
  std::vector<T> to_vector() const {
    const std::span<const T> elements = data<T>();
    return std::vector<T>(elements.begin(), elements.end());
  }
  // The only element: ValueError if there are more, or none.
  template <internal::ElementType T>
  T item() const {
    return *static_cast<const T*>(SoleElement(internal::kDTypeOf<T>));
  }
  // Whether the only element is other than zero: ValueError if there are more, or none. For a
  // symbolic tensor the function is traced for both answers: see docs/control_flow.md.
  explicit operator bool() const;

  // x[1], x[tf::Slice{.start = 1}], x[{tf::all, tf::newaxis}]: see index.h.
  Tensor operator[](const Index& index) const;
  Tensor operator[](std::initializer_list<Index> indices) const;

 private:
  friend struct internal::TensorAccess;

  const internal::Array& Readable(DType dtype) const;
  const void* SoleElement(DType dtype) const;

  // At most one is set.
  internal::Array array_;
  std::shared_ptr<const internal::Symbol> symbol_;
};

// As TensorFlow prints it: `tf.Tensor([1. 2.], shape=(2,), dtype=float32)`, or if it is symbolic,
// `Tensor("add:0", shape=(2,), dtype=float32)`.
std::string to_string(const Tensor& tensor);
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

namespace internal {

struct TensorAccess {
  static const Array& array(const Tensor& tensor) { return tensor.array_; }
  static const Symbol* symbol(const Tensor& tensor) { return tensor.symbol_.get(); }

  static Tensor Make(Array array) {
    Tensor tensor;
    tensor.array_ = std::move(array);
    return tensor;
  }
  static Tensor Make(std::shared_ptr<const Symbol> symbol) {
    Tensor tensor;
    tensor.symbol_ = std::move(symbol);
    return tensor;
  }
};

}  // namespace internal
}  // namespace tracefn

template <>
struct fmt::formatter<tracefn::Tensor> : tracefn::internal::FormatsAsString {};
