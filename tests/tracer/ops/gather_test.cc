#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using tf::test::Inputs;

const Inputs kIn = {"int32 [[1 2 3] [4 5 6]]", "int64 [1 0]", "bool [true false true]"};

TEST(Gather, ReferenceExamples) {
  const Inputs in = {"string ['p0', 'p1', 'p2', 'p3', 'p4', 'p5']"};
  EXPECT_GIVES(in, tf::gather(x, {2, 0, 2, 5}), "string ['p2', 'p0', 'p2', 'p5']");
  EXPECT_EQ(to_string(tf::gather({"p0", "p1", "p2", "p3", "p4", "p5"}, {2, 0, 2, 5})),
            "tf.Tensor([b'p2' b'p0' b'p2' b'p5'], shape=(4,), dtype=string)");
  EXPECT_GIVES(in, tf::gather(tf::reshape(tf::range(8), {4, 2}), {3, 1, 0}, {.axis = 0}),
               "int32 [[6 7] [2 3] [0 1]]");
}

TEST(Gather, ByIndex) {
  EXPECT_GIVES(kIn, tf::gather(x, y, {.axis = 1}), "int32 [[2 1] [5 4]]");
  EXPECT_GIVES(kIn, tf::gather(x, y, {.batch_dims = 1}), "int32 [2 4]");
  EXPECT_FAILS(kIn, tf::gather(x, -1), "is not in [0, 2)");
  EXPECT_GIVES(kIn, tf::gather_nd(x, {{1, 2}, {0, 0}}), "int32 [6 1]");
  EXPECT_GIVES(kIn, tf::slice(x, y, {1, -1}), "int32 [[4 5 6]]");
  EXPECT_GIVES(kIn, tf::strided_slice(x, {0, 1}, {1, 3}), "int32 [[2 3]]");
  EXPECT_GIVES(
      kIn,
      tf::strided_slice(x, y, {0, 0}, {.strides = {1, 2}, .end_mask = 2, .shrink_axis_mask = 1}),
      "int32 [4 6]");
}

TEST(Gather, ByCondition) {
  EXPECT_GIVES(kIn, tf::where(z), "int64 [[0] [2]]");
  EXPECT_GIVES(kIn, tf::where(z, x, 0), "int32 [[1 0 3] [4 0 6]]");
  EXPECT_GIVES(kIn, tf::where(z, 1, 0.5F), "float32 [1 0.5 1]");
  EXPECT_GIVES(kIn, tf::boolean_mask(x, {false, true}), "int32 [[4 5 6]]");
  EXPECT_GIVES(kIn.WithRank(), tf::boolean_mask(x, z, {.axis = 1}), "int32 [[1 3] [4 6]]");
  EXPECT_GIVES(kIn.WithRank(), tf::boolean_mask(x, x > 9), "int32(0) []");
  EXPECT_FAILS(kIn, tf::boolean_mask(x, z), "does not suit");
  EXPECT_FAILS(kIn, tf::boolean_mask(x, y), "bool");
  EXPECT_FAILS(kIn, tf::boolean_mask(x, true), "scalar");
}

TEST(Gather, AMaskThatTurnsOutTooShortIsAnError) {
  const auto masked = tf::function(
      [](const tf::Tensor& x, const tf::Tensor& mask) { return tf::boolean_mask(x, mask); },
      {.input_signature = {tf::TensorSpec({tf::none}), tf::TensorSpec({tf::none}, tf::bool_)}});
  EXPECT_THROW(masked(tf::zeros({3}), tf::ones({2}, tf::bool_)), tf::InvalidArgumentError);
}

TEST(Gather, Scattering) {
  EXPECT_GIVES(kIn, tf::scatter_nd({{1}, {1}}, y + 1, {3}), "int64 [0 3 0]");
  EXPECT_GIVES(kIn, tf::tensor_scatter_nd_update(x, {{0, 1}}, {9}), "int32 [[1 9 3] [4 5 6]]");
  EXPECT_GIVES(kIn, tf::tensor_scatter_nd_add(x, {{0, 1}}, {9}), "int32 [[1 11 3] [4 5 6]]");
  EXPECT_GIVES(kIn, tf::tensor_scatter_nd_sub(x, {{0, 1}}, {9}), "int32 [[1 -7 3] [4 5 6]]");
  EXPECT_GIVES(kIn, tf::dynamic_partition(x, {1, 0}, 2)[0], "int32 [[4 5 6]]");
  EXPECT_GIVES(kIn, tf::dynamic_stitch({{2, 0}, {1}}, {y, {7}}), "int64 [0 7 1]");
  EXPECT_FAILS(kIn, tf::dynamic_stitch({{2, 0}}, {y, y, y}),
               "indices has 1 tensors, but data has 3");
}

TEST(Gather, Unique) {
  const Inputs in = {"int32 [4 7 4]"};
  EXPECT_GIVES(in, tf::unique(x).y, "int32 [4 7]");
  EXPECT_GIVES(in, tf::unique(x, {.out_idx = tf::int64}).idx, "int64 [0 1 0]");
  EXPECT_GIVES(in, tf::unique_with_counts(x).count, "int32 [2 1]");
  const auto [y, idx, count] = tf::unique_with_counts({"b", "a", "b"});
  EXPECT_TRUE(tf::array_equal(tf::gather(y, idx), {"b", "a", "b"}));
}

}  // namespace
