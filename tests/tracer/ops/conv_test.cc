#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using tf::test::Inputs;

TEST(Conv, AlongOneAxis) {
  const Inputs in = {"float32(1,4,1) [1 2 3 4]", "float32(2,1,1) [1 10]"};
  EXPECT_GIVES(in, tf::nn::conv1d(x, y, 1, "VALID"), "float32(1,3,1) [21 32 43]");
  EXPECT_GIVES(in, tf::nn::conv1d(x, y, {1, 3, 1}, "SAME"), "float32(1,2,1) [21 4]");
  EXPECT_GIVES(in, tf::nn::conv1d(x, y, 1, {{0, 0}, {2, 0}, {0, 0}}, {.dilations = 2}),
               "float32(1,4,1) [10 20 31 42]");
  EXPECT_GIVES(in,
               tf::nn::conv1d(tf::reshape(x, {1, 1, 4}), {{{1}}, {{10}}}, 2, "VALID",
                              {.data_format = "NCW"}),
               "float32(1,1,2) [21 43]");
  EXPECT_GIVES(in, tf::nn::conv1d_transpose(x, y, {1, 8, 1}, 2),
               "float32(1,8,1) [1 10 2 20 3 30 4 40]");
  EXPECT_FAILS(in, tf::nn::conv1d(x, y, 1, "SAME", {.data_format = "NHWC"}), "NWC or NCW");
}

TEST(Conv, AlongTwoAxes) {
  const Inputs in = {"float32(1,2,2,1) [1 2 3 4]", "float32(1,2,1,1) [1 10]",
                     "float32(1,1,1,2) [1 -1]"};
  EXPECT_GIVES(in, tf::nn::conv2d(x, y, 1, "SAME"), "float32(1,2,2,1) [21 2 43 4]");
  EXPECT_GIVES(in, tf::nn::conv2d(x, y, {2, 1}, {{0, 0}, {0, 0}, {1, 0}, {0, 0}}),
               "float32(1,1,2,1) [10 21]");
  EXPECT_GIVES(in, tf::nn::depthwise_conv2d(x, z, {1, 2, 2, 1}, "VALID"),
               "float32(1,1,1,2) [1 -1]");
  EXPECT_GIVES(in, tf::nn::separable_conv2d(x, y, z, 1, "VALID"),
               "float32(1,2,1,2) [21 -21 43 -43]");
  EXPECT_GIVES(in,
               tf::nn::conv2d_transpose(x, y, {tf::shape(x)[0], 2, 3, 1}, 1, {.padding = "VALID"}),
               "float32(1,2,3,1) [1 12 20 3 34 40]");
  EXPECT_NODES(in, tf::nn::conv2d_transpose(x, y, {1, 2, 2, 1}, 1),
               "conv2d_transpose/input_sizes:Const conv2d_transpose:Conv2DBackpropInput");
  EXPECT_FAILS(in, tf::nn::conv2d(x, y, {1, 1, 1}, "SAME"),
               "strides should be of length 1, 2 or 4");
  EXPECT_FAILS(in, tf::nn::conv2d(x, y, 1, "same"), "'same'");
  EXPECT_FAILS(in, tf::nn::conv2d(x, y, 1, {{1, 1}, {1, 1}}), "must have 4 pairs");
  EXPECT_FAILS(in, tf::nn::separable_conv2d(x, y, y, 1, "SAME"), "pointwise_filter");
}

TEST(Conv, AlongThreeAxes) {
  const Inputs in = {"float32(1,2,1,1,1) [1 2]", "float32(2,1,1,1,1) [1 10]"};
  EXPECT_GIVES(in, tf::nn::conv3d(x, y, 1, "SAME"), "float32(1,2,1,1,1) [21 2]");
  EXPECT_GIVES(in, tf::nn::conv3d_transpose(x, y, {1, 4, 1, 1, 1}, {2, 1, 1}),
               "float32(1,4,1,1,1) [1 10 2 20]");
  EXPECT_FAILS(in, tf::nn::conv3d(x, y, 1, {{0, 0}, {0, 0}, {0, 0}, {0, 0}, {0, 0}}),
               "SAME or VALID");
}

TEST(Conv, BatchNormalization) {
  const Inputs in = {"float32 [[3 8]]", "float32 [1 2]", "float32 [3 8]"};
  EXPECT_GIVES(in, tf::nn::batch_normalization(x, y, z, tf::none, tf::none, 1), "float32 [[1 2]]");
  EXPECT_GIVES(in, tf::nn::batch_normalization(tf::cast(x, tf::float16), y, z, {10, 20}, y, 1),
               "float16 [[11 24]]");
}

}  // namespace
