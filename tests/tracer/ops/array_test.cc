#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using tf::test::Inputs;

const Inputs kIn = {"int32 [[1 2 3] [4 5 6]]", "int32 [7 8 9]", "int32 2"};

TEST(Array, Shapes) {
  EXPECT_GIVES(kIn, tf::shape(x), "int32 [2 3]");
  EXPECT_GIVES(kIn, tf::shape(z, {.out_type = tf::int64}), "int64(0) []");
  EXPECT_GIVES(kIn, tf::concat(tf::shape_n({x, y}), 0), "int32 [2 3 3]");
  EXPECT_GIVES(kIn, tf::size(x), "int32 6");
  EXPECT_GIVES(kIn, tf::rank(x), "int32 2");
  EXPECT_GIVES(kIn, tf::broadcast_dynamic_shape(tf::shape(y), {z, 1}), "int32 [2 3]");
  EXPECT_GIVES(kIn, tf::ensure_shape(y, {tf::none}), "int32 [7 8 9]");
  EXPECT_FAILS(kIn, tf::ensure_shape(y, {2}), "EnsureShape");
  EXPECT_FAILS(kIn, tf::shape(x, {.out_type = tf::float32}), "float");
  EXPECT_FAILS(kIn, tf::shape(tf::Tensor()), "value");
}

TEST(Array, Identities) {
  EXPECT_GIVES(kIn, tf::identity(y, {.name = "out"}), "int32 [7 8 9]");
  EXPECT_GIVES(kIn, tf::identity_n({x, "a"})[1], "string 'a'");
  EXPECT_GIVES(kIn, tf::stop_gradient(y), "int32 [7 8 9]");
}

TEST(Array, Reshaping) {
  EXPECT_GIVES(kIn, tf::reshape(x, {-1}), "int32 [1 2 3 4 5 6]");
  EXPECT_GIVES(kIn, tf::reshape(x, {-1, z}), "int32 [[1 2] [3 4] [5 6]]");
  EXPECT_GIVES(kIn, tf::reshape(x, {size_t{3}, -1}), "int32 [[1 2] [3 4] [5 6]]");
  EXPECT_GIVES(kIn, tf::reshape(y, std::vector<int64_t>{3, 1}), "int32 [[7] [8] [9]]");
  EXPECT_GIVES(kIn, tf::reshape(x, std::vector{tf::size(y), z}), "int32 [[1 2] [3 4] [5 6]]");
  EXPECT_FAILS(kIn, tf::reshape(x, {4}), "Reshape");
  EXPECT_GIVES(kIn, tf::expand_dims(y, -1), "int32 [[7] [8] [9]]");
  EXPECT_GIVES(kIn, tf::squeeze(tf::reshape(y, {1, 3, 1})), "int32 [7 8 9]");
  EXPECT_GIVES(kIn, tf::squeeze(tf::reshape(y, {1, 3, 1}), {.axis = 2}), "int32 [[7 8 9]]");
  EXPECT_GIVES(kIn, tf::broadcast_to(y, tf::shape(x)), "int32 [[7 8 9] [7 8 9]]");
}

TEST(Array, Reordering) {
  EXPECT_GIVES(kIn, tf::transpose(x), "int32 [[1 4] [2 5] [3 6]]");
  EXPECT_GIVES(kIn, tf::transpose(x, {1, 0}), "int32 [[1 4] [2 5] [3 6]]");
  EXPECT_GIVES(kIn, tf::transpose(x, {.perm = {0, 1}}), "int32 [[1 2 3] [4 5 6]]");
  EXPECT_GIVES(kIn, tf::transpose(y, {0}), "int32 [7 8 9]");
  EXPECT_GIVES(kIn, tf::reverse(x, {1}), "int32 [[3 2 1] [6 5 4]]");
  EXPECT_GIVES(kIn, tf::reverse_sequence(x, {2, 3}, {.seq_axis = 1, .batch_axis = 0}),
               "int32 [[2 1 3] [6 5 4]]");
  EXPECT_GIVES(kIn, tf::roll(y, 1, 0), "int32 [9 7 8]");
  EXPECT_GIVES(kIn, tf::roll(x, {1, z}, {0, 1}), "int32 [[5 6 4] [2 3 1]]");
}

