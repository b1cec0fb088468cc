#include "tracefn/tracer/tensor_shape.h"

#include <algorithm>
#include <ostream>

#include "tracefn/tracer/errors.h"
#include "tracefn/tracer/internal/bridge.h"

namespace tracefn {
namespace {

std::vector<int64_t> SizesOf(std::initializer_list<TensorShape::Dimension> dims) {
  std::vector<int64_t> sizes;
  sizes.reserve(dims.size());
  for (TensorShape::Dimension dim : dims) sizes.push_back(dim.size);
  return sizes;
}

}  // namespace

TensorShape::TensorShape(std::initializer_list<Dimension> dims) : TensorShape(SizesOf(dims)) {}

TensorShape::TensorShape(std::vector<int64_t> dims) : dims_(std::move(dims)) {
  for (int64_t dim : dims_) {
    if (dim < -1) throw ValueError(fmt::format("Dimension {} must be >= 0", dim));
  }
}

bool TensorShape::is_fully_defined() const {
  return has_rank_ && std::ranges::count(dims_, -1) == 0;
}

bool TensorShape::is_compatible_with(const TensorShape& other) const {
  return internal::Compatible(internal::ToShape(*this), internal::ToShape(other));
}

int64_t TensorShape::operator[](int axis) const {
  if (axis < -rank() || axis >= rank()) {
    throw IndexError(fmt::format("axis {} is out of range for shape {}", axis, *this));
  }
  return dims_[axis < 0 ? axis + rank() : axis];
}

const std::vector<int64_t>& TensorShape::as_list() const& {
  if (!has_rank_) throw ValueError("a shape of unknown rank has no dimensions to read");
  return dims_;
}

int64_t TensorShape::num_elements() const {
  return is_fully_defined() ? internal::ToShape(*this).num_elements() : -1;
}

TensorSpec::TensorSpec(TensorShape shape, DType dtype, std::string name)
    : shape_(std::move(shape)), dtype_(dtype), name_(std::move(name)) {
  if (!internal::kAllTypes.contains(dtype)) {
    throw TypeError(fmt::format("a TensorSpec cannot have dtype {}", dtype));
  }
  internal::ThrowAs<ValueError>(internal::Validate(internal::ToShape(shape_)));
}

std::string to_string(DType dtype) { return std::string(internal::NameOf(dtype)); }

std::string to_string(const TensorShape& shape) {
  if (!shape.has_rank()) return "<unknown>";
  std::string text = "(";
  for (int64_t dim : shape.as_list()) {
    if (text.size() > 1) text += ", ";
    text += dim == none ? "None" : std::to_string(dim);
  }
  return text + (shape.rank() == 1 ? ",)" : ")");
}

std::string to_string(const TensorSpec& spec) {
  return fmt::format("TensorSpec(shape={}, dtype=tf.{}, name={})", spec.shape(), spec.dtype(),
                     spec.name().empty() ? "None" : "'" + spec.name() + "'");
}

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << to_string(dtype); }

std::ostream& operator<<(std::ostream& stream, const TensorShape& shape) {
  return stream << to_string(shape);
}

std::ostream& operator<<(std::ostream& stream, const TensorSpec& spec) {
  return stream << to_string(spec);
}

}  // namespace tracefn
