#include "tracefn/tracer/internal/bridge.h"

namespace tracefn::internal {

Shape ToShape(const TensorShape& shape) {
  if (!shape.has_rank()) return Shape::UnknownRank();
  Dims dims;
  for (int64_t dim : shape.as_list()) dims.push_back(dim == none ? kUnknown : dim);
  return dims;
}

TensorShape ToTensorShape(const Shape& shape) {
  if (!shape.has_rank()) return none;
  std::vector<int64_t> dims;
  dims.reserve(shape.rank());
  for (int64_t dim : shape.dims()) dims.push_back(IsKnown(dim) ? dim : -1);
  return dims;
}

Shape WithoutSymbols(Shape shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!IsKnown(shape[axis])) shape[axis] = kUnknown;
  }
  return shape;
}

Status ToStatus(const absl::Status& status) {
  return {static_cast<ErrorCode>(status.code()), std::string(MessageOf(status))};
}

std::string AtLine(std::string_view message, SourceLocation location) {
  if (location.file == nullptr) return std::string(message);
  return fmt::format("{} [at {}:{}]", message, location.file, location.line);
}

}  // namespace tracefn::internal
