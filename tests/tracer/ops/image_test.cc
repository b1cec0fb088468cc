// Pooling and tf::image.
#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using tf::test::Inputs;

TEST(Pool, InEachRank) {
  const Inputs in = {"float32(1,4,1) [1 2 4 3]", "float32(1,2,2,1) [1 2 4 3]",
                     "float32(1,2,1,2,1) [1 2 4 3]"};
  EXPECT_GIVES(in, tf::nn::max_pool1d(x, 2, 2, "VALID"), "float32(1,2,1) [2 4]");
  EXPECT_GIVES(in, tf::nn::max_pool1d(x, 2, 2, {{0, 0}, {1, 1}, {0, 0}}), "float32(1,3,1) [1 4 3]");
  EXPECT_GIVES(in, tf::nn::avg_pool1d(x, 2, 1, "SAME"), "float32(1,4,1) [1.5 3 3.5 3]");
  EXPECT_GIVES(in, tf::nn::max_pool2d(y, {2, 1}, 1, "VALID"), "float32(1,1,2,1) [4 3]");
  EXPECT_GIVES(in, tf::nn::avg_pool2d(y, 2, 2, "SAME", {.data_format = "NCHW"}),
               "float32(1,2,1,1) [1.5 3.5]");
  EXPECT_GIVES(in, tf::nn::max_pool3d(z, 2, 2, "SAME"), "float32(1,1,1,1,1) [4]");
  EXPECT_GIVES(in, tf::nn::avg_pool3d(z, {1, 2, 1, 1, 1}, 1, "VALID"),
               "float32(1,1,1,2,1) [2.5 2.5]");
  EXPECT_GIVES(in.WithRank(), tf::nn::max_pool(y, 2, 2, "VALID"), "float32(1,1,1,1) [4]");
  EXPECT_GIVES(in, tf::nn::avg_pool(x, 4, 1, "VALID", {.data_format = "NWC"}),
               "float32(1,1,1) [2.5]");
  EXPECT_FAILS(in, tf::nn::max_pool({1.0}, 2, 2, "VALID"), "rank 3, 4 or 5");
  EXPECT_FAILS(in, tf::nn::avg_pool1d(x, 2, 2, {{0, 0}, {1, 1}, {0, 0}}), "SAME or VALID");
}

TEST(Pool, LocalResponseNormalization) {
  const Inputs in = {"float32(1,1,1,3) [1 -1 1]"};
  EXPECT_GIVES(in, tf::nn::local_response_normalization(x), "float32(1,1,1,3) [0.5 -0.5 0.5]");
  EXPECT_GIVES(in, tf::nn::lrn(x, {.depth_radius = 1, .bias = 4, .alpha = 2, .beta = 1}),
               "float32(1,1,1,3) [0.125 -0.1 0.125]");
}

// The numbers are TensorFlow's.
TEST(Image, ResizeThroughAFilter) {
  const Inputs in = Inputs{"uint8(1,5,1) [1 5 2 8 3]", "int64 [1 2]"}.WithRank();
  EXPECT_GIVES(in, tf::image::resize(x, y, {.antialias = true}),
               "float32(1,2,1) [3.181818 4.909091]");
  EXPECT_GIVES(in, tf::image::resize(x, {1, 2}, {.method = "bicubic", .antialias = true}),
               "float32(1,2,1) [3.043414 4.959566]");
  EXPECT_GIVES(in, tf::image::resize(x, {1, 2}, {.method = "lanczos3", .antialias = true}),
               "float32(1,2,1) [3.057066 5.000988]");
}

TEST(Image, Resize) {
  const Inputs in = Inputs{"uint8(1,2,1) [0 8]", "uint8(1,1,2,1) [0 8]", "int64 [1 4]"}.WithRank();
  EXPECT_GIVES(in, tf::image::resize(x, {1, 4}), "float32(1,4,1) [0 2 6 8]");
  EXPECT_GIVES(in, tf::image::resize(y, z, {.method = "nearest"}), "uint8(1,1,4,1) [0 0 8 8]");
  EXPECT_GIVES(in, tf::image::resize(x, {1, 1}, {.method = "area"}), "float32(1,1,1) [4]");
  EXPECT_GIVES(in, tf::image::resize(x, {1, 1}, {.method = "bicubic"}), "float32(1,1,1) [4]");
  EXPECT_GIVES(in, tf::image::resize(x, {9, 4}, {.preserve_aspect_ratio = true}),
               "float32(2,4,1) [0 2 6 8 0 2 6 8]");
  EXPECT_FAILS(in, tf::image::resize(x, z, {.method = "sinc"}), "sinc");
  EXPECT_FAILS(in, tf::image::resize(z, z), "3 or 4 dimensions");
}

TEST(Image, CropsAndPatches) {
  const Inputs in = {"float32(1,2,2,1) [1 2 3 4]", "float32 [[0 0.5 2 0.5]]"};
  EXPECT_GIVES(in, tf::image::crop_and_resize(x, y, {0}, {3, 1}, {.extrapolation_value = -1}),
               "float32(1,3,1,1) [1.5 3.5 -1]");
  EXPECT_GIVES(in, tf::image::crop_and_resize(x, y, {0}, {1, 1}, {.method = "nearest"}),
               "float32(1,1,1,1) [4]");
  EXPECT_GIVES(in, tf::image::extract_patches(x, {2, 1}, {1, 1, 1, 1}, 1, "VALID"),
               "float32(1,1,2,2) [1 3 2 4]");
}

TEST(Image, NonMaxSuppression) {
  const Inputs in = {"float32 [[0 0 1 1] [0 0 1 2] [5 5 6 6]]", "float32 [2 3 1]"};
  EXPECT_GIVES(in, tf::image::non_max_suppression(x, y, 2), "int32 [1 0]");
  EXPECT_GIVES(in, tf::image::non_max_suppression(x, y, 9, {.iou_threshold = 0.25}), "int32 [1 2]");
  EXPECT_GIVES(in,
               tf::image::non_max_suppression(x, y, 9, {.iou_threshold = 0, .score_threshold = 1}),
               "int32 [1]");
  EXPECT_GIVES(in, tf::image::non_max_suppression_with_scores(x, y, 9).selected_indices,
               "int32 [1 0 2]");
  EXPECT_GIVES(in,
               tf::image::non_max_suppression_with_scores(x, y, 9, {.soft_nms_sigma = 0.125})
                   .selected_scores,
               "float32 [3 1 0.7357589]");
}

}  // namespace
