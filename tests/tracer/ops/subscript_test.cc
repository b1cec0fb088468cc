#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using tf::Slice;
using tf::test::Inputs;

const Inputs kIn = {"int32 [[1 2 3] [4 5 6]]", "int32 -1", "int64 1"};

TEST(Subscript, IntegersDropAnAxis) {
  EXPECT_GIVES(kIn, x[1], "int32 [4 5 6]");
  EXPECT_GIVES(kIn, x[-1][0], "int32 4");
  EXPECT_GIVES(kIn, (x[{0, size_t{2}}]), "int32 3");
  EXPECT_FAILS(kIn, x[2], "slice index 2 of dimension 0 out of bounds");
  EXPECT_FAILS(kIn, x[SIZE_MAX], "out of bounds");
  EXPECT_FAILS(kIn, (x[{0, 0, 0}]), "StridedSlice");
}

TEST(Subscript, SlicesClamp) {
  EXPECT_GIVES(kIn, x[Slice{.start = 1}], "int32 [[4 5 6]]");
  EXPECT_GIVES(kIn, (x[0][Slice{1, 9}]), "int32 [2 3]");
  EXPECT_GIVES(kIn, (x[{tf::all, Slice{.stop = 2}}]), "int32 [[1 2] [4 5]]");
  EXPECT_GIVES(kIn, (x[{0, Slice{.step = -1}}]), "int32 [3 2 1]");
  EXPECT_GIVES(kIn, (x[{0, Slice{.stop = INT64_MAX, .step = 2}}]), "int32 [1 3]");
  EXPECT_GIVES(kIn, x[Slice{.start = 5}], "int32(0,3) []");
  EXPECT_FAILS(kIn, x[Slice{.step = 0}], "non-zero");
}

TEST(Subscript, Markers) {
  EXPECT_GIVES(kIn, x[tf::newaxis], "int32 [[[1 2 3] [4 5 6]]]");
  EXPECT_GIVES(kIn, (x[{tf::ellipsis, 0, tf::newaxis}]), "int32 [[1] [4]]");
  EXPECT_FAILS(kIn, (x[{tf::ellipsis, tf::ellipsis}]), "ellips");
}

TEST(Subscript, Tensors) {
  EXPECT_GIVES(kIn, x[y], "int32 [4 5 6]");
  EXPECT_GIVES(kIn, (x[{z, y}]), "int32 6");
  EXPECT_GIVES(kIn, (x[{0, Slice{.start = z, .stop = y}}]), "int32 [2]");
  EXPECT_GIVES(kIn.WithRank(), x[x > 2], "int32 [3 4 5 6]");
  EXPECT_FAILS(kIn, x[x], "use tf::gather");
  EXPECT_FAILS(kIn, x[tf::constant(1.0F)], "float32");
}

}  // namespace
