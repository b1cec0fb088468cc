#include <cmath>
#include <complex>

#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using tf::test::Inputs;

const Inputs kIn = {"float32 [[1 2] [3 4]]", "float32 [[0 1] [2 0]]", "float32 [3 -4]"};

TEST(Linalg, Matmul) {
  EXPECT_GIVES(kIn, tf::matmul(x, y), "float32 [[4 1] [8 3]]");
  EXPECT_GIVES(kIn, tf::linalg::matmul(x, {{1}, {1}}), "float32 [[3] [7]]");
  EXPECT_GIVES(kIn, tf::matmul(x, y, {.transpose_a = true}), "float32 [[6 1] [8 2]]");
  EXPECT_GIVES(kIn, tf::matmul(x, y, {.adjoint_b = true}), "float32 [[2 2] [4 6]]");
  EXPECT_GIVES(kIn, tf::matmul(tf::stack({x, y}), y, {.transpose_b = true}),
               "float32 [[[2 2] [4 6]] [[1 0] [0 4]]]");
  EXPECT_FAILS(kIn, tf::matmul(x, z), "MatMul");
  EXPECT_FAILS(kIn, tf::matmul(x, y, {.transpose_a = true, .adjoint_a = true}), "Only one");
  EXPECT_GIVES(kIn, tf::linalg::matvec(x, z), "float32 [-5 -7]");
  EXPECT_GIVES(kIn, tf::linalg::matvec(x, {1, 0}, {.transpose_a = true}), "float32 [1 2]");
}

TEST(Linalg, OnlyTheAdjointConjugates) {
  using Complex = std::complex<float>;
  for (const tf::TensorShape& shape : {tf::TensorShape{1, 1}, tf::TensorShape{1, 1, 1}}) {
    const tf::Tensor i = tf::constant(Complex(0, 1), shape);
    EXPECT_EQ(tf::matmul(i, i, {.transpose_a = true}).item<Complex>(), Complex(-1));
    EXPECT_EQ(tf::matmul(i, i, {.transpose_a = true, .adjoint_b = true}).item<Complex>(),
              Complex(1));
  }
}

TEST(Linalg, Einsum) {
  EXPECT_GIVES(kIn, tf::einsum("ij,jk->ik", x, y), "float32 [[4 1] [8 3]]");
  EXPECT_GIVES(kIn, tf::einsum("ij, jk", x, y), "float32 [[4 1] [8 3]]");
  EXPECT_GIVES(kIn, tf::einsum("ji", x), "float32 [[1 3] [2 4]]");
  EXPECT_GIVES(kIn, tf::einsum("ii", x), "float32 5");
  EXPECT_GIVES(kIn, tf::einsum("...j,jk,k->...", x, y, z), "float32 [8 12]");
  EXPECT_FAILS(kIn, tf::einsum("ij,jk", x), "Got 1 inputs");
  EXPECT_FAILS(kIn, tf::einsum("ij,jk->iz", x, y), "Einsum");
}

TEST(Linalg, Tensordot) {
  const Inputs in = kIn.WithRank();
  EXPECT_GIVES(in, tf::tensordot(x, y, 1), "float32 [[4 1] [8 3]]");
  EXPECT_GIVES(in, tf::tensordot(x, y, 2), "float32 8");
  EXPECT_GIVES(in, tf::tensordot(z, z, 0), "float32 [[9 -12] [-12 16]]");
  EXPECT_GIVES(in, tf::tensordot(x, z, {0, -1}), "float32 [-9 -10]");
  EXPECT_GIVES(in, tf::tensordot(x, y, {{0, 1}, {1, 0}}), "float32 7");
  EXPECT_FAILS(in, tf::tensordot(x, z, 2), "cannot sum over 2 axes");
  EXPECT_FAILS(in, tf::tensordot(x, y, {{0, 0}, {0, 1}}), "twice");
  EXPECT_FAILS(in, tf::tensordot(x, y, {0, 1, 1}), "pair of lists");
}

TEST(Linalg, Matrices) {
  EXPECT_GIVES(kIn, tf::linalg::matrix_transpose(x[tf::newaxis]), "float32 [[[1 3] [2 4]]]");
  EXPECT_FAILS(kIn, tf::linalg::matrix_transpose(z), "axis");
  EXPECT_GIVES(kIn, tf::linalg::band_part(x, -1, 0), "float32 [[1 0] [3 4]]");
}

TEST(Linalg, Norms) {
  EXPECT_GIVES(kIn, tf::norm(z), "float32 5");
  EXPECT_GIVES(kIn, tf::math::real(tf::norm(tf::complex(z * 3, z * 4))), "float32 25");
  EXPECT_GIVES(kIn, tf::norm(z, {.ord = 1}), "float32 7");
  EXPECT_GIVES(kIn, tf::norm(z, {.ord = 3, .keepdims = true}), "float32 [4.497941]");
  EXPECT_GIVES(kIn, tf::norm(x, {.ord = INFINITY, .axis = 0}), "float32 [3 4]");
  EXPECT_GIVES(kIn, tf::norm(x, {.axis = {0, 1}}), "float32 5.477226");
  EXPECT_GIVES(kIn, tf::norm(x, {.ord = 1, .axis = {0, 1}}), "float32 6");
  EXPECT_GIVES(kIn, tf::norm(x, {.ord = INFINITY, .axis = {-2, -1}}), "float32 7");
  EXPECT_FAILS(kIn, tf::norm(x, {.ord = 2, .axis = {0, 1}}), "matrix norm");
  EXPECT_FAILS(kIn, tf::norm(x, {.axis = {0, 0}}), "two different");
  EXPECT_FAILS(kIn, tf::norm(x, {.ord = 0}), "positive");
}

}  // namespace
