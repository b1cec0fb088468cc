// The ops that join, pick from and reduce ragged tensors. They need known ranks. A negative axis
// counts from the end. An index out of range, or rows that must be equally long and are not, are an
// InvalidArgumentError that gives the position and the numbers.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <vector>

#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/gather.h"
#include "tracefn/tracer/ops/nn.h"
#include "tracefn/tracer/ops/reduce.h"
#include "tracefn/tracer/ragged/ragged_tensor.h"

namespace tracefn {
namespace internal {

// Ragged and dense tensors: `{a, b}`, or a container.
class RaggedOperands {
 public:
  RaggedOperands(std::initializer_list<RaggedOperand> items,
                 SourceLocation location = SourceLocation::Here())
      : items_(items), location_(location) {}
  template <SizedRange R>
    requires std::convertible_to<const ItemOf<R>&, RaggedOperand>
  RaggedOperands(const R& items, SourceLocation location = SourceLocation::Here())
      : items_(std::begin(items), std::end(items)), location_(location) {}

  std::span<const RaggedOperand> items() const { return items_; }
  SourceLocation location() const { return location_; }

 private:
  std::vector<RaggedOperand> items_;
  SourceLocation location_;
};

// Anything but a RaggedTensor or a MaybeRagged, beside which those stay an exact match.
struct DenseOperand : RaggedOperand {
  template <typename T>
    requires(!std::is_enum_v<T> && !RaggedLike<T> && OperandLike<T>)
  DenseOperand(const T& value, SourceLocation location = SourceLocation::Here())
      : RaggedOperand(value, location) {}
  DenseOperand(std::initializer_list<Literal> items,
               SourceLocation location = SourceLocation::Here())
      : RaggedOperand(items, location) {}
};

MaybeRagged RaggedConcat(const RaggedOperands& values, const Operand& axis);
// With `always_ragged`, dense values may differ in shape.
MaybeRagged RaggedStack(const RaggedOperands& values, const StackOptions& options,
                        bool always_ragged);
MaybeRagged RaggedExpandDims(const MaybeRagged& input, const Operand& axis);
MaybeRagged RaggedTile(const MaybeRagged& input, const IntList& multiples);
MaybeRagged RaggedReverse(const MaybeRagged& tensor, const IntList& axis);
MaybeRagged RaggedGather(const RaggedOperand& params, const RaggedOperand& indices,
                         const GatherOptions& options);
MaybeRagged RaggedSoftmax(const RaggedOperand& logits, const SoftmaxOptions& options);

enum class RaggedReduction { kSum, kProd, kMean, kMax, kMin, kAll, kAny, kVariance, kStd };
// A template, so that a program links only the ops of those that it uses.
template <RaggedReduction kReduction>
MaybeRagged RaggedReduce(const RaggedOperand& input, const ReduceOptions& options);

// The first ragged one among `values`, whose rows the others must have too. Some may be null.
MaybeRagged SharedRows(std::span<const MaybeRagged* const> values, SourceLocation location);

template <typename... T>
using RaggedResult =
    std::conditional_t<(std::same_as<T, RaggedTensor> || ...), RaggedTensor, MaybeRagged>;

template <typename... T>
RaggedResult<T...> MapFlatValues(auto& op, SourceLocation location, const T&... arguments) {
  const auto ragged = []<typename U>([[maybe_unused]] const U& value) -> const MaybeRagged* {
    if constexpr (RaggedLike<U>) return &value;
    return nullptr;
  };
  const auto flat = []<typename U>(const U& value) -> decltype(auto) {
    if constexpr (RaggedLike<U>) {
      return value.flat_values();
    } else {
      return value;
    }
  };
  const MaybeRagged* const values[] = {ragged(arguments)...};
  const MaybeRagged rows = SharedRows(values, location);
  const RaggedOperand result(op(flat(arguments)...), location);
  if (rows.is_ragged()) return rows.with_flat_values(result);
  return result.Get();
}

}  // namespace internal

// Along axis 0 it lists the rows of each, and along a later one it joins corresponding rows. Dense
// tensors may be among the values. The axis must be known while tracing.
template <internal::RaggedLike R>
R concat(std::initializer_list<R> values, const Operand& axis) {
  return internal::RaggedConcat({values, axis.location()}, axis);
}
template <internal::RaggedLike R>
R concat(const std::vector<R>& values, const Operand& axis) {
  return internal::RaggedConcat({values, axis.location()}, axis);
}
// A template, so that a list without a ragged tensor is the dense op's.
template <typename = void>
MaybeRagged concat(const internal::RaggedOperands& values, const Operand& axis) {
  return internal::RaggedConcat(values, axis);
}

template <internal::RaggedLike R>
R expand_dims(const R& input, const Operand& axis) {
  return internal::RaggedExpandDims(input, axis);
}
template <internal::RaggedLike R>
R tile(const R& input, const IntList& multiples) {
  return internal::RaggedTile(input, multiples);
}
template <internal::RaggedLike R>
R reverse(const R& tensor, const IntList& axis) {
  return internal::RaggedReverse(tensor, axis);
}

// Either may be ragged. With batch dimensions, each row of `indices` picks from its own row.
template <internal::RaggedLike R>
MaybeRagged gather(const R& params, const internal::RaggedOperand& indices,
                   const GatherOptions& options = {}) {
  return internal::RaggedGather({params, indices.location()}, indices, options);
}
template <internal::RaggedLike R>
MaybeRagged gather(const internal::DenseOperand& params, const R& indices,
                   const GatherOptions& options = {}) {
  return internal::RaggedGather(params, indices, options);
}

// Along a ragged axis each row is reduced by itself. Along an earlier one, the items at the same
// place in their rows are. The axes must be known while tracing.
//
// An empty row gives 0 for a sum, the lowest finite number for a maximum, and NaN for a mean. The
// mean of integers is a float, as their quotient is.
#define TRACEFN_RAGGED_REDUCTION(name, reduction)                                                 \
  namespace math {                                                                                \
  template <internal::RaggedLike R>                                                               \
  MaybeRagged name(const R& input_tensor, const ReduceOptions& options = {},                      \
                   SourceLocation location = SourceLocation::Here()) {                            \
    return internal::RaggedReduce<internal::RaggedReduction::reduction>({input_tensor, location}, \
                                                                        options);                 \
  }                                                                                               \
  }

TRACEFN_RAGGED_REDUCTION(reduce_sum, kSum)
TRACEFN_RAGGED_REDUCTION(reduce_prod, kProd)
TRACEFN_RAGGED_REDUCTION(reduce_mean, kMean)
TRACEFN_RAGGED_REDUCTION(reduce_max, kMax)
TRACEFN_RAGGED_REDUCTION(reduce_min, kMin)
TRACEFN_RAGGED_REDUCTION(reduce_all, kAll)
TRACEFN_RAGGED_REDUCTION(reduce_any, kAny)
TRACEFN_RAGGED_REDUCTION(reduce_variance, kVariance)
TRACEFN_RAGGED_REDUCTION(reduce_std, kStd)

#undef TRACEFN_RAGGED_REDUCTION

using math::reduce_all;
using math::reduce_any;
using math::reduce_max;
using math::reduce_mean;
using math::reduce_min;
using math::reduce_prod;
using math::reduce_sum;

namespace nn {

template <internal::RaggedLike R>
R softmax(const R& logits, const SoftmaxOptions& options = {},
          SourceLocation location = SourceLocation::Here()) {
  return internal::RaggedSoftmax({logits, location}, options);
}

template <internal::RaggedLike R>
R embedding_lookup(const Operand& params, const R& ids) {
  return internal::RaggedAccess::Make(
      embedding_lookup(params, Operand(ids.flat_values(), params.location())),
      internal::RaggedAccess::partitions(ids));
}

}  // namespace nn

namespace math {
using nn::softmax;
}

struct RaggedRangeOptions {
  Operand deltas = 1;
  DType dtype = DType::kInvalid;  // that of the arguments
  DType row_splits_dtype = int64;
};

namespace internal {
RaggedTensor RaggedRange(const Operand& starts, const Operand& limits,
                         const RaggedRangeOptions& options);
}

namespace ragged {

// Adds an axis. The values may be dense, and differ in shape.
RaggedTensor stack(const internal::RaggedOperands& values, const StackOptions& options = {});

// Keeps the items where the mask is true. Unlike tf::boolean_mask, it keeps the mask's rows apart.
MaybeRagged boolean_mask(const internal::RaggedOperand& data, const internal::RaggedOperand& mask);

// A row for each start, limit and delta, which are scalars or vectors of one length.
RaggedTensor range(const Operand& limits, const RaggedRangeOptions& options = {});
// The type is deduced, or a list, so that designated braces can only be the options.
template <internal::OperandLike Limits>
RaggedTensor range(const Operand& starts, const Limits& limits,
                   const RaggedRangeOptions& options = {}) {
  return internal::RaggedRange(starts, limits, options);
}
template <internal::NumberType Limit>
RaggedTensor range(const Operand& starts, std::initializer_list<Limit> limits,
                   const RaggedRangeOptions& options = {}) {
  return internal::RaggedRange(starts, limits, options);
}

// Calls `op` with the flat values in place of each ragged argument, and cuts its result into their
// rows, which must all be the same.
template <typename Op = Tensor (*)(const Operand&), internal::RaggedLike R>
R map_flat_values(Op op, const R& x, SourceLocation location = SourceLocation::Here()) {
  return internal::MapFlatValues(op, location, x);
}
template <typename Op = Tensor (*)(const Operand&, const Operand&), typename X, typename Y>
  requires(internal::RaggedLike<X> || internal::RaggedLike<Y>)
auto map_flat_values(Op op, const X& x, const Y& y,
                     SourceLocation location = SourceLocation::Here()) {
  return internal::MapFlatValues(op, location, x, y);
}
template <typename Op, typename... T>
  requires(sizeof...(T) > 2 && (internal::RaggedLike<T> || ...))
auto map_flat_values(Op op, const T&... arguments) {
  return internal::MapFlatValues(op, {}, arguments...);
}

}  // namespace ragged

// tf::stack is ragged::stack if any value is ragged.
template <internal::RaggedLike R>
R stack(const std::vector<R>& values, const StackOptions& options = {},
        SourceLocation location = SourceLocation::Here()) {
  return internal::RaggedStack({values, location}, options, false);
}
template <typename = void>
MaybeRagged stack(const internal::RaggedOperands& values, const StackOptions& options = {}) {
  return internal::RaggedStack(values, options, false);
}

}  // namespace tracefn
