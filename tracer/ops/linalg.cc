#include "tracefn/tracer/ops/linalg.h"

#include <cmath>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/product/product_ops.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/reduce.h"
#include "tracefn/tracer/ops/signal.h"

namespace tracefn::linalg {

using namespace internal;

namespace {

bool MayBeBatch(const Operand& operand) {
  const Shape known = StaticShapeOf(operand);
  return !known.has_rank() || known.rank() > 2;
}

Tensor MatrixNorm(const Tensor& magnitudes, double ord, const Ints& axes, bool keepdims) {
  if (ord != 1 && !std::isinf(ord)) {
    Fail("the ord of a matrix norm must be 1 or infinity, or absent for Frobenius, but is {}", ord);
  }
  const Tensor sums = reduce_sum(magnitudes, {.axis = axes[ord == 1 ? 0 : 1], .keepdims = true});
  return reduce_max(sums, {.axis = axes, .keepdims = keepdims});
}

}  // namespace

Tensor matmul(const Operand& a, const Operand& b, const MatmulOptions& options) {
  const CallSite site(a.location());
  if (options.transpose_a && options.adjoint_a)
    Fail("Only one of `transpose_a` and `adjoint_a` can be true");
  if (options.transpose_b && options.adjoint_b)
    Fail("Only one of `transpose_b` and `adjoint_b` can be true");
  const bool flip_a = options.transpose_a || options.adjoint_a;
  const bool flip_b = options.transpose_b || options.adjoint_b;
  const bool batched = MayBeBatch(a) || MayBeBatch(b);
  if (!flip_a && !flip_b) return Apply(batched ? kBatchMatMulV2 : kMatMul, {a, b}, {}, "MatMul");

  // MatMul can only transpose and BatchMatMulV2 only conjugate too, which is the same for reals.
  const DType dtype = SharedDType({a, b});
  if (kComplexTypes.contains(dtype) && (batched || options.adjoint_a || options.adjoint_b)) {
    return Apply(kBatchMatMulV2,
                 {options.transpose_a ? matrix_transpose(ToTensor(a, dtype)) : a,
                  options.transpose_b ? matrix_transpose(ToTensor(b, dtype)) : b},
                 {{"adj_x", options.adjoint_a}, {"adj_y", options.adjoint_b}}, "MatMul");
  }
  if (batched)
    return Apply(kBatchMatMulV2, {a, b}, {{"adj_x", flip_a}, {"adj_y", flip_b}}, "MatMul");
  return Apply(kMatMul, {a, b}, {{"transpose_a", flip_a}, {"transpose_b", flip_b}});
}

Tensor matvec(const Operand& a, const Operand& b, const MatvecOptions& options) {
  const NameScope scope("MatVec", a.location());
  const Tensor column = expand_dims(ToTensor(b, SharedDType({a, b})), -1);
  return squeeze(
      matmul(a, column, {.transpose_a = options.transpose_a, .adjoint_a = options.adjoint_a}),
      {.axis = -1});
}

Tensor matrix_transpose(const Operand& a) {
  const NameScope scope("matrix_transpose", a.location());
  return SwapWithLastAxis(ToTensor(a), -2);
}

Tensor band_part(const Operand& input, const Operand& num_lower, const Operand& num_upper) {
  return Apply(kMatrixBandPart, {input, num_lower, num_upper});
}

Tensor norm(const Operand& tensor, const NormOptions& options) {
  const NameScope scope("norm", tensor.location());
  const double ord = options.ord.value_or(2);
  if (!(ord > 0)) Fail("ord must be positive, but is {}", ord);
  const Tensor x = ToTensor(tensor);
  if (options.axis.has_value()) {
    const Ints axes = RequireInts(*options.axis, "axis");
    if (axes.size() != 1 && (axes.size() != 2 || axes[0] == axes[1])) {
      Fail("axis must be one axis or two different ones, but is {}", Shape(axes));
    }
    if (axes.size() == 2 && options.ord) return MatrixNorm(abs(x), ord, axes, options.keepdims);
  }
  const ReduceOptions over = {.axis = options.axis, .keepdims = options.keepdims};
  if (ord == 2) {
    const bool is_complex = x.dtype() == complex64 || x.dtype() == complex128;
    return sqrt(reduce_sum(is_complex ? multiply(x, math::conj(x)) : square(x), over));
  }
  if (ord == 1) return reduce_sum(abs(x), over);
  if (std::isinf(ord)) return reduce_max(abs(x), over);
  return pow(reduce_sum(pow(abs(x), ord), over), 1 / ord);
}

}  // namespace tracefn::linalg
