#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using tf::test::Inputs;

TEST(Math, SmoothFunctions) {
  const Inputs in = {"float32 [0.25 0.5]"};
  EXPECT_GIVES(in, tf::acos(x), "float32 [1.318116 1.047198]");
  EXPECT_GIVES(in, tf::asin(x), "float32 [0.2526803 0.5235988]");
  EXPECT_GIVES(in, tf::asinh(x), "float32 [0.2474665 0.4812118]");
  EXPECT_GIVES(in, tf::atan(x), "float32 [0.2449787 0.4636476]");
  EXPECT_GIVES(in, tf::atanh(x), "float32 [0.2554128 0.5493061]");
  EXPECT_GIVES(in, tf::cos(x), "float32 [0.9689124 0.8775826]");
  EXPECT_GIVES(in, tf::cosh(x), "float32 [1.031413 1.127626]");
  EXPECT_GIVES(in, tf::exp(x), "float32 [1.284025 1.648721]");
  EXPECT_GIVES(in, tf::sin(x), "float32 [0.247404 0.4794255]");
  EXPECT_GIVES(in, tf::sinh(x), "float32 [0.2526123 0.5210953]");
  EXPECT_GIVES(in, tf::sqrt(x), "float32 [0.5 0.7071068]");
  EXPECT_GIVES(in, tf::tan(x), "float32 [0.2553419 0.5463025]");
  EXPECT_GIVES(in, tf::tanh(x), "float32 [0.2449187 0.4621172]");
  EXPECT_GIVES(in, tf::math::erf(x), "float32 [0.2763264 0.5204999]");
  EXPECT_GIVES(in, tf::math::erfc(x), "float32 [0.7236736 0.4795001]");
  EXPECT_GIVES(in, tf::math::expm1(x), "float32 [0.2840254 0.6487213]");
  EXPECT_GIVES(in, tf::math::log(x), "float32 [-1.386294 -0.6931472]");
  EXPECT_GIVES(in, tf::math::log1p(x), "float32 [0.2231436 0.4054651]");
  EXPECT_GIVES(in, tf::math::rsqrt(x), "float32 [2 1.414214]");
  EXPECT_GIVES(in, tf::math::reciprocal(x), "float32 [4 2]");
  EXPECT_GIVES(in, tf::math::sigmoid(x), "float32 [0.5621765 0.6224593]");
  EXPECT_GIVES(in, tf::math::log_sigmoid(x), "float32 [-0.5759394 -0.474077]");
  EXPECT_GIVES(in, tf::math::softplus(x), "float32 [0.8259394 0.974077]");
  EXPECT_GIVES(in, tf::math::softsign(x), "float32 [0.2 0.3333333]");
  EXPECT_GIVES(in, tf::math::square(x), "float32 [0.0625 0.25]");
  EXPECT_GIVES(in, tf::acosh(x + 1), "float32 [0.6931472 0.9624237]");
  EXPECT_GIVES(in, tf::atan2(x, -1), "float32 [2.896614 2.677945]");
}

TEST(Math, SignsAndRounding) {
  const Inputs in = {"float32 [-1.5 0.5 2.5 2.7]", "float32 [1 inf nan]"};
  EXPECT_GIVES(in, tf::abs(x), "float32 [1.5 0.5 2.5 2.7]");
  EXPECT_GIVES(in, tf::negative(x), "float32 [1.5 -0.5 -2.5 -2.7]");
  EXPECT_GIVES(in, tf::sign(x), "float32 [-1 1 1 1]");
  EXPECT_GIVES(in, tf::floor(x), "float32 [-2 0 2 2]");
  EXPECT_GIVES(in, tf::math::ceil(x), "float32 [-1 1 3 3]");
  EXPECT_GIVES(in, tf::round(x), "float32 [-2 0 2 3]");
  EXPECT_GIVES(in, tf::math::rint(x), "float32 [-2 0 2 3]");
  EXPECT_GIVES(in, tf::clip_by_value(x, 0, 2.6), "float32 [0 0.5 2.5 2.6]");
  EXPECT_GIVES(in, tf::math::is_finite(y), "bool [true false false]");
  EXPECT_GIVES(in, tf::math::is_inf(y), "bool [false true false]");
  EXPECT_GIVES(in, tf::math::is_nan(y), "bool [false false true]");
}

