#include <cmath>

#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

Array Reduce(const OpDef& op, const Array& input, const Dims& axes, int threads = 1) {
  const Array inputs[] = {input, MakeIndexArray(DType::kInt32, {std::ssize(axes)}, axes)};
  return RunEager(op, {{"keep_dims", true}}, inputs, {.threads = threads}).value()[0];
}

// Element by element, in double precision.
template <typename T>
Array Reference(const OpDef& op, const Array& input, const Dims& axes) {
  Shape shape = input.shape();
  for (const int64_t axis : axes) shape[static_cast<int>(axis)] = 1;
  const double start = &op == &kMax ? -INFINITY : &op == &kMin ? INFINITY : &op == &kProd ? 1 : 0;
  std::vector<double> totals(shape.num_elements(), start);
  const std::vector<int64_t> from(input.shape().dims().begin(), input.shape().dims().end());
  const std::vector<int64_t> to(shape.dims().begin(), shape.dims().end());
  int64_t i = 0;
  for (const double x : input.elements<T>()) {
    int64_t at = 0;
    int64_t stride = 1;
    int64_t rest = i++;
    for (size_t axis = from.size(); axis-- > 0; stride *= to[axis], rest /= from[axis]) {
      at += rest % to[axis] * stride;
    }
    double& total = totals[at];
    total = &op == &kMax    ? std::max(total, x)
            : &op == &kMin  ? std::min(total, x)
            : &op == &kProd ? total * x
                            : total + x;
  }
  Array result(input.dtype(), shape);
  const auto terms = static_cast<double>(&op == &kMean ? input.size() / result.size() : 1);
  std::ranges::transform(totals, result.mutable_elements<T>().begin(),
                         [&](double total) { return T(total / terms); });
  return result;
}

TEST(Reductions, Axes) {
  const std::string x = "int32 [[1, 2, 3], [4, 5, 6]]";
  ExpectCases({
      {"Sum", {x, "int32 0"}, Gives({"int32 [5, 7, 9]"})},
      {"Sum", {x, "int64 [-1]"}, Gives({"int32 [[6], [15]]"}), {{"keep_dims", true}}},
      {"Sum", {x, "int32 [[1], [0]]"}, Gives({"int32 21"})},
      {"Sum", {x, "int32(0) []"}, Gives({x})},
      {"Max", {"float32 [[3], [4]]", "int32 1"}, Gives({"float32 [3, 4]"})},
      {"Mean", {"float32 2.5", "int32(0) []"}, Gives({"float32 2.5"})},
      {"All", {"bool [[true, false], [true, true]]", "int32 1"}, Gives({"bool [false, true]"})},
      {"Any", {"bool [[true, false], [false, false]]", "int32 0"}, Gives({"bool [true, false]"})},
      {"Sum", {x, "int32 2"}, Fails("dimension 2 for input with 2 dimension(s)")},
      {"Sum", {x, "int64 -9223372036854775808"}, Fails("Invalid reduction dimension")},
      {"Sum", {"int32 1", "int32 0"}, Fails("dimension 0 for input with 0 dimension(s)")},
      {"Sum", {x, "int32 [1, -1]"}, Fails("duplicate dimension: 1")},
  });
}

TEST(Reductions, IntegerMeansTruncateAndNeverOverflow) {
  ExpectCases({
      {"Mean", {"int32 [-1, -2]", "int32 0"}, Gives({"int32 -1"})},
      {"Mean", {"int32 [2147483647, 2147483647]", "int32 0"}, Gives({"int32 2147483647"})},
      {"Mean", {"uint8 [200, 200, 201]", "int32 0"}, Gives({"uint8 200"})},
      {"Mean",
       {"int64 [9223372036854775807, 9223372036854775805]", "int32 0"},
       Gives({"int64 9223372036854775806"})},
  });
}

TEST(Reductions, IntegerSumsAndProductsWrap) {
  ExpectCases({
      {"Sum", {"uint8 [200, 200]", "int32 0"}, Gives({"uint8 144"})},
      {"Sum", {"int32 [2147483647, 1]", "int32 0"}, Gives({"int32 -2147483648"})},
      {"Prod", {"int16 [-1, -1, -3]", "int32 0"}, Gives({"int16 -3"})},
      {"Min", {"int8 [5, -128]", "int32 0"}, Gives({"int8 -128"})},
  });
}

TEST(Reductions, EmptyInputs) {
  ExpectCases({
      {"Sum", {"float32(2,0) []", "int32 1"}, Gives({"float32 [0, 0]"})},
      {"Prod", {"int64(0,2) []", "int32 0"}, Gives({"int64 [1, 1]"})},
      {"Mean", {"float32(2,0) []", "int32 1"}, Gives({"float32 [nan, nan]"})},
      {"Mean", {"int32(0) []", "int32 0"}, Gives({"int32 0"})},
      {"Max", {"float32(0) []", "int32 0"}, Gives({"float32 -inf"})},
      {"Min", {"float16(0) []", "int32 0"}, Gives({"float16 inf"})},
      {"Max", {"int32(0) []", "int32 0"}, Gives({"int32 -2147483648"})},
      {"All", {"bool(0) []", "int32 0"}, Gives({"bool true"})},
      {"Any", {"bool(0) []", "int32 0"}, Gives({"bool false"})},
      {"Sum", {"float32(0,3) []", "int32 1"}, Gives({"float32(0) []"})},
  });
}

