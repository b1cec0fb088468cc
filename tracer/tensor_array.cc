#include "tracefn/tracer/tensor_array.h"

#include "tracefn/ops/list/list_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/shape_rules.h"
#include "tracefn/tracer/ops/debugging.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/math.h"

namespace tracefn {

using namespace internal;

std::string internal::to_string(const TensorArraySpec& spec) {
  return fmt::format(
      "TensorArraySpec(dtype={}, element_shape={}, size={}, dynamic_size={}, infer_shape={})",
      spec.dtype, spec.element_shape, spec.size < 0 ? "None" : std::to_string(spec.size),
      spec.dynamic_size, spec.infer_shape);
}

namespace {

// As the list ops take it: -1 is an open dimension, or as a scalar an unknown rank.
Operand ShapeOperand(const TensorShape& shape) {
  return shape.has_rank() ? Operand(shape.as_list()) : Operand(-1);
}

// Of the rows of `tensor`, and their number, which may be -1.
std::pair<TensorShape, int64_t> RowsOf(const Tensor& tensor) {
  const TensorShape shape = tensor.shape();
  if (!shape.has_rank()) return {shape, -1};
  if (shape.rank() == 0) Fail("a scalar has no rows to put in a TensorArray");
  return {std::vector<int64_t>(shape.as_list().begin() + 1, shape.as_list().end()), shape[0]};
}

}  // namespace

TensorArray::TensorArray(DType dtype, const TensorArrayOptions& options, SourceLocation location)
    : spec_{.dtype = dtype,
            .element_shape = options.element_shape,
            .dynamic_size = options.dynamic_size,
            .infer_shape = options.infer_shape} {
  const NameScope scope("TensorArrayV2", location);
  if (!kAllTypes.contains(dtype)) Fail<TypeError>("a TensorArray cannot hold {}", dtype);
  const Tensor size = ToTensor(options.size.has_value() ? *options.size : 0, int32, "num_elements");
  flow_ = Apply(kTensorListReserve, {ShapeOperand(spec_.element_shape), size},
                {{"element_dtype", dtype}, {"shape_type", int32}}, scope.name());
  if (const Array known = ConstantValueOf(size); known && !spec_.dynamic_size) {
    spec_.size = std::max(known.elements<int32_t>()[0], -1);
  }
}

const TensorArraySpec& TensorArray::spec() const {
  if (!has_value()) Fail("this TensorArray has no value: it was never set, or was moved from");
  return spec_;
}

Tensor TensorArray::Converted(const Operand& value) const {
  Tensor tensor = ToTensor(value, dtype(), "value");
  if (tensor.dtype() != dtype()) {
    Fail<TypeError>("the TensorArray holds {}, but the value is {}", dtype(), tensor.dtype());
  }
  return tensor;
}

TensorArray TensorArray::Admitting(const TensorShape& element) const {
  const absl::StatusOr<Shape> merged = MergeShapes(ToShape(element_shape()), ToShape(element));
  if (!merged.ok()) {
    Fail("Inconsistent shapes: saw {} but expected {}{}", element, element_shape(),
         spec_.infer_shape ? ". Elements may differ in shape with .infer_shape = false" : "");
  }
  TensorArray next = *this;
  next.spec_.is_blank = false;
  if (spec_.infer_shape) next.spec_.element_shape = ToTensorShape(*merged);
  return next;
}

Tensor TensorArray::size(SourceLocation location) const {
  const CallSite site(location);
  if (spec().size < 0) return Apply(kTensorListLength, {flow_});
  return Constant(MakeScalar(static_cast<int32_t>(spec_.size)));
}

Tensor TensorArray::read(const Operand& index) const {
  const NameScope scope("TensorArrayV2Read", index.location());
  return Apply(kTensorListGetItem, {flow_, index, ShapeOperand(element_shape())},
               {{"element_dtype", dtype()}});
}

TensorArray TensorArray::write(const Operand& index, const Operand& value) const {
  const NameScope scope("TensorArrayV2Write", index.location());
  const Tensor element = Converted(value);
  TensorArray next = Admitting(element.shape());
  next.flow_ = Apply(kTensorListSetItem, {flow_, index, element},
                     {{"resize_if_index_out_of_bounds", spec_.dynamic_size}});
  return next;
}

Tensor TensorArray::stack(SourceLocation location) const {
  const NameScope scope("TensorArrayV2Stack", location);
  TensorShape element = element_shape();
  // After an eager loop of no turns nothing has told the elements' shape, and none is needed.
  if (!IsTracing() && !element.is_fully_defined() && size().item<int32_t>() == 0) {
    std::vector<int64_t> dims = element.has_rank() ? element.as_list() : std::vector<int64_t>();
    std::ranges::replace(dims, -1, 0);
    element = dims;
  }
  return Apply(kTensorListStack, {flow_, ShapeOperand(element)},
               {{"element_dtype", dtype()}, {"num_elements", spec_.size}});
}

Tensor TensorArray::gather(const Operand& indices) const {
  const NameScope scope("TensorArrayV2Gather", indices.location());
  return Apply(kTensorListGather, {flow_, indices, ShapeOperand(element_shape())},
               {{"element_dtype", dtype()}});
}

Tensor TensorArray::concat(SourceLocation location) const {
  const NameScope scope("TensorArrayV2Concat", location);
  return Apply(kTensorListConcatV2,
               {flow_, ShapeOperand(element_shape()), Operand(std::vector<int64_t>())},
               {{"element_dtype", dtype()}, {"shape_type", int32}});
}

TensorArray TensorArray::unstack(const Operand& value) const {
  const NameScope scope("TensorArrayUnstack", value.location());
  const Tensor rows = Converted(value);
  const auto [row, count] = RowsOf(rows);
  TensorArray next = Admitting(row);
  next.flow_ = Apply(kTensorListFromTensor, {rows, ShapeOperand(next.element_shape())},
                     {{"shape_type", int32}});
  if (!spec_.dynamic_size) next.spec_.size = count;
  return next;
}

TensorArray TensorArray::scatter(const Operand& indices, const Operand& value) const {
  const NameScope scope("TensorArrayScatter", indices.location());
  const Tensor rows = Converted(value);
  const Tensor places = ToTensor(indices, int32, "indices");
  TensorArray next = Admitting(RowsOf(rows).first);
  next.flow_ = Apply(kTensorListScatterIntoExistingList, {flow_, rows, places});
  // The op itself lets any list grow.
  if (!spec_.dynamic_size) {
    assert_less(places, size(), {.message = "an index is past the end of the TensorArray"});
  }
  return next;
}

TensorArray TensorArray::split(const Operand& value, const Operand& lengths) const {
  const NameScope scope("TensorArraySplit", value.location());
  const Tensor rows = Converted(value);
  const Tensor counts = cast(ToTensor(lengths, int64, "lengths"), int64);
  TensorShape piece = RowsOf(rows).first;
  if (piece.has_rank()) {
    std::vector<int64_t> dims = piece.as_list();
    dims.insert(dims.begin(), -1);
    piece = dims;
  }
  TensorArray next = Admitting(piece);
  next.flow_ = Apply(kTensorListSplit, {rows, ShapeOperand(next.element_shape()), counts},
                     {{"shape_type", int32}});
  if (!spec_.dynamic_size) next.spec_.size = RowsOf(counts).second;
  return next;
}

}  // namespace tracefn
