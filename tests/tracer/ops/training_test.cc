#include <cmath>

#include "tracefn/tests/tracer/helpers.h"
#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using tf::test::Inputs;
using tf::test::Raises;

TEST(Training, SoftmaxCrossEntropy) {
  const Inputs in = {"float32 [[0 1] [0.5 0.5]]", "float32 [[1 2] [3 6]]"};
  EXPECT_GIVES(in, tf::nn::softmax_cross_entropy_with_logits(x, y), "float32 [0.3132617 1.548587]");
  EXPECT_GIVES(in, tf::nn::softmax_cross_entropy_with_logits({0, 1}, y),
               "float32 [0.3132617 0.04858735]");
  EXPECT_GIVES(in, tf::nn::softmax_cross_entropy_with_logits(x[0], y[0]), "float32 0.3132617");
  EXPECT_GIVES(in,
               tf::nn::softmax_cross_entropy_with_logits(tf::reshape(tf::transpose(x), {2, 2, 1}),
                                                         tf::reshape(tf::transpose(y), {2, 2, 1}),
                                                         {.axis = 0}),
               "float32 [[0.3132617] [1.548587]]");
  EXPECT_GIVES(in, tf::nn::softmax_cross_entropy_with_logits(x, tf::cast(y * 1000, tf::float16)),
               "float16 [0 1500]");
  EXPECT_FAILS(in, tf::nn::softmax_cross_entropy_with_logits({{0, 0, 1}}, y), "broadcastable");
}

TEST(Training, SparseSoftmaxCrossEntropy) {
  const Inputs in = {"int64 [1 0]", "float32 [[1 2] [3 6]]"};
  EXPECT_GIVES(in, tf::nn::sparse_softmax_cross_entropy_with_logits(x, y),
               "float32 [0.3132617 3.048587]");
  EXPECT_GIVES(in, tf::nn::sparse_softmax_cross_entropy_with_logits(x[tf::newaxis], y[tf::newaxis]),
               "float32 [[0.3132617 3.048587]]");
  EXPECT_GIVES(in, tf::nn::sparse_softmax_cross_entropy_with_logits(1, y[0]), "float32 0.3132617");
  EXPECT_FAILS(in, tf::nn::sparse_softmax_cross_entropy_with_logits(x + 1, y),
               "labels[0] = 2 is not in [0, 2)");
  EXPECT_FAILS(in, tf::nn::sparse_softmax_cross_entropy_with_logits({0, 1, 1}, y), "labels");
}

TEST(Training, LabelsOfAnotherShapeFailWhenTheFunctionRuns) {
  const auto loss = tf::function([](tf::Tensor labels, tf::Tensor logits) {
                      return tf::nn::sigmoid_cross_entropy_with_logits(labels, logits);
                    })
                        .get_concrete_function(tf::TensorSpec({tf::none, tf::none}),
                                               tf::TensorSpec({tf::none, tf::none}));
  EXPECT_THAT([&] { loss(tf::ones({2, 1}), tf::ones({1, 2})); },
              Raises<tf::InvalidArgumentError>("same size and shape"));
}

TEST(Training, SigmoidCrossEntropy) {
  const Inputs in = {"float32 [1 0 0.5 1]", "float32 [2 2 0 -200]"};
  EXPECT_GIVES(in, tf::nn::sigmoid_cross_entropy_with_logits(x, y),
               "float32 [0.126928 2.126928 0.6931472 200]");
  EXPECT_GIVES(in, tf::nn::weighted_cross_entropy_with_logits(x, y, 3),
               "float32 [0.380784 2.126928 1.386294 600]");
  EXPECT_FAILS(in, tf::nn::sigmoid_cross_entropy_with_logits({1, 0}, y), "same s");
}

TEST(Training, Norms) {
  const Inputs in = {"float32 [[3 4] [0 0]]", "float32 [12]"};
  EXPECT_GIVES(in, tf::nn::l2_loss(x), "float32 12.5");
  EXPECT_GIVES(in, tf::clip_by_norm(x, 1, {.axes = 1}), "float32 [[0.6 0.8] [0 0]]");
  EXPECT_GIVES(in, tf::clip_by_norm(x, 6), "float32 [[3 4] [0 0]]");
  EXPECT_GIVES(in, tf::linalg::global_norm({x, tf::Tensor(), y}), "float32 13");
  EXPECT_GIVES(in, tf::clip_by_global_norm({x, y}, 6.5).list_clipped[1], "float32 [6]");
  EXPECT_GIVES(in, tf::clip_by_global_norm({x, y}, 20).list_clipped[1], "float32 [12]");
  EXPECT_GIVES(in, tf::clip_by_global_norm({y, y / 0}, 1).list_clipped[0], "float32 [nan]");
  EXPECT_FALSE(tf::clip_by_global_norm({tf::Tensor()}, 1).list_clipped[0].has_value());
}

TEST(Training, DropoutKeepsTheMean) {
  const tf::Tensor x = tf::ones({100, 100});
  const tf::Tensor dropped = tf::nn::dropout(x, 0.75, {.seed = 1});
  EXPECT_TRUE(tf::reduce_all((dropped == 0) | (dropped == 4)));
  EXPECT_NEAR(tf::reduce_mean(dropped).item<float>(), 1, 0.1);

  const tf::Tensor by_row =
      tf::nn::dropout(x, tf::constant(0.5F), {.noise_shape = {100, 1}, .seed = 1});
  EXPECT_TRUE(
      tf::array_equal(tf::reduce_min(by_row, {.axis = 1}), tf::reduce_max(by_row, {.axis = 1})));
  EXPECT_TRUE(tf::reduce_any(by_row == 0) && tf::reduce_any(by_row == 2));
  EXPECT_TRUE(tf::array_equal(tf::nn::dropout(x, 0), x));
  EXPECT_THAT([&] { tf::nn::dropout(x, 1); }, Raises<tf::ValueError>("[0, 1). Received: rate=1"));
  EXPECT_THAT([&] { tf::nn::dropout(x, NAN); }, Raises<tf::ValueError>("rate=nan"));
  EXPECT_THAT([&] { tf::nn::dropout(tf::range(3), 0.5); }, Raises<tf::ValueError>("floating"));
}

}  // namespace
