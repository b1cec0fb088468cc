#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using tf::test::Inputs;

const Inputs kIn = {"float32 [[1 5 3] [4 5 0]]", "int32 1", "bool [[true false] [true true]]"};

template <typename Keepdims>
constexpr bool kIsKeepdims = requires(Keepdims flag) { tf::ReduceOptions{0, flag}; };

TEST(Reduce, Axes) {
  EXPECT_GIVES(kIn, tf::reduce_sum(x), "float32 18");
  EXPECT_GIVES(kIn, tf::reduce_sum(x, {.axis = 1}), "float32 [9 9]");
  EXPECT_GIVES(kIn, tf::reduce_sum(x, {.axis = {0}}), "float32 [5 10 3]");
  EXPECT_GIVES(kIn, tf::reduce_sum(x, {.axis = {0, -1}, .keepdims = true}), "float32 [[18]]");
  EXPECT_GIVES(kIn, tf::reduce_sum(x, {.axis = {}}), "float32 [[1 5 3] [4 5 0]]");
  EXPECT_GIVES(kIn, tf::reduce_sum(x, {.axis = y}), "float32 [9 9]");
  EXPECT_GIVES(kIn, tf::reduce_sum(x, {.axis = std::vector{1}}), "float32 [9 9]");
  EXPECT_FAILS(kIn, tf::reduce_sum(x, {.axis = 2}), "Sum");
  // Else reduce_sum(x, {0, 1}) would compile, and mean something else than in Python.
  static_assert(kIsKeepdims<bool> && !kIsKeepdims<int>);
}

TEST(Reduce, Kinds) {
  EXPECT_GIVES(kIn, tf::reduce_mean(x), "float32 3");
  EXPECT_GIVES(kIn, tf::reduce_prod(x, {.axis = 1}), "float32 [15 0]");
  EXPECT_GIVES(kIn, tf::reduce_max(x, {.axis = 0}), "float32 [4 5 3]");
  EXPECT_GIVES(kIn, tf::reduce_min(x, {.axis = 0}), "float32 [1 5 0]");
  EXPECT_GIVES(kIn, tf::reduce_all(z, {.axis = 1}), "bool [false true]");
  EXPECT_GIVES(kIn, tf::reduce_any(z, {.axis = 1}), "bool [true true]");
  EXPECT_GIVES(kIn, tf::math::reduce_variance(x, {.axis = 0}), "float32 [2.25 0 2.25]");
  EXPECT_GIVES(kIn, tf::math::reduce_std(x, {.axis = 0, .keepdims = true}),
               "float32 [[1.5 0 1.5]]");
  EXPECT_FAILS(kIn, tf::math::reduce_variance(y), "needs floats");
  EXPECT_GIVES(kIn, tf::math::count_nonzero(x), "int64 5");
  EXPECT_GIVES(kIn, tf::math::count_nonzero(z, {.axis = 1, .dtype = tf::int32}), "int32 [1 2]");
  EXPECT_GIVES(kIn, tf::math::count_nonzero({"", "a"}), "int64 1");
}

TEST(Reduce, LogSumExpDoesNotOverflow) {
  EXPECT_GIVES(kIn, tf::reduce_logsumexp(x, {.axis = 1}), "float32 [5.142932 5.318175]");
  const Inputs in = {"float32 [[1000 1000] [-inf -inf] [inf 0]]"};
  EXPECT_GIVES(in, tf::reduce_logsumexp(x, {.axis = 1, .keepdims = true}),
               "float32 [[1000.693] [-inf] [inf]]");
}

TEST(Reduce, ArgmaxTakesTheFirstTie) {
  EXPECT_GIVES(kIn, tf::argmax(x), "int64 [1 0 0]");
  EXPECT_GIVES(kIn, tf::argmin(x, {.axis = -1, .output_type = tf::int32}), "int32 [0 2]");
}

TEST(Reduce, Scans) {
  EXPECT_GIVES(kIn, tf::cumsum(x), "float32 [[1 5 3] [5 10 3]]");
  EXPECT_GIVES(kIn, tf::math::cumprod(x, {.axis = 1, .exclusive = true, .reverse = true}),
               "float32 [[15 3 1] [0 0 1]]");
}

TEST(Reduce, Segments) {
  const Inputs in = {"float32 [2 4 5]", "int32 [0 0 1]", "int32 [1 0 1]"};
  EXPECT_GIVES(in, tf::math::segment_sum(x, y), "float32 [6 5]");
  EXPECT_GIVES(in, tf::math::segment_prod(x, y), "float32 [8 5]");
  EXPECT_GIVES(in, tf::math::segment_mean(x, y), "float32 [3 5]");
  EXPECT_GIVES(in, tf::math::segment_max(x, y), "float32 [4 5]");
  EXPECT_GIVES(in, tf::math::segment_min(x, y), "float32 [2 5]");
  EXPECT_GIVES(in, tf::math::unsorted_segment_sum(x, z, 3), "float32 [4 7 0]");
  EXPECT_GIVES(in, tf::math::unsorted_segment_prod(x, z, 2), "float32 [4 10]");
  EXPECT_GIVES(in, tf::math::unsorted_segment_max(x, z, 2), "float32 [4 5]");
  EXPECT_GIVES(in, tf::math::unsorted_segment_min(x, z, 2), "float32 [4 2]");
}

