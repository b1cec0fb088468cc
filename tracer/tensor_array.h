// A list of tensors that a loop fills or reads, one element in each turn.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "tracefn/tracer/ops/arguments.h"
#include "tracefn/tracer/structure.h"

namespace tracefn {
namespace internal {

// What is known of a TensorArray before it runs.
struct TensorArraySpec {
  DType dtype = DType::kInvalid;
  TensorShape element_shape = none;
  int64_t size = -1;  // -1 if it is not known, or may grow
  bool dynamic_size = false;
  bool infer_shape = true;
  bool is_blank = true;  // nothing was written yet

  bool operator==(const TensorArraySpec& other) const = default;
};

std::string to_string(const TensorArraySpec& spec);

}  // namespace internal

struct TensorArrayOptions {
  OptionalOperand size = none;  // an int32 scalar; none is 0
  bool dynamic_size = false;    // a write past the end makes it longer
  TensorShape element_shape = none;
  bool infer_shape = true;  // all elements have the shape of the first that is written
};

// It is a value: write() and its kin return a new array and leave this one as it is, so assign
// their results. It passes through cond, while_loop and nested functions, but not in or out of an
// outermost function. An element that was never written reads as zeros, if its shape is known.
//
// A value of another dtype is a TypeError, one of another shape a ValueError, and an index out of
// range an InvalidArgumentError.
class TensorArray {
 public:
  TensorArray() = default;  // no array: anything but has_value() throws ValueError
  explicit TensorArray(DType dtype, const TensorArrayOptions& options = {},
                       SourceLocation location = SourceLocation::Here());

  bool has_value() const noexcept { return flow_.has_value(); }
  DType dtype() const { return spec().dtype; }
  TensorShape element_shape() const { return spec().element_shape; }
  bool dynamic_size() const { return spec().dynamic_size; }
  // An int32 scalar.
  Tensor size(SourceLocation location = SourceLocation::Here()) const;

  Tensor read(const Operand& index) const;
  [[nodiscard]] TensorArray write(const Operand& index, const Operand& value) const;

  // All elements, or those at `indices`, as the rows of one tensor.
  Tensor stack(SourceLocation location = SourceLocation::Here()) const;
  Tensor gather(const Operand& indices) const;
  // All elements, joined along their first axis.
  Tensor concat(SourceLocation location = SourceLocation::Here()) const;

  // The rows of `value` replace all elements, or those at `indices`.
  [[nodiscard]] TensorArray unstack(const Operand& value) const;
  [[nodiscard]] TensorArray scatter(const Operand& indices, const Operand& value) const;
  // Element i becomes the next lengths[i] rows of `value`.
  [[nodiscard]] TensorArray split(const Operand& value, const Operand& lengths) const;

  TRACEFN_STRUCT(flow_, spec_);

 private:
  const internal::TensorArraySpec& spec() const;
  Tensor Converted(const Operand& value) const;
  TensorArray Admitting(const TensorShape& element) const;

  Tensor flow_;  // a variant scalar that holds the list
  internal::TensorArraySpec spec_;
};

}  // namespace tracefn

template <>
struct std::hash<tracefn::internal::TensorArraySpec> {
  size_t operator()(const tracefn::internal::TensorArraySpec& spec) const noexcept {
    return static_cast<size_t>(spec.dtype);
  }
};
template <>
struct fmt::formatter<tracefn::internal::TensorArraySpec> : tracefn::internal::FormatsAsString {};