TEST(Reductions, OtherDTypes) {
  ExpectCases({
      {"Sum", {"float16 [2048, 1, 1, 1, 1]", "int32 0"}, Gives({"float16 2052"})},
      {"Mean", {"float16 [60000, 60000]", "int32 0"}, Gives({"float16 60000"})},
      {"Sum", {"bfloat16 [[256], [1], [1]]", "int32 0"}, Gives({"bfloat16 [258]"})},
      {"Max", {"float64 [[1, nan, 3], [1, 2, 3]]", "int32 1"}, Gives({"float64 [nan, 3]"})},
  });
  using Complex = std::complex<float>;
  const Complex values[] = {{1, 2}, {3, -4}};
  const std::vector<Array> inputs = {MakeArray<Complex>({2}, values), Parse("int32 0")};
  ExpectOp("Prod", {}, inputs, {MakeScalar(Complex(11, 2))});
  ExpectOp("Mean", {}, inputs, {MakeScalar(Complex(2, -1))});
}

TEST(Reductions, EverySetOfAxesMatchesTheReference) {
  const Shape shapes[] = {{3, 1, 5, 2, 4}, {9, 17},  {2, 16},  {13, 2, 35},
                          {2, 131},        {259, 3}, {2, 2053}};
  for (const Shape& shape : shapes) {
    const Array floats = RandomArray(DType::kFloat32, shape, 1, 0.9, 1.1);
    const Array ints = RandomArray(DType::kInt32, shape, 2, -1000, 1000);
    for (int set = 1; set < 1 << shape.rank(); ++set) {
      Dims axes;
      for (int axis = 0; axis < shape.rank(); ++axis) {
        if ((set >> axis & 1) != 0) axes.push_back(axis);
      }
      for (const OpDef* op : {&kSum, &kMean, &kProd, &kMax, &kMin}) {
        SCOPED_TRACE(fmt::format("{} of {} over {}", op->name, shape, Shape(axes)));
        const Array expected = Reference<float>(*op, floats, axes);
        const Tolerance tolerance = {.relative = op == &kMax || op == &kMin ? 0 : 1e-5};
        ForEachSimdTarget(
            [&] { EXPECT_TRUE(Matches(Reduce(*op, floats, axes), expected, tolerance)); });
        if (op == &kProd) continue;  // it would overflow
        EXPECT_TRUE(Matches(Reduce(*op, ints, axes), Reference<int32_t>(*op, ints, axes)));
      }
    }
  }
}

TEST(Reductions, ExtremesPassOnNaNFromAnyPlace) {
  constexpr int64_t kSize = 149;
  Array input = RandomArray(DType::kFloat32, {kSize, kSize}, 3);
  for (int64_t i = 0; i < kSize; ++i) input.mutable_elements<float>()[i * kSize + i] = NAN;
  ForEachSimdTarget([&] {
    for (const OpDef* op : {&kMax, &kMin}) {
      for (const int64_t axis : {0, 1}) {
        const Array result = Reduce(*op, input, {axis});
        EXPECT_TRUE(
            std::ranges::all_of(result.elements<float>(), [](float x) { return std::isnan(x); }));
      }
    }
  });
}

TEST(Reductions, LongSumsStayAccurate) {
  Array input(DType::kFloat32, {1'000'000, 2});
  std::ranges::fill(input.mutable_elements<float>(), 0.1F);
  ForEachSimdTarget([&] {
    EXPECT_TRUE(Matches(Reduce(kSum, input, {0, 1}), Parse("float32 [[2e5]]"), {.relative = 5e-6}));
    EXPECT_TRUE(
        Matches(Reduce(kSum, input, {0}), Parse("float32 [[1e5, 1e5]]"), {.relative = 5e-6}));
  });
}

TEST(Reductions, ThreadsChangeNoBit) {
  const Array input = RandomArray(DType::kFloat32, {3, 300, 1100}, 4);
  for (const Dims& axes : {Dims{0}, Dims{1}, Dims{2}, Dims{0, 2}, Dims{0, 1, 2}}) {
    const Array result = Reduce(kSum, input, axes, 1);
    EXPECT_TRUE(Identical(Reduce(kSum, input, axes, 3), result)) << ToString(axes);
  }
  EXPECT_TRUE(
      Matches(Reduce(kSum, input, {1}, 2), Reference<float>(kSum, input, {1}), {.absolute = 1e-4}));
}

}  // namespace
}  // namespace tracefn::internal
