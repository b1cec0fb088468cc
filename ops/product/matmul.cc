#include "tracefn/ops/product/matmul.h"

#include "tracefn/ops/fusion/dense_rules.h"
#include "tracefn/ops/fusion/layer_rules.h"
#include "tracefn/ops/fusion/product_rules.h"
#include "tracefn/ops/product/product_ops.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// The size of a matrix axis as the product sees it: 0 for the rows, 1 for the columns.
int64_t MatrixDim(const Shape& shape, bool transpose, int axis) {
  return shape.has_rank() ? shape[shape.rank() - 2 + (transpose ? 1 - axis : axis)] : kUnknown;
}

MatrixStrides StridesOf(const Shape& shape, bool transpose) {
  const MatrixStrides stored = {shape[shape.rank() - 1], 1};
  return transpose ? stored.Transposed() : stored;
}

Shape LeadingAxes(const Shape& shape) {
  if (!shape.has_rank()) return shape;
  return Shape(std::span(shape.dims().data(), shape.dims().size() - 2));
}

absl::StatusOr<Shape> BatchShape(const Shape& a, const Shape& b, Batching batching) {
  const bool broadcasts = batching == Batching::kBroadcast;
  auto batch = (broadcasts ? BroadcastShapes : MergeShapes)(LeadingAxes(a), LeadingAxes(b));
  if (batch.ok()) return batch;
  return InvalidArgument("In[0] and In[1] must have {} batch dimensions: {} vs. {}",
                         broadcasts ? "compatible" : "the same", a, b);
}

MatMulForm FormOf(const OpContext& context) {
  const OpDef& op = context.op();
  return {BatchingOf(op),
          {context.attr<bool>(TransposeAttr(op, 0)), context.attr<bool>(TransposeAttr(op, 1))}};
}

absl::Status InferMatMul(InferContext& context) {
  ASSIGN_OR_RETURN(Shape shape, MatMulShape(context.shape(0), context.shape(1), FormOf(context)));
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::Status InferMixedMatMul(InferContext& context) {
  using enum DType;
  const DType result = context.output_dtype();
  const auto suits = [result](DType operand) {
    return operand == result ||
           ((operand == kInt8 || operand == kUInt8) && (result == kInt32 || result == kBFloat16));
  };
  if (!suits(context.dtype(0)) || !suits(context.dtype(1))) {
    return InvalidArgument(
        "cannot multiply {} by {} into {}: each operand must have the type Tout, or be int8 or "
        "uint8 where that is int32 or bfloat16",
        NameOf(context.dtype(0)), NameOf(context.dtype(1)), NameOf(result));
  }
  return InferMatMul(context);
}

absl::StatusOr<KernelPtr> PrepareMatMul(PrepareContext& context) {
  return MakeProductKernel(DescribeMatMul(context, FormOf(context)), context.constant(1),
                           context.threads());
}

constexpr const Rule* kRules[] = {&kTransposeIntoProduct, &kReshapeAheadOfProduct, &kFuseAttention,
                                  &kFuseProductEpilogue};

}  // namespace

Batching BatchingOf(const OpDef& op) {
  if (&op == &kMatMul) return Batching::kNone;
  return &op == &kBatchMatMul ? Batching::kEqual : Batching::kBroadcast;
}

std::string_view TransposeAttr(const OpDef& op, int operand) {
  if (&op == &kMatMul) return operand == 0 ? "transpose_a" : "transpose_b";
  return operand == 0 ? "adj_x" : "adj_y";
}

