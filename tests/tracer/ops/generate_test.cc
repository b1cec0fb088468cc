#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using tf::test::Inputs;

const Inputs kIn = {"int32 2", "int64 [2 1]", "float32 [[1 2]]"};

TEST(Generate, ZerosAndOnes) {
  EXPECT_GIVES(kIn, tf::zeros({2}), "float32 [0 0]");
  EXPECT_GIVES(kIn, tf::zeros(2), "float32 [0 0]");
  EXPECT_GIVES(kIn, tf::zeros({}), "float32 0");
  EXPECT_GIVES(kIn, tf::zeros({1, x}, tf::int32), "int32 [[0 0]]");
  EXPECT_GIVES(kIn, tf::zeros(y, {.dtype = tf::bool_}), "bool [[false] [false]]");
  EXPECT_GIVES(kIn, tf::zeros({1}, tf::string), "string ['']");
  EXPECT_GIVES(kIn, tf::ones(tf::TensorShape{1, 2}), "float32 [[1 1]]");
  EXPECT_GIVES(kIn, tf::ones({size_t{2}, 1}, tf::float16), "float16 [[1] [1]]");
  EXPECT_GIVES(kIn, tf::reduce_sum(tf::ones({50, 40})), "float32 2000");
  EXPECT_GIVES(kIn, tf::zeros_like(z), "float32 [[0 0]]");
  EXPECT_GIVES(kIn, tf::ones_like(z), "float32 [[1 1]]");
  EXPECT_GIVES(kIn, tf::ones_like(z, {.dtype = tf::int8}), "int8 [[1 1]]");
  EXPECT_GIVES(kIn, tf::fill({x, 1}, "a"), "string [['a'] ['a']]");
}

TEST(Generate, BadShapes) {
  EXPECT_FAILS(kIn, tf::zeros({-1}), "-1");
  EXPECT_FAILS(kIn, tf::zeros({1.5}), "float64");
  EXPECT_FAILS(kIn, tf::zeros({1, {2, 3}}), "non-rectangular");
  EXPECT_FAILS(kIn, tf::zeros({int64_t{1} << 40, int64_t{1} << 40}), "1099511627776");
  EXPECT_FAILS(kIn, tf::zeros(tf::TensorShape{tf::none}), "partially known");
  EXPECT_FAILS(kIn, tf::ones({1}, tf::string), "string");
}

TEST(Generate, Eye) {
  EXPECT_GIVES(kIn, tf::eye(x), "float32 [[1 0] [0 1]]");
  EXPECT_GIVES(kIn, tf::linalg::eye(2, {.num_columns = 3, .dtype = tf::int32}),
               "int32 [[1 0 0] [0 1 0]]");
  EXPECT_GIVES(kIn, tf::eye(1, {.batch_shape = {x}}), "float32 [[[1]] [[1]]]");
  EXPECT_GIVES(kIn, tf::eye(0), "float32(0,0) []");
}

TEST(Generate, Range) {
  EXPECT_GIVES(kIn, tf::range(3), "int32 [0 1 2]");
  EXPECT_GIVES(kIn, tf::range(size_t{2}), "int64 [0 1]");
  EXPECT_GIVES(kIn, tf::range(x, 4), "int32 [2 3]");
  EXPECT_GIVES(kIn, tf::range(5, x, -2), "int32 [5 3]");
  EXPECT_GIVES(kIn, tf::range(0, 5, {.delta = 2}), "int32 [0 2 4]");
  EXPECT_GIVES(kIn, tf::range(5, {.delta = 3}), "int32 [0 3]");
  EXPECT_GIVES(kIn, tf::range(x, {.dtype = tf::float32}), "float32 [0 1]");
  EXPECT_GIVES(kIn, tf::range(1, x, 0.5F), "float32 [1 1.5]");
  EXPECT_GIVES(kIn, tf::range(tf::constant(1.0F), 2, 0.5), "float32 [1 1.5]");
  EXPECT_FAILS(kIn, tf::range(0, 1, 0), "delta");
}

TEST(Generate, Linspace) {
  EXPECT_GIVES(kIn, tf::linspace(0.0F, 1.0F, 5), "float32 [0 0.25 0.5 0.75 1]");
  EXPECT_GIVES(kIn.WithRank(), tf::linspace(0, 1, x + 1), "float64 [0 0.5 1]");
  EXPECT_GIVES(kIn, tf::linspace(3.0F, 4.0F, 1), "float32 [3]");
  EXPECT_GIVES(kIn, tf::linspace(3.0F, 4.0F, 0), "float32(0) []");
  EXPECT_GIVES(kIn.WithRank(), tf::linspace(z[0], 3, 3), "float32 [[1 2] [2 2.5] [3 3]]");
  EXPECT_GIVES(kIn, tf::linspace(z[0], 3, 3, {.axis = -1}), "float32 [[1 2 3] [2 2.5 3]]");
  EXPECT_FAILS(kIn, tf::linspace(0, 1, 2.5), "num must be an integer");
  EXPECT_EQ(tf::linspace(0.1F, 0.7F, 50)[-1].item<float>(), 0.7F);
}

TEST(Generate, Masks) {
  EXPECT_GIVES(kIn, tf::one_hot(y, 2), "float32 [[0 0] [0 1]]");
  EXPECT_GIVES(kIn, tf::one_hot(y, 3, {.on_value = 5, .axis = 0}), "int32 [[0 0] [0 5] [5 0]]");
  EXPECT_GIVES(kIn, tf::one_hot(1, x, {.on_value = "y", .off_value = "n"}), "string ['n', 'y']");
  EXPECT_GIVES(kIn, tf::one_hot(1, x, {.dtype = tf::bool_}), "bool [false true]");
  EXPECT_GIVES(kIn, tf::sequence_mask(y), "bool [[true true] [true false]]");
  EXPECT_GIVES(kIn, tf::sequence_mask(y, {.maxlen = 3, .dtype = tf::int32}),
               "int32 [[1 1 0] [1 0 0]]");
}

}  // namespace
