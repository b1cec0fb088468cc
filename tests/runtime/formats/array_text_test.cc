// The expected texts are those of NumPy 2.4.
#include "tracefn/runtime/formats/array_text.h"

#include <numeric>

#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {
namespace {

void ExpectTexts(std::initializer_list<std::pair<const char*, const char*>> cases) {
  for (const auto& [array, text] : cases) EXPECT_EQ(ArrayText(Parse(array)), text) << array;
}

Array Range(const Shape& shape) {
  Array array(DType::kInt32, shape);
  const std::span<int32_t> elements = array.mutable_elements<int32_t>();
  std::iota(elements.begin(), elements.end(), 0);
  return array;
}

TEST(ArrayText, Scalars) {
  ExpectTexts({
      {"float32 12", "12.0"},
      {"float32 -0.0", "-0.0"},
      {"float32 0.1", "0.1"},
      {"float32 1e-05", "1e-05"},
      {"float32 1000000.0", "1e+06"},
      {"float64 1000000000000000.0", "1000000000000000.0"},
      {"float64 1e+16", "1e+16"},
      {"float64 0.3333333333333333", "0.3333333333333333"},
      {"float16 0.1", "0.1"},
      {"float16 1024", "1.024e+03"},
      {"float16 0.015625", "0.01563"},
      {"float32 -inf", "-inf"},
      {"int32 7", "7"},
      {"bool True", "True"},
      {"complex64 1.5", "(1.5+0j)"},
      {"complex64 0", "0j"},
  });
}

TEST(ArrayText, ElementsShareAWidth) {
  ExpectTexts({
      {"float32 [0]", "[0.]"},
      {"float32 [1.5 2 -3.25]", "[ 1.5   2.   -3.25]"},
      {"float32 [0.33333334 100]", "[  0.33333334 100.        ]"},
      {"float64 [0.3333333333333333 0.5]", "[0.33333333 0.5       ]"},
      {"float32 [nan inf 1]", "[nan inf  1.]"},
      {"float32 [-inf nan]", "[-inf  nan]"},
      {"float16 [0.1 99.9]", "[ 0.1 99.9]"},
      {"bool [True True]", "[ True  True]"},
      {"int8 [1 -20]", "[  1 -20]"},
      {"complex128 [1.5 -2]", "[ 1.5+0.j -2. +0.j]"},
  });
}

TEST(ArrayText, AWideRangeTurnsScientific) {
  ExpectTexts({
      {"float32 [1e-05 1]", "[1.e-05 1.e+00]"},
      {"float32 [1 1001]", "[1.000e+00 1.001e+03]"},
      {"float32 [1 1000]", "[   1. 1000.]"},
      {"float32 [0.0001]", "[0.0001]"},
      {"float32 [1000000.0]", "[1.e+06]"},
      {"float64 [1000000.0]", "[1000000.]"},
      {"float64 [1e-100 nan -1.5]", "[ 1.0e-100       nan -1.5e+000]"},
      {"float32 [1e-05 1.2345678]", "[9.9999997e-06 1.2345678e+00]"},
      {"float64 [333333333.3333333]", "[3.33333333e+08]"},
  });
}

TEST(ArrayText, LongRowsWrapAndBlocksPart) {
  EXPECT_EQ(ArrayText(Range({30})),
            "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n"
            " 24 25 26 27 28 29]");
  EXPECT_EQ(ArrayText(Range({2, 2, 2})),
            "[[[0 1]\n"
            "  [2 3]]\n"
            "\n"
            " [[4 5]\n"
            "  [6 7]]]");
  EXPECT_EQ(ArrayText(Range({1, 1, 24})),
            "[[[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22\n"
            "   23]]]");
}

TEST(ArrayText, LargeArraysShowTheirEdges) {
  EXPECT_EQ(ArrayText(Range({1001})), "[   0    1    2 ...  998  999 1000]");
  EXPECT_EQ(ArrayText(Range({7, 200})),
            "[[   0    1    2 ...  197  198  199]\n"
            " [ 200  201  202 ...  397  398  399]\n"
            " [ 400  401  402 ...  597  598  599]\n"
            " ...\n"
            " [ 800  801  802 ...  997  998  999]\n"
            " [1000 1001 1002 ... 1197 1198 1199]\n"
            " [1200 1201 1202 ... 1397 1398 1399]]");
}

TEST(ArrayText, StringsAndBFloat16AreNotPadded) {
  ExpectTexts({
      {R"(string ['a' '' "it's" '\'"' '均\n\\'])",
       R"([b'a' b'' b"it's" b'\'"' b'\xe5\x9d\x87\n\\'])"},
      {"string 'a'", "b'a'"},
      {"bfloat16 [1 -2.5 0.1]", "[1 -2.5 0.100098]"},
  });
}

TEST(ArrayText, ImaginaryPartsHaveASign) {
  const std::complex<float> values[] = {{1, -2.5}, {0.5, 10}};
  EXPECT_EQ(ArrayText(MakeArray<std::complex<float>>({2}, values)), "[1.  -2.5j 0.5+10.j ]");
  EXPECT_EQ(ArrayText(MakeScalar(values[0])), "(1-2.5j)");
}

TEST(TensorText, AddsTheShapeAndDType) {
  EXPECT_EQ(TensorText(Parse("float32 12")), "tf.Tensor(12.0, shape=(), dtype=float32)");
  EXPECT_EQ(TensorText(Parse("float32 [0]")), "tf.Tensor([0.], shape=(1,), dtype=float32)");
  EXPECT_EQ(TensorText(Parse("int64(0,3) []")), "tf.Tensor([], shape=(0, 3), dtype=int64)");
  EXPECT_EQ(TensorText(Parse("float32 [[12] [22]]")),
            "tf.Tensor(\n[[12.]\n [22.]], shape=(2, 1), dtype=float32)");
}

TEST(ShapeTuple, ShowsWhatIsUnknown) {
  EXPECT_EQ(ShapeTuple({kUnknown, 3}), "(None, 3)");
  EXPECT_EQ(ShapeTuple(Shape::UnknownRank()), "<unknown>");
}

}  // namespace
}  // namespace tracefn::internal
