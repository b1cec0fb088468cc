// What goes between a tensor's brackets.
//
//   Python        C++
//   x[1]          x[1]
//   x[1:]         x[tf::Slice{.start = 1}]
//   x[:, :3]      x[{tf::all, tf::Slice{.stop = 3}}]
//   x[..., None]  x[{tf::ellipsis, tf::newaxis}]
#pragma once

#include <concepts>
#include <cstdint>
#include <utility>
#include <variant>

#include "tracefn/runtime/core/source_location.h"
#include "tracefn/tracer/tensor.h"

namespace tracefn {
namespace internal {

template <typename T>
concept IntegerType = std::integral<T> && !std::same_as<T, bool>;

// A huge unsigned index must not turn negative, and so count from the end.
constexpr int64_t SaturatedIndex(IntegerType auto index) {
  return index > 0 && static_cast<int64_t>(index) < 0 ? INT64_MAX : static_cast<int64_t>(index);
}

}  // namespace internal

// Python's start:stop:step.
struct Slice {
  // An integer, a scalar integer tensor, or tf::none.
  struct Bound {
    Bound(NoneType = none) {}
    Bound(internal::IntegerType auto index) : value(internal::SaturatedIndex(index)) {}
    Bound(Tensor index) : value(std::move(index)) {}
    std::variant<std::monostate, int64_t, Tensor> value;
  };

  Bound start = none;
  Bound stop = none;
  Bound step = none;
};

enum class IndexMarker { kAll, kNewAxis, kEllipsis };
inline constexpr IndexMarker all = IndexMarker::kAll;
inline constexpr IndexMarker newaxis = IndexMarker::kNewAxis;
inline constexpr IndexMarker ellipsis = IndexMarker::kEllipsis;

// One item of a subscript. It is made implicitly, and so learns its line.
class Index {
 public:
  using Value = std::variant<int64_t, Tensor, Slice, IndexMarker>;

  template <internal::IntegerType T>
  Index(T index, SourceLocation location = SourceLocation::Here())
      : value_(internal::SaturatedIndex(index)), location_(location) {}
  Index(Tensor index, SourceLocation location = SourceLocation::Here())
      : value_(std::in_place_type<Tensor>, std::move(index)), location_(location) {}
  Index(Slice slice, SourceLocation location = SourceLocation::Here())
      : value_(std::in_place_type<Slice>, std::move(slice)), location_(location) {}
  Index(IndexMarker marker, SourceLocation location = SourceLocation::Here())
      : value_(marker), location_(location) {}

  const Value& value() const { return value_; }
  SourceLocation location() const { return location_; }

 private:
  Value value_;
  SourceLocation location_;
};

}  // namespace tracefn
