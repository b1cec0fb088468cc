#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using tf::test::Inputs;

const Inputs kIn = {"int32 [1 2]", "int32 2"};

void Restart() { tf::random::set_seed(std::nullopt); }

// The numbers are TensorFlow's.
TEST(Random, SeededOps) {
  EXPECT_GIVES(kIn, (Restart(), tf::random::uniform({y}, {.seed = 2})),
               "float32 [0.6787466 0.7141509]");
  EXPECT_GIVES(kIn, (Restart(), tf::random::uniform({2}, {.minval = -1, .maxval = 3, .seed = 0})),
               "float32 [-0.5965495 2.880667]");
  EXPECT_GIVES(
      kIn, (Restart(), tf::random::uniform({4}, {.maxval = 10, .dtype = tf::int32, .seed = -3})),
      "int32 [7 7 7 2]");
  EXPECT_GIVES(kIn, (Restart(), tf::random::normal({2}, {.seed = 2})),
               "float32 [-0.85811085 -0.19662298]");
  EXPECT_GIVES(kIn,
               (Restart(), tf::random::truncated_normal({2}, {.mean = 1, .stddev = 2, .seed = 2})),
               "float32 [-0.7162217 0.606754]");
}

TEST(Random, StatelessOps) {
  EXPECT_GIVES(kIn, tf::random::stateless_uniform({2}, {1, 2}), "float32 [0.8440604 0.19204533]");
  EXPECT_GIVES(kIn, tf::random::stateless_uniform({y}, x, {.maxval = 2}),
               "float32 [1.6881208 0.38409066]");
  EXPECT_GIVES(kIn, tf::random::stateless_uniform({2}, {1, y}, {.minval = 0.5}),
               "float32 [0.9220302 0.5960227]");
  EXPECT_GIVES(kIn, tf::random::stateless_uniform({4}, x, {.maxval = 10, .dtype = tf::int32}),
               "int32 [0 9 4 9]");
  EXPECT_GIVES(kIn, tf::random::stateless_normal({2}, x), "float32 [0.5441101 0.20738031]");
  EXPECT_GIVES(kIn, tf::random::stateless_truncated_normal({2}, x, {.mean = 1}),
               "float32 [1.5441101 1.2073803]");
  EXPECT_FAILS(kIn, tf::random::stateless_normal({2}, {1, 2, 3}), "seed");
}

TEST(Random, Categorical) {
  const Inputs in = {"float32 [[0 1 -inf 2] [1 1 1 1]]", "float32 [[-inf 0] [0 -inf]]", "int32 2"};
  EXPECT_GIVES(in, tf::random::stateless_categorical(x, 5, {1, 2}),
               "int64 [[3 3 1 3 3] [2 3 0 3 3]]");
  EXPECT_GIVES(in, tf::random::categorical(y, z, {.dtype = tf::int32}), "int32 [[1 1] [0 0]]");
  EXPECT_FAILS(in, tf::random::categorical(x, -z), "num_samples");
}

TEST(Random, IntegersNeedMaxval) {
  EXPECT_FAILS(kIn, tf::random::uniform({2}, {.dtype = tf::int32}),
               "Must specify maxval for integer dtype tf.int32");
  EXPECT_FAILS(kIn, tf::random::stateless_uniform({2}, x, {.dtype = tf::int64}),
               "Must specify maxval");
}

TEST(Random, EveryCallDrawsAnew) {
  const auto draw = [] { return tf::random::uniform({8}); };
  EXPECT_FALSE(tf::array_equal(draw(), draw()));
  const auto traced = tf::function(draw);
  EXPECT_FALSE(tf::array_equal(traced(), traced()));
}

}  // namespace
