#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using tf::test::Inputs;

TEST(Nn, Activations) {
  const Inputs in = {"float32 [-1 0 2 7]"};
  EXPECT_GIVES(in, tf::nn::relu(x), "float32 [0 0 2 7]");
  EXPECT_GIVES(in, tf::nn::relu6(x), "float32 [0 0 2 6]");
  EXPECT_GIVES(in, tf::nn::leaky_relu(x), "float32 [-0.2 0 2 7]");
  EXPECT_GIVES(in, tf::nn::leaky_relu({-2, 2}, {.alpha = 0.5}), "float32 [-1 2]");
  EXPECT_GIVES(in, tf::nn::elu(x), "float32 [-0.6321206 0 2 7]");
  EXPECT_GIVES(in, tf::nn::selu(x), "float32 [-1.111331 0 2.101402 7.354907]");
  EXPECT_GIVES(in, tf::nn::gelu(x), "float32 [-0.1586553 0 1.9545 7]");
  EXPECT_GIVES(in, tf::nn::gelu(x, {.approximate = true}), "float32 [-0.158808 0 1.954598 7]");
  EXPECT_GIVES(in, tf::nn::silu(x), "float32 [-0.2689414 0 1.761594 6.993623]");
  EXPECT_GIVES(in, tf::nn::swish(x, {.beta = 2}), "float32 [-0.1192029 0 1.964028 6.999994]");
}

const Inputs kIn = {"float32 [[1 2] [3 6]]", "float32 [10 20]"};

TEST(Nn, Softmax) {
  EXPECT_GIVES(kIn, tf::nn::softmax(x), "float32 [[0.2689414 0.7310586] [0.04742587 0.9525741]]");
  EXPECT_GIVES(kIn, tf::math::softmax(x, {.axis = 0}),
               "float32 [[0.1192029 0.01798621] [0.8807971 0.9820138]]");
  EXPECT_GIVES(kIn, tf::nn::log_softmax(x, {.axis = 1}),
               "float32 [[-1.313262 -0.3132617] [-3.048587 -0.04858735]]");
  EXPECT_FAILS(kIn, tf::nn::softmax(x, {.axis = 2}), "axis");
}

TEST(Nn, Layers) {
  EXPECT_GIVES(kIn, tf::nn::bias_add(x, y), "float32 [[11 22] [13 26]]");
  EXPECT_GIVES(kIn, tf::nn::bias_add(x[tf::newaxis], y, {.data_format = "NCW"}),
               "float32 [[[11 12] [23 26]]]");
  EXPECT_FAILS(kIn, tf::nn::bias_add(x, y, {.data_format = "CN"}), "CN");
  EXPECT_GIVES(kIn, tf::nn::embedding_lookup(x, {1}), "float32 [[3 6]]");
  EXPECT_GIVES(kIn, tf::nn::space_to_depth(tf::reshape(x, {1, 2, 2, 1}), 2),
               "float32(1,1,1,4) [1 2 3 6]");
  EXPECT_GIVES(kIn, tf::nn::depth_to_space(tf::reshape(x, {1, 1, 1, 4}), 2),
               "float32(1,2,2,1) [1 2 3 6]");
}

TEST(Nn, Normalizing) {
  EXPECT_GIVES(kIn, tf::nn::l2_normalize(x, {.axis = 1}),
               "float32 [[0.4472136 0.8944272] [0.4472136 0.8944272]]");
  EXPECT_GIVES(kIn, tf::linalg::l2_normalize(y * 0), "float32 [0 0]");
  EXPECT_GIVES(kIn, tf::nn::moments(x, {0}).mean, "float32 [2 4]");
  EXPECT_GIVES(kIn, tf::nn::moments(x, {0, 1}).variance, "float32 3.5");
  EXPECT_GIVES(kIn, tf::nn::moments(x, 1, {.keepdims = true}).mean, "float32 [[1.5] [4.5]]");
  // The largest square is past float16's range, but their mean is not.
  const Inputs in = {"float16 [0 0 0 400]"};
  EXPECT_GIVES(in, tf::nn::moments(x, 0).variance, "float16 30000");
}

}  // namespace
