#include "tracefn/tracer/operand.h"

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/tracer/internal/apply.h"
#include "tracefn/tracer/internal/literals.h"

namespace tracefn {
namespace internal {
namespace {

void CheckDType(const Tensor& tensor, DType dtype, SourceLocation location) {
  if (dtype == DType::kInvalid || tensor.dtype() == dtype) return;
  throw TypeError(AtLine(
      fmt::format("Tensor conversion requested dtype {} for a tensor of dtype {}: use tf::cast",
                  dtype, tensor.dtype()),
      location));
}

Array Reshaped(const Array& values, const Shape& shape, SourceLocation location) {
  if (values.size() != 1 && values.size() != shape.num_elements()) {
    throw ValueError(
        AtLine(fmt::format("{} values do not fill shape {}", values.size(), ToTensorShape(shape)),
               location));
  }
  ThrowAs<ValueError>(CheckAllocatable(values.dtype(), shape), location);
  if (values.size() == shape.num_elements()) return values.View(shape);
  Array filled = ValueOrThrow(Allocate(values.dtype(), shape));
  VisitBySize(values.dtype(), [&]<typename T>() {
    std::ranges::fill(filled.mutable_elements<T>(), values.elements<T>()[0]);
  });
  return filled;
}

Tensor BorrowAs(DType dtype, const void* elements, size_t size, const Shape& shape,
                SourceLocation location) {
  ThrowAs<ValueError>(Validate(shape), location);
  if (!shape.is_static() || std::cmp_not_equal(shape.num_elements(), size)) {
    throw ValueError(
        AtLine(fmt::format("cannot borrow {} elements as shape {}", size, ToTensorShape(shape)),
               location));
  }
  return TensorAccess::Make(Array::Borrow(dtype, shape, elements));
}

}  // namespace

Tensor MakeConstant(const Operand& values, const TensorShape* shape, DType dtype) {
  const CallSite site(values.location());
  Array array;
  if (const Tensor* tensor = values.tensor()) {
    CheckDType(*tensor, dtype, site.location());
    if (tensor->is_symbolic()) {
      throw TypeError(AtLine("tf::constant needs values, but was given the symbolic tensor " +
                                 SymbolOf(*tensor).Describe(),
                             site.location()));
    }
    array = EagerArray(*tensor, site.location()).Owned();
  } else {
    array = ToArray(*values.literal(), dtype, site.location());
  }
  if (shape != nullptr) array = Reshaped(array, ToShape(*shape), site.location());
  return Constant(std::move(array));
}

Tensor Borrow(DType dtype, const void* elements, size_t size, const TensorShape& shape,
              SourceLocation location) {
  return BorrowAs(dtype, elements, size, ToShape(shape), location);
}

Tensor Borrow(DType dtype, const void* elements, size_t size,
              std::initializer_list<TensorShape::Dimension> shape, SourceLocation location) {
  Dims dims;
  for (TensorShape::Dimension dim : shape) dims.push_back(dim.size == none ? kUnknown : dim.size);
  return BorrowAs(dtype, elements, size, std::move(dims), location);
}

}  // namespace internal

Tensor constant(const Operand& values) {
  return internal::MakeConstant(values, nullptr, DType::kInvalid);
}

Tensor constant(const Operand& values, const TensorShape& shape, DType dtype) {
  return internal::MakeConstant(values, &shape, dtype);
}

Tensor convert_to_tensor(const Operand& value, DType dtype) {
  const Tensor* tensor = value.tensor();
  if (tensor == nullptr) return constant(value, dtype);
  internal::CheckDType(*tensor, dtype, internal::CallSite(value.location()).location());
  return *tensor;
}

}  // namespace tracefn
