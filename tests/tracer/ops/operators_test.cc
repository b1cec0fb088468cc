#include <gmock/gmock.h>

#include <complex>

#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using tf::test::Inputs;

TEST(Operators, Arithmetic) {
  const Inputs in = {"float32 [1 6]", "float32 [2 4]"};
  EXPECT_GIVES(in, x + y, "float32 [3 10]");
  EXPECT_GIVES(in, x - y, "float32 [-1 2]");
  EXPECT_GIVES(in, x * y, "float32 [2 24]");
  EXPECT_GIVES(in, x / y, "float32 [0.5 1.5]");
  EXPECT_GIVES(in, x % y, "float32 [1 2]");
  EXPECT_GIVES(in, -x, "float32 [-1 -6]");
  EXPECT_GIVES(in, (1 + x) * (10 - x), "float32 [18 28]");
  EXPECT_GIVES(in, 2 * x + 3 / x + 7 % x, "float32 [5 13.5]");
  EXPECT_GIVES(in, (x * std::vector{0, 2}), "float32 [0 12]");
}

TEST(Operators, Comparisons) {
  const Inputs in = {"int32 [1 2 3]"};
  EXPECT_GIVES(in, tf::stack({x<2, 2> x}), "bool [[true false false] [true false false]]");
  EXPECT_GIVES(in, tf::stack({x <= 2, 2 >= x}), "bool [[true true false] [true true false]]");
  EXPECT_GIVES(in, tf::stack({x > 2, 2 < x}), "bool [[false false true] [false false true]]");
  EXPECT_GIVES(in, tf::stack({x >= 2, 2 <= x}), "bool [[false true true] [false true true]]");
  EXPECT_GIVES(in, tf::stack({x == 2, 2 == x}), "bool [[false true false] [false true false]]");
  EXPECT_GIVES(in, tf::stack({x != 2, 2 != x}), "bool [[true false true] [true false true]]");
}

TEST(Operators, EqualityOfShapesThatDoNotBroadcastIsAScalar) {
  const Inputs in = {"int32 [1 2 3]", "int32 [1 2]"};
  EXPECT_GIVES(in, x == y, "bool false");
  EXPECT_GIVES(in, x != y, "bool true");
  EXPECT_FAILS(in, tf::equal(x, y), "Equal");
}

TEST(Operators, AreLogicalOnBoolsAndBitwiseOnIntegers) {
  const Inputs in = {"bool [true true false]", "bool [true false false]", "int32 [5 12]"};
  EXPECT_GIVES(in, x & y, "bool [true false false]");
  EXPECT_GIVES(in, x | y, "bool [true true false]");
  EXPECT_GIVES(in, x ^ y, "bool [false true false]");
  EXPECT_GIVES(in, true & ~x, "bool [false false true]");
  EXPECT_GIVES(in, !x, "bool [false false true]");
  EXPECT_GIVES(in, tf::stack({z & 6, 6 | z, z ^ 6, ~z}), "int32 [[4 4] [7 14] [3 10] [-6 -13]]");
  EXPECT_GIVES(in, !(z - 5), "bool [true false]");
}

TEST(Operators, AssignmentLeavesCopiesAlone) {
  const auto assigned = [](const tf::Tensor& x, const tf::Tensor&, const tf::Tensor&) {
    tf::Tensor v = x;
    ((((((v += 4) -= 1) *= 3) %= 10) |= 8) &= 14) ^= 3;
    v /= 2;
    return tf::stack({v, tf::cast(x, tf::float64)});
  };
  EXPECT_TRUE(tf::test::Gives({"int32 2"}, assigned, "float64 [7.5 2]"));
}

TEST(Operators, ShortCircuitAsInCpp) {
  const tf::Tensor one = tf::constant(1);
  EXPECT_TRUE(one > 0 || tf::gather(tf::constant({1}), 5));
  EXPECT_FALSE(one < 0 && tf::gather(tf::constant({1}), 5));
}

namespace with_all_names {

using namespace tracefn;

template <typename A, typename B>
constexpr bool kCombine = requires(A a, B b) { a* b; } || requires(A a, B b) { a + b; } ||
                          requires(A a, B b) { a == b; } || requires(A a, B b) { a < b; };
template <typename A>
constexpr bool kNegates = requires(A a) { -a; } || requires(A a) { !a; } || requires(A a) { ~a; };

TEST(Operators, LeavePlainDataAlone) {
  static_assert(kCombine<Tensor, std::vector<int>> && kCombine<double, Tensor> && kNegates<Tensor>);
  static_assert(!kCombine<std::vector<int>, int> && !kCombine<std::string, double>);
  static_assert(!kCombine<TensorShape, int> && !kCombine<std::vector<int>, std::vector<float>>);
  static_assert(!kNegates<std::vector<int>> && !kNegates<std::string>);
  EXPECT_EQ(std::string("a") + "b", "ab");
  static_assert(std::same_as<decltype(std::vector{1} == std::vector{1}), bool>);
  static_assert(std::same_as<decltype(std::complex(1.0) * 2.0), std::complex<double>>);
}

}  // namespace with_all_names

