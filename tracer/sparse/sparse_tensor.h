// Tensors that list only some of their elements.
#pragma once

#include <string>
#include <utility>

#include "tracefn/tracer/operand.h"

namespace tracefn {
namespace internal {
struct SparseAccess;
}

// Element indices()[i] is values()[i], and the others are zero. Like a Tensor it is immutable,
// cheap to copy, and eager or symbolic. Its ops are in ops.h beside this file.
class SparseTensor {
 public:
  SparseTensor() = default;  // no tensor: anything but has_value() and printing throws ValueError

  // An int64 matrix with a row for each entry, a vector, and an int64 vector. ValueError if their
  // shapes disagree. The indices themselves are checked by the ops that use them.
  SparseTensor(const Operand& indices, const Operand& values, const Operand& dense_shape);

  bool has_value() const noexcept { return values_.has_value(); }
  bool is_symbolic() const noexcept {
    return indices_.is_symbolic() || values_.is_symbolic() || dense_shape_.is_symbolic();
  }

  Tensor indices() const { return indices_; }
  Tensor values() const { return values_; }
  Tensor dense_shape() const { return dense_shape_; }

  DType dtype() const { return values_.dtype(); }
  // As much of dense_shape() as is known now.
  TensorShape shape() const;

  // The same entries with as many other values.
  SparseTensor with_values(const Operand& new_values) const;

 private:
  friend struct internal::SparseAccess;

  Tensor indices_;
  Tensor values_;
  Tensor dense_shape_;
};

// As TensorFlow prints it: `SparseTensor(indices=tf.Tensor(...), values=..., dense_shape=...)`.
std::string to_string(const SparseTensor& value);
std::ostream& operator<<(std::ostream& stream, const SparseTensor& value);

namespace internal {

struct SparseAccess {
  static const Tensor& indices(const SparseTensor& value) { return value.indices_; }
  static const Tensor& values(const SparseTensor& value) { return value.values_; }
  static const Tensor& dense_shape(const SparseTensor& value) { return value.dense_shape_; }

  // Checks nothing.
  static SparseTensor Make(Tensor indices, Tensor values, Tensor dense_shape) {
    SparseTensor value;
    value.indices_ = std::move(indices);
    value.values_ = std::move(values);
    value.dense_shape_ = std::move(dense_shape);
    return value;
  }
};

}  // namespace internal
}  // namespace tracefn

template <>
struct fmt::formatter<tracefn::SparseTensor> : tracefn::internal::FormatsAsString {};
