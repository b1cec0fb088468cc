// Shapes, which before a run may be known only in part.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <limits>
#include <span>
#include <string>

#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

// A dimension, or an element of a small integer tensor, is one of three things: a number,
// kUnknown, or a symbol. Equal symbols stand for the same size. Both lie far below any negative
// number that an op gives a meaning to, such as Reshape's -1.
inline constexpr int64_t kUnknown = std::numeric_limits<int64_t>::min();
inline constexpr int64_t kLowestKnown = kUnknown + (int64_t{1} << 48);
constexpr int64_t SymbolNumber(int64_t n) { return kUnknown + 1 + n; }
constexpr bool IsKnown(int64_t dim) { return dim >= kLowestKnown; }
constexpr bool SurelyEqual(int64_t a, int64_t b) { return a == b && a != kUnknown; }
constexpr bool SurelyDifferent(int64_t a, int64_t b) { return a != b && IsKnown(a) && IsKnown(b); }

// These give kUnknown where the result is not known, and saturate instead of overflowing.
int64_t AddDims(int64_t a, int64_t b);
int64_t MultiplyDims(int64_t a, int64_t b);

using Dims = absl::InlinedVector<int64_t, 6>;

// TensorFlow's limit. Limit::kRank may be lower.
inline constexpr int kMaxRank = 254;
// Leaves room to multiply a count by any element size.
inline constexpr int64_t kMaxElements = int64_t{1} << 56;

class Shape {
 public:
  Shape() = default;  // a scalar's
  Shape(std::initializer_list<int64_t> dims) : dims_(dims) {}
  Shape(Dims dims) : dims_(std::move(dims)) {}
  explicit Shape(std::span<const int64_t> dims) : dims_(dims.begin(), dims.end()) {}
  static Shape UnknownRank();
  static Shape OfRank(int rank) { return Dims(rank, kUnknown); }

  bool has_rank() const { return has_rank_; }
  // Whether the rank and every dimension are numbers.
  bool is_static() const;

  // A shape of unknown rank has no dims, so test has_rank() first.
  int rank() const { return static_cast<int>(dims_.size()); }
  const Dims& dims() const { return dims_; }
  int64_t operator[](int axis) const { return dims_[axis]; }
  int64_t& operator[](int axis) { return dims_[axis]; }

  // The product of all dimensions, or of those in [begin, end), by MultiplyDims.
  int64_t num_elements() const { return has_rank_ ? Product(0, rank()) : kUnknown; }
  int64_t Product(int begin, int end) const;

  // Compares the descriptions: kUnknown equals kUnknown.
  bool operator==(const Shape& other) const = default;

 private:
  Dims dims_;
  bool has_rank_ = true;
};

// Whether the two are the same in every run, and whether they can be in some.
bool SurelyEqual(const Shape& a, const Shape& b);
bool Compatible(const Shape& a, const Shape& b);

// Refuses negative dimensions and the limits above. Zeros do not excuse the other dimensions, so
// any product of the dimensions of a valid shape is safe.
absl::Status Validate(const Shape& shape);

// "[2,?,3]", or "<unknown>" for an unknown rank.
std::string ToString(const Shape& shape);

}  // namespace tracefn::internal

// Formats as ToString does. To show a list of integers, wrap it: Shape(dims).
template <>
struct fmt::formatter<tracefn::internal::Shape> {
  static constexpr auto parse(format_parse_context& context) { return context.begin(); }
  static format_context::iterator format(const tracefn::internal::Shape& shape,
                                         format_context& context);
};
