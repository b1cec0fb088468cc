#include "tracefn/runtime/formats/literal.h"

#include <cmath>
#include <limits>

#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {
namespace {

using enum DType;

// The expected arrays are built by hand, since Parse is the code under test.
template <typename T>
void ExpectLiteral(std::string_view text, const Shape& shape, std::initializer_list<T> values,
                   DType dtype = kDTypeOf<T>) {
  const absl::StatusOr<Array> array = ParseLiteral(text, dtype);
  ASSERT_TRUE(array.ok()) << text << ": " << array.status();
  EXPECT_TRUE(Matches(*array, MakeArray<T>(shape, values))) << text;
}

TEST(Literal, ItemsArePartedByCommasOrSpace) {
  for (const char* text : {"[[1,2],[3,4]]", "[[1. 2.]\n [3. 4.]]", " [ [1 ,2,] ,[+3\t4e0] ] "}) {
    ExpectLiteral<float>(text, {2, 2}, {1, 2, 3, 4});
  }
}

TEST(Literal, ScalarsAndEmptyArrays) {
  ExpectLiteral<float>("-2.5", {}, {-2.5});
  ExpectLiteral<int32_t>("[]", {0}, {});
  ExpectLiteral<int32_t>("[[], []]", {2, 0}, {});
}

TEST(Literal, SpecialWordsInAnyCase) {
  constexpr double kInf = std::numeric_limits<double>::infinity();
  ExpectLiteral<double>("[NaN inf -Infinity]", {3}, {std::nan(""), kInf, -kInf});
  ExpectLiteral<bool>("[true False TRUE 0 1]", {5}, {true, false, true, false, true});
}

TEST(Literal, NegativeZeroKeepsItsSign) {
  EXPECT_TRUE(std::signbit(ParseLiteral("-0", kFloat32)->elements<float>()[0]));
}

TEST(Literal, IntegersAreExact) {
  ExpectLiteral<int64_t>("[9007199254740993 -9223372036854775808 2.0 1e3]", {4},
                         {9007199254740993, std::numeric_limits<int64_t>::min(), 2, 1000});
  ExpectLiteral<uint64_t>("18446744073709551615", {}, {std::numeric_limits<uint64_t>::max()});
}

TEST(Literal, NarrowFloatsAndComplex) {
  ExpectLiteral<Half>("[0.5 65504]", {2}, {Half(0.5F), Half(65504.0F)});
  ExpectLiteral<BFloat16>("-3", {}, {BFloat16(-3.0F)});
  ExpectLiteral<std::complex<float>>("[1.5]", {1}, {{1.5F, 0.0F}});
}

TEST(Literal, Strings) {
  ExpectLiteral<std::string>(R"(['a, b' "it's" b'\xe5\n' bare ''])", {5},
                             {"a, b", "it's", "\xe5\n", "bare", ""});
  ExpectLiteral<std::string>("two words, bare", {}, {"two words, bare"});
  ExpectLiteral<std::string>("'[quoted]'", {}, {"[quoted]"});
  ExpectLiteral<std::string>("", {}, {""});
}

TEST(Literal, TheItemsDecideAnOpenDType) {
  ExpectLiteral<bool>("[true]", {1}, {true}, kInvalid);
  ExpectLiteral<int32_t>("[1 -2]", {2}, {1, -2}, kInvalid);
  ExpectLiteral<int64_t>("[1 4294967297]", {2}, {1, 4294967297}, kInvalid);
  ExpectLiteral<float>("[1 2.5]", {2}, {1, 2.5}, kInvalid);
  ExpectLiteral<float>("[]", {0}, {}, kInvalid);
  ExpectLiteral<std::string>("'a'", {}, {"a"}, kInvalid);
}

TEST(Literal, ErrorsNameTheCause) {
  const struct {
    std::string text;
    DType dtype;
    const char* message;
  } cases[] = {
      {"", kFloat32, "empty"},
      {"[[1,2],[3,4]", kFloat32, "closing ']'"},
      {"]", kFloat32, "closes nothing"},
      {"[1]]", kFloat32, "after the end"},
      {"1,5", kFloat32, "after the end"},
      {"[1,,2]", kFloat32, "lacks an item"},
      {"[[1,2],[3]]", kFloat32, "length 2 and another 1"},
      {"[[],[1]]", kFloat32, "length 0 and another 1"},
      {"[[1],2]", kFloat32, "nesting depth"},
      {"[1,[2]]", kFloat32, "nesting depth"},
      {"[[],1]", kFloat32, "nesting depth"},
      {"[1,two]", kFloat32, "'two' is not a float32"},
      {"[1,'a']", kInvalid, "the string 'a'"},
      {"['a", kString, "end quote"},
      {"'\\q'", kString, "bad escape"},
      {"4294967297", kInt32, "4294967297 does not fit int32"},
      {"-1", kUInt8, "-1 does not fit uint8"},
      {"2.75", kInt32, "2.75 does not fit int32"},
      {"nan", kInt64, "nan does not fit int64"},
      {"-9223372036854775809", kInt64, "does not fit int64"},
      {"9007199254740993.0", kInt64, "does not fit int64"},
      {"1e300", kFloat32, "1e300 does not fit float32"},
      {"1e999", kFloat64, "1e999 does not fit float64"},
      {"2", kBool, "2 does not fit bool"},
      {std::string(100'000, '['), kFloat32, "limit of 254"},
  };
  for (const auto& [text, dtype, message] : cases) {
    EXPECT_TRUE(FailsWith(ParseLiteral(text, dtype).status(), message)) << text.substr(0, 40);
  }
}

}  // namespace
}  // namespace tracefn::internal