absl::StatusOr<Shape> MatMulShape(const Shape& a, const Shape& b, MatMulForm form) {
  const auto check_rank = form.batching == Batching::kNone ? CheckRank : CheckMinRank;
  RETURN_IF_ERROR(check_rank(a, 2, "In[0]"));
  RETURN_IF_ERROR(check_rank(b, 2, "In[1]"));
  const int64_t a_depth = MatrixDim(a, form.transpose[0], 1);
  const int64_t b_depth = MatrixDim(b, form.transpose[1], 0);
  if (SurelyDifferent(a_depth, b_depth)) {
    return InvalidArgument(
        "Matrix size-incompatible: In[0]: {}, In[1]: {}. Dimensions must be equal, but are {} and "
        "{}",
        a, b, a_depth, b_depth);
  }
  const int64_t rows = MatrixDim(a, form.transpose[0], 0);
  const int64_t columns = MatrixDim(b, form.transpose[1], 1);
  if (form.batching == Batching::kNone) return Shape{rows, columns};

  ASSIGN_OR_RETURN(const Shape batch, BatchShape(a, b, form.batching));
  if (!batch.has_rank()) return Shape::UnknownRank();
  Dims dims = batch.dims();
  dims.insert(dims.end(), {rows, columns});
  return Shape(std::move(dims));
}

int64_t BroadcastStride(const Shape& shape, int axis, int rank) {
  const int own_axis = axis - (rank - shape.rank());
  return own_axis < 0 || shape[own_axis] == 1 ? 0 : shape.Product(own_axis + 1, shape.rank());
}

BatchedProduct DescribeMatMul(const PrepareContext& context, MatMulForm form) {
  const Shape& a = context.shape(0);
  const Shape& b = context.shape(1);
  const Shape& c = context.output_shape();
  const int rank = c.rank();
  const bool adjoint = form.batching != Batching::kNone;
  BatchedProduct product = {.matrix = {.rows = c[rank - 2],
                                       .depth = MatrixDim(a, form.transpose[0], 1),
                                       .columns = c[rank - 1],
                                       .a = StridesOf(a, form.transpose[0]),
                                       .b = StridesOf(b, form.transpose[1]),
                                       .c_row_stride = c[rank - 1]},
                            .types = {.a = context.dtype(0),
                                      .b = context.dtype(1),
                                      .c = context.output_dtype(),
                                      .conjugate_a = adjoint && form.transpose[0],
                                      .conjugate_b = adjoint && form.transpose[1]}};
  for (int axis = 0; axis < rank - 2; ++axis) {
    product.batch.push_back({c[axis],
                             {BroadcastStride(a, axis, rank), BroadcastStride(b, axis, rank),
                              BroadcastStride(c, axis, rank)}});
  }
  return product;
}

constinit const OpDef kMatMul = {.name = "MatMul",
                                 .inputs = "a: T, b: T",
                                 .outputs = "product: T",
                                 .attrs =
                                     "transpose_a: bool = false, transpose_b: bool = false, "
                                     "T: floating|int32|int64|unsigned|complex",
                                 .infer = InferMatMul,
                                 .prepare = PrepareMatMul,
                                 .rules = kRules};

constinit const OpDef kBatchMatMul = {
    .name = "BatchMatMul",
    .inputs = "x: T, y: T",
    .outputs = "output: T",
    .attrs = "T: floating|int32|int64|complex, adj_x: bool = false, adj_y: bool = false",
    .infer = InferMatMul,
    .prepare = PrepareMatMul,
    .rules = kRules};

constinit const OpDef kBatchMatMulV2 = {
    .name = "BatchMatMulV2",
    .inputs = "x: T, y: T",
    .outputs = "output: T",
    .attrs =
        "T: floating|int16|int32|int64|unsigned|complex, adj_x: bool = false, adj_y: bool = false",
    .infer = InferMatMul,
    .prepare = PrepareMatMul,
    .rules = kRules};

constinit const OpDef kBatchMatMulV3 = {
    .name = "BatchMatMulV3",
    .inputs = "x: Ta, y: Tb",
    .outputs = "output: Tout",
    .attrs =
        "Ta: floating|uint8|signed|complex, Tb: floating|uint8|signed|complex, "
        "Tout: floating|int16|int32|int64|complex, adj_x: bool = false, adj_y: bool = false",
    .infer = InferMixedMatMul,
    .prepare = PrepareMatMul,
    .rules = kRules};

}  // namespace tracefn::internal
