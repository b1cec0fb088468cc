// Tensors whose rows differ in length.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tracefn/tracer/index.h"
#include "tracefn/tracer/ops/arguments.h"

namespace tracefn {

class RaggedTensor;
class SparseTensor;

namespace internal {

struct RaggedAccess;
class RaggedOperand;

template <typename T>
concept RaggedLike = std::same_as<T, RaggedTensor> || std::same_as<T, MaybeRagged>;

// Cuts items into rows: row i is the items [splits[i], splits[i + 1]).
struct Partition {
  Tensor splits = {};
  int64_t uniform_length = -1;  // of every row, if the dimension is not ragged
};

template <typename T, int Rank>
struct NestedVector {
  using Type = std::vector<typename NestedVector<T, Rank - 1>::Type>;
};
template <typename T>
struct NestedVector<T, 0> {
  using Type = T;
};

// The items [begin, end) of one dimension. `splits` are those of it and of the later ones.
template <typename T, int Rank>
typename NestedVector<T, Rank>::Type NestRows(std::span<const T> values, const Array* splits,
                                              int64_t begin, int64_t end) {
  if constexpr (Rank == 1) {
    return std::vector<T>(values.begin() + begin, values.begin() + end);
  } else {
    const std::span<const int64_t> at = splits->elements<int64_t>();
    typename NestedVector<T, Rank>::Type rows;
    rows.reserve(end - begin);
    for (int64_t row = begin; row < end; ++row) {
      rows.push_back(NestRows<T, Rank - 1>(values, splits + 1, at[row], at[row + 1]));
    }
    return rows;
  }
}

}  // namespace internal

struct ToTensorOptions {
  OptionalOperand default_value = none;  // zero, or the empty string
  TensorShape shape = none;              // pads or crops; an open dimension fits the longest row
};

// A ragged tensor or a dense one, for results whose kind depends on a rank. It converts to either,
// with a ValueError if it is the other, and passes to any op and function.
//
//   tf::Tensor row = digits[1];
//   tf::RaggedTensor rest = digits[tf::Slice{.start = 1}];
//
// Like a Tensor it is immutable, cheap to copy, and eager or symbolic.
class MaybeRagged {
 public:
  MaybeRagged() = default;  // no tensor: anything but has_value() and printing throws ValueError
  explicit MaybeRagged(Tensor dense) : flat_values_(std::move(dense)) {}
  operator Tensor() const;

  bool has_value() const noexcept { return flat_values_.has_value(); }
  bool is_symbolic() const noexcept;
  bool is_ragged() const noexcept { return !partitions_.empty(); }
  // How many dimensions after the first are cut by row splits. Any later ones are dense.
  int ragged_rank() const noexcept { return static_cast<int>(partitions_.size()); }

  DType dtype() const { return flat_values_.dtype(); }
  // A ragged dimension is open: (5, None).
  TensorShape shape() const;

  // The dense tensor that holds all the elements.
  Tensor flat_values() const { return flat_values_; }
  std::vector<Tensor> nested_row_splits() const;  // outermost first

  // Row i is values()[row_splits()[i] : row_splits()[i + 1]]. These throw ValueError if it is
  // dense, and give integers of the dtype of its splits.
  MaybeRagged values() const;
  Tensor row_splits() const;
  Tensor row_starts(SourceLocation location = SourceLocation::Here()) const;
  Tensor row_limits(SourceLocation location = SourceLocation::Here()) const;
  Tensor row_lengths(SourceLocation location = SourceLocation::Here()) const;
  Tensor value_rowids(SourceLocation location = SourceLocation::Here()) const;
  Tensor nrows(SourceLocation location = SourceLocation::Here()) const;
  // The shape that to_tensor() gives.
  Tensor bounding_shape(SourceLocation location = SourceLocation::Here()) const;

  // The same rows around as many other values.
  RaggedTensor with_values(const internal::RaggedOperand& new_values) const;
  RaggedTensor with_flat_values(const internal::RaggedOperand& new_values) const;
  RaggedTensor with_row_splits_dtype(DType dtype,
                                     SourceLocation location = SourceLocation::Here()) const;