TEST(Reduce, Bincount) {
  const Inputs in = {"int32 [[0 2] [2 2]]", "float32 [[1 2] [3 4]]", "int32(0) []"};
  EXPECT_GIVES(in, tf::math::bincount(x), "int32 [1 0 3]");
  EXPECT_GIVES(in, tf::math::bincount(x, {.weights = y}), "float32 [1 0 9]");
  EXPECT_GIVES(in, tf::math::bincount(x, {.minlength = 4, .dtype = tf::int64}), "int64 [1 0 3 0]");
  EXPECT_GIVES(in, tf::math::bincount(x, {.maxlength = 2}), "int32 [1 0]");
  EXPECT_GIVES(in, tf::math::bincount(x, {.axis = -1, .binary_output = true}),
               "int32 [[1 0 1] [0 0 1]]");
  EXPECT_GIVES(in, tf::math::bincount(z), "int32(0) []");
  EXPECT_FAILS(in, tf::math::bincount(x - 1), "non-negative");
  EXPECT_FAILS(in, tf::math::bincount(INT32_MAX), "non-negative");
  EXPECT_FAILS(in, tf::math::bincount(x, {.axis = 1}), "axis must be 0 or -1");
  EXPECT_FAILS(in, tf::math::bincount(x, {.weights = y, .binary_output = true}),
               "mutually exclusive");
}

TEST(Reduce, ArrayEqualDoesNotBroadcast) {
  const Inputs in = {"int32 [1 1]", "int32 [[1 1]]", "int32 1"};
  EXPECT_GIVES(in, tf::array_equal(x, {1, 1}), "bool true");
  EXPECT_GIVES(in, tf::array_equal(z, 1), "bool true");
  EXPECT_GIVES(in, tf::array_equal(x, {1, 2}), "bool false");
  EXPECT_GIVES(in, tf::array_equal(x, y), "bool false");
  EXPECT_GIVES(in, tf::array_equal(x, z), "bool false");
  EXPECT_GIVES(in, tf::array_equal(x, {1, 1, 1}), "bool false");
}

TEST(Sort, SearchesAndInverts) {
  const Inputs in = {"float32 [[1 3 3] [0 2 4]]", "float32 [[3] [5]]", "int64 [2 0 1]"};
  EXPECT_GIVES(in, tf::searchsorted(x, y), "int32 [[1] [3]]");
  EXPECT_GIVES(in, tf::searchsorted(x[0], {0, 3}, {.side = "right", .out_type = tf::int64}),
               "int64 [0 3]");
  EXPECT_GIVES((Inputs{"int8(2,0) []", "int8 [[1] [2]]"}), tf::searchsorted(x, y),
               "int32 [[0] [0]]");
  EXPECT_FAILS(in, tf::searchsorted(x, y, {.side = "up"}), "side must be");
  EXPECT_GIVES(in, tf::math::invert_permutation(z), "int64 [1 2 0]");
}

TEST(Sort, TopK) {
  EXPECT_GIVES(kIn, tf::math::top_k(x, {.index_type = tf::int64}).indices, "int64 [[1] [1]]");
  EXPECT_GIVES(kIn, tf::math::top_k(x, 2).values, "float32 [[5 3] [5 4]]");
  EXPECT_GIVES(kIn, tf::nn::top_k(x, {.k = 2}).indices, "int32 [[1 2] [1 0]]");
  EXPECT_GIVES(kIn, tf::math::top_k(x, y).values, "float32 [[5] [5]]");
  const auto [values, indices] = tf::math::top_k({1, 7, 3});
  EXPECT_EQ(values.item<int>(), 7);
  EXPECT_EQ(indices.item<int>(), 1);
}

TEST(Sort, IsStableAndPutsNanLast) {
  const Inputs in = {"float32 [2 nan 1 2]", "int32 [0 -2147483648 5]",
                     "uint8 [[3 0] [1 255] [2 7]]"};
  EXPECT_GIVES(in, tf::sort(x), "float32 [1 2 2 nan]");
  EXPECT_GIVES(in, tf::argsort(x), "int32 [2 0 3 1]");
  EXPECT_GIVES(in, tf::argsort(x, {.direction = "DESCENDING"}), "int32 [1 0 3 2]");
  EXPECT_GIVES(in, tf::sort(y), "int32 [-2147483648 0 5]");
  EXPECT_GIVES(in, tf::sort(z, {.axis = 0}), "uint8 [[1 0] [2 7] [3 255]]");
  EXPECT_GIVES(in, tf::sort(z, {.axis = 0, .direction = "DESCENDING"}),
               "uint8 [[3 255] [2 7] [1 0]]");
  EXPECT_FAILS(in, tf::sort(x, {.direction = "UP"}), "UP");
  EXPECT_FAILS(in, tf::sort(x, {.axis = 1}), "axis");
}

}  // namespace
