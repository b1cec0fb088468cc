// Shapes and specs: what is known of a tensor apart from its elements.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "tracefn/tracer/dtypes.h"

namespace tracefn {

// Python's None: an open dimension, an unknown rank, or the missing bound of a slice.
struct NoneType {
  explicit constexpr NoneType() = default;
  // An open dimension reads as -1, so this lets one write `shape[0] == tf::none`.
  friend constexpr bool operator==(int64_t dim, NoneType) { return dim == -1; }
};
inline constexpr NoneType none{};

// Any dimension may be open, and the rank unknown. Other negative dimensions are a ValueError.
class TensorShape {
 public:
  // An integer of any type, or tf::none.
  struct Dimension {
    constexpr Dimension(std::integral auto value) : size(static_cast<int64_t>(value)) {}
    constexpr Dimension(NoneType) : size(-1) {}
    int64_t size;
  };

  TensorShape() = default;  // a scalar's
  TensorShape(std::initializer_list<Dimension> dims);
  TensorShape(std::vector<int64_t> dims);
  TensorShape(NoneType) : has_rank_(false) {}

  bool has_rank() const { return has_rank_; }
  bool is_fully_defined() const;
  // Whether some tensor could have both shapes.
  bool is_compatible_with(const TensorShape& other) const;

  // These throw ValueError if the rank is unknown. An open dimension is -1. A negative axis counts
  // from the end, and one out of range is an IndexError.
  int rank() const { return static_cast<int>(as_list().size()); }
  int64_t operator[](int axis) const;
  const std::vector<int64_t>& as_list() const&;
  std::vector<int64_t> as_list() const&& { return as_list(); }

  // -1 unless the shape is fully defined.
  int64_t num_elements() const;

  bool operator==(const TensorShape& other) const = default;

 private:
  std::vector<int64_t> dims_;
  bool has_rank_ = true;
};

// Stands for every tensor of a dtype and a shape. A name, if it has one, names the placeholder.
class TensorSpec {
 public:
  explicit TensorSpec(TensorShape shape, DType dtype = float32, std::string name = {});
  explicit TensorSpec(std::initializer_list<TensorShape::Dimension> dims, DType dtype = float32,
                      std::string name = {})
      : TensorSpec(TensorShape(dims), dtype, std::move(name)) {}

  const TensorShape& shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  const std::string& name() const { return name_; }

  bool operator==(const TensorSpec& other) const = default;

 private:
  TensorShape shape_;
  DType dtype_;
  std::string name_;
};

// "(None, 2)", "(3,)", "()" or "<unknown>".
std::string to_string(const TensorShape& shape);
// "TensorSpec(shape=(None, 2), dtype=tf.float32, name=None)".
std::string to_string(const TensorSpec& spec);
std::ostream& operator<<(std::ostream& stream, const TensorShape& shape);
std::ostream& operator<<(std::ostream& stream, const TensorSpec& spec);

}  // namespace tracefn

template <>
struct fmt::formatter<tracefn::TensorShape> : tracefn::internal::FormatsAsString {};
template <>
struct fmt::formatter<tracefn::TensorSpec> : tracefn::internal::FormatsAsString {};
