#include "tracefn/runtime/formats/convert.h"

#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {
namespace {

using enum DType;

TEST(Convert, ValuesThatFit) {
  const std::pair<const char*, const char*> cases[] = {
      {"float64 [0.1 nan -inf 1e-60]", "float32 [0.1 nan -inf 0]"},
      {"float64 [[-2147483648 2147483647]]", "int32 [[-2147483648 2147483647]]"},
      {"int64 [0 255]", "uint8 [0 255]"},
      {"uint64 9223372036854775807", "int64 9223372036854775807"},
      {"int32 [0 1]", "bool [false true]"},
      {"bool [true]", "float16 [1]"},
      {"float32 2", "complex128 2"},
      {"complex64 2", "int8 2"},
      {"float64 []", "string []"},
  };
  for (const auto& [from, to] : cases) {
    const Array expected = Parse(to);
    EXPECT_TRUE(Matches(ConvertArray(Parse(from), expected.dtype()).value_or(Array()), expected))
        << from;
  }
}

TEST(Convert, NamesTheValueThatDoesNotFit) {
  const std::tuple<Array, DType, const char*> cases[] = {
      {Parse("float64 [1 1e300]"), kFloat32, "1e+300 does not fit float32"},
      {Parse("float32 65520"), kFloat16, "65520 does not fit float16"},
      {Parse("float64 2.75"), kInt32, "2.75"},
      {Parse("float64 2147483648"), kInt32, "2147483648"},
      {Parse("float64 9223372036854775808"), kInt64, "does not fit int64"},
      {Parse("float32 nan"), kUInt8, "nan"},
      {Parse("int8 -1"), kUInt64, "-1"},
      {Parse("uint64 9223372036854775808"), kInt64, "9223372036854775808"},
      {Parse("int32 2"), kBool, "2 does not fit bool"},
      {MakeScalar(std::complex<float>(1, -2)), kFloat32, "1-2j"},
      {Parse("string '1'"), kFloat32, "string cannot be converted to float32"},
      {Parse("int32 1"), kString, "int32 cannot be converted to string"},
  };
  for (const auto& [array, dtype, message] : cases) {
    EXPECT_TRUE(FailsWith(ConvertArray(array, dtype).status(), message));
  }
}

}  // namespace
}  // namespace tracefn::internal
