// Making, copying and reading arrays whatever their dtype.
#pragma once

#include <algorithm>
#include <cstring>

#include "tracefn/runtime/core/array.h"
#include "tracefn/runtime/core/object.h"
#include "tracefn/runtime/core/shape.h"
#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

// Of fresh arrays and of scratch memory. Views and callers' memory are aligned only to an element.
inline constexpr size_t kAlignment = 64;

// Refuses a shape that is not valid and static, or that needs more memory than a call may have.
absl::Status CheckAllocatable(DType dtype, const Shape& shape);

// An uninitialized array, or the error of CheckAllocatable or of the allocation.
absl::StatusOr<Array> Allocate(DType dtype, const Shape& shape);

// `values` must have as many elements as `shape`.
template <typename T>
Array MakeArray(const Shape& shape, std::span<const T> values) {
  Array array(kDTypeOf<T>, shape);
  std::ranges::copy(values, array.mutable_elements<T>().begin());
  return array;
}

template <typename T>
Array MakeScalar(const T& value) {
  return MakeArray<T>({}, {&value, 1});
}

// A scalar resource or variant.
Array MakeHandle(DType dtype, Handle handle);

// An int32 or int64 array of `values`, which must fit.
Array MakeIndexArray(DType dtype, const Shape& shape, std::span<const int64_t> values);

// The elements of an int32 or int64 array, raised to kLowestKnown so that none looks like a symbol.
Dims ReadIndices(const Array& array);

// Whether dtype, shape and every bit are the same.
bool Identical(const Array& a, const Array& b);

inline const void* Advance(DType dtype, const void* elements, int64_t count) {
  return static_cast<const std::byte*>(elements) + count * static_cast<int64_t>(SizeOf(dtype));
}
inline void* Advance(DType dtype, void* elements, int64_t count) {
  return const_cast<void*>(Advance(dtype, static_cast<const void*>(elements), count));
}

// The two ranges must not overlap.
void CopyElements(DType dtype, const void* from, int64_t count, void* to);

}  // namespace tracefn::internal