  // Joins the axes from `outer_axis` to `inner_axis` into one, in row-major order.
  MaybeRagged merge_dims(int64_t outer_axis, int64_t inner_axis,
                         SourceLocation location = SourceLocation::Here()) const;

  // As for a Tensor. A slice applies to each row by itself, and a number may index a ragged
  // dimension only once a single row is picked: x[{1, 2}], but not x[{tf::all, 2}].
  MaybeRagged operator[](const Index& index) const;
  MaybeRagged operator[](std::initializer_list<Index> indices) const;

  Tensor to_tensor(const ToTensorOptions& options = {},
                   SourceLocation location = SourceLocation::Here()) const;
  SparseTensor to_sparse(SourceLocation location = SourceLocation::Here()) const;

  // The elements as nested vectors. It throws as Tensor::data() does, and ValueError unless the
  // rank is `Rank`.
  template <internal::ElementType T, int Rank = 2>
    requires(Rank >= 1)
  typename internal::NestedVector<T, Rank>::Type to_list() const {
    const std::span<const T> elements = flat_values_.data<T>();
    const std::vector<internal::Array> splits = SplitsOfEachAxis(Rank);
    return internal::NestRows<T, Rank>(elements, splits.data(), 0, shape()[0]);
  }
  // Those of a dense one.
  template <internal::ElementType T>
  std::vector<T> to_vector() const {
    return operator Tensor().template to_vector<T>();
  }
  template <internal::ElementType T>
  T item() const {
    return operator Tensor().template item<T>();
  }

 private:
  friend struct internal::RaggedAccess;

  // Checked, as int64, for every axis but the first.
  std::vector<internal::Array> SplitsOfEachAxis(int rank) const;

  Tensor flat_values_;
  std::vector<internal::Partition> partitions_;  // outermost first, all of one dtype
};

struct RaggedOptions {
  bool validate = true;  // whether to check the partition's numbers, in each call of a trace
};

struct FromValueRowidsOptions {
  OptionalOperand nrows = none;  // up to the last row that has a value
  bool validate = true;
};

// At most one of `lengths` and `padding`, which apply to the innermost ragged dimension.
struct FromTensorOptions {
  OptionalOperand lengths = none;  // a vector: how much of each row to keep
  OptionalOperand padding = none;  // is removed from the end of each row
  int ragged_rank = 1;
  DType row_splits_dtype = int64;
};

struct FromSparseOptions {
  DType row_splits_dtype = int64;
};

// One that is sure to be ragged. See MaybeRagged for what it can do, and ops.h beside this file.
class RaggedTensor : public MaybeRagged {
 public:
  RaggedTensor() = default;
  // ValueError if it is dense.
  RaggedTensor(MaybeRagged value);
  operator Tensor() const = delete;  // use to_tensor()

  // `values` is dense or ragged. The partition is a vector of int32 or int64, or plain integers,
  // which become int64. One that does not cut exactly the values into rows is an
  // InvalidArgumentError that gives the position and the numbers.
  static RaggedTensor from_row_splits(const internal::RaggedOperand& values,
                                      const Operand& row_splits, const RaggedOptions& options = {});
  static RaggedTensor from_row_lengths(const internal::RaggedOperand& values,
                                       const Operand& row_lengths,
                                       const RaggedOptions& options = {});
  static RaggedTensor from_value_rowids(const internal::RaggedOperand& values,
                                        const Operand& value_rowids,
                                        const FromValueRowidsOptions& options = {});
  static RaggedTensor from_row_starts(const internal::RaggedOperand& values,
                                      const Operand& row_starts, const RaggedOptions& options = {});
  static RaggedTensor from_row_limits(const internal::RaggedOperand& values,
                                      const Operand& row_limits, const RaggedOptions& options = {});
  static RaggedTensor from_nested_row_splits(const internal::RaggedOperand& flat_values,
                                             const Operands& nested_row_splits,
                                             const RaggedOptions& options = {});
  // Adds a dimension that is not ragged.
  static RaggedTensor from_uniform_row_length(const internal::RaggedOperand& values,
                                              int64_t uniform_row_length);

