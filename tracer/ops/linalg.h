// Products and norms. The last two axes are the matrix; those before it are a batch, and broadcast.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tracefn/tracer/ops/arguments.h"
#include "tracefn/tracer/ops/generate.h"

namespace tracefn {

struct MatmulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  bool adjoint_a = false;  // transposed and conjugated
  bool adjoint_b = false;
};

struct MatvecOptions {
  bool transpose_a = false;
  bool adjoint_a = false;
};

struct NormOptions {
  // Any positive p, or infinity; by default Euclidean. Over two axes it is a matrix norm: by
  // default Frobenius, or else 1 or infinity.
  std::optional<double> ord = {};
  Axes axis = none;  // all elements, as one vector
  bool keepdims = false;
};

namespace internal {
Tensor Einsum(std::string_view equation, const Operands& inputs);
}

namespace linalg {

Tensor matmul(const Operand& a, const Operand& b, const MatmulOptions& options = {});
Tensor matvec(const Operand& a, const Operand& b, const MatvecOptions& options = {});

// Sums over the last `axes` axes of a and the first of b, or with `{{1, 2}, {0, 1}}` over those of
// the first list in a and of the second in b. Both ranks must be known.
Tensor tensordot(const Operand& a, const Operand& b, const IntList& axes);

// einsum("ij,jk->ik", a, b). More than two inputs are multiplied from left to right.
template <internal::OperandLike... Rest>
Tensor einsum(std::string_view equation, const Operand& first, const Rest&... rest) {
  return internal::Einsum(
      equation,
      Operands({first, internal::OperandAt(rest, first.location())...}, first.location()));
}

Tensor matrix_transpose(const Operand& a);
// Zeroes all but that many diagonals below and above the main one. A negative number keeps all.
Tensor band_part(const Operand& input, const Operand& num_lower, const Operand& num_upper);
Tensor norm(const Operand& tensor, const NormOptions& options = {});
using tracefn::eye;

}  // namespace linalg

using linalg::einsum;
using linalg::matmul;
using linalg::norm;
using linalg::tensordot;

}  // namespace tracefn
