// Between the runtime's shapes and statuses and those of the public API.
#pragma once

#include <string>
#include <string_view>

#include "tracefn/runtime/core/shape.h"
#include "tracefn/runtime/core/source_location.h"
#include "tracefn/runtime/core/status.h"
#include "tracefn/tracer/errors.h"
#include "tracefn/tracer/tensor_shape.h"

namespace tracefn::internal {

Shape ToShape(const TensorShape& shape);
// Symbols become open dimensions.
TensorShape ToTensorShape(const Shape& shape);
Shape WithoutSymbols(Shape shape);

Status ToStatus(const absl::Status& status);

// "message [at FILE:LINE]", or just the message if no line is known.
std::string AtLine(std::string_view message, SourceLocation location);

// Throws the OpError subclass of the code.
inline void ThrowIfError(const absl::Status& status) {
  if (!status.ok()) [[unlikely]]
    ToStatus(status).throw_if_error();
}

template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  ThrowIfError(result.status());
  return *std::move(result);
}

// Throws an E, whatever the code.
template <typename E>
void ThrowAs(const absl::Status& status, SourceLocation location = {}) {
  if (!status.ok()) [[unlikely]]
    throw E(AtLine(MessageOf(status), location));
}

}  // namespace tracefn::internal
