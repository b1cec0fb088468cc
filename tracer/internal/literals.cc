#include "tracefn/tracer/internal/literals.h"

#include <algorithm>
#include <utility>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/formats/convert.h"
#include "tracefn/tracer/internal/bridge.h"

namespace tracefn::internal {
namespace {

// A number may become one of the same kind or of a later one.
enum class Kind { kString, kBool, kInteger, kFloating, kComplex };

Kind KindOf(DType dtype) {
  if (kFloatingTypes.contains(dtype)) return Kind::kFloating;
  if (kIntegerTypes.contains(dtype)) return Kind::kInteger;
  if (kComplexTypes.contains(dtype)) return Kind::kComplex;
  return dtype == DType::kBool ? Kind::kBool : Kind::kString;
}

Array Convert(const Array& values, DType dtype, SourceLocation location) {
  if (values.dtype() == dtype) return values;
  if (values.size() == 0) return {dtype, values.shape()};
  if (const Kind kind = KindOf(values.dtype()); kind < Kind::kInteger || kind > KindOf(dtype)) {
    throw TypeError(AtLine(
        fmt::format("Cannot convert a {} value to a tensor of dtype {}", values.dtype(), dtype),
        location));
  }
  absl::StatusOr<Array> converted = ConvertArray(values, dtype);
  if (absl::IsResourceExhausted(converted.status())) ThrowIfError(converted.status());
  ThrowAs<ValueError>(converted.status(), location);
  return *std::move(converted);
}

// Returns the end of what it wrote.
void* Fill(const Literal& literal, DType dtype, void* to, SourceLocation location) {
  if (const Array& values = LiteralAccess::values(literal)) {
    CopyElements(dtype, Convert(values, dtype, location).data(), values.size(), to);
    return Advance(dtype, to, values.size());
  }
  for (const Literal& item : LiteralAccess::items(literal)) to = Fill(item, dtype, to, location);
  return to;
}

}  // namespace

Array NewScalar(DType dtype) { return {dtype, Shape()}; }

Array NewVector(DType dtype, size_t size) { return {dtype, Shape{static_cast<int64_t>(size)}}; }

DType CommonDType(DType a, DType b, SourceLocation location) {
  if (a == b || b == DType::kInvalid) return a;
  if (a == DType::kInvalid) return b;
  if (!kNumberTypes.contains(a) || !kNumberTypes.contains(b)) {
    throw ValueError(AtLine(
        fmt::format("Can't convert Python sequence with mixed types to Tensor. It has {} and {}.",
                    a, b),
        location));
  }
  if (KindOf(a) != KindOf(b)) return KindOf(a) > KindOf(b) ? a : b;
  if (SizeOf(a) != SizeOf(b)) return SizeOf(a) > SizeOf(b) ? a : b;
  return KindOf(a) == Kind::kInteger ? DType::kInt64 : DType::kFloat32;
}

DType NaturalDType(const Literal& literal, SourceLocation location) {
  if (const Array& values = LiteralAccess::values(literal)) return values.dtype();
  DType dtype = DType::kInvalid;
  for (const Literal& item : LiteralAccess::items(literal)) {
    dtype = CommonDType(dtype, NaturalDType(item, location), location);
  }
  return dtype;
}

Shape ShapeOf(const Literal& literal, SourceLocation location) {
  if (const Array& values = LiteralAccess::values(literal)) return values.shape();
  const std::vector<Literal>& items = LiteralAccess::items(literal);
  if (items.empty()) return {0};
  const Shape first = ShapeOf(items[0], location);
  for (size_t i = 1; i < items.size(); ++i) {
    if (const Shape shape = ShapeOf(items[i], location); shape != first) {
      throw ValueError(AtLine(fmt::format("Can't convert a non-rectangular sequence to Tensor: "
                                          "item 0 has shape {}, but item {} has shape {}",
                                          first, i, shape),
                              location));
    }
  }
  Dims dims = first.dims();
  dims.insert(dims.begin(), static_cast<int64_t>(items.size()));
  return dims;
}

Array ToArray(const Literal& literal, DType dtype, SourceLocation location) {
  if (dtype == DType::kInvalid) dtype = NaturalDType(literal, location);
  if (dtype == DType::kInvalid) dtype = DType::kFloat32;
  if (!kAllTypes.contains(dtype)) {
    throw TypeError(AtLine(fmt::format("dtype {} is not supported", dtype), location));
  }
  if (const Array& values = LiteralAccess::values(literal)) return Convert(values, dtype, location);
  Array array(dtype, ShapeOf(literal, location));
  Fill(literal, dtype, array.mutable_data(), location);
  return array;
}

}  // namespace tracefn::internal

tracefn::Literal::Literal(const TensorShape& shape) {
  if (!shape.is_fully_defined()) {
    throw ValueError(
        fmt::format("Cannot convert a partially known TensorShape {} to a Tensor", shape));
  }
  const bool fits =
      std::ranges::all_of(shape.as_list(), [](int64_t dim) { return std::in_range<int32_t>(dim); });
  values_ = internal::MakeIndexArray(fits ? int32 : int64, {shape.rank()}, shape.as_list());
}
