#include "tracefn/tracer/sparse/sparse_tensor.h"

#include <ostream>

#include "tracefn/ops/sparse/entries.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/internal/checks.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"
#include "tracefn/tracer/ops/reduce.h"
#include "tracefn/tracer/ragged/internal/rows.h"
#include "tracefn/tracer/sparse/internal/entries.h"

namespace tracefn {

using namespace internal;

namespace {

Tensor Int64Part(const Operand& part, std::string_view name) {
  Tensor tensor = ToTensor(part, int64, name);
  if (tensor.dtype() != int64) {
    Fail<TypeError>("{} must be int64, but is {}: use tf::cast", name, tensor.dtype());
  }
  return tensor;
}

}  // namespace

SparseTensor::SparseTensor(const Operand& indices, const Operand& values,
                           const Operand& dense_shape) {
  const NameScope scope("SparseTensor", indices.location());
  indices_ = Int64Part(indices, "indices");
  values_ = ToTensor(values, DType::kInvalid, "values");
  dense_shape_ = Int64Part(dense_shape, "dense_shape");
  // Empty braces cannot say how wide their rows are.
  if (indices.literal() != nullptr && StaticShape(indices_) == Shape{0}) {
    indices_ = reshape(indices_, {0, size(dense_shape_)});
  }
  ThrowAs<ValueError>(
      CheckSparseShapes(StaticShape(indices_), StaticShape(values_), StaticShape(dense_shape_))
          .status(),
      scope.location());
  if (const Array known = ConstantValueOf(dense_shape_)) {
    ThrowAs<ValueError>(CheckNotNegative(known.elements<int64_t>(), "dense_shape"),
                        scope.location());
  }
}

TensorShape SparseTensor::shape() const { return ToTensorShape(StaticShapeOf(*this)); }

SparseTensor SparseTensor::with_values(const Operand& new_values) const {
  const CallSite site(new_values.location());
  return {indices_, new_values, dense_shape_};
}

std::string to_string(const SparseTensor& value) {
  if (!value.has_value()) return "None";
  return fmt::format("SparseTensor(indices={}, values={}, dense_shape={})", value.indices(),
                     value.values(), value.dense_shape());
}

std::ostream& operator<<(std::ostream& stream, const SparseTensor& value) {
  return stream << to_string(value);
}

Shape internal::StaticShapeOf(const SparseTensor& x) {
  const Tensor& sizes = SparseAccess::dense_shape(x);
  Array known = TensorAccess::array(sizes);
  if (!known) {
    const TensorInfo& info = SymbolOf(sizes).info;
    known = info.value ? info.value : info.partial_value;
  }
  if (known) {
    Dims dims;
    for (const int64_t size : known.elements<int64_t>()) dims.push_back(size < 0 ? kUnknown : size);
    return dims;
  }
  const Shape& indices = StaticShape(SparseAccess::indices(x));
  int64_t rank = StaticShape(sizes).num_elements();
  if (!IsKnown(rank) && indices.rank() == 2) rank = indices[1];
  return IsKnown(rank) && rank <= kMaxRank ? Shape::OfRank(static_cast<int>(rank))
                                           : Shape::UnknownRank();
}

Tensor internal::DenseSizeOf(const SparseTensor& x, int axis) {
  const Shape known = StaticShapeOf(x);
  return axis < known.rank() && IsKnown(known[axis]) ? Int64(known[axis]) : x.dense_shape()[axis];
}

void internal::CheckInBounds(const SparseTensor& x) {
  const Tensor indices = x.indices();
  const Tensor not_negative = indices >= 0;
  const FirstFailure bad(reduce_all(not_negative & (indices < x.dense_shape()), {.axis = 1}));
  bad.Report("indices[{}] = {} is out of bounds: need 0 <= index < {}",
             {bad.position(), bad.In(indices), x.dense_shape()});
}

}  // namespace tracefn