TEST(Array, JoiningAndCutting) {
  EXPECT_GIVES(kIn, tf::concat({y, {1}, y}, 0), "int32 [7 8 9 1 7 8 9]");
  EXPECT_GIVES(kIn, tf::concat(std::vector{x, x}, -1), "int32 [[1 2 3 1 2 3] [4 5 6 4 5 6]]");
  EXPECT_GIVES(kIn, tf::concat({y}, 0), "int32 [7 8 9]");
  EXPECT_FAILS(kIn, tf::concat(std::vector<tf::Tensor>(), 0), "at least one tensor");
  EXPECT_GIVES(kIn, tf::stack({z, 5}), "int32 [2 5]");
  EXPECT_GIVES(kIn, tf::stack({y, y}, {.axis = 1}), "int32 [[7 7] [8 8] [9 9]]");
  EXPECT_GIVES(kIn, tf::unstack(x, {.num = 3, .axis = 1})[2], "int32 [3 6]");
  EXPECT_GIVES(kIn, tf::unstack(tf::ensure_shape(x, {2, 3}))[1], "int32 [4 5 6]");
  EXPECT_FAILS(kIn, tf::unstack(x, {.axis = 2})[0], "axis");
  EXPECT_GIVES(kIn, tf::split(x, 2)[1], "int32 [[4 5 6]]");
  EXPECT_GIVES(kIn, tf::split(x, {z, -1}, {.axis = 1})[1], "int32 [[3] [6]]");
  EXPECT_GIVES(kIn, tf::split(y, {3})[0], "int32 [7 8 9]");
  EXPECT_FAILS(kIn, tf::split(y, 2)[0], "Split");
  EXPECT_FAILS(kIn, tf::split(y, 0)[0], "Split");
}

TEST(Array, OpenCountsMustBeGiven) {
  const auto traced = [](tf::test::Expression expression) {
    const tf::TensorSpec open({tf::none}, tf::int32);
    tf::function(expression).get_concrete_function(open, open, tf::TensorSpec({}, tf::int32));
  };
  EXPECT_THROW(traced(EXPRESSION(tf::unstack(x)[0])), tf::ValueError);
  EXPECT_THROW(traced(EXPRESSION(tf::split(x, y)[0])), tf::ValueError);
  EXPECT_THROW(traced(EXPRESSION(tf::split(x, z)[0])), tf::ValueError);
  EXPECT_THROW(traced(EXPRESSION(tf::squeeze(x, {.axis = z}))), tf::ValueError);
}

TEST(Array, Repeating) {
  EXPECT_GIVES(kIn, tf::tile(y, {z}), "int32 [7 8 9 7 8 9]");
  EXPECT_GIVES(kIn, tf::repeat(y, z), "int32 [7 7 8 8 9 9]");
  EXPECT_GIVES(kIn, tf::repeat(5, 3, {.axis = 0}), "int32 [5 5 5]");
  EXPECT_GIVES(kIn, tf::repeat(x, {0, 2, 0, 0, 1, 0}), "int32 [2 2 5]");
  EXPECT_GIVES(kIn, tf::repeat(x, {2, 0, 1}, {.axis = -1}), "int32 [[1 1 3] [4 4 6]]");
  EXPECT_GIVES(kIn, tf::repeat(y, 0), "int32(0) []");
  EXPECT_FAILS(kIn, tf::repeat(y, {1, -1, 1}), "repeats");
  EXPECT_FAILS(kIn, tf::repeat(y, {1, 1}), "BroadcastTo");
}

TEST(Array, Padding) {
  EXPECT_GIVES(kIn, tf::pad(y, {{1, z}}), "int32 [0 7 8 9 0 0]");
  EXPECT_GIVES(kIn, tf::pad(y, {{1, 0}}, {.constant_values = -1}), "int32 [-1 7 8 9]");
  EXPECT_GIVES(kIn, tf::pad(y, {{2, 0}}, {.mode = "REFLECT"}), "int32 [9 8 7 8 9]");
  EXPECT_GIVES(kIn, tf::pad(y, {{2, 0}}, {.mode = "symmetric"}), "int32 [8 7 7 8 9]");
  EXPECT_FAILS(kIn, tf::pad(y, {{2, 0}}, {.mode = "WRAP"}), "WRAP");
}

TEST(Array, Blocks) {
  const Inputs in = {"int32 [[1 2 3]]", "int32(4,1,1,1) [1 2 3 4]"};
  EXPECT_GIVES(in, tf::space_to_batch(x, {2}, {{0, 1}}), "int32 [[1 3] [2 0]]");
  EXPECT_GIVES(in, tf::space_to_batch_nd(x, {3}, {{0, 0}}), "int32 [[1] [2] [3]]");
  EXPECT_GIVES(in, tf::batch_to_space(y, 2, {{0, 0}, {0, 1}}), "int32(1,2,1,1) [1 3]");
  EXPECT_GIVES(in, tf::batch_to_space(y, {4}, {{1, 0}}), "int32(1,3,1,1) [2 3 4]");
}

}  // namespace