TEST(Arithmetic, ALiteralTakesTheDTypeBesideIt) {
  const Inputs in = {"float32 1", "int32 1", "uint8 1"};
  EXPECT_GIVES(in, x + 1, "float32 2");
  EXPECT_GIVES(in, x * 0.5, "float32 0.5");
  EXPECT_FAILS(in, y + 2.0, "Cannot convert a float64 value to a tensor of dtype int32");
  EXPECT_FAILS(in, y / 2.0, "Cannot convert a float64 value to a tensor of dtype int32");
  EXPECT_FAILS(in, z + 300, "300");
  EXPECT_FAILS(in, z + -1, "-1");
  EXPECT_EQ((tf::constant(0.0) + 0.1).item<double>(), 0.1);
}

TEST(Arithmetic, TensorsNeverPromote) {
  const auto add = [](const tf::Tensor& x, const tf::Tensor& y) { return x + y; };
  EXPECT_THAT([&] { add(tf::constant(1), tf::constant(1.0F)); },
              ThrowsMessage<tf::InvalidArgumentError>(
                  HasSubstr("cannot compute AddV2 as input #1(zero-based) was expected to be a "
                            "int32 tensor but is a float tensor")));
  EXPECT_THAT([&] { tf::function(add)(tf::constant(1), tf::constant(1.0F)); },
              ThrowsMessage<tf::TypeError>(
                  HasSubstr("Input 'y' of 'AddV2' Op has type float32 that does not match type "
                            "int32 of argument 'x'.")));
  const Inputs in = {"int32 4", "int64 1", "bool true"};
  EXPECT_FAILS(in, x + y, "int64");
  EXPECT_FAILS(in, x / y, "must have the same dtype, got int32 != int64");
  EXPECT_FAILS(in, z + z, "bool");
  EXPECT_FAILS(in, tf::sqrt(x), "int32");
}

TEST(Arithmetic, StringsJoin) {
  const Inputs in = {"string ['a', 'b']"};
  EXPECT_GIVES(in, "<" + x + x, "string ['<aa', '<bb']");
}

TEST(Arithmetic, IntegerDivision) {
  const Inputs in = {"int32 [7 -7]", "uint8 7", "int32 -2147483648"};
  EXPECT_GIVES(in, x / 2, "float64 [3.5 -3.5]");
  EXPECT_GIVES(in, tf::cast(x, tf::int64) / 0, "float64 [inf -inf]");
  EXPECT_GIVES(in, y / 2, "float32 3.5");
  EXPECT_GIVES(in, tf::cast(x, tf::int16) / 2, "float32 [3.5 -3.5]");
  EXPECT_GIVES(in, tf::truediv(7, 2), "float64 3.5");
  EXPECT_GIVES(in, tf::math::floordiv(x, 2), "int32 [3 -4]");
  EXPECT_GIVES(in, x % 2, "int32 [1 1]");
  EXPECT_GIVES(in, tf::math::floormod(x, -2), "int32 [-1 -1]");
  EXPECT_GIVES(in, tf::math::mod(x, 3), "int32 [1 2]");
  EXPECT_GIVES(in, tf::truncatediv(x, 2), "int32 [3 -3]");
  EXPECT_GIVES(in, tf::truncatemod(x, 2), "int32 [1 -1]");
  EXPECT_GIVES(in, tf::math::floordiv(z, -1), "int32 -2147483648");
  EXPECT_FAILS(in, tf::math::floordiv(x, 0), "Integer division by zero");
  EXPECT_FAILS(in, x % 0, "Integer division by zero");
}

TEST(Arithmetic, IntegersWrapButTheirMeanDoesNot) {
  const Inputs in = {"int32 [-1 -2]", "int32 [2147483647 2147483647]", "uint8 200"};
  EXPECT_GIVES(in, tf::reduce_mean(x), "int32 -1");
  EXPECT_GIVES(in, tf::reduce_mean(y), "int32 2147483647");
  EXPECT_GIVES(in, tf::reduce_sum(y), "int32 -2");
  EXPECT_GIVES(in, z + z, "uint8 144");
  EXPECT_GIVES(in, tf::pow(y, 2), "int32 [1 1]");
  EXPECT_GIVES(in, tf::pow(x * 0, 0), "int32 [1 1]");
  EXPECT_FAILS(in, tf::pow(2, x), "Integers to negative integer powers are not allowed");
}

TEST(Arithmetic, EmptyInputsAndNan) {
  const Inputs in = {"float32(0) []", "int32(0) []", "float32 [1 nan 2]"};
  EXPECT_GIVES(in, tf::reduce_mean(x), "float32 nan");
  EXPECT_GIVES(in, tf::reduce_mean(y), "int32 0");
  EXPECT_GIVES(in, tf::reduce_max(x), "float32 -inf");
  EXPECT_GIVES(in, tf::reduce_max(y), "int32 -2147483648");
  EXPECT_GIVES(in, tf::maximum(z, 1.5), "float32 [1.5 nan 2]");
  EXPECT_GIVES(in, tf::reduce_max(z), "float32 nan");
}

}  // namespace
