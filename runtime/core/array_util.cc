#include "tracefn/runtime/core/array_util.h"

#include <new>

#include "tracefn/runtime/core/limits.h"
#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/runtime/core/visit.h"

namespace tracefn::internal {

absl::Status CheckAllocatable(DType dtype, const Shape& shape) {
  RETURN_IF_ERROR(Validate(shape));
  if (!shape.is_static()) return InvalidArgument("shape {} is not fully defined", shape);
  if (SizeOf(dtype) == 0) return Unimplemented("dtype {} is not supported", NameOf(dtype));
  const int64_t bytes = shape.num_elements() * static_cast<int64_t>(SizeOf(dtype));
  if (bytes > ValueOf(Limit::kCallMemory)) {
    return ResourceExhausted("a {} tensor of shape {} needs {} bytes of memory, which is past {}",
                             NameOf(dtype), shape, bytes, Describe(Limit::kCallMemory));
  }
  return absl::OkStatus();
}

absl::StatusOr<Array> Allocate(DType dtype, const Shape& shape) {
  RETURN_IF_ERROR(CheckAllocatable(dtype, shape));
  try {
    return Array(dtype, shape);
  } catch (const std::bad_alloc& error) {
    return WithContext(OutOfMemory(error),
                       fmt::format("a {} tensor of shape {}", NameOf(dtype), shape));
  }
}

Array MakeHandle(DType dtype, Handle handle) {
  Array array(dtype, {});
  array.mutable_elements<Handle>()[0] = std::move(handle);
  return array;
}

Array MakeIndexArray(DType dtype, const Shape& shape, std::span<const int64_t> values) {
  Array array(dtype, shape);
  Visit<kIndexTypes>(dtype, [&]<typename T>() {
    std::ranges::transform(values, array.mutable_elements<T>().begin(),
                           [](int64_t value) { return static_cast<T>(value); });
  });
  return array;
}

Dims ReadIndices(const Array& array) {
  Dims values(array.size());
  Visit<kIndexTypes>(array.dtype(), [&]<typename T>() {
    std::ranges::transform(array.elements<T>(), values.begin(),
                           [](int64_t value) { return std::max(value, kLowestKnown); });
  });
  return values;
}

bool Identical(const Array& a, const Array& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.data() == b.data() || a.size() == 0) return true;
  if (a.dtype() == DType::kString) {
    return std::ranges::equal(a.elements<std::string>(), b.elements<std::string>());
  }
  return std::memcmp(a.data(), b.data(), a.bytes()) == 0;
}

void CopyElements(DType dtype, const void* from, int64_t count, void* to) {
  if (dtype == DType::kString) {
    std::copy_n(static_cast<const Text*>(from), count, static_cast<Text*>(to));
  } else if (kHandleTypes.contains(dtype)) {
    std::copy_n(static_cast<const Handle*>(from), count, static_cast<Handle*>(to));
  } else if (count > 0) {
    std::memcpy(to, from, static_cast<size_t>(count) * SizeOf(dtype));
  }
}

}  // namespace tracefn::internal
