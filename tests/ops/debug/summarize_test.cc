// The expected texts are TensorFlow's, but for complex numbers, which it shows as "?".
#include "tracefn/ops/debug/summarize.h"

#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {
namespace {

std::string Edges(std::string_view array, int64_t edge = 3) {
  return SummarizeEdges(Parse(array), edge);
}
std::string Start(std::string_view array, int64_t limit) {
  return SummarizeStart(Parse(array), limit);
}

TEST(Summarize, Elements) {
  EXPECT_EQ(Edges("float32 [1, 2.5, 0.33333334, 1e10, 1e-5, 1e6, 123456789]", -1),
            "[1 2.5 0.333333343 1e+10 1e-05 1e+06 123456792]");
  EXPECT_EQ(Edges("float32 [-0.0, nan, inf, -inf]"), "[-0 nan inf -inf]");
  EXPECT_EQ(Edges("float64 [0.1, 0.3333333333333333]"), "[0.1 0.33333333333333331]");
  EXPECT_EQ(Edges("float16 [0.3333, 1000.5]"), "[0.333251953 1000.5]");
  EXPECT_EQ(Edges("bool [true, false]"), "[1 0]");
  EXPECT_EQ(Edges("int8 65"), "65");
  EXPECT_EQ(Edges("string ['a', 'b']"), R"(["a" "b"])");
  EXPECT_EQ(SummarizeEdges(MakeScalar<std::string>("a\n\"é\1"), 3), R"("a\n\"é\001")");
  EXPECT_EQ(SummarizeEdges(MakeScalar(std::complex<float>(1, -2.5)), 3), "(1-2.5j)");
}

TEST(Summarize, Edges) {
  EXPECT_EQ(Edges("int32 [0 1 2 3 4 5 6 7 8 9]"), "[0 1 2 ... 7 8 9]");
  EXPECT_EQ(Edges("int32 [0 1 2 3 4 5]"), "[0 1 2 3 4 5]");
  EXPECT_EQ(Edges("int32 [[1 2] [3 4]]"), "[[1 2]\n [3 4]]");
  EXPECT_EQ(Edges("int32(3,3) [0 1 2 3 4 5 6 7 8]", 1), "[[0 ... 2]\n ...\n [6 ... 8]]");
  EXPECT_EQ(Edges("int32(3,1,2) [0 1 2 3 4 5]", 1), "[[[0 1]]\n\n ...\n\n [[4 5]]]");
  EXPECT_EQ(Edges("int32 [1 2]", std::numeric_limits<int64_t>::max()), "[1 2]");
  EXPECT_EQ(Edges("int32 1", 0), "...");
  EXPECT_EQ(Edges("int32(0,2) []"), "[]");
  EXPECT_EQ(Edges("int32(2000000000000,0) []", -1), "[\n ...]");
}

TEST(Summarize, Start) {
  EXPECT_EQ(Start("string 'boom'", 3), "boom");
  EXPECT_EQ(Start("int32 [1 2 3 4 5]", 4), "1 2 3 4...");
  EXPECT_EQ(Start("int32 [[1 2] [3 4]]", 3), "[1 2][3...]...");
  EXPECT_EQ(Start("int32 [[1 2] [3 4]]", -1), "[1 2][3 4]");
  EXPECT_EQ(Start("int32(2,2,2) [1 2 3 4 5 6 7 8]", 4), "[[1 2][3 4]]...");
  EXPECT_EQ(Start("int32 1", 0), "...");
  EXPECT_EQ(Start("int32(2,0) []", 3), "");
}

}  // namespace
}  // namespace tracefn::internal
