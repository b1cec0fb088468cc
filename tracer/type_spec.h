// Specs of ragged and sparse tensors, and a spec of any kind.
#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tracefn/tracer/tensor_shape.h"

namespace tracefn {

// A TensorSpec, a RaggedTensorSpec or a SparseTensorSpec.
class TypeSpec {
 public:
  enum class Kind { kDense, kRagged, kSparse };

  TypeSpec(const TensorSpec& spec)
      : shape_(spec.shape()), dtype_(spec.dtype()), components_{spec} {}

  Kind kind() const { return kind_; }
  const TensorShape& shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  const std::string& name() const { return components_[0].name(); }
  // 0 unless it is ragged.
  int ragged_rank() const {
    return kind_ == Kind::kRagged ? static_cast<int>(components_.size()) - 1 : 0;
  }

  // The dense tensors that such a value is made of: the flat values and each level's row splits, or
  // the indices, the values and the dense shape.
  const std::vector<TensorSpec>& component_specs() const { return components_; }

  // The name is that of the first placeholder; the others get NAME_1, NAME_2...
  TypeSpec with_name(const std::string& name) const;

  bool operator==(const TypeSpec& other) const = default;

 protected:
  TypeSpec(Kind kind, TensorShape shape, DType dtype, std::vector<TensorSpec> components)
      : kind_(kind), shape_(std::move(shape)), dtype_(dtype), components_(std::move(components)) {}

 private:
  Kind kind_ = Kind::kDense;
  TensorShape shape_;
  DType dtype_;
  std::vector<TensorSpec> components_;
};

// A ragged dimension is open in the shape: RaggedTensorSpec({tf::none, tf::none}, tf::int32). By
// default all but the first are ragged. ValueError unless the ragged rank is at least 1, and below
// the rank.
class RaggedTensorSpec : public TypeSpec {
 public:
  explicit RaggedTensorSpec(const TensorShape& shape, DType dtype = float32,
                            std::optional<int> ragged_rank = {}, DType row_splits_dtype = int64);
  explicit RaggedTensorSpec(std::initializer_list<TensorShape::Dimension> dims,
                            DType dtype = float32, std::optional<int> ragged_rank = {},
                            DType row_splits_dtype = int64)
      : RaggedTensorSpec(TensorShape(dims), dtype, ragged_rank, row_splits_dtype) {}
};

// The shape is the dense one.
class SparseTensorSpec : public TypeSpec {
 public:
  explicit SparseTensorSpec(const TensorShape& shape, DType dtype = float32);
  explicit SparseTensorSpec(std::initializer_list<TensorShape::Dimension> dims,
                            DType dtype = float32)
      : SparseTensorSpec(TensorShape(dims), dtype) {}
};

// `{a, b}`, or a vector of specs of any kind.
struct TypeSpecs : std::vector<TypeSpec> {
  TypeSpecs() = default;
  TypeSpecs(std::initializer_list<TypeSpec> specs) : vector(specs) {}
  template <std::convertible_to<TypeSpec> Spec>
  TypeSpecs(const std::vector<Spec>& specs) : vector(specs.begin(), specs.end()) {}
};

// As TensorFlow prints it: "RaggedTensorSpec(TensorShape([2, None]), tf.int32, 1, tf.int64)".
std::string to_string(const TypeSpec& spec);
std::ostream& operator<<(std::ostream& stream, const TypeSpec& spec);

}  // namespace tracefn

template <>
struct fmt::formatter<tracefn::TypeSpec> : tracefn::internal::FormatsAsString {};
template <>
struct fmt::formatter<tracefn::RaggedTensorSpec> : tracefn::internal::FormatsAsString {};
template <>
struct fmt::formatter<tracefn::SparseTensorSpec> : tracefn::internal::FormatsAsString {};
