// What op functions take where one Operand will not do. All are made implicitly, own what they
// hold, and know the line on which they were written.
#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "tracefn/tracer/operand.h"

namespace tracefn {
namespace internal {

template <typename T>
concept OperandLike = std::convertible_to<const T&, Operand>;

template <typename T>
concept OperandRange = SizedRange<T> && OperandLike<ItemOf<T>>;

template <OperandLike T>
Operand OperandAt(const T& value, SourceLocation location) {
  if constexpr (std::derived_from<T, Operand>) {
    return value;
  } else {
    return Operand(value, location);
  }
}

// Takes no MaybeRagged, so that a list with one is left to the ops on ragged tensors.
struct ListedOperand : Operand {
  template <typename T>
    requires(!std::same_as<T, ListedOperand> && !std::same_as<T, MaybeRagged> && OperandLike<T>)
  ListedOperand(const T& value, SourceLocation location = SourceLocation::Here())
      : Operand(OperandAt(value, location)) {}
  ListedOperand(std::initializer_list<Literal> items,
                SourceLocation location = SourceLocation::Here())
      : Operand(items, location) {}
};

// A T, or tf::none. Empty braces are an empty T, as Python's [] is not None.
template <typename T, typename Item>
class NoneOr {
 public:
  NoneOr(NoneType) {}
  template <typename U>
    requires(!std::same_as<U, NoneOr> && std::convertible_to<const U&, T>)
  NoneOr(const U& value) : value_(std::in_place, value) {}
  NoneOr(std::initializer_list<Item> items) : value_(std::in_place, items) {}

  bool has_value() const { return value_.has_value(); }
  const T& operator*() const { return *value_; }

 private:
  std::optional<T> value_;
};

// Takes no number, so that `reduce_sum(x, {0, 1})` cannot mean axis 0 with keepdims.
struct StrictBool {
  constexpr StrictBool(std::same_as<bool> auto flag) : value(flag) {}
  constexpr operator bool() const { return value; }
  bool value;
};

}  // namespace internal

// Several tensors: `{a, b}`, or a container such as std::vector<Tensor>.
class Operands {
 public:
  Operands(std::initializer_list<internal::ListedOperand> items,
           SourceLocation location = SourceLocation::Here())
      : items_(items.begin(), items.end()), location_(location) {}
  template <internal::OperandRange R>
  Operands(const R& items, SourceLocation location = SourceLocation::Here()) : location_(location) {
    items_.reserve(std::size(items));
    for (const auto& item : items) items_.push_back(internal::OperandAt(item, location));
  }

  std::span<const Operand> items() const { return items_; }
  SourceLocation location() const { return location_; }

 private:
  std::vector<Operand> items_;
  SourceLocation location_;
};

// A shape, a permutation or paddings: an integer tensor, a TensorShape, a container, or braces in
// which numbers and scalar tensors may mix, as in `{batch, -1}`. Numbers of any integer type become
// int32 if they all fit, and else int64.
class IntList {
 public:
  template <typename T>
    requires(!std::same_as<T, IntList> && internal::OperandLike<T>)
  IntList(const T& value, SourceLocation location = SourceLocation::Here())
      : whole_(internal::OperandAt(value, location)), location_(location) {}
  template <internal::OperandRange R>
    requires(!internal::OperandLike<R>)
  IntList(const R& items, SourceLocation location = SourceLocation::Here())
      : items_(std::begin(items), std::end(items)), location_(location) {}
  IntList(std::initializer_list<IntList> items, SourceLocation location = SourceLocation::Here())
      : items_(items), location_(location) {}
  // ValueError unless it is fully defined.
  IntList(const TensorShape& shape, SourceLocation location = SourceLocation::Here());

  // Null if it was given item by item.
  const Operand* whole() const { return whole_ ? &*whole_ : nullptr; }
  std::span<const IntList> items() const { return items_; }
  SourceLocation location() const { return location_; }

 private:
  std::optional<Operand> whole_;
  std::vector<IntList> items_;
  SourceLocation location_;
};

using OptionalOperand = internal::NoneOr<Operand, Literal>;
using OptionalIntList = internal::NoneOr<IntList, IntList>;

// `1`, `{0, -1}`, a container, an integer tensor, or tf::none for every axis. `{}` is no axis.
using Axes = OptionalIntList;

}  // namespace tracefn