TEST(Math, TwoOperands) {
  const Inputs in = {"float32 [1 6]", "float32 [2 0]"};
  EXPECT_GIVES(in, tf::add(x, y), "float32 [3 6]");
  EXPECT_GIVES(in, tf::math::add(1, x), "float32 [2 7]");
  EXPECT_GIVES(in, tf::subtract(x, y), "float32 [-1 6]");
  EXPECT_GIVES(in, tf::multiply(x, {{1}, {2}}), "float32 [[1 6] [2 12]]");
  EXPECT_GIVES(in, tf::divide(x, y), "float32 [0.5 inf]");
  EXPECT_GIVES(in, tf::truediv(x, 4), "float32 [0.25 1.5]");
  EXPECT_GIVES(in, tf::realdiv(x, 4), "float32 [0.25 1.5]");
  EXPECT_GIVES(in, tf::math::divide_no_nan(x, y), "float32 [0.5 0]");
  EXPECT_GIVES(in, tf::math::multiply_no_nan(x / y, y), "float32 [1 0]");
  EXPECT_GIVES(in, tf::pow(x, 2), "float32 [1 36]");
  EXPECT_GIVES(in, tf::maximum(x, y), "float32 [2 6]");
  EXPECT_GIVES(in, tf::minimum(x, y), "float32 [1 0]");
  EXPECT_GIVES(in, tf::math::squared_difference(x, y), "float32 [1 36]");
  EXPECT_GIVES(in, tf::add_n({x, y, {1, 1}}), "float32 [4 7]");
  EXPECT_GIVES(in, tf::add_n(std::vector{x}), "float32 [1 6]");
  EXPECT_FAILS(in, tf::add_n({}), "at least one tensor");
}

TEST(Math, ComparisonsAndLogic) {
  const Inputs in = {"int32 [1 2 3]", "bool [true true false]", "bool [true false false]"};
  EXPECT_GIVES(in, tf::equal(x, 2), "bool [false true false]");
  EXPECT_GIVES(in, tf::not_equal(x, 2), "bool [true false true]");
  EXPECT_GIVES(in, tf::less(x, 2), "bool [true false false]");
  EXPECT_GIVES(in, tf::less_equal(x, 2), "bool [true true false]");
  EXPECT_GIVES(in, tf::greater(x, 2), "bool [false false true]");
  EXPECT_GIVES(in, tf::greater_equal(x, 2), "bool [false true true]");
  EXPECT_GIVES(in, tf::logical_and(y, z), "bool [true false false]");
  EXPECT_GIVES(in, tf::logical_or(y, z), "bool [true true false]");
  EXPECT_GIVES(in, tf::math::logical_xor(y, z), "bool [false true false]");
  EXPECT_GIVES(in, tf::logical_not(y), "bool [false false true]");
}

TEST(Math, Bitwise) {
  const Inputs in = {"uint8 [5 12]"};
  EXPECT_GIVES(in, tf::bitwise::bitwise_and(x, 6), "uint8 [4 4]");
  EXPECT_GIVES(in, tf::bitwise::bitwise_or(x, 6), "uint8 [7 14]");
  EXPECT_GIVES(in, tf::bitwise::bitwise_xor(x, 6), "uint8 [3 10]");
  EXPECT_GIVES(in, tf::bitwise::left_shift(x, 1), "uint8 [10 24]");
  EXPECT_GIVES(in, tf::bitwise::right_shift(x, 1), "uint8 [2 6]");
  EXPECT_GIVES(in, tf::bitwise::invert(x), "uint8 [250 243]");
}

TEST(Math, Bitcast) {
  const Inputs in = {"float32 [1]"};
  EXPECT_GIVES(in, tf::bitcast(x, tf::int16), "int16 [[0 16256]]");
  EXPECT_FAILS(in, tf::bitcast(x, tf::int64), "last dimension");
}

TEST(Math, CastTruncates) {
  const Inputs in = {"float32 [-1.7 2.9 nan 3e10]"};
  EXPECT_GIVES(in, tf::cast(x, tf::int32), "int32 [-1 2 -2147483648 -2147483648]");
  EXPECT_GIVES(in, tf::cast(2, tf::float32), "float32 2");
  EXPECT_GIVES(in, tf::cast(2.5, tf::float64), "float64 2.5");
}

TEST(Math, ResultsNeverBorrow) {
  std::vector<float> memory = {1};
  const tf::Tensor x = tf::borrow(memory);
  const tf::Tensor results[] = {tf::cast(x, tf::float32), tf::add_n({x}),     tf::identity(x),
                                tf::concat({x}, 0),       tf::reshape(x, {}), x[tf::all]};
  memory[0] = 2;
  for (const tf::Tensor& result : results) EXPECT_EQ(result.item<float>(), 1);
}

}  // namespace