  static RaggedTensor from_tensor(const Operand& tensor, const FromTensorOptions& options = {});
  // From a matrix whose entries are in order, and fill each row from its start.
  static RaggedTensor from_sparse(const SparseTensor& st_input,
                                  const FromSparseOptions& options = {},
                                  SourceLocation location = SourceLocation::Here());
};

// As TensorFlow prints it: `<tf.RaggedTensor [[1, 2], [3]]>`.
std::string to_string(const MaybeRagged& value);
std::ostream& operator<<(std::ostream& stream, const MaybeRagged& value);

namespace internal {

// An Operand that may also be ragged.
class RaggedOperand {
 public:
  template <RaggedLike R>
  RaggedOperand(const R& value, SourceLocation location = SourceLocation::Here())
      : value_(value), location_(location) {}
  template <typename T>
    requires(!std::is_enum_v<T> && !RaggedLike<T> && OperandLike<T>)
  RaggedOperand(const T& value, SourceLocation location = SourceLocation::Here())
      : dense_(OperandAt(value, location)), location_(dense_->location()) {}
  RaggedOperand(std::initializer_list<Literal> items,
                SourceLocation location = SourceLocation::Here())
      : dense_(std::in_place, items, location), location_(location) {}

  bool is_ragged() const { return value_.is_ragged(); }
  // The dense tensor or the plain data, or else the flat values.
  Operand flat() const { return dense_ ? *dense_ : Operand(value_.flat_values(), location_); }
  // Plain data gets `dtype`, or with kInvalid its own.
  MaybeRagged Get(DType dtype = DType::kInvalid) const;
  SourceLocation location() const { return location_; }

 private:
  MaybeRagged value_;
  std::optional<Operand> dense_;
  SourceLocation location_;
};

struct RaggedAccess {
  static const Tensor& flat_values(const MaybeRagged& value) { return value.flat_values_; }
  static const std::vector<Partition>& partitions(const MaybeRagged& value) {
    return value.partitions_;
  }

  // Checks nothing.
  static MaybeRagged Make(Tensor flat_values, std::vector<Partition> partitions) {
    MaybeRagged value(std::move(flat_values));
    value.partitions_ = std::move(partitions);
    return value;
  }
};

}  // namespace internal

struct RaggedConstantOptions {
  DType dtype = DType::kInvalid;        // that of the values, or float32 if there are none
  std::optional<int> ragged_rank = {};  // every dimension but the first; any later ones are dense
  DType row_splits_dtype = int64;
};

namespace internal {

// How deep the containers of T are nested, and what they hold.
template <typename T>
constexpr std::pair<int, DType> NestingOf() {
  if constexpr (SizedRange<T>) {
    return {NestingOf<ItemOf<T>>().first + 1, NestingOf<ItemOf<T>>().second};
  } else {
    return {0, TextType<T> ? DType::kString : kDTypeOf<T>};
  }
}

}  // namespace internal

namespace ragged {

// tf::ragged::constant({{3, 1, 4}, {}, {5}}). ValueError unless all values are nested equally
// deep, and at least twice.
RaggedTensor constant(const Literal& pylist, const RaggedConstantOptions& options = {},
                      SourceLocation location = SourceLocation::Here());

// From containers such as std::vector<std::vector<int>>, whose type decides even if they are empty.
template <typename T>
  requires internal::SizedRange<T> && internal::PlainData<T>
RaggedTensor constant(const T& pylist, RaggedConstantOptions options = {},
                      SourceLocation location = SourceLocation::Here()) {
  constexpr std::pair<int, DType> kNesting = internal::NestingOf<T>();
  if (options.dtype == DType::kInvalid) options.dtype = kNesting.second;
  if (!options.ragged_rank && kNesting.first > 1) options.ragged_rank = kNesting.first - 1;
  return constant(Literal(pylist), options, location);
}

}  // namespace ragged
}  // namespace tracefn

template <>
struct fmt::formatter<tracefn::MaybeRagged> : tracefn::internal::FormatsAsString {};
template <>
struct fmt::formatter<tracefn::RaggedTensor> : tracefn::internal::FormatsAsString {};
